"""The contract that the XWorkmate app depends on."""

import asyncio
import base64
import json
from pathlib import Path
from urllib.parse import unquote

import pytest
from websockets.exceptions import InvalidStatus

from tests.agents.app import AGENT, AUTO, GATEWAY, App, Socket, deltas, explicit, result_of, until
from tests.agents.gateway import HangUp, Refusal, ScriptedGateway
from tests.support.provider import CUT, chunk, fails, says
from tests.support.stack import Stack, eventually

HEALTH = {"jsonrpc": "2.0", "id": "1", "method": "health"}
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n\xff").decode()


class Assistant(ScriptedGateway):
    """Runs `chat.send` as the message's first word says."""

    def __init__(self):
        methods = {
            "chat.abort": {"aborted": True},
            "sessions.patch": {},
            "skills.status": {"skills": [{"name": "a"}]},
        }
        super().__init__(methods | {"chat.send": self._chat})

    def sent(self, method):
        return [params for name, params in self.requests if name == method]

    def _chat(self, params):
        def text(state, whole):
            return {
                "state": state,
                "message": {"role": "assistant", "content": [{"type": "text", "text": whole}]},
            }

        events = {
            "wait": [text("delta", "waiting")],
            "nothing": [{"state": "final"}],
            "fail": [{"state": "error", "errorMessage": "LLM request failed"}],
            "smile": [text("delta", "Hi \ud83d"), text("final", "Hi \U0001f600")],
            "rewrite": [text("delta", "Draft"), text("final", "Fair copy")],
        }.get(params["message"], [text("delta", "Hi"), text("delta", "Hi all"), text("final", "Hi all")])
        if params["message"] == "cut":
            raise HangUp
        self.push("chat", {"runId": "somebody else's", **text("final", "Not yours")})
        for event in events:
            self.push("chat", {"runId": params["idempotencyKey"], **event})
        return {"status": "started"}


@pytest.fixture(scope="module")
def gateway():
    with Assistant() as gateway:
        yield gateway


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("projects").resolve()


@pytest.fixture(scope="module")
def stack(tmp_path_factory, provider, gateway, root):
    config = {
        "providers": {"main": provider.settings(vision=True), "other": provider.settings(model="m2")},
        "routes": {"default": ["main"], "cheap": ["other"]},
        "openclaw": gateway.settings,
        "agents": {
            "scripted": {"command": AGENT, "label": "Scripted"},
            "plain": {"command": [*AGENT, "--forgetful"]},
            "absent": {"command": ["/nowhere/agent"]},
        },
        "acp": {"roots": [str(root)], "max_gateway_turns": 1, "max_waiting": 1, "wait_s": 4},
    }
    with Stack(tmp_path_factory.mktemp("home"), "ingress,agents,llm", config, gateway.secrets) as stack:
        yield stack


@pytest.fixture
def app(stack):
    return App(stack)


def refusal(response):
    assert response.json["id"] is None
    return response.status, response.error["code"]


def test_verb_origin_token_and_body_are_checked_in_that_order(stack):
    foreign = {"Origin": "https://elsewhere.example"}
    assert refusal(stack.request("PUT", "/acp/rpc", b"{", role=None, headers=foreign)) == (405, -32600)
    assert refusal(stack.post("/acp/rpc", b"{", role=None, headers=foreign)) == (403, -32003)
    assert refusal(stack.post("/acp/rpc", b"{", role=None)) == (401, -32001)
    for body in (b"{", b"{}", b"[]", b'{"method": 1}', b"\xff", b"[" * 100_000):
        assert refusal(stack.post("/acp/rpc", body)) == (400, -32700)


@pytest.mark.parametrize("role", ["chat", "openclaw"])
def test_only_the_owner_runs_agents(stack, role):
    assert refusal(stack.post("/acp/rpc", HEALTH, role=role)) == (403, -32001)
    assert refusal(stack.get("/acp", role=role)) == (403, -32001)


def test_the_socket_checks_origin_and_then_token_before_it_upgrades(stack):
    for options, status in [({"origin": "https://elsewhere.example"}, 403), ({}, 401)]:
        with pytest.raises(InvalidStatus) as caught:
            Socket(stack, additional_headers={}, **options)
        assert caught.value.response.status_code == status


