"""Jobs that outlive their caller. The database holds them, and Redis only carries the wake-up."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from runtime import context, rq_books
from runtime.broker import Broker
from runtime.database import upsert
from runtime.tables.core import detached_jobs
from runtime.wire import encode
from schemas.base import JobKind, Reply, Request
from schemas.errors import ClawyardError

LISTED_S = 24 * 3600

_INSERT = detached_jobs.insert()
# Naming the run keeps a worker that was given up for dead from overwriting its successor.
_CHANGE = detached_jobs.update().where(
    detached_jobs.c.id == sa.bindparam("job"),
    detached_jobs.c.runs == sa.bindparam("run"),
    detached_jobs.c.ended_at.is_(None),
)


@dataclass(frozen=True)
class Ticket:
    id: str
    kind: str
    queue: str


def record(
    connection: sa.Connection,
    kind: JobKind[Request, Reply],
    request: Request,
    *,
    name: str | None = None,
    queue: str | None = None,
    claimed: bool = False,
) -> Ticket | None:
    """Writes a job in the caller's transaction. None means that a job of that name has yet to end.

    A `claimed` job is in its first run already: the caller hands it to `Worker.adopt`, not to `dispatch`.
    """
    ticket = Ticket(secrets.token_hex(16), kind.name, queue or kind.queue)
    row = vars(ticket) | {
        "name": name,
        "open_name": name,
        "request_id": context.request_id.get() or secrets.token_hex(8),
        "request": encode(request),
        "state": "running" if claimed else "queued",
        "runs": int(claimed),
        "created_at": datetime.now(UTC),
    }
    if name is None:
        connection.execute(_INSERT, row)
        return ticket
    insert = upsert(connection, detached_jobs).on_conflict_do_nothing().returning(detached_jobs.c.id)
    return ticket if connection.scalar(insert, row) else None


def settle(
    connection: sa.Connection, job_id: str, run: int, reply: bytes | None, error: ClawyardError | None
) -> None:
    ending = {
        "state": "failed" if error else "done",
        "open_name": None,
        "request": None,
        "reply": reply,
        "error_code": error and error.code,
        "error": error and error.message,
        "ended_at": datetime.now(UTC),
    }
    connection.execute(_CHANGE, {"job": job_id, "run": run, **ending})


def requeue(connection: sa.Connection, job_id: str, run: int) -> None:
    connection.execute(_CHANGE, {"job": job_id, "run": run, "state": "queued"})


def dispatch(broker: Broker, ticket: Ticket) -> None:
    """Enqueues a job after its commit. If this is lost, a worker's sweep makes up for it."""
    broker.tell(*rq_books.enqueue(ticket.id, ticket.kind, ticket.queue, LISTED_S))
