"""Installs the plugin, and proposes whom to trust."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cli.openclaw.plan import Plan
from runtime.home import owner_token, role_token

SOURCE = Path(__file__).parents[2] / "plugin"
ID = "clawyard"
UPSTREAM_ID = "visual-memory"


def add_plugin(plan: Plan) -> None:
    state_dir = plan.settings.openclaw.state_dir.expanduser().absolute()
    plan.copy_tree(SOURCE, target := state_dir / "clawyard-plugin")
    plan.append("plugins.load.paths", str(target))
    if plan.get("plugins.allow"):  # Where this list exists, only its plugins load.
        plan.append("plugins.allow", ID)
    for key, value in {
        "enabled": True,
        # Without this OpenClaw never calls the prompt hook, and does not say so.
        "hooks.allowConversationAccess": True,
        "config.url": plan.url,
        "config.token": role_token(owner_token(plan.settings.home), "plugin"),
    }.items():
        plan.set(f"plugins.entries.{ID}.{key}", value)
    if plan.get("channels.whatsapp") is not None:
        plan.set("channels.whatsapp.pluginHooks.messageReceived", True)
    if plan.get(["plugins", "entries", UPSTREAM_ID]) is not None:
        plan.set(["plugins", "entries", UPSTREAM_ID, "enabled"], False)
    if plan.get("plugins.enabled") is False or ID in plan.get("plugins.deny", []):
        plan.note(
            "openclaw.json switches the plugin off (plugins.enabled or plugins.deny), "
            "so every turn is a guest's."
        )
    _share_workspace(plan, state_dir)
    _separate_direct_chats(plan)
    _propose_trust(plan)


def _share_workspace(plan: Plan, state_dir: Path) -> None:
    """The bridge reads noted images too, and by default knows only the usual workspace."""
    if (workspace := plan.get("agents.defaults.workspace")) and not plan.settings.openclaw.media_roots:
        media = Path(workspace).expanduser() / "media"
        if media.resolve() not in plan.settings.openclaw.media_folders():
            plan.own.set("openclaw.media_roots", [str(state_dir / "media"), str(media)])


def _separate_direct_chats(plan: Plan) -> None:
    """By default all direct chats share one history, in which a guest would find private names."""
    scope, accounts = plan.get("session.dmScope"), list(_accounts(plan))
    senders = {(channel, str(one)) for channel, account in accounts for one in account.get("allowFrom", [])}
    policies = {account.get("dmPolicy") for _, account in accounts}
    several = "open" in policies or len(senders) > 1 or any(one == "*" for _, one in senders)
    if scope is None and several:
        plan.set("session.dmScope", "per-channel-peer")
    elif accounts and scope in (None, "main"):
        plan.note(
            "All direct chats share one history. Before someone you do not trust can write to the assistant, "
            'set session.dmScope to "per-channel-peer" in openclaw.json.'
        )


def _propose_trust(plan: Plan) -> None:
    # A user name can change hands, and the gateway names senders by id.
    allowed = dict.fromkeys(
        f"{channel}:{str(one).removeprefix(f'{channel}:').removeprefix('tg:').replace(' ', '')}"
        for channel, account in _accounts(plan)
        for one in account.get("allowFrom", [])
        if str(one).strip() and "*" not in str(one) and not str(one).startswith(("@", "accessGroup:"))
    )
    proposed = [one for one in allowed if one not in plan.settings.vision.trusted_senders]
    if not allowed and not plan.settings.vision.trusted_senders and any(_accounts(plan)):
        plan.note(
            "No allow list in openclaw.json names a sender by id, and pairing adds none there. "
            "So every chat is a guest's until you list yourself, such as telegram:42, "
            "under vision.trusted_senders in config.yaml."
        )
    elif plan.trust:
        for sender in proposed:
            plan.own.append("vision.trusted_senders", sender)
    elif proposed:
        plan.note(
            f"OpenClaw lets these senders in, and Clawyard treats them as guests: {', '.join(proposed)}. "
            "To give them private names and Clawyard's tools, run this again with --trust, "
            "or list some of them under vision.trusted_senders in config.yaml."
        )


def _accounts(plan: Plan) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, channel in plan.get("channels", {}).items():
        if isinstance(channel, dict) and channel.get("enabled", True):
            for account in [channel, *channel.get("accounts", {}).values()]:
                yield name, account
