import base64
import re
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from runtime.settings import load_settings
from schemas.errors import SetupError
from tests.chat.conftest import events_of, text_in
from tests.support.provider import chunk, says
from tests.support.stack import Stack, eventually, running

HI = {"messages": [{"role": "user", "content": "Hi"}], "stream": True}


def chat(stack, role="owner", **more):
    return stack.post("/v1/chat/completions", HI | more, role=role)


@pytest.fixture
def stack(tmp_path, provider):
    provider.script()
    config = {"providers": {"main": provider.settings()}}
    with Stack(tmp_path, "ingress,llm", config) as stack:
        yield stack


def test_greeting_and_a_private_home(stack):
    assert all(
        part in stack.log for part in (stack.url, str(stack.home / "token"), "Model:  main", "clawyard chat")
    )
    assert stack.token() not in stack.log
    assert [path.stat().st_mode & 0o777 for path in (stack.home, stack.home / "token")] == [0o700, 0o600]
    assert stack.get("/health", role=None).json == {"ok": True}
    second = stack.cli("up", "--only", "ingress", check=False)
    assert (second.returncode, "already running" in second.stderr) == (1, True)


def test_every_killed_part_comes_back(stack):
    for part in ("llm", "redis", "ingress"):
        victim = stack.child(part)
        victim.kill()
        eventually(lambda victim=victim: not running([victim]))
        eventually(stack.healthy, 60)
        eventually(lambda: chat(stack).status == 200)


def test_turn_of_a_killed_worker_runs_again_only_if_nothing_was_sent(stack, provider):
    provider.script([600], [chunk(content="Half"), 600])
    with ThreadPoolExecutor() as pool:
        silent = pool.submit(chat, stack)
        eventually(lambda: len(provider.requests) == 1)
        begun = pool.submit(chat, stack)
        eventually(lambda: len(provider.requests) == 2)
        time.sleep(0.5)
        stack.kill("llm")
        assert text_in(events_of(silent.result())) == "Hello there."
        events = events_of(begun.result())
    assert (text_in(events), events[-1]["error"]["code"]) == ("Half", "worker_lost")


def test_sigterm_lets_a_running_turn_end(stack, provider):
    family = psutil.Process(stack.up.pid).children(recursive=True)
    provider.script([chunk(content="Before, "), 1.5, *says("after.")])
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(chat, stack)
        eventually(lambda: provider.requests)
        stack.up.terminate()
        assert text_in(events_of(turn.result())) == "Before, after."
    assert stack.up.wait(30) == 0
    eventually(lambda: not running(family))


def test_sigkill_leaves_no_orphan(stack):
    family = psutil.Process(stack.up.pid).children(recursive=True)
    assert len(family) >= 3
    stack.up.kill()
    eventually(lambda: not running(family))


def test_dashboard_shows_jobs_but_no_text_and_changes_nothing(stack):
    chat(stack, messages=[{"role": "user", "content": "my diary"}])
    assert [stack.get("/rq/", role=role).status for role in (None, "chat")] == [401, 401]
    basic = {"Authorization": "Basic " + base64.b64encode(f"me:{stack.token()}".encode()).decode()}
    page = stack.get("/rq", role=None, headers=basic)
    script = re.search(r'src="(/rq/static/[^"]+)"', page.body.decode())[1]
    assert stack.get(script).status == 200
    (job,) = eventually(lambda: stack.get("/rq/0/data/jobs/llm/finished/8/asc/1.json").json["jobs"])
    details = stack.get(f"/rq/0/data/job/{job['id']}.json")
    assert (details.json["description"], b"diary" in details.body) == ("llm.chat", False)
    assert stack.get("/rq/0/data/workers.json").json["workers"][0]["queues"] == ["llm", "llm-background"]
    assert [stack.get("/rq/requeue/llm").status, stack.post("/rq/queue/llm/compact").status] == [403, 403]


def test_missing_worker_and_full_queue_are_refused_at_once(tmp_path, provider):
    config = {"providers": {"main": provider.settings()}, "llm": {"slots": 1}, "queues": {"max_jobs": 1}}
    with Stack(tmp_path, "ingress", config) as stack:
        refusal = chat(stack)
        assert (refusal.status, "clawyard worker llm" in refusal.error["message"]) == (503, True)
        stack.spawn("worker", "llm")
        eventually(lambda: chat(stack).status == 200, 60)
        provider.script([2, *says("Slow.")])
        with ThreadPoolExecutor() as pool:
            responses = list(pool.map(lambda _: chat(stack), range(5)))
        assert {(one.status, one.headers["Retry-After"]) for one in responses} == {(200, None), (429, "2")}


