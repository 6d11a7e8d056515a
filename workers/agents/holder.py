"""Runs the turns of the sessions that this worker holds, each session's in order."""

import asyncio
from collections.abc import AsyncGenerator
from weakref import WeakValueDictionary

from runtime.context import annotate
from runtime.database import Database
from runtime.detached import Ticket
from runtime.process import nap
from runtime.settings import Settings
from schemas.agents import (
    Bid,
    Block,
    Cursor,
    Inquiry,
    Interruption,
    Outcome,
    Progress,
    TurnEvent,
    TurnRef,
    Verdict,
)
from schemas.base import Empty
from schemas.errors import Cancelled, ClawyardError, WorkerLost
from workers.agents.adapter import Adapter
from workers.agents.pool import Pool
from workers.agents.store import reports, sessions, turns
from workers.agents.store.turns import Filing, Order
from workers.agents.turn import Turn
from workers.agents.workspace import Workspace

# An ended turn stays this long for a follower that lost its connection to Redis.
LINGER_S = 30
# Word of a turn that ended elsewhere comes only through the database.
RECHECK_S = 2


class Holder:
    def __init__(self, queue: str, settings: Settings, database: Database, adapters: list[Adapter]) -> None:
        self.pool = Pool(settings.acp.idle_s)
        self.queue, self._settings, self._database, self._adapters = queue, settings, database, adapters
        self._workspace = Workspace(settings)
        # Its job and its follower may arrive in either order, and whichever is here keeps a turn alive.
        self._turns: WeakValueDictionary[str, Turn] = WeakValueDictionary()
        self._orders: dict[str, Order] = {}
        self._turn_ended = asyncio.Event()

    async def bid(self, inquiry: Inquiry) -> Bid:
        offers = await asyncio.gather(*[adapter.offers() for adapter in self._adapters])
        return Bid(
            queue=self.queue,
            host=self._settings.host,
            offers=[offer for some in offers for offer in some],
            load=len(self.pool) + len(self._orders),
            directory_problem=self._workspace.problem_with(inquiry.directory),
        )

    async def run(self, ref: TurnRef, filing: Filing | None = None) -> Empty:
        """A turn that this worker has filed itself comes with its filing."""
        if ref.queue != self.queue:
            raise WorkerLost("The session's worker stopped before the turn began.")
        turn = self._turn(ref.turn)
        work = turn.begin(self._perform(turn, filing.order if filing and not filing.ahead else None))
        try:
            await asyncio.wait([work])
        finally:
            if not work.done():
                turn.stop(WorkerLost("The turn ran past its deadline, or its worker was shut down."))
                await asyncio.wait([work])
            outcome = await self._conclude(turn, turn.outcome(work), filing.ticket if filing else None)
        if error := outcome.job_error():
            raise error
        return Empty()

    async def follow(self, cursor: Cursor) -> AsyncGenerator[TurnEvent]:
        turn, seen = self._turn(cursor.turn), cursor.seen
        with turn.following():
            while True:
                event = await turn.journal.event_at(seen, RECHECK_S)
                if not event and not turn.work:
                    outcome = await self._database.read(reports.outcome_of, turn.id)
                    event = TurnEvent(outcome=outcome) if outcome and not turn.work else None
                if event:
                    yield event
                    if event.outcome:
                        return
                    seen += 1

    async def decide(self, verdict: Verdict) -> Empty:
        self._turn(verdict.turn).decide(verdict.question, verdict.option)
        return Empty()

    async def interrupt(self, interruption: Interruption) -> Empty:
        # A turn that has yet to arrive finds its cancellation in the database.
        begun = [turn for turn in map(self._turn, interruption.turns) if turn.work]
        for turn in begun:
            turn.stop(Cancelled())
        if interruption.how == "release":
            self.pool.release(interruption.key)
        elif interruption.how != "cancel":
            await asyncio.gather(*[turn.ended.wait() for turn in begun])
            await self.pool.close(interruption.key)
        return Empty()

    async def heed_cancellations(self) -> None:
        """An interruption misses a worker that is shutting down, or that is cut off from Redis."""
        if running := list(self._orders):
            for id in set(running) - await self._database.read(turns.still_wanted, running):
                self._turn(id).stop(Cancelled())

    def _turn(self, id: str) -> Turn:
        return self._turns.get(id) or self._turns.setdefault(id, Turn(id, self._settings.acp))

    async def _perform(self, turn: Turn, order: Order | None) -> str:
        order = self._orders[turn.id] = order or await self._await_place(turn)
        session, route, prompt = order.session, order.route, order.submission.prompt
        annotate(provider=route.provider, target=route.target)
        turn.can_answer = order.submission.can_answer
        if route.skills:
            prompt = [*prompt, Block(type="text", text=f"Use these skills: {', '.join(route.skills)}")]
        self._workspace.check_links(prompt)
        adapter = next(adapter for adapter in self._adapters if adapter.serves(route))
        async with self.pool.use(adapter, session, turn) as conversation:
            if conversation.handle != session.handle:
                await self._database.write(sessions.change, session.key, handle=conversation.handle)
            minder = asyncio.create_task(turn.mind_silence())
            try:
                return await conversation.prompt(turn, prompt, order)
            finally:
                minder.cancel()

    async def _await_place(self, turn: Turn) -> Order:
        """Waits for the session's earlier turns. Jobs may arrive in any order, so the database decides."""
        told = 0
        while True:
            turn_ended = self._turn_ended
            if not (standing := await self._database.read(turns.order_of, turn.id)):
                raise Cancelled
            order, ahead = standing
            if not ahead:
                return order
            if ahead != told:
                turn.progress(Progress(position=(told := ahead), waiting=ahead, active=1))
            await nap(RECHECK_S, turn_ended)

    async def _conclude(self, turn: Turn, outcome: Outcome, adopted: Ticket | None) -> Outcome:
        order = self._orders.pop(turn.id, None)
        told = outcome.failed(ClawyardError("The turn's end could not be recorded."))
        try:
            await self._database.write(turns.finish, turn.id, outcome, order, adopted)
            told = outcome
        except ClawyardError as error:
            told = outcome.failed(error)
        finally:
            turn.end(told)
            self._turn_ended.set()
            self._turn_ended = asyncio.Event()
            asyncio.get_running_loop().call_later(LINGER_S, lambda: turn)
        return told
