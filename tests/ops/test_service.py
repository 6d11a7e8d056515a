"""The ops worker's routes, commands and tool, on a running stack."""

import json
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.ops.support import HURRIED, Pager, chat, hand_in, open_incidents, turn
from tests.support.provider import calls, fails
from tests.support.stack import Stack, eventually
from workers.ops.duty import DUTY_KEY, DUTY_S


@pytest.fixture(scope="module")
def pager():
    with Pager() as pager:
        yield pager


@pytest.fixture(scope="module")
def stack(tmp_path_factory, provider, pager):
    config = {
        "providers": {"main": provider.settings(price_in=1, price_out=2, api_key_env="MAIN_KEY")},
        "notify": {"default": [pager.address]},
        "ops": {"watchdog": HURRIED},
    }
    environment = {"MAIN_KEY": "key-of-the-main-provider"}
    with Stack(tmp_path_factory.mktemp("home"), "ingress,llm,ops,watchers", config, environment) as stack:
        stack.spawn("worker", "ops")
        eventually(lambda: stack.log.count("part=ops event=ready") == 2, 90)
        yield stack


def metric(stack, name, **labels):
    families = text_string_to_metric_families(stack.get("/metrics").body.decode())
    samples = [sample for family in families for sample in family.samples]
    return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())


def amend(stack, **change):
    return stack.post("/v1/status", change)


def test_each_turn_is_counted_once_by_two_workers(stack, provider):
    def counted():
        return [
            metric(stack, "clawyard_jobs_total", kind="llm.chat", outcome="ok"),
            metric(stack, "clawyard_job_duration_seconds_bucket", kind="llm.chat", le="+Inf"),
            metric(stack, "clawyard_tokens_total", provider="main", direction="prompt"),
        ]

    provider.script()
    assert stack.cli("slo", "--check", check=False).returncode == 3
    for _ in range(20):
        assert chat(stack).status == 200
    eventually(lambda: counted() == [20, 20, 220])
    assert metric(stack, "clawyard_cost_total") == pytest.approx(20 * (11 + 7 * 2) / 1e6)
    assert metric(stack, "clawyard_slo_met") == 3
    assert metric(stack, "clawyard_part_up") == 4
    assert json.loads(stack.cli("slo", "--json").stdout)["turns"] == 20
    lines = stack.cli("slo", "--check").stdout.splitlines()
    assert lines[1].split()[-1] == "met"
    assert "no data" in lines[2]


def test_the_system_lists_queues_and_workers_as_rq_knows_them(stack):
    system = stack.get("/v1/system").json
    assert next(queue for queue in system["queues"] if queue["name"] == "ops")["workers"] == 2
    assert sorted(worker["name"].split("-")[0] for worker in system["workers"]) == [
        "llm",
        "ops",
        "ops",
        "watchers",
    ]


def test_one_request_id_follows_a_turn_into_its_tools_process(stack, provider):
    provider.script(calls(("shared_status", {"section": "feedback", "text": "Shorter answers"})), "Noted.")
    request_id = chat(stack, tools=[{"type": "function", "function": {"name": "read"}}]).headers[
        "X-Request-Id"
    ]

    def parts():
        return {line.split()[2] for line in stack.log.splitlines() if f"request_id={request_id}" in line}

    eventually(lambda: parts() >= {"part=llm", "part=ops"})
    (entry,) = [one for one in stack.get("/v1/status").json["feedback"] if one["by"] == "assistant"]
    assert entry["text"] == "Shorter answers"


def test_a_snapshot_shows_the_failed_turns_without_their_text_or_the_key(stack, provider, pager):
    provider.script(*[lambda body: fails(500, f"key-of-the-main-provider choked on {body['messages']}")] * 3)
    failed = [chat(stack, "my secret diary").headers["X-Request-Id"] for _ in range(3)]
    alert = pager.heard("Alert", "provider main")
    (incident,) = open_incidents(stack)
    snapshot = stack.get(f"/v1/incidents/{incident['id']}")
    assert incident["critical"]
    assert set(failed) <= {job["request_id"] for job in snapshot.json["snapshot"]["jobs"]}
    assert not stack.get("/v1/status").json["health"]["ok"]
    stored = b"".join(file.read_bytes() for file in stack.home.glob("clawyard.db*"))
    for secret in (b"secret diary", b"key-of-the-main"):
        assert secret not in snapshot.body + stored + alert.encode()
    chat(stack)
    pager.heard("All clear", "provider main")


