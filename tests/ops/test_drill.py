"""Faults in turn. Each gets exactly one alert that names its cause, and one all-clear."""

import signal
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import pytest

from tests.agents.gateway import ScriptedGateway
from tests.ops.support import HURRIED, LOGGED_IN, LOGGED_OUT, Feed, Pager, chat, open_incidents
from tests.support.provider import Provider, fails
from tests.support.stack import Stack, eventually


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    with ExitStack() as servers:
        main, spare, pager, feed = map(servers.enter_context, (Provider(), Provider(), Pager(), Feed()))
        accounts = {"telegram": [LOGGED_IN]}
        gateway = servers.enter_context(ScriptedGateway({"channels.status": {"channelAccounts": accounts}}))
        home, disk = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("disk")
        config = {
            "providers": {"main": main.settings(), "spare": spare.settings()},
            "routes": {"default": ["main", "spare"]},
            "llm": {"breaker_cooldown_s": 0.5},
            "openclaw": gateway.settings | {"state_dir": str(home / "openclaw")},
            "watchers": {"blog": {"url": feed.url, "schedule": "every 1s", "summarize": False}},
            "notify": {"alerts": [pager.address, "openclaw://telegram/42"]},
            "backup": {"folder": str(disk)},
            "scheduler": {"jobs": {"backup": "0 0 1 1 *"}},
            "queues": {"lost_after_s": 5},
            "ops": {
                # With no cooldown and tight limits, nothing but the watchdog's judgement keeps alerts single.
                "cooldown_s": 0,
                "slo": {"alert_min_samples": 3},
                "watchdog": HURRIED
                | {
                    "part_down_s": 3,
                    "job_late_s": 3,
                    "queue_age_s": 3,
                    "ping_url": pager.url,
                    "ping_every_s": 0.1,
                },
            },
        }
        stack = servers.enter_context(
            Stack(home, "ingress,llm,ops,watchers,scheduler", config, gateway.secrets)
        )
        yield SimpleNamespace(**locals())


def rounds_pass(yard, rounds=4):
    pings = yard.pager.pings
    eventually(lambda: yard.pager.pings >= pings + rounds)


@contextmanager
def drill(yard, subject, cause):
    """Yields a function that waits for the alert. The block breaks something, calls it, and mends."""

    def alerted():
        yard.pager.heard("Alert")
        rounds_pass(yard)

    yard.pager.messages.clear()
    yield alerted
    yard.pager.heard("All clear")
    rounds_pass(yard)
    alert, all_clear = yard.pager.messages
    assert (subject in alert, cause in alert, alert.count("\n")) == (True, True, 0), alert
    assert (subject in all_clear, all_clear.count("\n")) == (True, 0), all_clear
    assert open_incidents(yard.stack) == []


def test_a_provider_fails(yard):
    with drill(yard, "provider main", "credit") as alerted:
        yard.main.default = lambda _: fails(402, "Insufficient balance")
        assert [chat(yard.stack).status for _ in range(5)] == [200] * 5
        alerted()
        yard.main.default = "Back again."
        eventually(lambda: b"Back again" in chat(yard.stack).body)


@pytest.mark.parametrize(("part", "subject"), [("watchers", "watchers worker"), ("scheduler", "scheduler")])
def test_a_part_freezes(yard, part, subject):
    # The supervisor would replace a killed one before anybody need be told.
    with drill(yard, subject, "not running") as alerted:
        # Frozen in mid-write it would hold SQLite's lock, which is a fault for the dead-man ping.
        with closing(sqlite3.connect(yard.home / "clawyard.db", timeout=30)) as database:
            database.execute("BEGIN IMMEDIATE")
            yard.stack.kill(part, signal.SIGSTOP)
        try:
            alerted()
        finally:
            yard.stack.kill(part, signal.SIGCONT)


@pytest.mark.parametrize(("part", "subject"), [("ingress", "ingress"), ("redis", "Redis")])
def test_a_part_dies_and_the_alert_does_not_wait_for_its_return(yard, part, subject):
    with drill(yard, subject, "not running"):
        # A frozen supervisor cannot replace it.
        victim = yard.stack.child(part)
        yard.stack.up.send_signal(signal.SIGSTOP)
        try:
            victim.kill()
            yard.pager.heard("Alert")
            # Until the delivery is booked, a worker that finds Redis again would send it too.
            with closing(sqlite3.connect(yard.home / "clawyard.db", timeout=30)) as database:
                eventually(lambda: database.execute("SELECT count(*) FROM outbox").fetchone() == (0,))
        finally:
            yard.stack.up.send_signal(signal.SIGCONT)


def test_a_feed_breaks(yard):
    with drill(yard, "watcher blog", "404") as alerted:
        yard.feed.status = 404
        alerted()
        yard.feed.status = 200


def test_the_chat_channel_is_logged_out_while_its_gateway_answers(yard):
    with drill(yard, "chat channel telegram", "Unauthorized") as alerted:
        yard.accounts["telegram"] = [LOGGED_OUT]
        alerted()
        yard.accounts["telegram"] = [LOGGED_IN]
    assert not any("chat channel" in sent["message"] for sent in yard.gateway.delivered.values())


def test_the_backup_disk_is_unmounted(yard):
    with drill(yard, "job backup", "is missing") as alerted:
        yard.disk.rmdir()
        assert yard.stack.post("/v1/jobs/backup/run").status >= 400
        alerted()
        yard.disk.mkdir()
        assert yard.stack.post("/v1/jobs/backup/run").status == 200
