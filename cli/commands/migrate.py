from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from cli.commands.connect import apply_plan
from cli.config_file import read_for_editing, write_config, write_secrets
from cli.migrate import notes, status, watchers
from cli.migrate.install import OldInstall
from cli.migrate.settings import add_channels, add_plugin_settings, add_providers
from cli.openclaw.files import config_path, read_config
from cli.openclaw.plan import Edits, Plan
from cli.output import AsJson, print_json, say
from runtime.registry.sync import sync
from runtime.settings import Settings, load_settings
from schemas.base import explain
from schemas.errors import NotFound, SetupError
from workers.ops.backup.workspace import database_of

_A_FOLDER: dict[str, Any] = {"exists": True, "file_okay": False}


def command(
    user_home: Annotated[
        Path | None, typer.Option("--from", help="The user folder that holds it, if not yours.", **_A_FOLDER)
    ] = None,
    kb: Annotated[
        Path | None, typer.Option(help="Its knowledge base, if not .kb there.", **_A_FOLDER)
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what it finds, and change nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Take over an openclaw-model-bridge install. It changes none of its files, and can be run again."""
    settings = load_settings()
    old = _find(settings, user_home, kb)
    theirs = config_path(settings)
    plan = Plan(
        read_config(theirs) if theirs.exists() else {},
        settings=settings,
        url=settings.url,
        token="",
        own=Edits(read_for_editing(settings.home)),
    )
    seen, entries, found = watchers.read_seen(old), status.read_status(old), notes.read_notes(old)
    for add in (add_providers, add_channels, add_plugin_settings):
        add(old, plan)
    watchers.add_watchers(old, plan, seen)
    merged = _validated(plan)
    report: dict[str, Any] = {
        "settings": [".".join(change["path"]) for change in plan.own.changes],
        "keys": list(plan.secrets),
        "plugin_settings": [change["path"][-1] for change in plan.changes],
        "found": {
            "notes": len(found),
            "status_entries": len(entries),
            "seen_items": sum(map(len, seen.values())),
        },
        "added": None,
    }
    if not dry_run:
        with database_of(settings) as database:
            database.migrate()
            # One transaction, so that no scheduler runs a new watcher before it knows what was sent.
            with database.transaction() as connection:
                sync(connection, merged, set())
                added = {
                    "status_entries": status.store_status(connection, entries),
                    "seen_items": watchers.store_seen(connection, seen),
                }
            _write(plan)
            report["added"] = {"notes": notes.store_notes(old, database, found), **added}
    report |= {"skipped": old.skipped, "services": old.stop_commands(), "cron_jobs": old.cron_jobs}
    print_json(report) if as_json else _tell(report)


def _find(settings: Settings, user_home: Path | None, kb: Path | None) -> OldInstall:
    folder = user_home or Path.home()
    openclaw = folder / ".openclaw" if user_home else settings.openclaw.state_dir.expanduser()
    old = OldInstall(folder, folder / ".kb", openclaw)
    old.kb = kb or Path(old.setting("KB_BASE") or old.kb).expanduser()
    if not old.exists:
        raise NotFound(f"There is no openclaw-model-bridge install in {folder}. Name it with --from or --kb.")
    if not old.kb.is_dir():
        old.skipped.append(
            f"The notes and the status, since there is no {old.kb}. Name their folder with --kb."
        )
    return old


def _validated(plan: Plan) -> Settings:
    try:
        return Settings(**{key: value for key, value in plan.own.config.items() if value is not None})
    except ValidationError as error:
        raise SetupError(f"The old settings do not fit, so nothing was changed. {explain(error)}") from None


def _write(plan: Plan) -> None:
    write_secrets(plan.settings.home, plan.secrets)
    if plan.own.changes:
        write_config(plan.settings.home, plan.own.config)
    if plan.changes:
        # Only these enter the receipt: `disconnect` must not take the providers and their keys away.
        plan.own.changes, plan.secrets = [], {}
        apply_plan(plan)


def _tell(report: dict[str, Any]) -> None:
    added = report["added"]
    counts = [
        f"{count:,} {what.replace('_', ' ')}" + (f", of which {added[what]:,} are new" if added else "")
        for what, count in report["found"].items()
    ]
    did = "Set" if added else "Would set"
    for heading, lines in {
        "Took over" if added else "Would take over": counts,
        f"{did} in config.yaml": report["settings"],
        f"{did} in secrets.env": report["keys"],
        f"{did} for the plugin in openclaw.json": report["plugin_settings"],
        "Skipped": report["skipped"],
        "Stop the old services": report["services"],
        "Take these lines out with `crontab -e`": report["cron_jobs"],
    }.items():
        if lines:
            say("\n  ".join([f"{heading}:", *lines]) + "\n")
    if added:
        say("Then start or restart Clawyard, and run `clawyard connect openclaw` and `clawyard doctor`.")
