"""Adds up the job records of a stretch of time. The database reads each record once for all the sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from runtime.settings.ops import OpsSettings
from runtime.tables.ops import job_records
from schemas.chat import CHAT
from workers.ops.categories import CALLERS

# A quick failure would flatter the latency. A caller who gave up has waited, so that turn counts.
WAITED = ("ok", "timeout", "cancelled")

Group = sa.Row[*tuple[Any, ...]]

_record = job_records.c
_in_window = (_record.ended_at > sa.bindparam("since")) & (_record.ended_at <= sa.bindparam("until"))
_alike = _record.kind, _record.category, _record.error, _record.provider, _record.purpose
_summed = _record.prompt_tokens, _record.completion_tokens, _record.tool_calls, _record.tool_failures
_GROUPS = (
    sa.select(
        *_alike,
        sa.func.count().label("jobs"),
        sa.func.count().filter(_record.fallback | (_record.trimmed > 0)).label("impaired"),
        sa.func.count().filter(_record.context_used >= sa.bindparam("warning")).label("pressed"),
        sa.func.count().filter(_record.context_used >= sa.bindparam("critical")).label("critical"),
        sa.func.max(_record.context_used).label("peak"),
        sa.func.sum(_record.cost).label("cost"),
        *[sa.cast(sa.func.coalesce(sa.func.sum(one), 0), sa.BigInteger).label(one.name) for one in _summed],
    )
    .where(_in_window)
    .group_by(*_alike)
)
_NTH_SLOWEST = (
    sa.select(_record.duration_ms)
    .where(_in_window, _record.kind == CHAT.name)
    .where(_record.category.is_(None) | sa.or_(*[_record.category == name for name in WAITED]))
    .order_by(_record.duration_ms.desc())
    .offset(sa.bindparam("slower"))
    .limit(1)
)


def groups(connection: sa.Connection, settings: OpsSettings, since: float, until: float) -> Sequence[Group]:
    """The sums of the records that share their kind, outcome, provider and purpose."""
    critical = settings.context_critical
    limits = {"warning": min(settings.context_warning, critical), "critical": critical}
    return connection.execute(_GROUPS, {"since": since, "until": until, **limits}).all()


@dataclass
class Turns:
    """The chat turns, without those that were refused for the caller's mistake."""

    count: int = 0
    errors: int = 0
    waited: int = 0
    degraded: int = 0
    timeouts: int = 0
    tool_calls: int = 0
    tool_successes: int = 0
    tokens: int = 0
    latency_p95: float | None = None


def turns(connection: sa.Connection, found: Sequence[Group], since: float, until: float) -> Turns:
    """`found` has the groups of that stretch of time."""
    sums = Turns()
    for group in found:
        if group.kind != CHAT.name or (category := group.category or "ok") == "rejected":
            continue
        failed = category not in ("ok", *CALLERS)
        sums.count += group.jobs
        sums.errors += group.jobs if failed else 0
        sums.waited += group.jobs if category in WAITED else 0
        sums.degraded += group.jobs if failed else group.impaired
        sums.timeouts += group.jobs if category == "timeout" else 0
        sums.tool_calls += group.tool_calls
        sums.tool_successes += group.tool_calls - group.tool_failures
        sums.tokens += group.prompt_tokens + group.completion_tokens
    if sums.waited:
        # By nearest rank: the shortest time that at least 95% of the turns kept to.
        ms = connection.scalar(_NTH_SLOWEST, {"since": since, "until": until, "slower": sums.waited // 20})
        sums.latency_p95 = None if ms is None else ms / 1000
    return sums
