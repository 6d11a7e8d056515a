"""Restores a home from a backup. The home keeps the database that its own settings name."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa
from dotenv import unset_key

from cli.config_file import read_for_editing, read_secrets, write_config, write_secrets
from runtime.database import Database
from runtime.home import claim, make_private, write_private
from runtime.settings import Settings
from schemas.backup import Backup
from schemas.errors import Conflict
from workers.ops.backup import archive, load
from workers.ops.backup.workspace import BackupFailed, scratch_folder

DATABASE_VARIABLE = "CLAWYARD_DATABASE_URL"


class Restored(Backup):
    database: str
    kept: list[str]
    """The home's own files, which stay although the backup's differ."""
    set_aside: list[str]
    """Where the displaced data is."""
    openclaw_archive: str | None


def verify(settings: Settings, path: Path) -> Backup:
    with _unpacked(settings, path) as (_, backup):
        return backup


def restore(settings: Settings, database: Database, path: Path, *, replace: bool) -> Restored:
    home = settings.home
    aside = home / f"before-restore-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    with claim(home / "up.lock") as stopped:
        if not stopped:
            raise Conflict(f"Clawyard is running from {home}. Stop it first.")
        with _unpacked(settings, path) as (scratch, backup):
            if not replace and (held := load.contents(database)):
                raise Conflict(
                    f"The database already holds data ({held}). Restore into another CLAWYARD_HOME, "
                    "or add --replace, which sets the present data aside."
                )
            _point_at_own_database(scratch, home)
            displaced = load.load(database, scratch / archive.DATABASE, aside)
            kept = _place_files(scratch, home, backup.files, aside if replace else None)
            theirs = home / f"openclaw-backup-{backup.created_at:%Y%m%d-%H%M%S}.tar.gz"
            if backup.openclaw:
                (scratch / archive.OPENCLAW).replace(theirs)
    return Restored(
        **backup.model_dump(),
        database="SQLite" if database.is_sqlite else "PostgreSQL",
        kept=kept,
        set_aside=sorted({place for place in (displaced, aside.exists() and str(aside)) if place}),
        openclaw_archive=str(theirs) if backup.openclaw else None,
    )


@contextmanager
def _unpacked(settings: Settings, path: Path) -> Iterator[tuple[Path, Backup]]:
    try:
        with scratch_folder(settings.home) as scratch:
            yield scratch, load.check(path, scratch).describe(path)
    except OSError as error:
        raise BackupFailed(f"{path} cannot be restored: {error}.") from None
    except sa.exc.DBAPIError as error:
        raise BackupFailed(f"{path} cannot be restored: {error.orig}.") from None


def _point_at_own_database(scratch: Path, home: Path) -> None:
    """With the backup's address, the home would use the old database and not the restored one."""
    config, own = read_for_editing(scratch), read_for_editing(home).get("database_url")
    if config.get("database_url") != own:
        config.pop("database_url", None)
        config.update({"database_url": own} if own else {})
        write_config(scratch, config)
    theirs, own = (read_secrets(folder).get(DATABASE_VARIABLE) for folder in (scratch, home))
    if own != theirs:
        secrets = scratch / "secrets.env"
        if theirs:
            secrets.write_text(secrets.read_text("utf-8-sig"))  # A byte order mark would hide the first line.
            unset_key(secrets, DATABASE_VARIABLE)
        write_secrets(scratch, {DATABASE_VARIABLE: own} if own else {})


def _place_files(scratch: Path, home: Path, names: list[str], aside: Path | None) -> list[str]:
    """Gives those that stay as they are, since there is no place to set them aside."""
    kept = []
    for name in names:
        content, target = (scratch / name).read_bytes(), home / name
        if not target.exists():
            write_private(target, content)
        elif target.read_bytes() == content:
            continue
        elif aside:
            shutil.copy(target, make_private(aside))
            write_private(target.resolve(), content)
        else:
            kept.append(name)
    return kept
