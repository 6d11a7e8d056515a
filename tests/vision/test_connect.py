import copy

import pytest

from cli.commands.connect import apply_plan
from cli.config_file import read_for_editing, read_secrets
from cli.openclaw.model import add_gateway
from cli.openclaw.plan import Edits, Plan, take_back
from cli.openclaw.plugin import add_plugin
from runtime.settings import Settings


@pytest.fixture
def connect(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAWYARD_HOME", str(tmp_path))

    def connect(config, trust=False):
        settings = Settings(openclaw={"state_dir": tmp_path})
        plan = Plan(
            config, settings=settings, url="http://127.0.0.1:1", token="key", own=Edits({}), trust=trust
        )
        add_plugin(plan)
        return plan

    return connect


def test_the_plugin_replaces_the_upstream_one_until_that_is_taken_back(connect):
    before = {
        "plugins": {"allow": ["other"], "entries": {"visual-memory": {"enabled": True}}},
        "channels": {"whatsapp": {}},
    }
    plan = connect(copy.deepcopy(before))
    ((source, target),) = plan.folders
    assert (source / "index.js").exists()
    assert (plan.get("plugins.load.paths"), plan.get("plugins.allow")) == (
        [str(target)],
        ["other", "clawyard"],
    )
    assert plan.get("plugins.entries.clawyard.hooks.allowConversationAccess")
    assert plan.get("plugins.entries.clawyard.config.token").startswith("plugin-")
    assert plan.get("channels.whatsapp.pluginHooks.messageReceived")
    assert plan.get("plugins.entries.visual-memory.enabled") is False
    take_back(plan.config, plan.changes)
    assert plan.config == before


def test_allowed_senders_are_proposed_and_trusted_only_when_asked(connect):
    channels = {
        "telegram": {"allowFrom": [42, "tg:43", "@name", "*"]},
        "whatsapp": {"accounts": {"home": {"allowFrom": ["+4917100"]}}},
    }
    senders = ["telegram:42", "telegram:43", "whatsapp:+4917100"]
    plan = connect({"channels": channels})
    assert plan.own.config == {}
    assert ", ".join(senders) in plan.notes[-1]
    assert connect({"channels": channels}, trust=True).own.get("vision.trusted_senders") == senders


@pytest.mark.parametrize(
    ("telegram", "session", "scope"),
    [
        ({"allowFrom": [42]}, {}, None),
        ({"allowFrom": [42, 43]}, {}, "per-channel-peer"),
        ({"dmPolicy": "open"}, {}, "per-channel-peer"),
        ({"dmPolicy": "open"}, {"dmScope": "main"}, "main"),
    ],
)
def test_direct_chats_are_separated_where_several_people_can_write(connect, telegram, session, scope):
    plan = connect({"channels": {"telegram": telegram}, "session": session})
    assert plan.get("session.dmScope") == scope
    assert any("share one history" in note for note in plan.notes) == (scope != "per-channel-peer")


def test_trust_says_so_when_it_finds_nobody_to_trust(connect):
    plan = connect({"channels": {"telegram": {"dmPolicy": "pairing"}}}, trust=True)
    assert "every chat is a guest's" in plan.notes[-1]


def test_connecting_again_follows_the_gateways_new_port_and_token(connect, tmp_path):
    def connect_to(port, token):
        config, own = {"gateway": {"port": port, "auth": {"token": token}}}, read_for_editing(tmp_path)
        add_gateway(plan := Plan(config, settings=Settings(**own), url="", token="", own=Edits(own)))
        apply_plan(plan)
        return read_for_editing(tmp_path)["openclaw"]["gateway_url"], *read_secrets(tmp_path).values()

    assert connect_to(1000, "old") == ("ws://127.0.0.1:1000", "old")
    assert connect_to(2000, "new") == ("ws://127.0.0.1:2000", "new")
    (tmp_path / "config.yaml").write_text("openclaw: {gateway_url: 'ws://elsewhere:1'}")
    assert connect_to(3000, "unused") == ("ws://elsewhere:1", "new")
