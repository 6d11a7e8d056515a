"""Adds, changes and removes notes. Each change enters the log in the same transaction."""

import secrets
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from runtime.tables.kb import changes, files, notes, pictures
from schemas.base import Message
from schemas.errors import BadRequest, NotFound, TooLarge
from schemas.kb import MAX_NOTE_CHARS, Label, Moment, NoteKind, Stored, Text
from workers.kb.store.identity import digest, labels, url_digest, wording

_WRITERS_LOCK = 0x6B62
_BY_ID = sa.select(notes).where(notes.c.id == sa.bindparam("value"))
_BY_URL = sa.select(notes).where(notes.c.url_digest == sa.bindparam("value"))
_BY_CONTENT = sa.select(notes).where(notes.c.digest == sa.bindparam("value")).limit(1)


class Draft(Message):
    """A note on its way in, from a caller or from a file."""

    id: str | None = Field(None, pattern=r"^[0-9a-f]{15}$")
    """Only an exported note has one."""
    title: Text = ""
    text: Text = ""
    tags: list[Label] = []
    source: Label | None = None
    url: Text | None = None
    date: Moment | None = None
    added_at: Moment | None = None
    generated: bool = False
    kind: NoteKind = "text"
    pictures: dict[int, bytes] = Field(default_factory=dict)
    """JPEGs by their second in the video. A photo has one, at 0."""