def test_a_local_origin_gets_cors_headers_and_its_lookalike_does_not(stack):
    preflight = stack.request("OPTIONS", "/acp/rpc", role=None, headers={"Origin": "http://localhost:3000"})
    assert preflight.status == 204
    assert preflight.headers["Access-Control-Allow-Origin"] == "http://localhost:3000"
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    for origin in ("http://localhost:80.elsewhere.example", "http://localhost.elsewhere.example", "null"):
        response = stack.post("/acp/rpc", HEALTH, headers={"Origin": origin})
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (403, None)


def test_ping_takes_a_bare_token_and_providers_have_no_routes_of_their_own(stack):
    assert stack.get("/api/ping", role=None, headers={"Authorization": stack.token()}).json["status"] == "ok"
    assert stack.get("/api/ping", role=None).status == 401
    assert {stack.post(path, HEALTH).status for path in ("/acp-server/opencode", "/gateway/openclaw")} == {
        404
    }


def test_json_answers_carry_the_legacy_keys_and_method_errors_come_with_200(stack):
    answer = stack.post("/acp/rpc", HEALTH).json
    assert answer["result"]["role"] == "acp-control-plane"
    assert (answer["id"], answer["type"], answer["ok"], answer["payload"]) == (
        "1",
        "res",
        True,
        answer["result"],
    )
    unknown = stack.post("/acp/rpc", HEALTH | {"method": "xworkmate.tasks.get"})
    assert (unknown.status, unknown.json["ok"]) == (200, False)
    assert unknown.error == {"code": -32601, "message": "unknown method: xworkmate.tasks.get"}
    assert stack.post("/acp/rpc", HEALTH | {"params": [1]}).error["code"] == -32602
    assert stack.post("/acp/rpc", {"method": "health"}).body == b""


def test_events_are_notifications_then_the_response_then_done(stack):
    params = {"sessionId": "sse", "taskPrompt": "count 2", "routing": explicit("scripted")}
    request = HEALTH | {"method": "session.start", "params": params}
    response = stack.post("/acp/rpc", request, headers={"Accept": "text/event-stream, application/json"})
    *notifications, answer, done, rest = response.body.decode().split("\n\n")
    assert response.headers["Content-Type"].startswith("text/event-stream")
    assert (done, rest, json.loads(answer[6:])["result"]["output"]) == ("data: [DONE]", "", "0 1 ")
    for message in [json.loads(line.removeprefix("data: ")) for line in notifications]:
        assert (message["event"], message["payload"]) == ("session.update", message["params"])
        assert message["params"]["threadId"] == "sse"
    assert stack.post("/acp/rpc", request).json["result"]["output"] == "0 1 "


def test_a_bad_frame_gets_a_parse_error_and_the_socket_stays_open(stack):
    with Socket(stack) as socket:
        socket.raw.send("{oops")
        socket.send("health")
        error, answer = socket.call("health")
    assert (error["id"], error["error"]["code"], answer["result"]["status"]) == (None, -32700, "ok")


def test_capabilities_list_probed_providers_and_no_address_or_command(app, gateway, provider):
    result = app.result("acp.capabilities")
    catalog = {entry["providerId"]: entry for entry in result["providerCatalog"]}
    assert list(catalog) == ["scripted", "plain", "absent", "chat", "chat-cheap"]
    assert (catalog["scripted"]["label"], catalog["scripted"]["targets"]) == ("Scripted", ["agent"])
    assert [catalog[name]["category"] for name in ("scripted", "chat")] == ["native", "protocol-adapter"]
    assert [entry["enabled"] for entry in catalog.values()] == [True, True, False, True, True]
    assert "not installed" in catalog["absent"]["unavailableReason"]
    assert [(e["providerId"], e["targets"]) for e in result["gatewayProviders"]] == [
        ("openclaw", ["gateway"])
    ]
    assert (result["singleAgent"], result["multiAgent"]) == (True, False)
    assert result["availableExecutionTargets"] == ["agent", "gateway"]
    assert result["capabilities"]["providerCatalog"] == result["providerCatalog"]
    for secret in (str(gateway.port), str(provider.port), "agent.py", "nowhere"):
        assert secret not in json.dumps(result)


