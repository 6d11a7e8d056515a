import math
import random
import time

import pytest
import sqlalchemy as sa

from runtime.settings import Settings
from runtime.tables.ops import job_records
from schemas.ops import StatusChange, System
from tests.ops.support import turn
from workers.ops import metrics, records, reports, slo, spending, status

PROVIDERS = {
    "main": {"base_url": "http://127.0.0.1:9/v1", "model": "m", "price_in": 2, "price_out": 10},
    "free": {"base_url": "http://127.0.0.1:9/v1", "model": "m"},
}


@pytest.fixture
def books(database):
    class Books:
        settings = Settings(providers=PROVIDERS)

        def configure(self, **ops):
            self.settings = Settings(providers=PROVIDERS, ops=ops)

        def run(self, work, *arguments):
            with database.transaction() as connection:
                return work(connection, *arguments)

        def add(self, *batch):
            self.run(records.store, self.settings, batch)

        def report(self, hours=24, ending_ago=0):
            until = time.time() - ending_ago * 3600
            return self.run(slo.report, self.settings.ops, until - hours * 3600, until)

        def level(self, name):
            return next(level for level in self.report().objectives if level.name == name)

    return Books()


def test_without_records_nothing_counts_as_met(books):
    report = books.report()
    assert report.state == "no_data"
    assert [(level.state, level.value) for level in report.objectives] == [("no_data", None)] * 5


def test_only_turns_inside_the_window_are_judged(books):
    books.add(turn(ms=90_000, ago=25 * 3600), turn(ms=2000), turn(ms=50_000, kind="kb.add"))
    assert (books.level("latency_p95").value, books.report().turns) == (2, 1)
    assert books.report(hours=26).state == "missed"


@pytest.mark.parametrize("size", [1, 19, 20, 21, 137])
def test_p95_is_the_nearest_rank_overall_and_in_each_step(books, size):
    durations = random.Random(size).sample(range(1, 10_000), size)
    books.add(*[turn(ms=ms, ago=60) for ms in durations])
    expected = sorted(durations)[math.ceil(size * 95 / 100) - 1] / 1000
    assert books.level("latency_p95").value == expected
    assert [point.latency_p95 for point in books.report().series] == [expected]


def test_each_turn_falls_into_its_own_step(books):
    books.add(turn(ago=60), turn(ago=1700), turn(ago=1900, error="timeout"), turn(ago=86_000))
    report = books.report()
    steps = [
        (round((point.at - report.since).total_seconds() / 1800), point.turns) for point in report.series
    ]
    assert steps == [(0, 1), (46, 1), (47, 2)]


def test_a_level_exactly_on_its_target_is_met_and_one_past_it_is_missed(books):
    books.add(*[turn(tool_calls=1) for _ in range(19)], turn(fallback=True, tool_calls=1, tool_failures=1))
    assert [books.level(name).state for name in ("degradation", "tool_success")] == ["met", "met"]
    books.add(turn(trimmed=2, tool_calls=1, tool_failures=1), turn(error="timeout", status=504))
    assert {books.level(name).state for name in ("degradation", "tool_success", "timeouts")} == {"missed"}


def test_turns_that_all_fail_quickly_do_not_look_healthy(books):
    books.add(*[turn(ms=3, error="provider_failed", status=424) for _ in range(10)])
    assert (books.level("latency_p95").state, books.level("degradation").value) == ("no_data", 1)


def test_a_callers_mistakes_are_listed_but_move_no_level(books):
    books.add(*[turn(error="their_own_code", status=400, failed_providers="main:bad_request")] * 5)
    report = books.report()
    assert report.state == "no_data"
    assert [(error.category, error.count) for error in report.errors] == [("rejected", 5)]
    assert books.run(records.streaks.unended) == []


def test_asking_for_a_worker_that_is_not_installed_makes_no_streak(books):
    books.add(*[turn(kind="vision.list", error="no_worker", status=503)] * 3)
    assert books.run(records.streaks.unended) == []


def test_an_agent_that_shares_a_providers_name_neither_ends_its_streak_nor_counts_as_its_call(books):
    books.add(*[turn(provider="free", failed_providers="main:credit", ago=9)] * 3, turn(kind="agents.turn"))
    assert [streak.subject for streak in books.run(records.streaks.unended)] == ["provider:main"]
    assert [row.provider for row in books.report().spending] == ["free"]


