"""The service levels, errors and spending of a stretch of time, computed from the job records."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import pairwise
from typing import Literal

import sqlalchemy as sa

from runtime.settings.ops import OpsSettings
from runtime.tables.ops import error_streaks
from schemas.ops import ErrorCount, Objective, Point, Pressure, SloReport, Spending, Verdict
from workers.ops import tally
from workers.ops.spending import CHAT_PURPOSE
from workers.ops.tally import Group, Turns

STEPS = 48


def report(connection: sa.Connection, settings: OpsSettings, since: float, until: float) -> SloReport:
    step_s, series = (until - since) / STEPS, []
    found: list[Group] = []
    # A query for each step, since many small sorts are much faster than a large one.
    for start, end in pairwise([*(since + step * step_s for step in range(STEPS)), until]):
        found += (groups := tally.groups(connection, settings, start, end))
        if (turns := tally.turns(connection, groups, start, end)).count:
            series.append(_point(turns, start))
    turns = tally.turns(connection, found, since, until)
    levels = _levels(settings, turns, *_recoveries(connection, settings, since, until))
    states = {level.state for level in levels}
    verdict: Verdict = "missed" if "missed" in states else "met" if "met" in states else "no_data"
    return SloReport(
        since=datetime.fromtimestamp(since, UTC),
        until=datetime.fromtimestamp(until, UTC),
        step_s=step_s,
        state=verdict,
        turns=turns.count,
        objectives=levels,
        series=series,
        errors=_errors(found),
        spending=_spending(found),
        context=_pressure(found),
    )


def objectives(
    connection: sa.Connection, settings: OpsSettings, since: float, until: float
) -> list[Objective]:
    turns = tally.turns(connection, tally.groups(connection, settings, since, until), since, until)
    return _levels(settings, turns, *_recoveries(connection, settings, since, until))


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _point(turns: Turns, at: float) -> Point:
    return Point(
        at=datetime.fromtimestamp(at, UTC),
        turns=turns.count,
        errors=turns.errors,
        tokens=turns.tokens,
        latency_p95=turns.latency_p95,
        tool_success=_share(turns.tool_successes, turns.tool_calls),
        degradation=_share(turns.degraded, turns.count),
        timeouts=_share(turns.timeouts, turns.count),
    )


def _levels(settings: OpsSettings, turns: Turns, recovered: int, streaks: int) -> list[Objective]:
    slo, rates, recovery = settings.slo, _point(turns, 0), _share(recovered, streaks)
    return [
        _judge("latency_p95", "Latency, p95", rates.latency_p95, turns.waited, "at_most", slo.latency_p95_s),
        _judge(
            "tool_success", "Tool success", rates.tool_success, turns.tool_calls, "at_least", slo.tool_success
        ),
        _judge("degradation", "Degraded turns", rates.degradation, turns.count, "at_most", slo.degradation),
        _judge("timeouts", "Timeouts", rates.timeouts, turns.count, "at_most", slo.timeouts),
        _judge("recovery", "Automatic recovery", recovery, streaks, "at_least", slo.recovery),
    ]


def _judge(
    name: str,
    title: str,
    value: float | None,
    samples: int,
    bound: Literal["at_most", "at_least"],
    target: float,
) -> Objective:
    state: Verdict = "no_data"
    if value is not None:
        state = "met" if (value <= target if bound == "at_most" else value >= target) else "missed"
    unit: Literal["seconds", "share"] = "seconds" if name == "latency_p95" else "share"
    return Objective(
        name=name,
        title=title,
        state=state,
        value=value,
        target=target,
        bound=bound,
        unit=unit,
        samples=samples,
    )


def _recoveries(
    connection: sa.Connection, settings: OpsSettings, since: float, until: float
) -> tuple[int, int]:
    """How many error streaks were over in time, and how many can be judged by now."""
    streak, limit = error_streaks.c, settings.slo.recovery_within_s
    in_time = streak.ended & (streak.last_at - streak.began_at <= limit)
    query = sa.select(sa.func.count().filter(in_time), sa.func.count()).where(
        streak.errors >= settings.error_streak,
        streak.last_at > since,
        streak.began_at <= until,
        streak.ended | (streak.began_at < until - limit),
    )
    recovered, judged = connection.execute(query).one()
    return recovered, judged


def _errors(found: list[Group]) -> list[ErrorCount]:
    counts: Counter[tuple[str, str, str]] = Counter()
    for group in found:
        if group.error:
            counts[group.category, group.error, group.kind] += group.jobs
    return [
        ErrorCount(category=category, code=code, kind=kind, count=count)
        for (category, code, kind), count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    ]


def _spending(found: list[Group]) -> list[Spending]:
    accounts = defaultdict(list)
    for group in found:
        if group.provider:
            accounts[group.provider, group.purpose or CHAT_PURPOSE].append(group)
    rows = [
        Spending(
            provider=provider,
            job=job,
            calls=sum(group.jobs for group in groups),
            prompt_tokens=sum(group.prompt_tokens for group in groups),
            completion_tokens=sum(group.completion_tokens for group in groups),
            cost=sum(costs) if (costs := [one.cost for one in groups if one.cost is not None]) else None,
        )
        for (provider, job), groups in sorted(accounts.items())
    ]
    return sorted(rows, key=lambda row: -row.prompt_tokens - row.completion_tokens)


def _pressure(found: list[Group]) -> Pressure:
    critical = sum(group.critical for group in found)
    return Pressure(
        warning=sum(group.pressed for group in found) - critical,
        critical=critical,
        peak=max((group.peak for group in found if group.peak is not None), default=None),
    )