class Writer:
    """Lives for one write transaction. Writers take turns, so the log's order is the order of commits."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection, self._now = connection, datetime.now(UTC)
        if connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITERS_LOCK)))
        self._number: int = connection.scalar(sa.select(sa.func.max(changes.c.number))) or 0

    def add(self, draft: Draft, *, location: str | None = None, replacing: str | None = None) -> Stored:
        """Stores a note once. A file gives its `location`, and the note that it held before."""
        fields = self._fields(draft, location)
        known = self._known(draft, fields)
        if known and known.id != replacing:
            # An export may be older than the note, so it corrects nothing.
            if draft.id and not location:
                # Nor does it part its own original from that one's file.
                fields["keeper"] = "files" if known.id == draft.id else None
            return self._add_again(known, fields)
        if replacing:
            self.connection.execute(sa.delete(pictures).where(pictures.c.note_id == replacing))
            self._update(self.row(replacing), fields)
            stored = Stored(id=replacing, status="updated")
        else:
            stored = Stored(id=draft.id or secrets.token_hex(8)[1:], status="added")
            row = fields | _derived(fields) | {"id": stored.id, "added_at": draft.added_at or self._now}
            self.connection.execute(sa.insert(notes), row)
            self._log(stored.id, draft.kind)
        for second, jpeg in draft.pictures.items():
            self.connection.execute(sa.insert(pictures).values(note_id=stored.id, second=second, jpeg=jpeg))
        return stored

    def find(self, draft: Draft) -> sa.Row[Any] | None:
        """The note that has the draft's URL, id or words."""
        return self._known(draft, self._fields(draft, None))

    def extend(self, note: sa.Row[Any], draft: Draft) -> Stored:
        """Adds the paragraphs that a merged note lacks. To replace its text would drop the other notes'."""
        text = _extended(note.title, note.text, self._fields(draft, None)["text"].split("\n\n"))
        self._update(note, {"text": text, "tags": [*note.tags, *draft.tags]})
        return Stored(id=note.id, status="updated")

    def remove(self, ids: list[str]) -> int:
        removal = sa.delete(notes).where(notes.c.id.in_(ids)).returning(notes.c.id, notes.c.kind)
        removed = self.connection.execute(removal).all()
        for note in removed:
            self._log(note.id, note.kind)
        return len(removed)

    def merge(self, ids: list[str]) -> Stored:
        """Folds notes into the first. It gains their tags, URLs and files, and the paragraphs it lacks."""
        kept, *others = [self.row(note_id) for note_id in dict.fromkeys(ids)]
        if not others or any(note.kind != "text" for note in [kept, *others]):
            raise BadRequest("A merge takes two or more different text notes.")
        text, tags = kept.text, kept.tags
        for other in others:
            text = _extended(kept.title, text, [other.title, *other.text.split("\n\n"), other.url or ""])
            tags = [*tags, *other.tags]
        ids = [other.id for other in others]
        self.connection.execute(sa.update(files).where(files.c.note_id.in_(ids)).values(note_id=kept.id))
        self.remove(ids)
        self._update(kept, {"text": text, "tags": tags, "keeper": "merge"})
        return Stored(id=kept.id, status="updated")

    def tag(self, note_id: str, tags: list[str]) -> None:
        note = self.row(note_id)
        if set(tags) - set(note.tags):
            self._update(note, {"tags": [*note.tags, *tags]})

    def row(self, note_id: str) -> sa.Row[Any]:
        if note := self.connection.execute(sa.select(notes).where(notes.c.id == note_id)).first():
            return note
        raise NotFound(f"There is no note `{note_id}`.")

    def _known(self, draft: Draft, fields: dict[str, Any]) -> sa.Row[Any] | None:
        return (
            self._find(_BY_URL, fields["url_digest"])
            or self._find(_BY_ID, draft.id)
            or self._find(_BY_CONTENT, fields["digest"])
        )

    def _find(self, query: sa.Select[Any], value: str | None) -> sa.Row[Any] | None:
        return self.connection.execute(query, {"value": value}).first() if value else None

    def _fields(self, draft: Draft, location: str | None) -> dict[str, Any]:
        title, url = wording(draft.title), (draft.url or "").strip()
        text = draft.text.replace("\r\n", "\n").replace("\r", "\n").strip()
        return {
            "title": title,
            "text": text,
            "tags": draft.tags,
            "source": draft.source or "notes",
            "url": url or location,
            "url_digest": url_digest(url) if url else None,
            "digest": digest(title, wording(text), *draft.pictures.values()),
            "date": draft.date or self._now,
            "generated": draft.generated,
            "kind": draft.kind,
            "keeper": "files" if location else "source",
        }

    def _add_again(self, known: sa.Row[Any], fields: dict[str, Any]) -> Stored:
        """A source may correct its own note. Anyone else's new words are appended, so that none are lost."""
        changed: dict[str, Any] = {}
        own = known.keeper == fields["keeper"] == "source" and known.source == fields["source"]
        if known.digest != fields["digest"]:
            if own and known.kind == fields["kind"] == "text" and fields["text"]:
                changed = {name: fields[name] for name in ("title", "text", "digest", "date")}
            elif (
                text := _extended(known.title, known.text, [fields["title"], fields["text"]])
            ) != known.text:
                changed = {"text": text, "keeper": "merge" if known.keeper == "merge" else None}
        stored = Stored(id=known.id, status="updated" if changed else "duplicate")
        if known.keeper == "files" and fields["keeper"] != "files":
            changed["keeper"] = None  # A caller has it acknowledged now, so it must outlive the file.
        if fields["url_digest"] and not known.url_digest:
            changed |= {"url": fields["url"], "url_digest": fields["url_digest"]}
        if changed or set(fields["tags"]) - set(known.tags):
            self._update(known, changed | {"tags": [*known.tags, *fields["tags"]]})
        return stored

    def _update(self, note: sa.Row[Any], fields: dict[str, Any]) -> None:
        values = fields | _derived(note._asdict() | fields)
        self.connection.execute(sa.update(notes).where(notes.c.id == note.id).values(values))
        self._log(note.id, note.kind)

    def _log(self, note_id: str, kind: str) -> None:
        self._number += 1
        entry = {"number": self._number, "note_id": note_id, "kind": kind, "at": self._now}
        self.connection.execute(sa.insert(changes), entry)


def _derived(fields: dict[str, Any]) -> dict[str, Any]:
    if len(fields["text"]) > MAX_NOTE_CHARS:
        raise TooLarge(f"The text is longer than the limit of {MAX_NOTE_CHARS:,} characters for one note.")
    tags = list(dict.fromkeys(fields["tags"]))
    return {"tags": tags, "labels": " ".join(labels(fields["source"], tags))}


def _extended(title: str, text: str, additions: list[str]) -> str:
    said = wording(f"{title} {text}")
    return "\n\n".join([text, *[more for more in additions if wording(more) not in said]]).strip()
