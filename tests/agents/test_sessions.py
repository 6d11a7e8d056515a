"""Agents that misbehave, the limits that hold them, and standard ACP in front of them."""

import json
import sqlite3
import subprocess
import sys
from contextlib import asynccontextmanager, closing

import acp
import psutil
import pytest
from acp.ws import create_websocket_stream
from rq import Queue
from rq.serializers import JSONSerializer

from ingress.web import MAX_BODY_BYTES
from tests.agents.app import AGENT, App, Socket, deltas, gone, result_of, until
from tests.support.stack import CLAWYARD, Stack, eventually


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("projects").resolve()


@pytest.fixture(scope="module")
def stack(root):
    config = {
        "agents": {
            "scripted": {"command": AGENT},
            "forgetful": {"command": [*AGENT, "--forgetful"]},
            "trusted": {"command": AGENT, "allow": ["edit"], "use_bridge": True, "pass_env": ["OWN_KEY"]},
            "careful": {"command": AGENT, "preset": "claude", "env": {"DEBUG": 1}},
            "broken": {"command": [sys.executable, "-c", "import sys; sys.exit('not logged in')"]},
        },
        "acp": {"roots": [str(root)], "max_live": 3, "permission_s": 3},
    }
    keys = {"OPENAI_API_KEY": "ours", "OWN_KEY": "its own", "CLAWYARD_TOKEN": "the-owners-token"}
    with Stack(root / "home", "ingress,agents", config, keys | {"HOME": str(root)}) as stack:
        yield stack


@pytest.fixture
def app(stack):
    return App(stack)


@pytest.mark.parametrize(
    ("provider", "prompt", "reason", "words"),
    [
        ("scripted", "crash", "agent_crashed", "exit code 3: out of cheese"),
        ("scripted", "refuse", "agent_error", "no credit left"),
        ("scripted", f"big {33 * 2**20}", "agent_too_noisy", "32 MiB"),
        ("broken", "echo hi", "agent_crashed", "not logged in"),
    ],
)
def test_an_agents_failure_is_a_typed_error_with_its_cause(app, provider, prompt, reason, words):
    thread = app.thread(provider)
    error = thread.error(prompt)
    assert (error["code"], error["data"]["code"], error["data"]["reason"]) == (
        -32002,
        "EXECUTION_FAILED",
        reason,
    )
    assert words in error["message"]
    assert thread.status() == "failed"


def test_an_answer_that_the_database_refuses_is_no_success(app, stack):
    with closing(sqlite3.connect(stack.home / "clawyard.db", timeout=30)) as database:
        database.execute(
            "CREATE TRIGGER refuse BEFORE UPDATE ON agent_turns "
            "WHEN instr(NEW.outcome, CAST('taboo' AS BLOB)) BEGIN SELECT RAISE(ABORT, 'no'); END"
        )
    assert "could not be recorded" in app.thread().error("echo taboo")["message"]


def test_an_endless_answer_is_cut_off(app):
    thread = app.thread()
    with thread.stream("flood") as messages:
        until(messages, "running")
    eventually(lambda: thread.status() == "failed", 60, every=0.5)
    assert thread.call("xworkmate.sessions.get")["result"]["code"] == "AGENT_TOO_NOISY"


def test_noise_bad_json_unknown_methods_and_a_5_mb_line_are_survived(app):
    thread = app.thread()
    assert thread.ask("noise") == "still here \ufffd -32601"
    assert thread.ask("big 5000000") == "x" * 5_000_000


def test_text_that_trails_the_agents_response_belongs_to_its_turn(app):
    thread = app.thread()
    assert [thread.ask("late"), thread.ask("late"), thread.ask("echo next")] == [
        "early late",
        "early late",
        "next",
    ]


def test_after_a_crash_the_session_is_loaded_without_its_old_text(app):
    thread = app.thread()
    thread.ask("echo one")
    thread.error("crash")
    assert deltas(thread.messages("recall")) == ["echo one|crash "]


