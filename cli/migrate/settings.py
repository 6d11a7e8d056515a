"""Turns the old variables and the old plugin's settings into ours. What is already set here stays."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from cli.config_file import read_secrets
from cli.migrate.install import OldInstall
from cli.openclaw.plan import Edits, Plan
from cli.openclaw.plugin import ID, SOURCE, UPSTREAM_ID

TOPICS = ("papers", "tech", "freight", "daily", "alerts")
SOURCE_KEYS = ("S2_API_KEY", "GITHUB_TOKEN")


def add_providers(old: OldInstall, plan: Plan) -> None:
    variables, known = old.variables, yaml.safe_load(Path(__file__).with_name("providers.yaml").read_bytes())
    primary, fast = old.setting("PROVIDER", "qwen"), old.setting("FAST_PROVIDER")
    chain = [primary, *_listed(old.setting("FALLBACK_ORDER") or old.setting("FALLBACK_PROVIDER"))]
    had_providers, taken = bool(plan.own.get("providers")), []
    for name in dict.fromkeys(filter(None, [*chain, fast])):
        if entry := _provider(old, name, known.get(name), is_primary=name == primary):
            _keep_secret(old, plan, entry["api_key_env"])
            _offer(old, plan.own, ["providers", name], entry)
            taken.append(name)
    for name, entry in known.items():
        if name not in (*chain, fast) and entry["api_key_env"] in variables:
            old.skipped.append(
                f"Provider {name} has a key, but was named neither as first choice nor as fallback."
            )
    routes = {"default": chain, "background": [fast, *chain] if fast in taken else []}
    for route, members in routes.items():
        if not (members := [name for name in dict.fromkeys(members) if name in taken]):
            continue
        if had_providers and plan.own.get(["routes", route]) is None:
            old.skipped.append(
                f"The order {', '.join(members)}, as this home had providers. See `routes.{route}`."
            )
        else:
            _offer(old, plan.own, ["routes", route], members)
    for name in SOURCE_KEYS:
        _keep_secret(old, plan, name)


def _provider(
    old: OldInstall, name: str, known: dict[str, Any] | None, *, is_primary: bool
) -> dict[str, Any]:
    if not known:
        old.skipped.append(f"Provider {name} is a plug-in. Add its address and model under `providers`.")
        return {}
    entry = dict(known)
    named = {"base_url": entry.pop("url_env", ""), "model": entry.pop("model_env", "")}
    overrides = [*named.items(), *([("model", "MODEL_ID"), ("vision_model", "VL_MODEL_ID")] * is_primary)]
    needed = [one for one in (entry["api_key_env"], named["model"]) if one and one not in old.variables]
    if missing := next(iter(needed), None) or old.unknown(*(variable for _, variable in overrides)):
        old.skipped.append(f"Provider {name}, until you export {missing} in this shell and migrate again.")
        return {}
    return entry | {key: old.variables[variable] for key, variable in overrides if variable in old.variables}


def add_channels(old: OldInstall, plan: Plan) -> None:
    variables = old.variables
    chats = _listed(old.setting("NOTIFY_CHANNELS"))
    chats = chats or ["discord" if any(name.startswith("DISCORD_CH_") for name in variables) else "whatsapp"]
    phone = [f"openclaw://whatsapp/{number}"] if (number := old.setting("OPENCLAW_PHONE")) else []
    everywhere = phone if "whatsapp" in chats else []
    for topic in TOPICS if "discord" in chats else ():
        if target := old.setting(f"DISCORD_CH_{topic.upper()}"):
            url = f"openclaw://discord/{'channel:' * target.isdecimal()}{target}"
            _offer(old, plan.own, ["notify", "reports" if topic == "daily" else topic], [url, *everywhere])
    if everywhere:
        _offer(old, plan.own, ["notify", "default"], everywhere)
    old.skipped += [
        f"The {chat} channel. Add it under `notify`." for chat in chats if chat not in ("discord", "whatsapp")
    ]


def add_plugin_settings(old: OldInstall, plan: Plan) -> None:
    """`connect` installs the plugin later, and finds these in place."""
    if (theirs := plan.get(["plugins", "entries", UPSTREAM_ID])) is None:
        return
    accepted = json.loads((SOURCE / "openclaw.plugin.json").read_bytes())["configSchema"]["properties"]
    config = theirs.get("config") or {}
    for key, value in config.items():
        if key in accepted and key not in ("enabled", "url", "token"):
            _offer(old, plan, ["plugins", "entries", ID, "config", key], value)
        else:
            old.skipped.append(f"The plugin setting `{key}`, which has no use here.")
    # The bridge looks at noted images too.
    if "mediaDir" in config or "workspaceDir" in config:
        workspace = (
            config.get("workspaceDir") or plan.get("agents.defaults.workspace") or old.openclaw / "workspace"
        )
        roots = [config.get("mediaDir") or old.openclaw / "media", Path(workspace) / "media"]
        _offer(old, plan.own, ["openclaw", "media_roots"], list(map(str, roots)))
    if isinstance(age_ms := config.get("maxImageAgeMs"), int):
        _offer(old, plan.own, ["vision", "max_image_age_s"], age_ms / 1000)
    old.skipped.append(
        "Visual Memory's register. Enrol its `references` photos with `clawyard vision enroll`."
    )


def _offer(old: OldInstall, edits: Edits, path: list[str], value: object) -> None:
    if edits.get(path, value) == value:
        edits.set(path, value)
    else:
        old.skipped.append(f"The old value of `{'.'.join(path)}`, which is already set.")


def _keep_secret(old: OldInstall, plan: Plan, name: str) -> None:
    saved = read_secrets(plan.settings.home)
    if name in old.variables and not saved.get(name):
        plan.secrets[name] = old.variables[name]
    elif old.variables.get(name, saved.get(name)) != saved.get(name):
        old.skipped.append(f"The old {name}, since secrets.env has another.")


def _listed(names: str) -> list[str]:
    return re.findall(r"[^\s,]+", names)
