"""A turn as both families see it: submit it, then follow it. It goes on whether or not anyone follows."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import aclosing, asynccontextmanager, suppress
from typing import TypeVar

from ingress.acp.rpc import Peer
from runtime.jobs import Jobs
from schemas.agents import (
    CHOOSE_PROVIDER,
    FOLLOW,
    STOP,
    SUBMIT,
    Choice,
    Cursor,
    Halt,
    Outcome,
    Receipt,
    Stop,
    Submission,
    TurnEvent,
    TurnRef,
)
from schemas.errors import BrokerUnavailable, ClawyardError, DeadlineExceeded, Unavailable, WorkerLost

T = TypeVar("T")

MAX_FOLLOWS = 6
LOOK_S = 0.25
# After Redis is back, a live worker needs a heartbeat to say so.
ABSENT_LOOKS = 10
OUTAGE_S = 20


@asynccontextmanager
async def submit(
    peer: Peer, submission: Submission
) -> AsyncIterator[tuple[Receipt, AsyncIterator[TurnEvent]]]:
    """The receipt and the turn's events, which always end with an outcome."""
    jobs = peer.jobs
    async with aclosing(jobs.stream(SUBMIT, submission, timeout=jobs.timeout_of(FOLLOW))) as replies:
        receipt = await _deliver(peer, submission.session, _receipt(replies, jobs.timeout_of(SUBMIT)))
        async with aclosing(_follow(jobs, receipt.ref, replies)) as events:
            yield receipt, events


async def stop(peer: Peer, session: str, how: Halt) -> None:
    await _deliver(peer, session, peer.jobs.call(STOP, Stop(session=session, how=how)))


async def choose(peer: Peer, session: str, provider: str) -> None:
    await _deliver(peer, session, peer.jobs.call(CHOOSE_PROVIDER, Choice(session=session, provider=provider)))


async def _deliver(peer: Peer, session: str, call: Awaitable[T]) -> T:
    """In the order of their arrival, and also if the client hangs up right behind them."""

    async def in_order() -> T:
        async with peer.in_order(session):
            return await call

    delivery = asyncio.create_task(in_order())
    try:
        return await asyncio.shield(delivery)
    except asyncio.CancelledError:
        await asyncio.wait([delivery])
        raise


async def _receipt(replies: AsyncIterator[TurnEvent], patience_s: float) -> Receipt:
    try:
        async with asyncio.timeout(patience_s):
            receipt = (await anext(replies)).receipt
    except TimeoutError:
        raise DeadlineExceeded(f"The turn was not recorded within {patience_s:g} s.") from None
    assert receipt  # noqa: S101
    if not receipt.ref:
        await anext(replies, None)  # Leaving before the job's end would count as cancelling it.
    return receipt


async def _follow(
    jobs: Jobs, ref: TurnRef | None, events: AsyncGenerator[TurnEvent]
) -> AsyncGenerator[TurnEvent]:
    """Goes on where the events end early: the turn is another worker's, or Redis has had a break."""
    if not ref:
        return
    cursor, ended = Cursor(turn=ref.turn), False
    failure: ClawyardError = WorkerLost()
    for _ in range(MAX_FOLLOWS):
        try:
            async with aclosing(events):
                async for event in events:
                    cursor.seen += 1
                    ended = bool(event.outcome)
                    yield event
        except (WorkerLost, Unavailable):
            if not (ended or await _comes_back(jobs, ref.queue)):
                break
        except ClawyardError as error:
            failure = error
            break
        if ended:
            return
        events = jobs.stream(FOLLOW, cursor, queue=ref.queue)
    yield TurnEvent(outcome=Outcome().failed(failure))


async def _comes_back(jobs: Jobs, queue: str) -> bool:
    absences = 0
    with suppress(TimeoutError):
        async with asyncio.timeout(OUTAGE_S):
            while absences < ABSENT_LOOKS:
                await asyncio.sleep(LOOK_S)
                with suppress(BrokerUnavailable):
                    if await jobs.alive(queue):
                        return True
                    absences += 1
    return False
