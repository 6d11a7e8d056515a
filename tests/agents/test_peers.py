"""Real programs on both sides: acpx as the client, opencode and OpenClaw as providers."""

import base64
import json
import shlex
import subprocess
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from tests.agents.app import AGENT, GATEWAY, App, deltas, gone, result_of, until
from tests.support.openclaw import OpenClaw, require_isolation
from tests.support.provider import calls, chunk, fails, says
from tests.support.stack import CLAWYARD, ROOT, Stack, eventually

pytestmark = [pytest.mark.openclaw, pytest.mark.timeout(600)]

PROGRAMS = ROOT / ".tools/agents/node_modules/.bin"
OFFLINE = [
    "DISABLE_AUTOUPDATE",
    "DISABLE_MODELS_FETCH",
    "DISABLE_DEFAULT_PLUGINS",
    "DISABLE_LSP_DOWNLOAD",
    "PURE",
]
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="


def model(body):
    """Answers by the newest thing that the user asked."""
    said = [json.dumps(message) for message in body["messages"] if message["role"] == "user"]
    asked = next((text for text in reversed(said) if "TASK-" in text), "")
    if not body.get("tools") or not asked:
        return "Plain answer."
    if body["messages"][-1]["role"] == "tool":
        return "Done."
    if "TASK-touch" in asked:
        return calls(("bash", {"command": "touch touched.txt", "description": "Make a file"}))
    if "TASK-wait" in asked:
        return [chunk(content="waiting " * 40), 600]
    if "TASK-fail" in asked:
        return fails(400, "no such thing")
    return says("Hello ", "from the model.")


@pytest.fixture(scope="module")
def stack(tmp_path_factory, provider):
    require_isolation()
    provider.default, root = model, tmp_path_factory.mktemp("projects")
    env = {f"OPENCODE_{name}": "1" for name in OFFLINE} | {"HOME": str(tmp_path_factory.mktemp("user"))}
    config = {
        "providers": {"main": provider.settings()},
        "agents": {
            "opencode": {"command": [str(PROGRAMS / "opencode"), "acp"], "use_bridge": True, "env": env},
            "scripted": {"command": AGENT},
        },
        "acp": {"roots": [str(root.parent)]},
    }
    with Stack(root / "home", "ingress,agents,llm", config) as stack:
        yield stack


def acpx(stack, folder, provider, *arguments):
    agent = shlex.join([*CLAWYARD, "acp", "--provider", provider])
    command = [PROGRAMS / "acpx", "--cwd", folder, "--agent", agent, "--format", "quiet", *arguments]
    env = stack.env | {"HOME": str(folder)}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)


def cancel_reaches_the_model(thread, provider):
    hangups = provider.hangups
    with thread.stream("TASK-wait") as messages:
        until(messages, "delta")
        thread.call("session.cancel")
        assert result_of(messages)["status"] == "cancelled"
    eventually(lambda: provider.hangups > hangups)


def test_acpx_reaches_agents_and_models_and_answers_permission_requests(stack, tmp_path):
    assert acpx(stack, tmp_path, "chat", "exec", "hi").stdout.strip() == "Plain answer."
    assert acpx(stack, tmp_path, "scripted", "--approve-all", "exec", "ask edit").stdout.startswith("allow")
    denied = acpx(stack, tmp_path, "scripted", "--deny-all", "exec", "ask edit")
    assert (denied.returncode, denied.stdout.strip()) == (5, "reject_once")


def test_acpx_lets_opencode_run_a_command_with_our_bridge_as_its_model(stack, tmp_path):
    done = acpx(stack, tmp_path, "opencode", "--approve-all", "exec", "TASK-touch")
    assert (done.returncode, done.stdout.strip()) == (0, "Done."), done.stderr
    assert (tmp_path / "touched.txt").exists()


def test_opencode_asks_first_is_cancelled_and_is_loaded_again(stack, provider, tmp_path):
    lax = {"permission": {"bash": "allow"}, "agent": {"build": {"permission": {"bash": "allow"}}}}
    (tmp_path / "opencode.json").write_text(json.dumps(lax))
    thread = App(stack).thread("opencode", workingDirectory=str(tmp_path))
    others = set(stack.child("agents").children())
    note = {
        "name": "note.txt",
        "mimeType": "text/plain",
        "content": base64.b64encode(b"the word is quince").decode(),
    }
    assert thread.ask("TASK-greet", inlineAttachments=[note]) == "Hello from the model."
    assert thread.result("TASK-touch")["code"] == "PERMISSION_DENIED"
    assert not (tmp_path / "touched.txt").exists()

    cancel_reaches_the_model(thread, provider)
    assert thread.messages("TASK-fail")[-2]["params"]["result"]["success"] is False

    for process in set(stack.child("agents").children()) - others:
        process.kill()
        process.wait(30)
    messages = thread.messages("TASK-again")
    assert result_of(messages)["output"] == "".join(deltas(messages)) == "Hello from the model."
    assert "the word is quince" in json.dumps(provider.requests[-1])

    family = [
        p for child in set(stack.child("agents").children()) - others for p in [child, *child.children(True)]
    ]
    (port,) = [c.laddr.port for p in family for c in p.net_connections() if c.status == "LISTEN"]
    with pytest.raises(HTTPError, match="401"):
        urlopen(f"http://127.0.0.1:{port}/session", timeout=30)
    thread.call("session.close")
    eventually(lambda: all(gone(process.pid) for process in family))


def test_openclaw_is_the_gateway_target(tmp_path, provider):
    provider.default = model
    claw = OpenClaw(tmp_path / "user")
    claw.use_model(f"{provider.url}/v1", input=["text", "image"])
    with claw, Stack(tmp_path / "home", "ingress,agents", {"openclaw": claw.settings}, claw.secrets) as stack:
        app = App(stack)
        eventually(lambda: app.result("acp.capabilities")["gatewayProviders"][0]["enabled"], 60, every=1)
        thread = app.thread(GATEWAY, agentId="main")
        files = [
            {"name": "dot.png", "mimeType": "image/png", "content": PIXEL},
            {"name": "note.txt", "mimeType": "text/plain", "content": base64.b64encode(b"quince").decode()},
        ]
        messages = thread.messages("TASK-greet", inlineAttachments=files)
        assert "".join(deltas(messages)) == result_of(messages)["output"] == "Hello from the model."
        sent = json.dumps(provider.requests)
        assert "data:image/" in sent
        assert "note" in sent

        cancel_reaches_the_model(thread, provider)
        assert (
            thread.ask("TASK-again", routing=GATEWAY | {"explicitModel": "test/m"}) == "Hello from the model."
        )
        assert "TASK-greet" in json.dumps(provider.requests[-1])
        assert app.thread(GATEWAY).error("TASK-fail")["data"]["code"] == "EXECUTION_FAILED"

        assert app.result("xworkmate.gateway.connect", runtimeId="r")["snapshot"]["status"] == "connected"
        skills = app.result(
            "xworkmate.gateway.request", runtimeId="r", method="skills.status", params={"agentId": "main"}
        )
        assert skills["payload"]["skills"]
