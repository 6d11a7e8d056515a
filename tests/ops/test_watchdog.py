"""The life of an incident, with scripted checks on a real database and outbox."""

import asyncio
import time
from dataclasses import replace
from unittest import mock

import pytest
import sqlalchemy as sa

from runtime.jobs import Jobs
from runtime.settings import Settings
from runtime.tables.watchers import outbox
from workers.ops import incidents
from workers.ops.faults import NEVER, Fault
from workers.ops.redact import redact
from workers.ops.stack_checks import StackChecks
from workers.ops.system import Survey
from workers.ops.watchdog import Watchdog
from workers.outbox import Outbox

FEED = Fault("job:blog", "the watcher blog", "The watcher blog failed.")
WORKER = Fault("part:kb", "the kb worker", "The kb worker is not running.", critical=True)


class Watch:
    def __init__(self, database, jobs):
        self.database, self.jobs, self.found = database, jobs, {}
        self.restart()

    def restart(self, channels=("json://127.0.0.1:9/",), **ops):
        settings = Settings(notify={"alerts": channels}, ops=ops)
        post = Outbox(settings, self.database, self.jobs.broker)
        self.dog = Watchdog(settings, self.database, Survey(settings, self.jobs), post, [self.job, self.part])

    async def job(self):
        if isinstance(found := self.found["job"], Exception):
            raise found
        return found

    async def part(self):
        return self.found["part"]

    async def sees(self, job=(), part=()):
        """Runs a round, and gives the messages that it wrote."""
        self.found = {"job": job, "part": part}
        self.sound = await self.dog.round()
        with self.database.transaction() as connection:
            return connection.scalars(sa.delete(outbox).returning(outbox.c.text)).all()


@pytest.fixture
async def watch(database, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAWYARD_HOME", str(tmp_path))
    async with Jobs(Settings(redis_url=f"unix://{tmp_path}/none")) as jobs:
        yield Watch(database, jobs)


async def test_a_fault_gets_one_alert_and_one_all_clear_across_a_restart(watch):
    assert await watch.sees([FEED]) == ["[Clawyard] Alert: The watcher blog failed."]
    watch.restart()
    assert await watch.sees([FEED]) == []
    (message,) = await watch.sees()
    assert message.startswith("[Clawyard] All clear: the watcher blog")
    assert await watch.sees() == []


async def test_a_flapping_fault_is_silent_until_it_outlasts_the_cooldown(watch):
    await watch.sees([FEED])
    await watch.sees()
    assert [await watch.sees([FEED]), await watch.sees(), await watch.sees([FEED])] == [[], [], []]
    watch.restart(cooldown_s=0)
    assert len(await watch.sees([FEED])) == 1
    assert len((await watch.database.read(incidents.listing)).incidents) == 3


async def test_an_alert_waits_for_a_channel_to_be_set_up(watch):
    watch.restart(channels=[])
    assert await watch.sees([FEED]) == []
    watch.restart()
    assert len(await watch.sees([FEED])) == 1


async def test_a_check_that_cannot_tell_gives_no_all_clear(watch):
    await watch.sees([FEED])
    assert await watch.sees(None) == await watch.sees([replace(FEED, patience_s=NEVER)]) == []


async def test_a_short_outage_raises_nothing(watch):
    assert await watch.sees(part=[replace(WORKER, patience_s=3600)]) == await watch.sees() == []
    brief = replace(WORKER, patience_s=0.01)
    assert await watch.sees(part=[brief]) == []
    await asyncio.sleep(0.02)
    assert len(await watch.sees(part=[brief])) == 1


async def test_a_symptom_raises_no_alert_beside_its_cause_or_after_it(watch):
    symptom = replace(FEED, causes=("part:",), since=time.time())
    assert await watch.sees([symptom], [WORKER]) == ["[Clawyard] Alert: The kb worker is not running."]
    assert len(await watch.sees([symptom])) == 1
    assert await watch.sees([symptom]) == []
    assert await watch.sees([replace(symptom, since=time.time())]) == [
        "[Clawyard] Alert: The watcher blog failed."
    ]


async def test_a_redis_that_hangs_is_one_alert_and_blames_no_part_or_check(watch):
    settings = Settings(ops={"watchdog": {"part_down_s": 0}})
    watch.restart(watchdog={"part_down_s": 0})
    survey = Survey(settings, watch.jobs)
    checks = StackChecks(settings, watch.database, watch.jobs, survey, None)
    with mock.patch.object(survey, "parts", return_value={"llm": False}):
        await checks.part()  # The last look before the outage finds a worker that is restarting.
    (message,) = await watch.sees(TimeoutError(), await checks.part())
    assert message.startswith("[Clawyard] Alert: Redis is not running") and "\n" not in message


async def test_a_hundred_faults_at_once_are_one_short_message(watch):
    (message,) = await watch.sees([replace(FEED, key=f"job:{n}") for n in range(100)])
    assert message.count("\n") == 10
    assert "90 more" in message


async def test_a_crashing_check_is_reported_and_stops_no_other(watch):
    watch.restart(watchdog={"part_down_s": 0})
    (message,) = await watch.sees(UnicodeDecodeError("utf-8", b"\xff", 0, 1, "private words"), [WORKER])
    assert "cannot run its job check: UnicodeDecodeError" in message
    assert "kb worker" in message
    assert "private words" not in message
    assert not watch.sound


async def test_secrets_reach_neither_the_alert_nor_the_incident(watch, monkeypatch):
    monkeypatch.setenv("FEED_TOKEN", "correct-horse-battery")
    (message,) = await watch.sees([replace(FEED, summary="Refused correct-horse-battery.")])
    assert "horse" not in message + (await watch.database.read(incidents.find, 1)).model_dump_json()


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("GET https://me:pw@example.org/feed/s3cret?key=1 gave 500.", "GET https://example.org gave 500."),
        ("No answer (http://127.0.0.1:8080/x).", "No answer (http://127.0.0.1:8080)."),
        ("tgram://123:abc/42 failed", "tgram://[hidden] failed"),
        ("sent Bearer abc.def and sk-" + "a" * 12, "sent [hidden] and [hidden]"),
        ("no chat +1 202 555 0100", "no chat [hidden]"),
        ("HTTP 429 since 2026-01-04 12:30:00", "HTTP 429 since 2026-01-04 12:30:00"),
    ],
)
def test_redaction_keeps_the_cause_and_drops_the_secret(text, left):
    assert redact(text) == left
