from pathlib import Path
from typing import Annotated

import typer

from cli.output import AsJson, print_json, say
from cli.restore import Restored, restore, verify
from runtime.settings import load_settings
from workers.ops.backup.workspace import database_of


def command(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A file from `clawyard backup`.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Set the home's present data and settings aside.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Only prove that the file can be restored.")] = False,
    as_json: AsJson = False,
) -> None:
    """Restore a backup into this home's database, SQLite or PostgreSQL. Stop Clawyard first."""
    settings = load_settings()
    with database_of(settings) as database:
        result = verify(settings, file) if check else restore(settings, database, file, replace=replace)
    summary = f"{sum(result.rows.values()):,} rows from {result.created_at.astimezone():%Y-%m-%d %H:%M}"
    if as_json:
        print_json(result.model_dump(mode="json"))
    elif isinstance(result, Restored):
        say(f"Restored {summary} into {result.database}.")
        _say_what_is_left(result)
    else:
        say(f"{file} is whole: {summary}.")


def _say_what_is_left(result: Restored) -> None:
    if result.kept:
        say(f"This home keeps its own {', '.join(result.kept)}. With --replace it gets the backup's.")
    for place in result.set_aside:
        say(f"What was here before is in {place}. Delete it when you no longer need it.")
    if result.openclaw_archive:
        say(f"For OpenClaw's state, run `openclaw backup restore {result.openclaw_archive} --target FOLDER`.")
    say("Run `clawyard up` or `clawyard service start`. The search indexes then rebuild themselves.")
