"""What a worker writes down about its jobs: RQ's entries, the records for the service levels, and the log."""

import asyncio
import math
from datetime import UTC, datetime

from runtime.broker import Command
from runtime.jobs import Jobs
from runtime.logs import log
from runtime.rq_books import WorkerBooks
from runtime.wire import HEARTBEAT_S
from schemas.records import JobRecord
from workers.run import Run

# Ended jobs are recorded this much later, when their replies are long on their way.
DELAY_S = 0.1
# An idle worker renews its entries in RQ's books only at every so many beats, to spare the processor.
IDLE_BEATS = 10


class Bookkeeper:
    def __init__(self, name: str, queues: list[str], jobs: Jobs, lost_after_s: float) -> None:
        self._books = WorkerBooks(name, queues, math.ceil(lost_after_s) + IDLE_BEATS * HEARTBEAT_S)
        self._jobs = jobs
        self._ended: list[tuple[Run, datetime]] = []

    def heartbeat(self, number: int, runs: list[Run]) -> list[Command]:
        if not (runs or self._books.changed or number % IDLE_BEATS == 0):
            return []
        return self._books.heartbeat([(run.id, run.kind, run.queue, run.started_at) for run in runs])

    def ended(self, run: Run) -> None:
        if not self._ended:
            asyncio.get_running_loop().call_later(DELAY_S, self._write_down)
        self._ended.append((run, datetime.now(UTC)))

    def leave(self) -> None:
        self._write_down()
        self._jobs.broker.tell(*self._books.leave())

    def _write_down(self) -> None:
        ended, self._ended = self._ended, []
        for run, at in ended:
            code, status = (run.error.code, run.error.status) if run.error else (None, None)
            ms = round((at - run.started_at).total_seconds() * 1000, 1)
            self._jobs.broker.tell(
                *self._books.finished(run.id, run.kind, run.queue, run.started_at, at, code)
            )
            self._jobs.recorder.add(
                JobRecord(run.kind, run.request_id, at.timestamp(), ms, code, run.facts, status)
            )
            log.info("job", kind=run.kind, outcome=code or "ok", ms=ms, request_id=run.request_id)