def test_an_agent_that_died_while_idle_costs_no_turn(app):
    thread = app.thread()
    agent = psutil.Process(thread.about()["pid"])
    agent.kill()
    agent.wait(30)
    assert thread.ask("recall") == "about "


def test_an_agent_that_ignores_cancel_is_killed_and_its_session_goes_on(app):
    thread = app.thread()
    pid = thread.about()["pid"]
    with thread.stream("hang") as messages:
        until(messages, "delta")
        thread.call("session.cancel")
        assert result_of(messages)["status"] == "cancelled"
    assert gone(pid)
    assert thread.ask("recall") == "about |hang "


def test_cancel_also_calls_off_the_turns_that_wait(app):
    thread = app.thread()
    with thread.stream("wait") as first:
        until(first, "delta")
        with thread.stream("echo never") as second:
            assert until(second, "queued")["queue"]["position"] == 1
            assert thread.status() == "queued"
            thread.call("session.cancel")
            assert [result_of(first)["status"], result_of(second)["status"]] == ["cancelled"] * 2
    assert thread.ask("recall") == "wait "


def test_closing_a_session_leaves_no_descendant(app):
    thread = app.thread()
    pids = json.loads(thread.ask("spawn"))
    assert not any(map(gone, pids))
    thread.call("session.close")
    eventually(lambda: all(map(gone, pids)))


def test_the_cap_ends_the_longest_idle_agent_that_can_be_loaded_again(app, stack):
    threads = [app.thread(name) for name in ("forgetful", "scripted", "scripted", "scripted")]
    pids = [thread.about()["pid"] for thread in threads]
    assert [gone(pid) for pid in pids] == [False, True, False, False]
    assert sum(AGENT[-1] in child.cmdline() for child in stack.child("agents").children()) == 3
    assert [thread.ask("recall") for thread in threads[:2]] == ["about ", "about "]
    threads[0].call("session.close")


def test_an_agent_works_only_under_the_roots(app, stack, root, tmp_path):
    (root / "way out").symlink_to(tmp_path)
    (root / "a project").mkdir()
    for folder in (tmp_path, root / "way out", root / "..", root / "missing", stack.home, "a project"):
        error = app.thread().error("about", workingDirectory=str(folder))
        assert (error["code"], error["data"]["code"]) == (-32602, "WORKING_DIRECTORY_REFUSED")
    assert app.thread().about(workingDirectory=f"{root}/a project")["cwd"] == f"{root}/a project"
    assert app.thread().about()["cwd"] == str(stack.home / "workspace")


def test_an_agent_gets_none_of_our_keys_and_at_most_the_chat_token(app, stack):
    plain, bridged = app.thread().about()["env"], app.thread("trusted").about()["env"]
    assert "PATH" in plain
    assert not {"ours", "its own", stack.token(), stack.token("chat")} & set(plain.values())
    assert not [name for name in plain | bridged if name.startswith("CLAWYARD_")]
    assert (bridged["OPENAI_API_KEY"], bridged["OPENAI_BASE_URL"]) == (stack.token("chat"), f"{stack.url}/v1")
    assert bridged["OWN_KEY"] == "its own"


def test_a_preset_puts_its_agent_in_the_mode_that_asks(app):
    careful = app.thread("careful").about()
    assert (careful["mode"], careful["env"]["DEBUG"], app.thread().about()["mode"]) == (
        "default",
        "1",
        "yolo",
    )


def test_with_nobody_to_ask_only_the_policy_grants_a_permission(app):
    plain, trusted = app.thread(), app.thread("trusted")
    assert [plain.ask("ask edit"), trusted.ask("ask edit"), trusted.ask("ask execute")] == [
        "reject_once",
        "allow_once",
        "reject_once",
    ]
    result = plain.result("ask edit quietly")
    assert (result["success"], result["code"]) == (False, "PERMISSION_DENIED")
    assert "agents.scripted.allow" in result["error"]