def test_counters_outlast_the_records_they_came_from(books):
    books.add(turn(ms=250, ago=100 * 86400))
    books.add(turn(ms=251))
    books.run(records.prune, books.settings.ops)
    system = System(parts={}, queues=[], workers=[], providers=None, disk_used=0.5)
    lines = books.run(metrics.exposition, system, []).splitlines()
    assert 'clawyard_job_duration_seconds_bucket{kind="llm.chat",le="0.25"} 1.0' in lines
    assert 'clawyard_jobs_total{kind="llm.chat",outcome="ok"} 2.0' in lines
    assert 'clawyard_tokens_total{direction="prompt",provider="main",purpose="chat"} 200.0' in lines


def test_the_status_shows_every_unfinished_priority_past_the_limit(books):
    for text in "abc":
        books.run(status.amend, StatusChange(section="priorities", text=text))
    books.run(status.amend, StatusChange(id=2, state="done"))
    assert [entry.text for entry in books.run(status.read, {}, 1).priorities] == ["a", "c"]


def test_recovery_counts_the_streaks_that_were_over_in_time(books):
    def streak(*ages):
        books.add(*[turn(error="internal_error", ago=ago) for ago in ages])

    streak(9000, 8990)
    books.add(turn(ago=8900))
    streak(8000, 7990)
    assert books.level("recovery").state == "no_data"
    streak(7980)
    books.add(turn(ago=7000))
    streak(6000, 5000, 3000)
    books.add(turn(ago=2000))
    streak(30, 20, 10)  # Too young to judge.
    assert (books.level("recovery").value, books.level("recovery").samples) == (0.5, 2)


def test_tokens_and_cost_are_booked_by_provider_and_job(books):
    digest = {
        "kind": "llm.prompt",
        "purpose": "digest",
        "prompt_tokens": 500_000,
        "completion_tokens": 100_000,
    }
    books.add(turn(**digest), turn(**digest), turn(provider="free"))
    spent = [(row.provider, row.job, row.prompt_tokens, row.cost) for row in books.report().spending]
    assert spent == [("main", "digest", 1_000_000, 4), ("free", "chat", 100, None)]


def test_caps_count_today_only_and_the_wildcard_spares_chat(books):
    books.configure(
        caps={"providers": {"main": {"cost": 1}}, "jobs": {"*": {"tokens": 200}, "big": {"tokens": 900}}}
    )
    books.add(turn(prompt_tokens=10**6, purpose="digest", ago=2 * 86400), turn(prompt_tokens=5000, ago=0))
    books.add(*[turn(purpose=purpose, ago=0) for purpose in ("digest", "big", "big")])
    assert books.run(spending.reached, books.settings) == []
    books.add(turn(purpose="digest", ago=0), turn(prompt_tokens=500_000, ago=0))
    assert {cap.name for cap in books.run(spending.reached, books.settings)} == {"main", "digest"}


def test_context_pressure_is_counted_where_the_window_is_known(books):
    books.add(*[turn(prompt_tokens=used, context=1000) for used in (700, 750, 950)], turn(prompt_tokens=9999))
    assert books.report().context.model_dump() == {"warning": 1, "critical": 1, "peak": 0.95}


def test_records_go_by_age_and_by_number(books):
    def kept():
        books.run(records.prune, books.settings.ops)
        return books.run(lambda connection: sorted(connection.scalars(sa.select(job_records.c.duration_ms))))

    books.add(*[turn(ms=days, ago=days * 86400) for days in (1, 2, 3, 91)])
    assert kept() == [1, 2, 3]
    books.configure(max_records=2)
    assert kept() == [1, 2]


def test_an_unknown_fact_is_not_stored(books):
    books.add(turn(question="Where is the spare key?"))
    assert "spare key" not in str(
        books.run(lambda connection: connection.execute(job_records.select()).all())
    )


def test_the_token_report_compares_with_the_day_before_and_admits_unpriced_tokens(books):
    books.add(turn(ago=30 * 3600), turn(), turn(provider="free"))
    lines = reports.tokens(books.report(), books.report(ending_ago=24))
    assert lines[1] == "Total: 220 tokens, cost at least 0.0003 (+100% on the day before)"