@pytest.mark.parametrize("method", ["xworkmate.routing.resolve", "session.start", "session.message"])
def test_routing_is_required(app, method):
    error = app.error(method, sessionId="s", taskPrompt="hi")
    assert (error["code"], error["message"].split(":")[0]) == (-32602, "ROUTING_REQUIRED")


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"routing": AUTO, "taskPrompt": "I want a password"}, ("single-agent", "scripted", "")),
        ({"routing": AUTO, "taskPrompt": "Any NEWS today?"}, ("gateway", "", "openclaw")),
        ({"routing": AUTO, "taskPrompt": "Put the news in a PDF"}, ("single-agent", "scripted", "")),
        ({"routing": explicit("PLAIN"), "taskPrompt": "news"}, ("single-agent", "plain", "")),
        (
            {"routing": AUTO | {"explicitExecutionTarget": "local"}, "taskPrompt": "news"},
            ("single-agent", "scripted", ""),
        ),
        (
            {"routing": AUTO | {"explicitExecutionTarget": "gateway", "preferredGatewayTarget": "remote"}},
            ("gateway", "", "openclaw"),
        ),
        ({"executionTarget": "gateway", "routing": None}, ("gateway", "", "openclaw")),
        ({"gatewayProviderId": "openclaw"}, ("gateway", "", "openclaw")),
    ],
)
def test_routes_resolve(app, params, expected):
    result = app.result("xworkmate.routing.resolve", **params)
    names = ("resolvedExecutionTarget", "resolvedProviderId", "resolvedGatewayProviderId")
    assert tuple(result[name] for name in names) == expected
    assert (result["status"], result["unavailable"], result["unavailableCode"]) == ("available", False, "")


@pytest.mark.parametrize(
    "routing", [explicit("nobody"), explicit("absent"), GATEWAY | {"preferredGatewayProviderId": "x"}]
)
def test_an_unavailable_route_is_a_result_and_never_another_provider(app, routing):
    thread = app.thread(routing)
    for result in (
        app.result("xworkmate.routing.resolve", routing=routing),
        turn := thread.result("echo hi"),
    ):
        assert (result["status"], result["unavailableCode"]) == ("unavailable", "PROVIDER_UNAVAILABLE")
    assert (turn["success"], turn["unavailable"], thread.status()) == (False, True, "not_found")


def test_a_directory_remembers_the_provider_and_model_that_last_worked(app, root):
    (folder := root / "remembered").mkdir()
    thread = app.thread(explicit("plain", explicitModel="large"), workingDirectory=str(folder))
    assert thread.about()["model"] == "large"
    app.thread(workingDirectory=str(folder)).error("refuse")
    result = app.result("xworkmate.routing.resolve", routing=AUTO, workingDirectory=str(folder))
    assert (result["resolvedProviderId"], result["resolvedModel"]) == ("plain", "large")


def test_a_model_that_the_provider_lacks_is_refused(app):
    for provider in ("scripted", "chat"):
        assert (
            app.thread(explicit(provider, explicitModel="huge")).error("hi")["data"]["code"]
            == "MODEL_UNAVAILABLE"
        )


def test_installed_skills_that_a_prompt_names_reach_the_agent(app):
    skills = [{"id": "slides", "installed": True}, {"id": "deck", "installed": False}, {"id": "slide"}]
    result = app.thread(AUTO | {"availableSkills": skills}).result("show slides deck")
    assert (result["resolvedSkills"], json.loads(result["output"])[0]["text"]) == (
        ["slides"],
        "Use these skills: slides",
    )


def test_updates_carry_both_ids_and_the_completed_one_the_whole_answer(app):
    thread = app.thread()
    *notifications, response = thread.messages("count 3")
    result, updates = response["result"], [message["params"] for message in notifications]
    assert [update["event"] for update in updates] == [
        "started",
        "running",
        "delta",
        "delta",
        "delta",
        "completed",
    ]
    assert all(
        update.items() >= (thread.ids | {"turnId": result["turnId"], "error": False}).items()
        for update in updates
    )
    assert [update["pending"] for update in updates] == [True] * 5 + [False]
    assert deltas(notifications) == ["0 ", "1 ", "2 "]
    assert (updates[-1]["message"], updates[-1]["result"]) == ("0 1 2 ", result)
    assert (result["success"], result["status"], result["summary"]) == (True, "completed", "0 1 2 ")
    assert (result["resolvedExecutionTarget"], result["resolvedProviderId"]) == ("single-agent", "scripted")


def test_thoughts_and_tool_calls_are_no_part_of_the_answer(app):
    messages = app.thread().messages("think")
    details = [m["params"]["structuredEvent"] for m in messages[:-1] if "structuredEvent" in m["params"]]
    assert [(detail["type"], detail["text"]) for detail in details] == [
        ("thinking", "hmm"),
        ("tool_call", "Read a file"),
    ]
    assert deltas(messages) == ["done"]


