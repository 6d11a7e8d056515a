"""The ops worker."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from runtime.database import Database
from runtime.process import repeat
from runtime.settings.live import LiveSettings
from runtime.wire import HEARTBEAT_S
from schemas import ops
from schemas.backup import BACK_UP
from schemas.base import Empty
from workers.ops import incidents, metrics, records, slo, spending
from workers.ops.backup.create import back_up_and_rotate
from workers.ops.deadman import DeadMan
from workers.ops.duty import Duty
from workers.ops.keepalive import Keepalive
from workers.ops.record_checks import RecordChecks
from workers.ops.reports import Reports
from workers.ops.stack_checks import StackChecks
from workers.ops.status import SharedStatus
from workers.ops.system import Survey
from workers.ops.watchdog import Check, Watchdog
from workers.outbox import Outbox
from workers.worker import Worker

COLLECT_S = 0.5
PRUNE_S = 3600


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[None]:
    settings, database = worker.settings, await worker.open_database()
    survey, duty = Survey(settings, worker.jobs), Duty(worker.broker, worker.name)
    outbox = Outbox(settings, database, worker.broker, duty.is_ours)
    status = SharedStatus(database, survey, settings.home / "status.json")
    reports, live = Reports(settings, database, survey, outbox), LiveSettings(settings)

    worker.listen("ops", 16)
    worker.handle(ops.STATUS, status.show)
    worker.handle(ops.AMEND_STATUS, status.change)
    worker.handle(ops.QUALITY_REPORT, reports.quality)
    worker.handle(ops.TOKEN_REPORT, reports.tokens)
    worker.handle(ops.HEALTH_REPORT, reports.health)
    _answer_questions(worker, database, survey)
    worker.handle(BACK_UP, lambda _: asyncio.to_thread(back_up_and_rotate, live.current(), database))

    worker.background(partial(repeat, HEARTBEAT_S, duty.renew))
    worker.background(partial(repeat, settings.ops.watchdog.every_s, status.mirror))
    # With a drain of its own, this worker can report that the watchers worker is dead.
    worker.background(outbox.keep_draining)
    _keep_watch(worker, database, survey, outbox, duty)
    yield
    duty.release()


def _answer_questions(worker: Worker, database: Database, survey: Survey) -> None:
    settings = worker.settings.ops

    def period(hours: float | None = None) -> tuple[float, float]:
        now = time.time()
        return now - (hours or settings.slo.window_hours) * 3600, now

    async def exposition(_: Empty) -> ops.Report:
        levels = await database.read(slo.objectives, settings, *period())
        return ops.Report(text=await database.read(metrics.exposition, await survey.system(), levels))

    worker.handle(ops.METRICS, exposition)
    worker.handle(ops.SLO, lambda window: database.read(slo.report, settings, *period(window.hours)))
    worker.handle(ops.SYSTEM, lambda _: survey.system())
    worker.handle(ops.INCIDENTS, lambda _: database.read(incidents.listing))
    worker.handle(ops.INCIDENT, lambda chosen: database.read(incidents.find, chosen.id))


def _keep_watch(worker: Worker, database: Database, survey: Survey, outbox: Outbox, duty: Duty) -> None:
    settings, keepalive = worker.settings, Keepalive(worker.settings)
    stack = StackChecks(settings, database, worker.jobs, survey, outbox)
    usage = RecordChecks(settings, database, worker.jobs, survey)
    checks: list[Check] = [
        *(stack.part, stack.job, stack.late, stack.queue, stack.index, stack.outbox, stack.disk),
        *(usage.provider, usage.errors, usage.cap, usage.context, usage.slo, keepalive.channel),
    ]
    watchdog, dead_man = Watchdog(settings, database, survey, outbox, checks), DeadMan(settings, outbox)

    async def collect() -> None:
        if await records.collect(worker.broker, database, settings):
            await spending.enforce_caps(worker.broker, database, settings)

    async def watch() -> None:
        if await watchdog.round():
            await dead_man.ping()

    async def prune() -> None:
        await database.write(records.prune, settings.ops)

    limits = settings.ops.watchdog
    for every_s, work in (
        (COLLECT_S, collect),
        (limits.every_s, watch),
        (limits.keepalive_every_s, keepalive.probe),
        (PRUNE_S, prune),
    ):
        worker.background(partial(repeat, every_s, duty.only(work)))
