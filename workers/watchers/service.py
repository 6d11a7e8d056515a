"""The watchers worker."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from runtime.process import repeat
from runtime.registry.sync import Registrar
from runtime.settings.live import LiveSettings
from schemas import watchers as kinds
from schemas.base import JobKind, Reply, Request
from workers.outbox import Outbox
from workers.watchers.control import Control
from workers.watchers.fetch import Fetcher
from workers.watchers.filing import file_waiting
from workers.watchers.harvest import Harvester
from workers.watchers.reports import Reporter
from workers.watchers.subscriptions import Subscriptions
from workers.worker import Worker

# A run mostly waits, and a dead feed holds its slot until the timeout. macOS allows 256 open files.
RUNS_AT_ONCE = 128
# A run's notes are filed when it ends. This round is for those that the kb worker could not take then.
FILING_S = 15


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[None]:
    settings, jobs, broker = worker.settings, worker.jobs, worker.broker
    database, live = await worker.open_database(), LiveSettings(settings)
    outbox, registrar = Outbox(settings, database, broker), Registrar(database, broker, live)
    ran = asyncio.Event()

    def command(kind: JobKind[Request, Reply], handler: Callable[[Request], Awaitable[Reply]]) -> None:
        async def on_fresh_registry(request: Request) -> Reply:
            await registrar.refresh()
            return await handler(request)

        worker.handle(kind, on_fresh_registry)

    def filed_after(kind: JobKind[Request, Reply], handler: Callable[[Request], Awaitable[Reply]]) -> None:
        async def then_file(request: Request) -> Reply:
            try:
                return await handler(request)
            finally:
                ran.set()

        worker.handle(kind, then_file)

    async with Fetcher(broker, live) as fetcher:
        harvester = Harvester(database, jobs, live, fetcher, outbox)
        subscriptions = Subscriptions(database, live, harvester)
        control = Control(database, broker, live, registrar)
        worker.listen("watchers", 256)
        worker.listen("watchers-runs", RUNS_AT_ONCE)
        filed_after(kinds.WATCH_RUN, harvester.run)
        filed_after(kinds.REPORT, Reporter(database, jobs, live, outbox).run)
        worker.handle(kinds.OUTBOX_STATE, lambda _: outbox.state())
        command(kinds.WATCH_ADD, subscriptions.add)
        command(kinds.WATCH_IMPORT, subscriptions.import_opml)
        command(kinds.WATCH_LIST, subscriptions.listed)
        command(kinds.WATCH_REMOVE, subscriptions.remove)
        command(kinds.JOBS_LIST, control.listed)
        command(kinds.JOB_RUN, control.run)
        command(kinds.JOB_CHANGE, control.change)
        worker.background(outbox.keep_draining)
        file_notes = partial(file_waiting, database, jobs, settings.queues.lost_after_s)
        worker.background(partial(repeat, FILING_S, file_notes, ran))
        yield
