"""Moves job records from Redis into the database, and deletes old ones."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from runtime.broker import PATIENCE_S, Broker
from runtime.database import Database, upsert
from runtime.logs import log
from runtime.records import RECORDS_KEY, read_batch
from runtime.settings import Settings
from runtime.settings.ops import OpsSettings
from runtime.tables.ops import daily_spending, error_streaks, incidents, job_records, job_totals
from schemas import ops
from schemas.chat import CATALOG
from schemas.errors import DatabaseUnavailable
from schemas.kb import KB_STATS
from schemas.records import JobRecord
from schemas.vision import VISION_CROP
from schemas.watchers import JOBS_LIST
from workers.ops import spending, streaks
from workers.ops.categories import categorise

# The upper bounds of the duration histogram, in seconds.
BUCKETS = (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, float("inf"))
BATCHES_AT_ONCE = 20
DAY_S = 24 * 3600
# The watchdog, the console and Prometheus ask these all day, and would crowd out the real work.
_MONITORING = {
    kind.name
    for kind in (
        *(CATALOG, KB_STATS, JOBS_LIST, VISION_CROP),
        *(ops.SLO, ops.METRICS, ops.SYSTEM, ops.INCIDENTS, ops.STATUS),
    )
}
# Only these facts are stored, so a careless `annotate` cannot put text into the database.
_FACTS = (
    *("provider", "model", "purpose", "failed_providers", "prompt_tokens", "completion_tokens"),
    *("first_token_ms", "fallback", "trimmed", "tool_calls", "tool_failures"),
)

Row = dict[str, Any]


async def collect(broker: Broker, database: Database, settings: Settings) -> bool:
    """Waits a while for records, and tells whether it stored any."""
    redis: Any = broker.redis
    if not (first := await redis.blpop([RECORDS_KEY], PATIENCE_S // 2)):
        return False
    batches = [first[1], *(await redis.lpop(RECORDS_KEY, BATCHES_AT_ONCE) or [])]
    records = [record for batch in batches for record in read_batch(batch) if record.kind not in _MONITORING]
    try:
        if records:
            await database.write(store, settings, records)
    except DatabaseUnavailable:
        await redis.lpush(RECORDS_KEY, *reversed(batches))
        raise
    return bool(records)


def store(connection: sa.Connection, settings: Settings, records: Sequence[JobRecord]) -> None:
    rows = [_row(record, settings) for record in sorted(records, key=lambda record: record.ended_at)]
    connection.execute(job_records.insert(), rows)
    _add_up(connection, job_totals, _totals(rows))
    _add_up(connection, daily_spending, spending.by_day(rows, settings))
    streaks.follow(connection, rows, settings.ops.error_streak)


def _row(record: JobRecord, settings: Settings) -> Row:
    # An agent's turn names a provider too, but that is the agent, even where a model provider has its name.
    facts = record.facts if record.kind.startswith("llm.") else {}
    row: Row = dict(zip(_FACTS, map(facts.get, _FACTS), strict=True))
    window, prompt = facts.get("context"), row["prompt_tokens"]
    used = prompt / window if window and prompt else None
    if used and used >= settings.ops.context_warning:
        log.warning("a context window is filling up", used=round(used, 2), request_id=record.request_id)
    row.update(
        kind=record.kind,
        request_id=record.request_id,
        ended_at=record.ended_at,
        duration_ms=record.duration_ms,
        error=record.error,
        category=categorise(record),
        cost=spending.cost_of(row, settings),
        context_used=used,
    )
    return row


def _totals(rows: list[Row]) -> list[Row]:
    durations = defaultdict(list)
    for row in rows:
        seconds = row["duration_ms"] / 1000
        durations[row["kind"], row["category"] or "ok", bisect_left(BUCKETS, seconds)].append(seconds)
    return [
        {"kind": kind, "outcome": outcome, "bucket": bucket, "jobs": len(seconds), "seconds": sum(seconds)}
        for (kind, outcome, bucket), seconds in durations.items()
    ]


def _add_up(connection: sa.Connection, table: sa.Table, rows: list[Row]) -> None:
    if rows:
        insert = upsert(connection, table)
        sums = {
            column.name: column + insert.excluded[column.name] for column in table.c if not column.primary_key
        }
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=sums), rows)


def prune(connection: sa.Connection, settings: OpsSettings) -> None:
    oldest = time.time() - settings.retention_days * DAY_S
    ended_at = job_records.c.ended_at
    surplus = connection.scalar(
        sa.select(ended_at).order_by(ended_at.desc()).offset(settings.max_records).limit(1)
    )
    connection.execute(job_records.delete().where(ended_at <= max(oldest, surplus or 0)))
    connection.execute(error_streaks.delete().where(error_streaks.c.last_at < oldest))
    connection.execute(incidents.delete().where(incidents.c.closed_at < datetime.fromtimestamp(oldest, UTC)))
