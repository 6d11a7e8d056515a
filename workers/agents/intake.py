"""Takes a turn: finds its route and its worker, records it, and sets it going."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from runtime.database import Database
from runtime.detached import dispatch
from schemas.agents import (
    Bid,
    ContinuationUnavailable,
    Cursor,
    Receipt,
    Route,
    Stop,
    Submission,
    Task,
    TurnEvent,
    text_of,
)
from workers.agents.catalog import Catalog, place
from workers.agents.desk import Desk
from workers.agents.holder import Holder
from workers.agents.routing import skills_for
from workers.agents.store import sessions
from workers.agents.store.sessions import Session
from workers.agents.store.turns import Clerk, Filing, Order
from workers.worker import Worker


class Intake:
    def __init__(
        self, worker: Worker, database: Database, catalog: Catalog, desk: Desk, holder: Holder
    ) -> None:
        self._worker, self._database = worker, database
        self._catalog, self._desk, self._holder = catalog, desk, holder
        self._clerk = Clerk(holder.queue, worker.settings.acp.max_waiting)

    async def submit(self, submission: Submission) -> AsyncGenerator[TurnEvent]:
        """The receipt, and then the turn's events if it runs here. Else the caller follows it elsewhere."""
        # A caller that leaves during the commit must not leave a recorded turn that nobody runs.
        receipt = await asyncio.shield(self._take(submission))
        yield TurnEvent(receipt=receipt)
        if receipt.ref and receipt.ref.queue == self._holder.queue:
            async with aclosing(self._holder.follow(Cursor(turn=receipt.ref.turn))) as events:
                async for event in events:
                    yield event

    async def _take(self, submission: Submission) -> Receipt:
        skills = skills_for(text_of(submission.prompt), submission.wish)
        if not submission.start and (
            filing := await self._database.write(self._clerk.file_held, submission, skills)
        ):
            return self._set_going(filing)
        known = await self._database.read(sessions.find, submission.session)
        session = Session.new(submission.start) if submission.start else known
        route, bid = await self._plan(session, submission, skills)
        if route.problem or not session:
            return Receipt(route=route)
        if submission.start and known:
            await self._desk.stop(Stop(session=known.name, how="forget"))
        plan = Order(session, route, submission)
        return self._set_going(await self._database.write(self._clerk.file_planned, plan, bid))

    def _set_going(self, filing: Filing) -> Receipt:
        if filing.ref.queue == self._holder.queue:
            self._worker.adopt(filing.ticket, partial(self._holder.run, filing.ref, filing))
        else:
            dispatch(self._worker.broker, filing.ticket)
        return Receipt(route=filing.order.route, ref=filing.ref)

    async def _plan(
        self, session: Session | None, submission: Submission, skills: list[str]
    ) -> tuple[Route, Bid | None]:
        """The turn's route, and the worker to move the session to if it has none."""
        wish = submission.wish
        if session and (route := session.route_for(wish, skills)):
            if session.holder and await self._worker.jobs.alive(session.holder):
                return route, None
            return route, place(await self._catalog.bids(session.directory), route, session.host)
        task = Task(
            text=text_of(submission.prompt), directory=session.directory if session else "", wish=wish
        )
        bids = await self._catalog.bids(task.directory)
        route = await self._desk.route(task, bids)
        if route.problem and (session or wish.provider):
            return route, None
        if not session:
            raise ContinuationUnavailable("There is no such session: it was closed, or never started.")
        if session.holder:
            raise ContinuationUnavailable(
                f"This session is `{session.provider}`'s. Start a new one to switch."
            )
        return route, place(bids, route)
