"""A turn from its filing to its end."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from runtime import detached
from runtime.tables.agents import sessions as session_rows
from runtime.tables.agents import turns
from runtime.tables.core import detached_jobs as jobs
from runtime.wire import decode, encode
from schemas.agents import RUN_TURN, Bid, ContinuationUnavailable, Halt, Outcome, Route, Submission, TurnRef
from schemas.errors import QueueFull
from workers.agents.store import sessions
from workers.agents.store.sessions import Session

# A turn also ends with its job, which is how the death of its worker shows.
WITH_JOBS = turns.outerjoin(jobs, jobs.c.id == turns.c.job)

_OPEN = (
    sa.select(turns.c.id)
    .join_from(turns, jobs, jobs.c.id == turns.c.job)
    .where(turns.c.session == sa.bindparam("key"), turns.c.outcome.is_(None), jobs.c.ended_at.is_(None))
    .order_by(turns.c.number)
)
_ORDER = (
    sa.select(session_rows, turns.c.cancelled, turns.c.route, turns.c.submission)
    .join_from(turns, session_rows)
    .where(turns.c.id == sa.bindparam("turn"))
)
_INSERT = turns.insert()
_FINISH = turns.update().where(turns.c.id == sa.bindparam("turn"))


@dataclass(frozen=True)
class Order:
    """All that a worker needs to run a turn."""

    session: Session
    route: Route
    submission: Submission


@dataclass(frozen=True)
class Filing:
    ref: TurnRef
    ticket: detached.Ticket
    order: Order
    ahead: int


@dataclass(frozen=True)
class Clerk:
    """Files turns for one worker. A turn that is to run on that worker is claimed in the same commit."""

    queue: str
    max_waiting: int

    def file_held(self, db: sa.Connection, submission: Submission, skills: list[str]) -> Filing | None:
        """The usual turn, which needs no plan: this worker holds the session, and the route stands."""
        session = sessions.use_held(db, submission.session, self.queue)
        if session and (route := session.route_for(submission.wish, skills)):
            return self._file(db, Order(session, route, submission))
        return None

    def file_planned(self, db: sa.Connection, plan: Order, bid: Bid | None) -> Filing:
        """With a bid, the session moves to that worker first."""
        if plan.submission.start:
            sessions.create(db, plan.session)
        if bid:
            sessions.move(db, plan.session, plan.route, bid)
        session = sessions.change(db, plan.session.key)
        if not session or session.provider != plan.route.provider:
            raise ContinuationUnavailable("Another request has just closed or rerouted this session.")
        return self._file(db, Order(session, plan.route, plan.submission))

    def _file(self, db: sa.Connection, order: Order) -> Filing:
        """The session is locked, so its turns are numbered in the order of their commits."""
        if (ahead := len(open_turns(db, order.session.key))) > self.max_waiting:
            raise QueueFull("Too many turns are waiting in this session.")
        ref = TurnRef(turn=secrets.token_hex(16), queue=order.session.holder)
        ticket = detached.record(db, RUN_TURN, ref, queue=ref.queue, claimed=ref.queue == self.queue)
        assert ticket  # noqa: S101  # Only a named job can be turned down.
        row = {
            "id": ref.turn,
            "session": order.session.key,
            "job": ticket.id,
            "cancelled": False,
            "updated_at": datetime.now(UTC),
            "route": encode(order.route),
            "submission": encode(order.submission),
        }
        db.execute(_INSERT, row)
        return Filing(ref, ticket, order, ahead)


def open_turns(db: sa.Connection, key: str) -> list[str]:
    return list(db.scalars(_OPEN, {"key": key}))


def order_of(db: sa.Connection, turn: str) -> tuple[Order, int] | None:
    """The order and the number of turns ahead of it, or None if it was called off."""
    row = db.execute(_ORDER, {"turn": turn}).first()
    if not row or row.cancelled or turn not in (line := open_turns(db, row.key)):
        return None
    route, submission = Route(**decode(row.route)), Submission(**decode(row.submission))
    return Order(Session.of(row), route, submission), line.index(turn)


def finish(
    db: sa.Connection, turn: str, outcome: Outcome, order: Order | None, adopted: detached.Ticket | None
) -> None:
    # The session's row is locked before the turn's, as in every other transaction.
    if order and outcome.state == "completed":
        sessions.remember(db, order.session, order.route)
    db.execute(_FINISH, {"turn": turn, "outcome": encode(outcome), "updated_at": datetime.now(UTC)})
    if adopted:
        detached.settle(db, adopted.id, 1, None, outcome.job_error())


def call_off(db: sa.Connection, name: str, how: Halt) -> tuple[Session | None, list[str]]:
    """Marks a session's open turns as cancelled, and gives them."""
    if not (session := sessions.find(db, name)) or how == "release":
        return session, []
    line = open_turns(db, session.key)
    if how == "forget":
        sessions.forget(db, session.key)
    elif line:
        db.execute(turns.update().where(turns.c.id.in_(line)).values(cancelled=True))
    return session, line


def still_wanted(db: sa.Connection, ids: list[str]) -> set[str]:
    return set(db.scalars(sa.select(turns.c.id).where(turns.c.id.in_(ids), ~turns.c.cancelled)))


def busy_holders(db: sa.Connection) -> list[str]:
    unfinished = jobs.c.state.in_(["queued", "running"])
    return list(
        db.scalars(sa.select(jobs.c.queue).where(jobs.c.kind == RUN_TURN.name, unfinished).distinct())
    )


def disown(db: sa.Connection, queues: list[str]) -> None:
    """Moves absent workers' jobs to the common queue, whose sweep fails those that have lost their lease."""
    stranded = jobs.update().where(jobs.c.queue.in_(queues), jobs.c.ended_at.is_(None))
    db.execute(stranded.values(queue=RUN_TURN.queue))
