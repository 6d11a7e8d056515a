"""Sessions across several processes, and across their deaths."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.agents.app import AGENT, AUTO, GATEWAY, App, Socket, deltas, gone, result_of, until
from tests.agents.gateway import ScriptedGateway
from tests.support.stack import CLAWYARD, Stack, eventually, free_port

AGENTS = {"scripted": {"command": AGENT}, "forgetful": {"command": [*AGENT, "--forgetful"]}}


def workers(stack):
    return len(stack.redis().pubsub_channels("clawyard:present:agents@*"))


def second_ingress(stack):
    app = App(stack, free_port())
    process = stack.spawn("ingress", env={"CLAWYARD_PORT": str(app.port)})
    eventually(lambda: f"url=http://127.0.0.1:{app.port}" in stack.log, 60)
    return app, process


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    config = {"agents": AGENTS, "queues": {"lost_after_s": 4}}
    with Stack(tmp_path_factory.mktemp("home"), "ingress,agents", config) as stack:
        stack.spawn("worker", "agents")
        eventually(lambda: workers(stack) == 2, 60)
        yield stack


def test_two_ingresses_and_two_workers_serve_the_same_sessions(stack):
    other, _ = second_ingress(stack)
    threads = [App(stack).thread() for _ in range(4)]
    before = [thread.about() for thread in threads]
    assert len({about["worker"] for about in before}) == 2
    for thread, about in zip(threads, before, strict=True):
        with thread.stream("wait") as messages:
            until(messages, "delta")
            thread.app = other
            thread.call("session.cancel")
            assert result_of(messages)["status"] == "cancelled"
        assert thread.about()["pid"] == about["pid"]


def test_a_turn_outlives_the_ingress_that_took_it(stack, tmp_path):
    doomed, ingress = second_ingress(stack)
    thread = doomed.thread()
    with thread.stream(f"gate {tmp_path}/open") as messages:
        until(messages, "delta")
        ingress.kill()
    thread.app = App(stack)
    (tmp_path / "open").touch()
    eventually(lambda: thread.status() == "completed")
    assert thread.call("xworkmate.sessions.get")["result"]["output"] == "before after"


def test_an_ingress_that_stops_closes_its_sockets_and_the_stdio_front_says_so(stack):
    doomed, ingress = second_ingress(stack)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [*CLAWYARD, "acp"], env=stack.env | {"CLAWYARD_PORT": str(doomed.port)}, **pipes
    ) as front:
        os.write(front.stdin.fileno(), b'{"id": 1, "method": "initialize"}\n')
        assert json.loads(front.stdout.readline())["id"] == 1
        ingress.terminate()
        assert (ingress.wait(20), front.wait(20)) == (0, 1)
        assert b"can be loaded again" in front.stderr.read()


def test_no_update_is_lost_when_redis_restarts_in_the_middle_of_a_turn(stack):
    with App(stack).thread().stream("count 300 0.005") as messages:
        first = until(messages, "delta")["delta"]
        stack.kill("redis")
        rest = list(messages)
    assert [first, *deltas(rest)] == [f"{number} " for number in range(300)]
    assert result_of(rest)["success"]
    eventually(lambda: workers(stack) == 2 and stack.healthy())


def test_a_killed_worker_leaves_nothing_behind_and_its_sessions_go_on_where_they_can_be_loaded(stack):
    app = App(stack)
    # Nothing starts this worker again, so no successor can clean up after it.
    holder = next(process.pid for process in stack.processes if "worker" in process.args)

    def held(provider):
        return next(t for t in iter(lambda: app.thread(provider), None) if t.about()["worker"] == holder)

    idle, forgetful, busy = held("scripted"), held("forgetful"), held("scripted")
    descendants = json.loads(idle.ask("spawn"))
    (link,) = json.loads(forgetful.ask("show", inlineAttachments=[{"name": "a.txt", "content": "aGk="}]))
    attachment = Path(link["uri"].removeprefix("file://"))
    assert attachment.read_text() == "hi"
    with busy.stream("wait") as messages:
        until(messages, "delta")
        os.kill(holder, signal.SIGKILL)
        assert list(messages)[-1]["error"]["data"]["reason"] == "worker_lost"
    assert deltas(idle.messages("recall")) == ["about |spawn "]
    assert forgetful.error("recall")["data"]["code"] == "SESSION_CONTINUATION_UNAVAILABLE"
    eventually(lambda: all(map(gone, descendants)) and not attachment.exists())
    eventually(lambda: busy.status() == "failed", 60, every=0.5)
    assert busy.ask("recall") == "about |wait "


def test_workers_with_homes_of_their_own_pool_providers_and_heed_cancel_while_stopping(tmp_path, postgres):
    database = {"CLAWYARD_DATABASE_URL": postgres.new_database()}
    with Stack(
        tmp_path / "one", "ingress,agents", {"agents": {"here": {"command": AGENT}}}, database
    ) as stack:
        (home := tmp_path / "two").mkdir()
        (home / "config.yaml").write_text(yaml.safe_dump({"agents": {"there": {"command": AGENT}}}))
        remote = stack.spawn(
            "worker", "agents", env={"CLAWYARD_HOME": str(home), "CLAWYARD_REDIS_URL": stack.redis_url}
        )
        app = App(stack)

        def catalog():
            return {entry["providerId"] for entry in app.result("acp.capabilities")["providerCatalog"]}

        eventually(lambda: catalog() == {"here", "there"}, 60, every=0.3)
        for _ in range(3):
            thread = app.thread("there")
            assert (thread.about()["worker"], thread.ask("recall")) == (remote.pid, "about ")
        with thread.stream("wait") as messages:
            until(messages, "delta")
            remote.terminate()
            eventually(lambda: catalog() == {"here"})
            thread.call("session.cancel")
            assert result_of(messages)["status"] == "cancelled"
        remote.wait(30)
        assert thread.error("recall")["data"]["code"] == "PROVIDER_NOT_FOUND"


def test_silent_and_idle_agents_are_ended_and_a_model_may_route(tmp_path, provider):
    with ScriptedGateway() as stopped:
        pass
    config = {
        "providers": {"main": provider.settings()},
        "openclaw": stopped.settings,
        "agents": AGENTS | {"mute": {"command": [sys.executable, "-c", "import time; time.sleep(600)"]}},
        "acp": {"silence_s": 1, "idle_s": 1, "start_s": 4, "ask_model": True},
    }
    with Stack(tmp_path, "ingress,agents,llm", config) as stack, Socket(stack) as socket:
        app = App(stack)
        socket.send(
            "session.start",
            "mute",
            sessionId="m",
            taskPrompt="hi",
            routing=AUTO | {"explicitProviderId": "mute"},
        )
        assert app.thread().error("wait")["data"]["reason"] == "agent_silent"
        pid = (thread := app.thread()).about()["pid"]
        eventually(lambda: gone(pid))
        assert thread.ask("recall") == "about "
        assert "did not start in 4 s" in socket.up_to("mute")[-1]["error"]["message"]

        provider.script("`forgetful`", "I would rather not say")
        routes = [
            app.result("xworkmate.routing.resolve", routing=AUTO, taskPrompt="Any news?") for _ in range(2)
        ]
        assert [route["resolvedProviderId"] for route in routes] == ["forgetful", "scripted"]

        assert app.result("acp.capabilities")["availableExecutionTargets"] == ["agent"]
        assert app.thread(GATEWAY).error("hi")["message"].startswith("GATEWAY_CONNECT_FAILED")
        assert app.result("xworkmate.gateway.connect", runtimeId="r")["error"]["code"] == "SOCKET_FAILURE"