def test_a_turn_is_an_rq_job_and_its_text_stays_out_of_redis_and_the_log(app, stack):
    app.thread().ask("echo a-private-word")
    redis = stack.redis()

    def turn_jobs():
        queues = Queue.all(redis, serializer=JSONSerializer)
        jobs = [queue.fetch_job(id) for queue in queues for id in queue.finished_job_registry.get_job_ids()]
        return [job for job in jobs if job and job.description == "agents.turn"]

    eventually(turn_jobs)
    assert not [key for key in redis.scan_iter() if b"a-private-word" in (redis.dump(key) or b"")]
    assert "a-private-word" not in stack.log


class Editor:
    """The official client's other half."""

    def __init__(self, choice=None):
        self.choice, self.updates, self.questions = choice, [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append(session_id)
        return acp.RequestPermissionResponse(outcome={"outcome": "selected", "optionId": self.choice})

    def texts(self):
        updates, self.updates = self.updates, []
        return [update.content.text for update in updates if update.session_update.endswith("message_chunk")]


@asynccontextmanager
async def connected(stack, editor, query=""):
    headers = {"Authorization": f"Bearer {stack.token()}"}
    transport = await create_websocket_stream(f"ws://127.0.0.1:{stack.port}/acp{query}", headers=headers)
    agent = acp.connect_to_agent(editor, transport)
    try:
        assert (await agent.initialize(protocol_version=1)).agent_capabilities.load_session
        yield agent
    finally:
        await agent.close()


async def prompt(agent, session, text):
    return (
        await agent.prompt(session_id=session, prompt=[acp.schema.TextContentBlock(text=text)])
    ).stop_reason


async def test_the_official_client_holds_a_session_across_connections(stack, root):
    editor = Editor("allow_always")
    async with connected(stack, editor) as agent:
        session = (await agent.new_session(cwd=str(root), mcp_servers=[])).session_id
        assert await prompt(agent, session, "count 500") == "end_turn"
        numbers = editor.texts()
        assert numbers == [f"{number} " for number in range(500)]
        await prompt(agent, session, "ask execute")
        assert (editor.questions, editor.texts()) == ([session], ["allow_always"])
        await agent.close_session(session_id=session)
    async with connected(stack, editor) as agent:
        loaded = await agent.load_session(cwd=str(root), session_id=session, mcp_servers=[])
        assert loaded.modes.current_mode_id == "scripted"
        assert editor.texts() == ["count 500", "".join(numbers), "ask execute", "allow_always"]
        await prompt(agent, session, "recall")
        assert editor.texts() == ["count 500|ask execute"]


async def test_the_client_outranks_the_policy_and_an_option_that_was_not_offered_denies(stack, root):
    editor = Editor("made up")
    async with connected(stack, editor, "?provider=trusted") as agent:
        await prompt(agent, (await agent.new_session(cwd=str(root), mcp_servers=[])).session_id, "ask edit")
    assert editor.texts() == ["reject_once"]


async def test_a_mode_picks_the_provider_until_the_first_prompt(stack, root):
    editor = Editor()
    async with connected(stack, editor) as agent:
        server = acp.schema.McpServerStdio(name="notes", command="notes-server", args=[], env=[])
        new = await agent.new_session(cwd=str(root), mcp_servers=[server])
        assert [mode.id for mode in new.modes.available_modes][:3] == ["auto", "scripted", "forgetful"]
        await agent.set_session_mode(session_id=new.session_id, mode_id="careful")
        await prompt(agent, new.session_id, "about")
        about = json.loads(editor.texts()[0])
        assert (about["mode"], about["mcp"][0]["name"]) == ("default", "notes")
        with pytest.raises(acp.RequestError, match="keeps the provider"):
            await agent.set_session_mode(session_id=new.session_id, mode_id="scripted")


async def test_standard_failures_are_errors_and_never_an_empty_end_of_turn(stack, root, tmp_path):
    async with connected(stack, Editor()) as agent:
        session = (await agent.new_session(cwd=str(root), mcp_servers=[])).session_id
        for call, code, words in [
            (prompt(agent, session, "nothing"), -32603, "without an answer"),
            (prompt(agent, session, "refuse"), -32603, "no credit left"),
            (prompt(agent, "unknown", "hi"), -32002, "no such session"),
            (
                agent.load_session(cwd=str(root), session_id="unknown", mcp_servers=[]),
                -32002,
                "no such session",
            ),
            (agent.new_session(cwd=str(tmp_path), mcp_servers=[]), -32602, "acp.roots"),
            (agent.set_session_mode(session_id=session, mode_id="nobody"), -32602, "no provider `nobody`"),
        ]:
            with pytest.raises(acp.RequestError, match=words) as caught:
                await call
            assert caught.value.code == code


def open_session(socket, root):
    return result_of(socket.call("session/new", cwd=str(root), mcpServers=[]))["sessionId"]


def send_prompt(socket, session, text, id="prompt"):
    socket.send("session/prompt", id, sessionId=session, prompt=[{"type": "text", "text": text}])


def story(messages):
    """The texts and the answered ids, in the order of their arrival."""
    told = [m.get("id") or m["params"]["update"].get("content", {}).get("text") for m in messages]
    return list(filter(None, told))


def test_prompts_sent_at_once_run_and_are_told_in_order(stack, root):
    with Socket(stack) as socket:
        session = open_session(socket, root)
        for number in range(1, 7):
            send_prompt(socket, session, f"echo text{number}", number)
        assert story(socket.up_to(6)) == [
            part for number in range(1, 7) for part in (f"text{number}", number)
        ]


def test_frames_of_every_length_arrive_whole(stack, root):
    with Socket(stack) as socket:
        session = open_session(socket, root)
        send_prompt(socket, session, "big 1")
        envelope = len(socket.raw.recv(60)) - 1
        socket.up_to("prompt")
        for size in (2**16 - 1 - envelope, 2**16 - envelope, 2**20):
            send_prompt(socket, session, f"big {size}")
            assert story(socket.up_to("prompt")) == ["x" * size, "prompt"]
        for id in ("i" * size for size in range(1, 130)):
            socket.send("session/cancel", id)
            assert socket.up_to(id)[0]["error"]["code"] == -32602


def test_loading_a_session_gives_its_agent_the_editors_present_mcp_servers(stack, root):
    with Socket(stack) as socket:
        session = result_of(socket.call("session/new", cwd=str(root), mcpServers=[{"name": "old"}]))
        socket.call("session/load", sessionId=session["sessionId"], mcpServers=[{"name": "new"}])
        send_prompt(socket, session["sessionId"], "about")
        assert json.loads(story(socket.up_to("prompt"))[0])["mcp"] == [{"name": "new"}]


def test_params_that_are_nested_too_deeply_are_refused_by_name(stack, root):
    with Socket(stack) as socket:
        (answer,) = socket.call(
            "session/new", cwd=str(root), mcpServers=[{"a": json.loads("[" * 300 + "]" * 300)}]
        )
    assert (answer["error"]["code"], "mcpServers" in answer["error"]["message"]) == (-32602, True)


def test_a_path_under_the_users_home_reaches_the_agent_as_a_file_uri(app, root):
    (root / "a note.txt").touch()
    (link,) = json.loads(app.thread().ask("show", attachments=[{"path": "~/a note.txt"}]))
    assert link["uri"] == (root / "a note.txt").as_uri()


def test_a_malformed_link_is_refused_by_name(stack, root):
    with Socket(stack) as socket:
        link = {"type": "resource_link", "uri": "http://[oops", "name": "a"}
        (answer,) = socket.call("session/prompt", sessionId=open_session(socket, root), prompt=[link])
    assert (answer["error"]["code"], "http://[oops" in answer["error"]["message"]) == (-32602, True)


def test_an_unanswered_permission_request_is_denied_and_can_be_cancelled(stack, root):
    with Socket(stack) as socket:
        session = open_session(socket, root)
        send_prompt(socket, session, "ask execute")
        assert story(socket.up_to("prompt")) == ["clawyard-1", "reject_once", "prompt"]
        send_prompt(socket, session, "ask execute")
        socket.up_to("clawyard-2")
        socket.send("session/cancel", sessionId=session)
        messages = socket.up_to("prompt")
        assert (story(messages), result_of(messages)) == (
            ["cancelled", "prompt"],
            {"stopReason": "cancelled"},
        )


def test_a_cancellation_counts_although_its_client_hangs_up_behind_it(stack, app):
    thread = app.thread()
    with thread.stream("wait") as messages:
        until(messages, "delta")
        with Socket(stack) as socket:
            socket.send("session.cancel", **thread.ids)
        assert result_of(messages)["status"] == "cancelled"


def test_both_families_share_one_session(stack, app):
    thread = app.thread()
    thread.ask("echo from the app")
    with Socket(stack) as socket:
        send_prompt(socket, thread.ids["sessionId"], "recall")
        assert story(socket.up_to("prompt")) == ["echo from the app", "prompt"]


def test_the_stdio_front_answers_all_of_its_input_before_it_ends(stack, app):
    thread = app.thread()
    thread.ask("echo hi")
    asked = {"sessionId": thread.ids["sessionId"], "prompt": [{"type": "text", "text": "ask execute"}]}
    requests = [{"id": 0, "method": "initialize"}, {"id": 1, "method": "session/prompt", "params": asked}]
    printed = stack.cli("acp", input="\r\n\n".join(["nonsense", *map(json.dumps, requests)])).stdout
    error, hello, *turn = map(json.loads, printed.splitlines())
    assert (error["error"]["code"], hello["id"], hello["result"]["protocolVersion"]) == (-32700, 0, 1)
    assert story(turn)[-2:] == ["reject_once", 1]


async def test_the_official_client_runs_a_provider_through_the_stdio_front(stack, root):
    editor = Editor()
    async with acp.spawn_agent_process(editor, *CLAWYARD, "acp", "--provider", "careful", env=stack.env) as (
        agent,
        _,
    ):
        await agent.initialize(protocol_version=1)
        await prompt(agent, (await agent.new_session(cwd=str(root), mcp_servers=[])).session_id, "about")
    assert json.loads(editor.texts()[0])["mode"] == "default"


def test_the_end_of_the_stdio_front_ends_its_idle_agents_that_can_be_loaded_again(stack, app):
    threads = [app.thread("forgetful"), app.thread()]
    pids = [thread.about()["pid"] for thread in threads]
    asked = [
        {"sessionId": t.ids["sessionId"], "prompt": [{"type": "text", "text": "echo hi"}]} for t in threads
    ]
    requests = [{"id": 1, "method": "session/prompt", "params": params} for params in asked]
    stack.cli("acp", input="\n".join(map(json.dumps, requests)))
    eventually(lambda: gone(pids[1]))
    assert [thread.ask("recall") for thread in threads] == ["about |echo hi"] * 2
    threads[0].call("session.close")


def test_the_stdio_front_refuses_a_message_past_the_limit_and_goes_on(stack):
    requests = [
        '{"id": 1, "method": "initialize"%s}' % (" " * MAX_BODY_BYTES),
        '{"id": 2, "method": "initialize"}',
    ]
    refusal, hello = map(json.loads, stack.cli("acp", input="\n".join(requests)).stdout.splitlines())
    assert (refusal["id"], "32 MiB" in refusal["error"]["message"], hello["id"]) == (1, True, 2)


def test_the_stdio_front_names_a_wrong_token(stack):
    done = stack.cli("acp", env={"CLAWYARD_TOKEN": "wrong"}, check=False, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout) == (1, "")
    assert "not the owner's" in done.stderr
