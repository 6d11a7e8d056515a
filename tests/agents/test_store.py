from dataclasses import replace

import pytest
import sqlalchemy as sa

from runtime.tables.core import detached_jobs
from schemas.agents import Bid, Block, NewSession, Outcome, Route, Submission, Wish
from schemas.errors import QueueFull, WorkerLost
from workers.agents.store import reports, sessions, turns
from workers.agents.store.sessions import Session
from workers.agents.store.turns import Clerk, Order
from workers.ledger import Ledger

ROUTE = Route(target="agent", provider="one", model="m")
NEW = NewSession(session="s", thread="t", directory="/work")
CLERK = Clerk("agents@a", max_waiting=1)


def submission(text, **more):
    return Submission(session="s", prompt=[Block(type="text", text=text)], **more)


async def add(database, session, text, to=None, start=None):
    bid = to and Bid(queue=to, host="h", load=0, offers=[], directory_problem="")
    return await database.write(CLERK.file_planned, Order(session, ROUTE, submission(text, start=start)), bid)


async def job_states(database):
    states = sa.select(detached_jobs.c.state).order_by(detached_jobs.c.created_at)
    return await database.read(lambda db: list(db.scalars(states)))


async def test_of_two_rivals_that_move_a_session_the_first_decides(database):
    await add(database, Session.new(NEW), "one", "agents@dead", NEW)
    await database.write(turns.call_off, "s", "forget")
    await database.write(sessions.create, seen := Session.new(NEW))
    filings = [await add(database, seen, "x", queue) for queue in ("agents@a", "agents@b")]
    assert [(filing.ref.queue, filing.ahead) for filing in filings] == [("agents@a", 0), ("agents@a", 1)]
    assert [(await database.read(turns.order_of, filing.ref.turn))[1] for filing in filings] == [0, 1]
    with pytest.raises(QueueFull):
        await add(database, seen, "one too many")


async def test_only_the_holder_claims_a_turn_as_it_files_it_and_one_commit_ends_turn_and_job(database):
    first = await add(database, Session.new(NEW), "one", "agents@a", NEW)
    other = Clerk("agents@b", max_waiting=1)
    assert await database.write(other.file_held, submission("two"), []) is None
    assert await database.write(CLERK.file_held, submission("two", wish=Wish(provider="two")), []) is None
    await database.write(other.file_planned, replace(first.order, submission=submission("two")), None)
    assert await job_states(database) == ["running", "queued"]
    await database.write(turns.finish, first.ref.turn, Outcome(state="completed"), first.order, first.ticket)
    third = await database.write(CLERK.file_held, submission("three"), [])
    assert (third.order.route, third.ahead) == (ROUTE, 1)
    assert await job_states(database) == ["done", "queued", "running"]


async def test_a_success_is_remembered_until_the_session_is_pruned(database):
    filing = await add(database, session := Session.new(NEW), "a\0b", "agents@a", NEW)
    order, _ = await database.read(turns.order_of, filing.ref.turn)
    await database.write(
        turns.finish, filing.ref.turn, Outcome(state="completed", output="c\0d"), order, None
    )
    assert await database.read(reports.history, session.key) == [([Block(type="text", text="a\0b")], "c\0d")]
    assert await database.read(sessions.habit, "/work/") == ROUTE
    await database.write(sessions.prune, 1)
    assert (await database.read(sessions.find, "s")).model == "m"
    await database.write(sessions.prune, 0)
    assert await database.read(sessions.find, "s") is None
    assert await database.read(reports.history, session.key) == []


async def test_a_turn_ends_with_its_job(database):
    filing = await add(database, Session.new(NEW), "one", "agents@a", NEW)
    await database.write(turns.disown, await database.read(turns.busy_holders))
    assert await database.read(turns.busy_holders) == ["agents"]
    await Ledger(database, None, 1).settle(filing.ticket.id, 1, None, WorkerLost())
    assert (await database.read(reports.report, "s")).turn.outcome.code == "worker_lost"
