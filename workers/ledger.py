"""The worker's side of detached jobs: claim, settle, and recover those that a crash left behind."""

from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from runtime import rq_books
from runtime.broker import Broker, Command
from runtime.database import Database
from runtime.detached import Ticket, dispatch, requeue, settle
from runtime.tables.core import detached_jobs as jobs
from runtime.tables.core import identity
from schemas.errors import ClawyardError, WorkerLost

MAX_RUNS = 5
KEEP_ENDED = timedelta(days=30)


def _lease_key(job_id: str) -> str:
    return f"clawyard:lease:{job_id}"


class Ledger:
    def __init__(self, database: Database, broker: Broker, lease_s: float) -> None:
        self._database, self._broker, self._lease_ms = database, broker, int(lease_s * 1000)
        self._suspects: set[tuple[str, int]] = set()

    async def identity(self) -> str:
        return str(await self._database.read(lambda db: db.scalar(sa.select(identity.c.id))))

    def lease(self, job_id: str) -> Command:
        return ("SET", _lease_key(job_id), 1, "PX", self._lease_ms)

    async def claim(self, job_id: str) -> sa.Row[Any] | None:
        """Only one worker gets the row, however often the job was enqueued."""
        claim = (
            jobs.update()
            .where(jobs.c.id == job_id, jobs.c.state == "queued")
            .values(state="running", runs=jobs.c.runs + 1)
            .returning(jobs.c.kind, jobs.c.request_id, jobs.c.request, jobs.c.runs)
        )
        return await self._database.write(lambda db: db.execute(claim).first())

    async def settle(self, job_id: str, run: int, reply: bytes | None, error: ClawyardError | None) -> None:
        await self._database.write(settle, job_id, run, reply, error)

    async def sweep(self, queues: list[str], repeatable: set[str]) -> bool:
        """Recovers jobs that were neither waiting nor leased in two sweeps running. False if none is open.

        One sweep is not enough: after a flush of Redis, a live worker needs a heartbeat to say so.
        """
        unfinished = sa.select(jobs.c.id, jobs.c.kind, jobs.c.queue, jobs.c.state, jobs.c.runs).where(
            jobs.c.state.in_(["queued", "running"]), jobs.c.queue.in_(queues)
        )
        rows = await self._database.read(lambda db: db.execute(unfinished.order_by(jobs.c.created_at)).all())
        if not rows:
            return False
        *lists, leases = await self._broker.ask(
            *[("LRANGE", rq_books.queue_key(queue), 0, -1) for queue in queues],
            ("MGET", *[_lease_key(row.id) for row in rows]),
        )
        waiting = {job_id.decode() for listed in lists for job_id in listed}
        missing = [
            row for row, lease in zip(rows, leases, strict=True) if not lease and row.id not in waiting
        ]
        for row in missing:
            if (row.id, row.runs) not in self._suspects and row.runs:
                continue
            if row.state == "running":
                if row.kind not in repeatable or row.runs >= MAX_RUNS:
                    await self.settle(row.id, row.runs, None, WorkerLost())
                    continue
                await self._database.write(requeue, row.id, row.runs)
            dispatch(self._broker, Ticket(row.id, row.kind, row.queue))
        self._suspects = {(row.id, row.runs) for row in missing}
        return True

    async def prune(self) -> None:
        old = jobs.delete().where(jobs.c.ended_at < datetime.now(UTC) - KEEP_ENDED)
        await self._database.write(lambda db: db.execute(old))