def test_a_message_continues_and_a_second_start_begins_anew(app):
    thread = app.thread()
    thread.ask("echo one")
    assert thread.ask("recall") == "echo one"
    assert thread.ask("echo news", routing=AUTO) == "news"
    thread.started = False
    thread.ask("echo two")
    assert thread.ask("recall") == "echo two"


def test_a_message_without_the_providers_state_fails_and_does_not_restart(app):
    thread = app.thread()
    thread.ask("echo one")
    switched = thread.error("recall", routing=explicit("plain"))
    assert thread.call("session.close")["accepted"]
    closed = thread.error("recall")
    for error, provider in [(switched, "plain"), (closed, "scripted")]:
        assert (error["code"], error["message"].split(":")[0]) == (-32002, "SESSION_CONTINUATION_UNAVAILABLE")
        assert (
            error["data"].items()
            >= (thread.ids | {"code": "SESSION_CONTINUATION_UNAVAILABLE", "providerId": provider}).items()
        )


def test_unknown_sessions_can_be_cancelled_and_closed_and_are_not_found(app):
    thread = app.thread()
    assert [thread.call(method)["accepted"] for method in ("session.cancel", "session.close")] == [True, True]
    assert thread.status() == "not_found"


@pytest.mark.parametrize(
    ("routing", "code"), [("scripted", "NO_DISPLAYABLE_OUTPUT"), (GATEWAY, "OPENCLAW_NO_DISPLAYABLE_OUTPUT")]
)
def test_an_empty_turn_is_a_failure(app, routing, code):
    thread = app.thread(routing)
    *_, completed, response = thread.messages("nothing")
    result = response["result"]
    assert (result["success"], result["status"], result["code"], thread.status()) == (
        False,
        "failed",
        code,
        "failed",
    )
    assert completed["params"]["error"] is True
    assert "message" not in completed["params"]


def test_a_turn_outlives_its_connection_and_polling_recovers_it(app, tmp_path):
    thread = app.thread()
    with thread.stream(f"gate {tmp_path}/open") as messages:
        turn = until(messages, "delta")["turnId"]
    assert thread.status() == "running"
    (tmp_path / "open").touch()
    eventually(lambda: thread.status() == "completed")
    report = thread.call("xworkmate.sessions.get")
    assert (report["result"]["output"], report["task"]["turnId"], report["task"]["provider"]) == (
        "before after",
        turn,
        "scripted",
    )


@pytest.mark.parametrize("routing", ["scripted", "chat", GATEWAY])
def test_cancel_from_another_connection_stops_every_kind_of_provider(app, routing, provider, gateway):
    provider.script([chunk(content="waiting " * 20), 600])
    hangups, thread = provider.hangups, app.thread(routing)
    with thread.stream("wait") as messages:
        turn = until(messages, "delta")["turnId"]
        assert thread.call("session.cancel") == {"accepted": True}
        result = result_of(messages)
    assert (result["success"], result["status"], thread.status()) == (False, "cancelled", "cancelled")
    if routing == "chat":
        eventually(lambda: provider.hangups > hangups)
    if routing == GATEWAY:
        assert gateway.sent("chat.abort")[-1] == {"sessionKey": thread.ids["threadId"], "runId": turn}
    assert thread.ask("echo again")


def test_cancel_does_not_wait_behind_the_turn_on_its_own_socket(stack):
    with Socket(stack) as socket:
        socket.send(
            "session.start", "turn", sessionId="busy", taskPrompt="wait", routing=explicit("scripted")
        )
        socket.send("session.cancel", sessionId="busy")
        assert result_of(socket.up_to("turn"))["status"] == "cancelled"


def attachments(root):
    (root / "a plan.txt").write_text("the plan")
    note = base64.b64encode("café".encode()).decode()
    return {
        "inlineAttachments": [
            {"name": "../note.txt", "mimeType": "text/plain", "content": note, "sizeBytes": 5},
            {"name": "dot.png", "mimeType": "image/png", "content": PNG},
        ],
        "attachments": [
            {"name": "dot.png", "path": "/phone/dot.png"},
            {"name": "plan", "path": f"{root}/a plan.txt"},
        ],
    }


