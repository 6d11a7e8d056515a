from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from cli.output import AsJson, print_json, say
from runtime.settings import load_settings
from schemas.errors import Conflict
from workers.ops.backup.create import back_up, back_up_and_rotate, stamped
from workers.ops.backup.workspace import database_of


def command(
    file: Annotated[
        Path | None,
        typer.Argument(help="A new file, or a folder. By default `backup.folder`, with rotation."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Write over a file of that name.")] = False,
    openclaw: Annotated[
        bool | None, typer.Option(help="Include OpenClaw's state, whatever `backup.openclaw` says.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the database, the settings and the keys into one file, and read it back."""
    settings = load_settings()
    if openclaw is not None:
        settings.backup.openclaw = openclaw
    path = stamped(settings, file) if file and file.is_dir() else file
    if path and path.exists() and not force:
        raise Conflict(f"{path} exists. Choose another name, or add --force.")
    with database_of(settings) as database:
        backup = (
            back_up(settings, database, path.absolute()) if path else back_up_and_rotate(settings, database)
        )
    if as_json:
        print_json(backup.model_dump(mode="json"))
        return
    say(f"Wrote {backup.path} ({decimal(backup.bytes)}) and read it back.")
    held = [f"{sum(backup.rows.values()):,} rows", *backup.files, *["OpenClaw's state"] * backup.openclaw]
    say(f"It holds {', '.join(held)}. It is not encrypted, so keep it private.")
