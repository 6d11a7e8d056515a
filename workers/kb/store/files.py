"""Which file holds which note, and which folders are followed."""

from collections.abc import Set
from dataclasses import asdict, dataclass
from pathlib import PurePosixPath
from typing import Any

import sqlalchemy as sa

from runtime.database import upsert
from runtime.tables.kb import files, folders, notes
from schemas.errors import NotFound
from schemas.kb import Folder, Stored
from workers.kb.store.writing import Draft, Writer


@dataclass(frozen=True)
class File:
    host: str
    path: str
    stamp: str
    digest: str


def keep(connection: sa.Connection, file: File, draft: Draft, gone: Set[str] = frozenset()) -> Stored:
    """Stores what a file holds now. An edited file keeps its note, unless others rely on that too.

    Paths that are `gone` rely on nothing: one of them may be this file's former name.
    """
    writer = Writer(connection)
    before = _note_of(connection, file.host, file.path)
    note = writer.find(draft) or (writer.row(before) if before else None)
    holders = connection.execute(sa.select(files).filter_by(note_id=note.id)).all() if note else []
    ours = [one.host == file.host and (one.path == file.path or one.path in gone) for one in holders]
    if note and any(ours) and note.keeper == "merge" and draft.kind == "text":
        stored = writer.extend(note, draft)
    else:
        replacing = note.id if note and ours and all(ours) and note.keeper == "files" else None
        stored = writer.add(draft, location=_url(file.path), replacing=replacing)
    _link(writer, file, stored.id)
    return stored


def keep_copy(connection: sa.Connection, file: File, tags: list[str]) -> Stored | None:
    """Ties a file to the note of one with the same bytes, which spares reading it. None if there is none."""
    writer = Writer(connection)
    twins = sa.select(files.c.note_id).where(files.c.digest == file.digest, files.c.note_id.is_not(None))
    if not (note_id := connection.scalar(twins.limit(1))):
        return None
    writer.tag(note_id, tags)
    _link(writer, file, note_id)
    return Stored(id=note_id, status="duplicate")


def forget(connection: sa.Connection, host: str, paths: list[str]) -> int:
    """Forgets files that are gone. Gives the number of notes that went with them."""
    writer, removed = Writer(connection), 0
    for path in paths:
        note_id = _note_of(connection, host, path)
        connection.execute(sa.delete(files).where(files.c.host == host, files.c.path == path))
        removed += _release(writer, note_id, path) if note_id else 0
    return removed


def stamps(connection: sa.Connection, host: str, folder: str) -> dict[str, str]:
    prefix = folder.rstrip("/") + "/"
    # Not LIKE, which SQLite applies without regard to case.
    inside = sa.func.substr(files.c.path, 1, len(prefix)) == prefix
    rows = connection.execute(sa.select(files.c.path, files.c.stamp).where(files.c.host == host, inside))
    return {row.path: row.stamp for row in rows}


def restamp(connection: sa.Connection, host: str, stamps: dict[str, str]) -> None:
    update = sa.update(files).where(files.c.host == host, files.c.path == sa.bindparam("file"))
    connection.execute(update, [{"file": path, "stamp": stamp} for path, stamp in stamps.items()])


def follow(connection: sa.Connection, folder: Folder, *, media: bool = False) -> None:
    fields = folder.model_dump() | {"media": media}
    insert = upsert(connection, folders).values(fields)
    connection.execute(insert.on_conflict_do_update(index_elements=["host", "path"], set_=fields))


def drop(connection: sa.Connection, folder: Folder) -> bool:
    """Stops following a folder, and leaves its notes."""
    return bool(connection.execute(sa.delete(folders).filter_by(host=folder.host, path=folder.path)).rowcount)


def unfollow(connection: sa.Connection, folder: Folder) -> int:
    """Stops following a folder, and removes the notes of the files that no other folder covers."""
    host = folder.host or ""
    if not drop(connection, folder):
        raise NotFound(f"{folder.path} is not a followed folder. `clawyard kb folders` lists them.")
    others = [other.path for other in followed(connection) if other.host == host]
    paths = stamps(connection, host, folder.path)
    uncovered = [path for path in paths if not any(map(PurePosixPath(path).is_relative_to, others))]
    return forget(connection, host, uncovered)


def followed(connection: sa.Connection, /, **wanted: Any) -> list[Folder]:
    rows = connection.execute(sa.select(folders).filter_by(**wanted).order_by("host", "path"))
    return [Folder(host=row.host, path=row.path, source=row.source, tags=row.tags) for row in rows]


def _url(path: str) -> str:
    return PurePosixPath("/", path).as_uri()


def _note_of(connection: sa.Connection, host: str, path: str) -> str | None:
    note_id: str | None = connection.scalar(sa.select(files.c.note_id).filter_by(host=host, path=path))
    return note_id


def _holders(connection: sa.Connection, note_id: str) -> list[str]:
    return list(connection.scalars(sa.select(files.c.path).where(files.c.note_id == note_id)))


def _link(writer: Writer, file: File, note_id: str) -> None:
    before = _note_of(writer.connection, file.host, file.path)
    fields = asdict(file) | {"note_id": note_id}
    insert = upsert(writer.connection, files).values(fields)
    writer.connection.execute(insert.on_conflict_do_update(index_elements=["host", "path"], set_=fields))
    if before and before != note_id:
        _release(writer, before, file.path)


def _release(writer: Writer, note_id: str, path: str) -> int:
    if holders := _holders(writer.connection, note_id):
        moved = sa.update(notes).filter_by(id=note_id, url=_url(path)).values(url=_url(holders[0]))
        writer.connection.execute(moved)
        return 0
    return writer.remove([note_id]) if writer.row(note_id).keeper == "files" else 0