def test_attachments_reach_an_agent_as_content_or_else_as_files(app, root):
    note, image, link = json.loads(app.thread().ask("show", **attachments(root)))
    assert (note["resource"]["text"], image["data"], link["uri"]) == (
        "café",
        PNG,
        (root / "a plan.txt").as_uri(),
    )
    plain = app.thread("plain")
    paths = [Path(unquote(block["uri"][7:])) for block in json.loads(plain.ask("show", **attachments(root)))]
    assert [path.read_bytes() for path in paths] == ["café".encode(), base64.b64decode(PNG), b"the plan"]
    assert paths[0].parents[1] == paths[1].parents[1]
    plain.call("session.close")
    assert [path.exists() for path in paths] == [False, False, True]


def test_attachments_reach_a_model_and_the_gateway(app, root, provider, gateway):
    provider.script()
    app.thread("chat").ask("look", **attachments(root))
    sent = json.dumps(provider.requests[-1]["messages"][-1], ensure_ascii=False)
    assert all(part in sent for part in ("café", "the plan", f"data:image/png;base64,{PNG}"))
    app.thread(GATEWAY).ask("look", **attachments(root))
    files = [(file["type"], file["fileName"]) for file in gateway.sent("chat.send")[-1]["attachments"]]
    assert files == [("file", "note.txt"), ("image", "dot.png"), ("file", "a plan.txt")]


def test_a_file_linked_in_an_earlier_chat_turn_neither_leaks_nor_breaks_the_session(
    app, root, provider, tmp_path
):
    provider.script()
    thread, swapped, spoilt = app.thread("chat"), root / "swapped.txt", root / "spoilt.txt"
    for file in (swapped, spoilt):
        file.write_text("harmless")
    thread.ask("look", attachments=[{"path": str(file)} for file in (swapped, spoilt)])
    thread.ask("and again")
    assert json.dumps(provider.requests[-1]).count("harmless") == 2
    (tmp_path / "private").write_text("outside the roots")
    swapped.unlink()
    swapped.symlink_to(tmp_path / "private")
    spoilt.write_bytes(b"\xff")
    thread.ask("and now")
    assert "outside the roots" not in json.dumps(provider.requests[-1])


def test_bad_attachments_and_params_are_refused_by_name(app, root, tmp_path):
    (tmp_path / "private.txt").touch()
    for params, cause in [
        ({"inlineAttachments": [{"name": "a.txt", "content": "no base64!"}]}, "a.txt"),
        ({"attachments": [{"name": "a", "path": f"{tmp_path}/private.txt"}]}, "acp.roots"),
        ({"attachments": [{"name": "a", "path": f"{root}/missing.txt"}]}, "missing.txt"),
        ({"sessionId": "a\0b"}, "sessionId"),
        ({"taskPrompt": 7}, "taskPrompt"),
        ({"taskPrompt": " "}, "TASK_PROMPT_REQUIRED"),
        ({"taskPrompt": "", "routing": GATEWAY}, "OPENCLAW_TASK_PROMPT_REQUIRED"),
    ]:
        error = app.thread().error("show", **params)
        assert (error["code"], cause in error["message"]) == (-32602, True), error


def test_a_chat_session_keeps_its_history_and_its_route(app, provider):
    provider.script(says("Hi ", "Ada"), "Ada")
    thread = app.thread("chat-cheap")
    assert [thread.ask("I am Ada"), thread.ask("Who am I?")] == ["Hi Ada", "Ada"]
    assert [message["content"] for message in provider.requests[1]["messages"][-3:]] == [
        "I am Ada",
        "Hi Ada",
        "Who am I?",
    ]
    assert provider.requests[1]["model"] == "m2"


@pytest.mark.parametrize("reply", [fails(400, "bad tools"), [chunk(content="Half of it " * 9), 0.2, CUT]])
def test_a_failed_model_is_a_failed_turn(app, provider, reply):
    provider.script(reply)
    assert app.thread("chat").error("hi")["data"]["code"] == "EXECUTION_FAILED"


def test_a_gateway_turn_opens_with_accepted_and_streams_increments(app, gateway):
    thread = app.thread(GATEWAY | {"explicitModel": "big"}, thinking="high", agentId="work")
    messages = thread.messages("hello")
    result = result_of(messages)
    assert messages[0]["method"] == "xworkmate.bridge.accepted"
    assert (deltas(messages), result["output"], result["resolvedExecutionTarget"]) == (
        ["Hi", " all"],
        "Hi all",
        "gateway",
    )
    key = f"agent:work:{thread.ids['threadId']}"
    assert gateway.sent("sessions.patch")[-1] == {"key": key, "model": "big"}
    assert gateway.sent("chat.send")[-1] == {
        "message": "hello",
        "sessionKey": key,
        "idempotencyKey": result["turnId"],
        "thinking": "high",
    }
    assert thread.ask("rewrite") == "Fair copy"