def test_main_path_on_the_embedded_broker_in_a_deep_home_folder(tmp_path, provider):
    config = {"providers": {"main": provider.settings()}}
    with Stack(
        tmp_path / ("deep" * 30), "ingress,llm", config, {"PATH": str(Path(sys.executable).parent)}
    ) as stack:
        assert "embedded fakeredis" in stack.log
        big = "é" * 2**20
        provider.script(big)
        assert text_in(events_of(chat(stack, messages=[{"role": "user", "content": big}]))) == big
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(lambda _: text_in(events_of(chat(stack))), range(24))) == {"Hello there."}


def test_users_redis_and_a_key_in_the_environment_are_used_and_named(stack, tmp_path):
    env = {"CLAWYARD_REDIS_URL": stack.redis_url + "?db=1", "MISTRAL_API_KEY": "not-a-real-key"}
    with Stack(tmp_path / "second", "llm", env=env) as second:
        assert "your Redis" in second.log
        assert re.search(r"Model:  mistral .*MISTRAL_API_KEY", second.log)
        assert "not-a-real-key" not in second.log
        # The first stack's llm worker is no sign that this one's has started.
        assert second.redis().pubsub_numsub("clawyard:present:llm")[0][1] == 2


def test_taken_port_is_named_with_the_remedy(tmp_path):
    idle = Stack(tmp_path, "ingress")
    with socket.create_server(("127.0.0.1", idle.port)):
        failed = idle.cli("up", "--only", "ingress", check=False)
    assert f"Port {idle.port} is already taken" in failed.stderr
    assert "CLAWYARD_PORT" in failed.stderr


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("provders: {}", "provders: unknown key; did you mean `providers`?"),
        (
            "providers: {a: {preset: openai, api_key: sk-secret}}",
            "providers.a.api_key: unknown key; did you mean `api_key_env`?",
        ),
        ("providers: {a: {preset: openai, api_key_env: gsk_secret}}", "not the key itself"),
        ("providers: {a: {preset: opnai}}", "no preset `opnai`"),
        ("providers: {a: {preset: ollama}}", "providers.a.model: Field required"),
        ("routes: {default: [nobody]}", "routes.default: add `nobody` under `providers`"),
        ("llm:\n\tslots: 4", "Line 2 has a tab"),
        ("llm:\xa0\n  slots: 4\nport: 1", "Line 1 has a no-break space"),
        ("llm: {}\nllm: {}", "line 2: `llm` appears twice"),
        ("a: [sk-secret\nb: 1", "line 2"),
    ],
)
def test_mistake_in_the_settings_names_the_key_and_the_fix(tmp_path, monkeypatch, text, named):
    monkeypatch.setenv("CLAWYARD_HOME", str(tmp_path))
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(SetupError) as mistake:
        load_settings()
    assert named in mistake.value.message
    assert "secret" not in mistake.value.message


def test_trial_model_answers_people_but_never_openclaw(tmp_path):
    with Stack(tmp_path, "ingress,llm") as stack:
        assert "only for trying things out" in stack.log
        question = [{"role": "user", "content": "What is the capital of France?"}]
        answer = chat(stack, messages=question, temperature=0, max_tokens=16)
        assert "Paris" in text_in(events_of(answer)) and "INFO:" not in stack.log
        assert chat(stack, role="openclaw").error["code"] == "no_provider"


def test_client_survives_a_narrow_terminal_and_names_a_cut_connection(stack, provider):
    provider.script("熊猫 ok", [chunk(content="Half"), 60])
    assert stack.cli("chat", "Hi", env={"PYTHONIOENCODING": "ascii"}).stdout == "\\u718a\\u732b ok\n"
    waiting = stack.spawn("chat", "Hi")
    eventually(lambda: "Half" in stack.log)
    stack.kill("ingress")
    assert waiting.wait(30) == 1
    assert "closed before the answer was complete" in stack.log and "Traceback" not in stack.log
