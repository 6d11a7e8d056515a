import json
from typing import Annotated

import typer

from cli import client
from cli.config_file import read_for_editing, write_config, write_secrets
from cli.openclaw.files import Receipt, config_path, install_folder, read_config, replace_config
from cli.openclaw.memory import add_memory, add_voice
from cli.openclaw.model import add_gateway, add_model, prove_turn
from cli.openclaw.plan import Change, Edits, Plan
from cli.openclaw.plugin import add_plugin
from cli.output import AsJson, print_json, say
from runtime.home import owner_token, role_token
from runtime.settings import load_settings

app = typer.Typer()

_SECRET_KEYS = ("apiKey", "token")


@app.command()
def openclaw(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes and make none.")] = False,
    plugin: Annotated[
        bool, typer.Option(help="Install the plugin, which checks photos and vouches for turns.")
    ] = True,
    trust: Annotated[
        bool, typer.Option("--trust", help="Trust the senders on OpenClaw's allow lists.")
    ] = False,
    memory: Annotated[bool, typer.Option("--memory", help="Embed OpenClaw's memory search locally.")] = False,
    voice: Annotated[bool, typer.Option("--voice", help="Transcribe voice notes locally.")] = False,
    as_json: AsJson = False,
) -> None:
    """Prove a turn, then make Clawyard OpenClaw's model. The previous model stays as its fallback."""
    settings = load_settings()
    plan = Plan(
        read_config(config_path(settings)),
        settings=settings,
        url=client.base_url(),
        token=role_token(owner_token(settings.home), "openclaw"),
        own=Edits(read_for_editing(settings.home)),
        trust=trust,
    )
    provider = prove_turn(plan.token)
    add_model(plan, client.call("GET", "/v1/providers"))
    add_gateway(plan)
    for wanted, add in ((plugin, add_plugin), (memory, add_memory), (voice, add_voice)):
        if wanted:
            add(plan)
    backup = None if dry_run else apply_plan(plan)

    changes = {
        "openclaw.json": list(map(_shown, plan.changes)),
        "config.yaml": list(map(_shown, plan.own.changes)),
        "secrets.env": [f'{name} = "***"' for name in plan.secrets],
    }
    if as_json:
        print_json({"provider": provider, "changes": changes, "notes": plan.notes, "backup": backup})
        return
    say(f"A test turn was answered by {provider}.")
    for file, lines in changes.items():
        if lines:
            say("\n  ".join([f"{'Would change' if dry_run else 'Changed'} in {file}:", *lines]))
    if backup:
        say(f"The previous openclaw.json is at {backup}. Now run `openclaw gateway restart`.")
    if (plan.own.changes or plan.secrets) and not dry_run:
        say("Restart Clawyard too, so that it reads its new settings.")
    if not any(changes.values()):
        say("OpenClaw is already connected.")
    for note in plan.notes:
        say(note)


def apply_plan(plan: Plan) -> str | None:
    settings, backup = plan.settings, None
    receipt = Receipt.read(settings)
    receipt.changes += plan.changes
    receipt.own_changes += plan.own.changes
    receipt.folders = list({*receipt.folders, *(str(target) for _, target in plan.folders)})
    receipt.secrets = list({*receipt.secrets, *plan.secrets})
    receipt.write(settings)  # First, so that even an interrupted run can be taken back.
    for source, target in plan.folders:
        install_folder(source, target)
    write_secrets(settings.home, plan.secrets)
    if plan.own.changes:
        write_config(settings.home, plan.own.config)
    if plan.changes:
        backup = str(replace_config(config_path(settings), plan.config))
        receipt.first_backup = receipt.first_backup or backup
        receipt.write(settings)
    return backup


def _shown(change: Change) -> str:
    value = _masked(change["path"][-1], change.get("item", change.get("value")))
    operator = "+=" if "item" in change else "="
    return f"{'.'.join(change['path'])} {operator} {json.dumps(value, ensure_ascii=False)}"


def _masked(key: str, value: object) -> object:
    if isinstance(value, dict):
        return {inner: _masked(inner, held) for inner, held in value.items()}
    return "***" if key in _SECRET_KEYS else value