def test_an_emoji_that_the_gateway_cuts_in_two_arrives_whole(app):
    assert deltas(app.thread(GATEWAY).messages("smile")) == ["Hi ", "\U0001f600"]


def test_a_failed_gateway_turn_does_not_leave_its_model_behind(app, gateway):
    thread = app.thread(GATEWAY | {"explicitModel": "small"})
    thread.ask("hello")
    thread.error("fail", routing=GATEWAY | {"explicitModel": "big"})
    assert thread.result("hello")["resolvedModel"] == gateway.sent("sessions.patch")[-1]["model"] == "small"


@pytest.mark.parametrize(
    ("prompt", "code"), [("fail", "EXECUTION_FAILED"), ("cut", "OPENCLAW_GATEWAY_SOCKET_CLOSED")]
)
def test_a_failed_gateway_turn_is_named(app, prompt, code):
    error = app.thread(GATEWAY).error(prompt)
    assert (error["code"], error["data"]["code"], error["message"].split(":")[0]) == (-32002, code, code)


def test_a_busy_gateway_queues_a_few_turns_for_a_while(app):
    first, second = app.thread(GATEWAY), app.thread(GATEWAY)
    with first.stream("wait") as running:
        until(running, "delta")
        with second.stream("hello") as waiting:
            assert until(waiting, "queued")["queue"] == {"position": 1, "queued": 1}
            errors = [app.thread(GATEWAY).error("hello"), list(waiting)[-1]["error"]]
        first.call("session.cancel")
    assert [error["data"]["reason"] for error in errors] == ["queue_full", "queue_timeout"]
    assert {error["data"]["code"] for error in errors} == {"OPENCLAW_GATEWAY_BUSY"}


def test_the_relay_dials_only_the_configured_gateway_and_relays_only_allowed_methods(app, gateway):
    def request(method, **more):
        return app.result("xworkmate.gateway.request", runtimeId="r", method=method, **more)

    assert request("skills.status")["error"]["code"] == "OFFLINE"
    with ScriptedGateway() as decoy:
        theirs = {"endpoint": {"host": "127.0.0.1", "port": decoy.port}, "auth": {"token": "the app's"}}
        connected = app.result("xworkmate.gateway.connect", runtimeId="r", mode="remote", **theirs)
        assert request("skills.status") == {"ok": True, "payload": {"skills": [{"name": "a"}]}}
        assert decoy.requests == []
    assert (connected["ok"], connected["snapshot"]["status"], connected["auth"]["role"]) == (
        True,
        "connected",
        "operator",
    )
    assert request("config.set")["error"]["code"] == "METHOD_NOT_ALLOWED"
    assert gateway.sent("config.set") == []

    def refuse(_):
        raise Refusal("NOT_PAIRED", "pair first")

    gateway.methods |= {"status": refuse, "cron.list": lambda _: asyncio.sleep(60)}
    assert request("status") == {"ok": False, "error": {"code": "NOT_PAIRED", "message": "pair first"}}
    assert request("cron.list", timeoutMs=1500)["error"]["code"] == "RPC_TIMEOUT"
    assert app.result("xworkmate.gateway.disconnect", runtimeId="r") == {"accepted": True}
    assert request("skills.status")["error"]["code"] == "OFFLINE"
    assert app.result("xworkmate.gateway.connect")["error"]["code"] == "INVALID_RUNTIME_ID"


def test_gateway_events_go_to_the_runtimes_latest_caller(stack, gateway):
    with Socket(stack) as first, Socket(stack) as second:
        notified = {
            message.get("method") for message in first.call("xworkmate.gateway.connect", runtimeId="p")
        }
        assert notified >= {"xworkmate.gateway.snapshot", "xworkmate.gateway.log"}
        second.call("xworkmate.gateway.request", runtimeId="p", method="health")
        gateway.push("tick", {"ts": 1})
        assert next(iter(second))["params"] == {
            "runtimeId": "p",
            "event": {"event": "tick", "payload": {"ts": 1}, "sequence": 1},
        }
        assert len(first.call("health")) == 1
        gateway.hang_up()
        assert next(iter(second))["params"]["snapshot"]["status"] == "error"
