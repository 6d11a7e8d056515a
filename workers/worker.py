"""A warm worker that takes RQ's jobs and runs many of them at once on one event loop."""

import asyncio
import faulthandler
import itertools
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from runtime import context, rq_books
from runtime.broker import OUTAGES, PATIENCE_S, RECONNECT_S, Subscription
from runtime.jobs import Jobs
from runtime.logs import log
from runtime.presence import announce
from runtime.process import repeat
from runtime.settings import Settings
from runtime.wire import CONTROL_CHANNEL, HEARTBEAT_S, Frame, body_key, decode, encode, unpack_frames
from schemas.base import JobKind, Reply, Request, explain
from schemas.errors import BadRequest, SetupError, WorkerLost
from schemas.jobs import ROUTINES
from workers.bookkeeper import Bookkeeper
from workers.replies import Publisher, ReplyChannel
from workers.run import Run
from workers.same_database import DatabaseMarks

if TYPE_CHECKING:
    from runtime.database import Database
    from runtime.detached import Ticket
    from workers.ledger import Ledger

# A slow model is no reason for the event loop to stop, so that is borne for less than a long call is.
FROZEN_S = 45
TIDY_S = 60
SWEEP_S = 2.5 * HEARTBEAT_S

Send = Callable[[bytes], Awaitable[None]]