def test_a_job_kind_that_keeps_crashing_is_reported(stack, pager):
    hand_in(stack, [turn(kind="vision.check", error="internal_error", status=500)] * 3)
    pager.heard("Alert", "vision.check failed 3 times")
    hand_in(stack, [turn(kind="vision.check", ago=0)])
    pager.heard("All clear", "vision.check")


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("quality-report", "Conversation quality"),
        ("token-report", "Total: "),
        ("health-report", "Running: ingress"),
    ],
)
def test_a_report_is_a_scheduled_job_that_reaches_the_channel(stack, pager, job, words):
    eventually(lambda: job in [one["name"] for one in stack.get("/v1/jobs").json["jobs"]])
    assert stack.post(f"/v1/jobs/{job}/run").status == 200
    pager.heard(words)


def test_a_coding_agent_writes_over_mcp(stack):
    arguments = {"section": "notes", "text": "The tests are green", "by": "coder"}
    call = {"name": "shared_status", "arguments": arguments}
    reply = stack.post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    assert "The tests are green" in reply.json["result"]["content"][0]["text"]
    assert stack.get("/v1/status").json["notes"][0]["by"] == "coder"


def test_concurrent_writers_lose_nothing_and_the_file_is_always_whole(stack):
    file, done, sizes = stack.home / "status.json", threading.Event(), []

    def read_on():
        while not done.wait(0.001):
            sizes.append(len(json.loads(file.read_bytes())["priorities"]))

    with ThreadPoolExecutor(17) as pool:
        reader = pool.submit(read_on)
        replies = list(pool.map(lambda n: amend(stack, section="priorities", text=f"Task {n}"), range(80)))
        done.set()
        reader.result()
    assert {reply.status for reply in replies} == {200}
    assert sizes == sorted(sizes)
    for status in (stack.get("/v1/status").json, json.loads(file.read_bytes())):
        assert {entry["text"] for entry in status["priorities"]} == {f"Task {n}" for n in range(80)}
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_the_command_changes_and_shows_the_status(stack):
    stack.cli("status", "--focus", "The old focus")
    added = stack.cli("status", "--focus", "Moving house", "--priority", "Pack \x1b[2Jbooks", "--json")
    number = json.loads(added.stdout)["priorities"][-1]["id"]
    shown = stack.cli("status", "--mark", number, "doing").stdout
    assert "Focus:  Moving house" in shown
    assert "[doing] Pack [2Jbooks  (user, " in shown
    assert "books" not in stack.cli("status", "--remove", number).stdout


def test_a_long_section_shows_its_newest_entries_and_keeps_the_rest(stack):
    for n in range(25):
        amend(stack, section="changes", text=f"Change {n}")
    assert [entry["text"] for entry in stack.get("/v1/status").json["changes"]][::19] == [
        "Change 24",
        "Change 5",
    ]
    assert len(stack.get("/v1/status?limit=100").json["changes"]) == 25


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"text": "Where to?"}, 400, "section"),
        ({"section": "plans", "text": "x"}, 400, "priorities"),
        ({"section": "notes", "text": "a\0b"}, 400, "text"),
        ({"section": "notes", "text": "x" * 2001}, 400, "2000"),
        ({"section": "notes", "text": "x", "state": "done"}, 400, "Only priorities"),
        ({"id": 999_999, "remove": True}, 404, "999999"),
        ({"id": 10**30, "remove": True}, 400, "id"),
    ],
)
def test_a_bad_change_names_its_cause(stack, change, status, cause):
    refusal = amend(stack, **change)
    assert (refusal.status, cause in refusal.error["message"]) == (status, True)


@pytest.mark.parametrize(
    "path", ["/v1/slo?hours=0", "/v1/slo?hours=nan", "/v1/incidents/x", "/v1/status?limit=-1"]
)
def test_a_bad_query_is_refused(stack, path):
    assert stack.get(path).status == 400


@pytest.mark.parametrize("path", ["/metrics", "/v1/slo", "/v1/status", "/v1/system", "/v1/incidents"])
def test_only_the_owner_may_look(stack, path):
    assert [stack.get(path, role=role).status for role in (None, "chat", "openclaw")] == [401, 403, 403]


def test_the_other_worker_takes_over_the_watch(stack, pager):
    second = stack.processes[-1]
    # Whichever of the two was on duty, it has been killed once by the end.
    stack.kill("ops")
    second.kill()
    second.wait()
    # The dead worker's claim lapses by itself, and the test need not sit out all of it.
    assert 0 < stack.redis().ttl(DUTY_KEY) <= DUTY_S
    stack.redis().expire(DUTY_KEY, 1)
    hand_in(stack, [turn(prompt_tokens=950, context=1000)])
    pager.heard("Alert", "95% of its model's context window")
