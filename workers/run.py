"""One job on its way through a worker."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime

from redis.exceptions import RedisError

from runtime.context import Facts
from runtime.logs import log, whereabouts
from schemas.errors import BrokerUnavailable, Cancelled, ClawyardError, DeadlineExceeded, WorkerLost
from workers.replies import ReplyChannel


@dataclass(slots=True)
class Run:
    id: str
    queue: str
    kind: str = ""
    """Empty until the job's request is in hand."""
    request_id: str = ""
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    replies: ReplyChannel | None = None
    """None for a detached job."""
    task: asyncio.Task[None] | None = None
    error: ClawyardError | None = None
    facts: Facts = field(default_factory=dict)

    def stop(self, reason: ClawyardError) -> None:
        if self.task and not self.error:
            self.error = reason
            self.task.cancel()

    def expire(self) -> None:
        self.stop(DeadlineExceeded(f"`{self.kind}` did not end before its deadline."))

    def abandon(self) -> None:
        if self.replies:
            self.stop(Cancelled())

    def fail(self, error: BaseException) -> None:
        if self.error:
            return
        if isinstance(error, ClawyardError):
            self.error = error
        elif isinstance(error, RedisError):
            self.error = BrokerUnavailable()
        elif isinstance(error, asyncio.CancelledError):
            self.error = WorkerLost()
        else:
            log.error("a job crashed", kind=self.kind, cause=whereabouts(error))
            self.error = ClawyardError(
                f"`{self.kind}` hit a fault in Clawyard ({type(error).__name__}). "
                f"Look for request {self.request_id} in the log."
            )