class Worker:
    """A package's `serve` fills it in with `listen`, `handle`, `stream` and `background`."""

    def __init__(self, part: str, settings: Settings, jobs: Jobs) -> None:
        self.name = f"{part}-{secrets.token_hex(4)}"
        self.settings, self.jobs, self.broker = settings, jobs, jobs.broker
        self._slots: dict[str, int] = {}
        self._handlers: dict[str, tuple[JobKind[Any, Any], Callable[[Any, Send], Awaitable[None]]]] = {}
        self._background: list[Callable[[], Coroutine[Any, Any, None]]] = []
        self._running: dict[str, Run] = {}
        self._publisher = Publisher(self.broker, self._caller_left)
        self._ledger: Ledger | None = None
        self._database_id: str | None = None

    def listen(self, queue: str, slots: int) -> None:
        """Takes up to `slots` jobs at a time from a queue."""
        self._slots[queue] = slots

    def handle(self, kind: JobKind[Request, Reply], handler: Callable[[Request], Awaitable[Reply]]) -> None:
        async def answer(request: Request, send: Send) -> None:
            await send(encode(await handler(request)))

        self._handlers[kind.name] = kind, answer

    def stream(
        self, kind: JobKind[Request, Reply], handler: Callable[[Request], AsyncGenerator[Reply]]
    ) -> None:
        async def answer(request: Request, send: Send) -> None:
            async with aclosing(handler(request)) as replies:
                async for reply in replies:
                    await send(encode(reply))

        self._handlers[kind.name] = kind, answer

    def background(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs `work` beside the jobs. If it raises, the worker ends; `repeat` guards against that."""
        self._background.append(work)

    def adopt(self, ticket: "Ticket", work: Callable[[], Awaitable[object]]) -> None:
        """Runs a detached job that was recorded as claimed, which spares it the queue and two commits.

        `work` settles the job in its own last transaction. If it does not, the sweep takes it for lost.
        """

        async def perform() -> None:
            try:
                await self._in_time(run, work)
            except (Exception, asyncio.CancelledError) as error:
                run.fail(error)

        run = Run(ticket.id, ticket.queue, ticket.kind, context.request_id.get() or "")
        self._start(run, perform())

    async def open_database(self) -> "Database":
        """Migrates the database, and lets this worker run detached jobs."""
        # Imported here, so that the llm worker does without SQLAlchemy.
        from runtime.database import Database
        from workers.ledger import Ledger

        database = Database(self.settings)
        await asyncio.to_thread(database.migrate)
        self._ledger = ledger = Ledger(database, self.broker, self.settings.queues.lost_after_s)
        self._database_id = await ledger.identity()
        self.background(partial(repeat, 2 * SWEEP_S, partial(self._sweep, ledger)))
        self.background(partial(repeat, 3600, ledger.prune))
        return database

    async def work(self, stopping: asyncio.Event) -> None:
        """Works until `stopping` is set, and then lets running jobs end."""
        limits, queues = self.settings.queues, list(self._slots)
        if not self._ledger and any(one.kind.name in self._handlers for one in ROUTINES.values()):
            raise SetupError(
                "A worker that runs a routine has to call `open_database`, which records its runs."
            )
        self._bookkeeper = Bookkeeper(self.name, queues, self.jobs, limits.lost_after_s)
        marks = DatabaseMarks(self._database_id, queues, limits.lost_after_s) if self._database_id else None
        control = Subscription(self.broker, [CONTROL_CHANNEL], self._control)
        await _first(control.ready.wait(), stopping.wait())
        if marks and not stopping.is_set():
            await marks.refuse_another(self.broker)
        self.background(partial(self._beat, marks))
        self.background(partial(repeat, TIDY_S, partial(rq_books.tidy, self.broker)))
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(work()) for work in self._background]
            async with announce(self.broker, queues, limits) as seen:
                takers = [group.create_task(self._take(queue)) for queue in queues]
                await _first(seen.wait(), stopping.wait())
                log.info("ready", queues=",".join(queues))
                await stopping.wait()
                for task in takers:
                    task.cancel()
            await self._drain(limits.drain_s)
            for task in helpers:
                task.cancel()
        faulthandler.cancel_dump_traceback_later()
        self._bookkeeper.leave()
        await control.close()

    async def _drain(self, seconds: float) -> None:
        if tasks := [run.task for run in self._running.values() if run.task]:
            await asyncio.wait(tasks, timeout=seconds)
            for run in list(self._running.values()):
                run.stop(WorkerLost("The worker was shut down before the job ended."))
            await asyncio.wait(tasks, timeout=5)

    async def _take(self, queue: str) -> None:
        connection, slots = self.broker.connection(), asyncio.Semaphore(self._slots[queue])
        try:
            while True:
                await slots.acquire()
                try:
                    async with asyncio.timeout(2 * PATIENCE_S):
                        await connection.send_command("BLPOP", rq_books.queue_key(queue), PATIENCE_S)
                        taken: Any = await connection.read_response()
                except OUTAGES:
                    taken = None
                    await connection.disconnect(nowait=True)
                    await asyncio.sleep(RECONNECT_S)
                if taken and (job_id := taken[1].decode()) not in self._running:
                    run = Run(job_id, queue)
                    self._start(run, self._run(run)).add_done_callback(lambda _: slots.release())
                else:
                    slots.release()
        finally:
            await connection.disconnect(nowait=True)

    def _start(self, run: Run, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._running[run.id] = run
        run.task = asyncio.create_task(work)
        run.task.add_done_callback(partial(self._end, run))
        return run.task

    async def _run(self, run: Run) -> None:
        key = body_key(run.id)
        try:
            left_ms, body, _ = await self.broker.ask(("PTTL", key), ("GET", key), ("DEL", key))
            if body:
                run.kind, channel, run.request_id, request = decode(body)
                run.replies = ReplyChannel(self._publisher, channel, run.id)
                del body
                await self._perform(run, request, run.replies.send, left_ms / 1000)
            elif self._ledger:
                await self._run_detached(run, self._ledger)
        except (Exception, asyncio.CancelledError) as error:
            run.fail(error)
        if run.replies and run.error:
            run.replies.signal(Frame.ERROR, encode(run.error.to_wire()))
        elif run.replies:
            run.replies.signal(Frame.END)

    async def _run_detached(self, run: Run, ledger: "Ledger") -> None:
        self.broker.tell(ledger.lease(run.id))
        if not (row := await ledger.claim(run.id)):
            return
        run.kind, run.request_id = row.kind, row.request_id
        last_reply = None

        async def keep(reply: bytes) -> None:
            nonlocal last_reply
            last_reply = reply

        try:
            await self._perform(run, decode(row.request), keep)
        except (Exception, asyncio.CancelledError) as error:
            run.fail(error)
            if isinstance(error, asyncio.CancelledError) and isinstance(run.error, WorkerLost):
                return  # Cut short by a shutdown: the next worker's sweep decides, as after a crash.
        await ledger.settle(run.id, row.runs, last_reply, run.error)

    async def _perform(
        self, run: Run, fields: dict[str, Any], send: Send, seconds: float | None = None
    ) -> None:
        if run.kind not in self._handlers:
            raise BadRequest(f"The queue `{run.queue}` has no job kind `{run.kind}`.")
        kind, answer = self._handlers[run.kind]
        request = _validated(kind, fields)
        fields.clear()  # The request alone holds its bytes now, so a handler can let them go.
        await self._in_time(run, partial(answer, request, send), seconds)

    async def _in_time(
        self, run: Run, work: Callable[[], Awaitable[object]], seconds: float | None = None
    ) -> None:
        context.request_id.set(run.request_id)
        context.facts.set(run.facts)
        loop = asyncio.get_running_loop()
        kind, _ = self._handlers[run.kind]
        deadline = loop.time() + (self.jobs.timeout_of(kind) if seconds is None else seconds)
        context.deadline.set(deadline)
        timer = loop.call_at(deadline, run.expire)
        try:
            await work()
        finally:
            timer.cancel()

    def _end(self, run: Run, _task: object) -> None:
        del self._running[run.id]
        if run.kind:
            self._bookkeeper.ended(run)

    async def _beat(self, marks: DatabaseMarks | None) -> None:
        for number in itertools.count():
            # This timer runs without the GIL, so it ends a worker whose event loop is stuck.
            faulthandler.dump_traceback_later(
                min(self.settings.queues.hung_after_s, FROZEN_S) + HEARTBEAT_S, exit=True
            )
            runs = [run for run in self._running.values() if run.kind]
            commands = self._bookkeeper.heartbeat(number, runs) + (marks.renew() if marks else [])
            for run in runs:
                if run.replies:
                    run.replies.signal(Frame.ALIVE)
                elif self._ledger:
                    commands.append(self._ledger.lease(run.id))
            if commands:
                self.broker.tell(*commands)
            await asyncio.sleep(HEARTBEAT_S)

    def _control(self, batch: bytes) -> None:
        for job_id, kind, number, _ in unpack_frames(batch):
            if run := self._running.get(job_id):
                if kind == Frame.CANCEL:
                    run.abandon()
                elif run.replies:
                    run.replies.credit(number)

    def _caller_left(self, channel: str) -> None:
        for run in self._running.values():
            if run.replies and run.replies.channel == channel:
                run.abandon()

    async def _sweep(self, ledger: "Ledger") -> None:
        repeatable = {name for name, (kind, _) in self._handlers.items() if kind.repeatable}
        while await ledger.sweep(list(self._slots), repeatable):  # noqa: ASYNC110
            await asyncio.sleep(SWEEP_S)


def _validated(kind: JobKind[Request, Any], fields: dict[str, Any]) -> Request:
    try:
        return kind.request.model_validate(fields)
    except ValidationError as error:
        raise BadRequest(explain(error)) from None


async def _first(*waits: Coroutine[Any, Any, object]) -> None:
    _, others = await asyncio.wait(map(asyncio.create_task, waits), return_when=asyncio.FIRST_COMPLETED)
    for task in others:
        task.cancel()
