"""Checks of what should be running and moving. Each is named for the start of its faults' keys."""

import time
from collections import deque

import sqlalchemy as sa

from runtime import registry
from runtime.database import Database
from runtime.jobs import Jobs
from runtime.settings import Settings
from runtime.tables.core import detached_jobs
from schemas.base import Empty, part_of
from schemas.errors import BrokerUnavailable
from schemas.kb import KB_STATS, KbStats
from schemas.schedules import JobState
from workers.ops.faults import NEVER, Fault, causes_of, span
from workers.ops.records import DAY_S
from workers.ops.system import Survey
from workers.outbox import Outbox

_PART_NAMES = {"redis": "Redis", "ingress": "the ingress", "scheduler": "the scheduler"}


class StackChecks:
    def __init__(
        self, settings: Settings, database: Database, jobs: Jobs, survey: Survey, outbox: Outbox
    ) -> None:
        self._settings, self._limits = settings, settings.ops.watchdog
        self._database, self._jobs, self._survey, self._outbox = database, jobs, survey, outbox
        self._parts: dict[str, bool] = {}
        self._index_looks: deque[KbStats] = deque(maxlen=2)
        self._index_due = time.monotonic()

    async def part(self) -> list[Fault]:
        try:
            parts = await self._survey.parts()
        except BrokerUnavailable:
            parts = self._parts | {"redis": False}
        self._parts = parts
        names = {
            part: _PART_NAMES.get(part, f"the {part} worker") for part, there in parts.items() if not there
        }
        return [
            Fault(
                f"part:{part}",
                name,
                f"{name[0].upper()}{name[1:]} is not running. Its last lines in the log say why.",
                critical=True,
                patience_s=self._limits.part_down_s,
                # Without Redis nobody can be seen, and after its return all need a moment.
                causes=() if part == "redis" else ("part:redis",),
            )
            for part, name in names.items()
        ]

    async def job(self) -> list[Fault]:
        def failing(connection: sa.Connection) -> list[Fault]:
            jobs = [job for job in registry.states(connection) if job.enabled and job.failures]
            return [self._failed(job, _last_error_code(connection, job.name)) for job in jobs]

        return await self._database.read(failing)

    def _failed(self, job: JobState, code: str | None) -> Fault:
        subject = f"{'watcher' if job.source else 'job'} {job.name}"
        return Fault(
            f"job:{job.name}",
            f"the {subject}",
            f"The {subject} failed: {job.error}",
            patience_s=0 if job.failures >= self._limits.job_failures else NEVER,
            causes=causes_of(code),
            since=job.last_run_at.timestamp() if job.last_run_at else NEVER,
        )

    async def late(self) -> list[Fault]:
        limit = self._limits.job_late_s
        return [
            self._delay(
                f"late:{job.name}", f"the job {job.name}", f"is {span(job.late_s)} late", limit, "part:"
            )
            for job in await self._database.read(registry.states)
            if job.late_s > limit and job.activity != "running"
        ]

    async def queue(self) -> list[Fault]:
        limit = self._limits.queue_age_s
        return [
            self._delay(
                f"queue:{queue.name}",
                f"the queue {queue.name}",
                f"is stuck: its first job has waited {span(queue.oldest_s)}",
                limit,
                f"part:{part_of(queue.name)}",
                "late:",
            )
            for queue in await self._survey.queues()
            if queue.oldest_s and queue.oldest_s > limit
        ]

    async def index(self) -> list[Fault] | None:
        if not (there := (await self._survey.parts()).get("kb")):
            return [] if there is None else None
        limit = self._limits.index_lag_s
        # Looks that lie well apart tell a large import, whose backlog shrinks, from a stall.
        if time.monotonic() >= self._index_due:
            self._index_looks.append(await self._jobs.call(KB_STATS, Empty()))
            self._index_due = time.monotonic() + limit / 6
        earlier, stats = self._index_looks[0], self._index_looks[-1]
        if stats.lag_s <= limit or stats.pending < earlier.pending:
            return []
        if stats is earlier:
            return None
        trouble = f"is {span(stats.lag_s)} behind ({stats.problem or 'it makes no progress'})"
        return [self._delay("index:", "the search index", trouble, limit, "part:kb")]

    async def outbox(self) -> list[Fault]:
        state, limit = await self._outbox.state(), self._limits.outbox_age_s
        # A label holds no secret, but as a URL it would be redacted.
        reasons = "".join(
            f"; {failure.channel.replace('://', ' ')}: {failure.error.rstrip('.')}"
            for failure in state.failures
        )
        if state.oldest_age_s > limit:
            trouble = f"has held a message for {span(state.oldest_age_s)}{reasons}"
            return [self._delay("outbox:", "the outbox", trouble, limit, "channel:", "part:redis")]
        if any(failure.queued for failure in state.failures):
            summary = f"OpenClaw cannot deliver a message{reasons}."
            return [Fault("outbox:", "the outbox", summary, False, limit, ("channel:",), time.time() - DAY_S)]
        return []

    async def disk(self) -> list[Fault]:
        used, limit = self._survey.disk_used(), self._limits.disk_used
        summary = f"The disk of {self._settings.home} is {used:.0%} full."
        # It ends a little below where it begins, so that a disk at the limit does not come and go.
        patience_s = 0 if used >= limit else NEVER
        return [Fault("disk:", "the disk", summary, True, patience_s)] if used > limit - 0.02 else []

    def _delay(self, key: str, subject: str, trouble: str, limit_s: float, *causes: str) -> Fault:
        # The patience lets a host that wakes from sleep catch up first.
        summary = f"{subject[0].upper()}{subject[1:]} {trouble}."
        return Fault(key, subject, summary, False, self._limits.part_down_s, causes, time.time() - limit_s)


def _last_error_code(connection: sa.Connection, name: str) -> str | None:
    runs = sa.select(detached_jobs.c.error_code).where(
        detached_jobs.c.name == name, detached_jobs.c.state == "failed"
    )
    code: str | None = connection.scalar(runs.order_by(detached_jobs.c.ended_at.desc()).limit(1))
    return code
