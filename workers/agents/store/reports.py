"""What has become of turns."""

from typing import Any

import sqlalchemy as sa

from runtime.tables.agents import turns
from runtime.tables.core import detached_jobs as jobs
from runtime.wire import decode
from schemas.agents import Block, LastTurn, Outcome, Report, Route, Submission
from workers.agents.store.sessions import find
from workers.agents.store.turns import WITH_JOBS, open_turns

_ENDING = (turns.c.outcome, jobs.c.state, jobs.c.error_code, jobs.c.error)


def outcome_of(db: sa.Connection, turn: str) -> Outcome | None:
    row = db.execute(sa.select(*_ENDING).select_from(WITH_JOBS).where(turns.c.id == turn)).first()
    return _outcome(row) if row else Outcome(state="cancelled")


def report(db: sa.Connection, name: str) -> Report:
    if not (session := find(db, name)):
        return Report()
    newest = sa.select(turns.c.id, turns.c.route, turns.c.updated_at, *_ENDING).select_from(WITH_JOBS)
    row = db.execute(
        newest.where(turns.c.session == session.key).order_by(turns.c.number.desc()).limit(1)
    ).first()
    if not row:
        return Report(thread=session.thread)
    waiting = row.id in open_turns(db, session.key)[1:]
    route = Route(**decode(row.route))
    last = LastTurn(id=row.id, route=route, waiting=waiting, outcome=_outcome(row), updated_at=row.updated_at)
    return Report(thread=session.thread, turn=last)


def history(db: sa.Connection, key: str) -> list[tuple[list[Block], str]]:
    """The prompt and the answer of each turn that has not failed."""
    ended = sa.select(turns.c.submission, turns.c.outcome).where(
        turns.c.session == key, turns.c.outcome.is_not(None)
    )
    rows = [
        (row.submission, Outcome(**decode(row.outcome))) for row in db.execute(ended.order_by(turns.c.number))
    ]
    return [
        (Submission(**decode(submission)).prompt, outcome.output)
        for submission, outcome in rows
        if outcome.state != "failed" and outcome.output
    ]


def _outcome(row: sa.Row[*tuple[Any, ...]]) -> Outcome | None:
    if row.outcome:
        return Outcome(**decode(row.outcome))
    if row.state in ("queued", "running"):
        return None
    return Outcome(
        state="failed", code=row.error_code or "worker_lost", error=row.error or "The turn was lost."
    )
