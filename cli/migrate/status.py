"""The old `status.json`, as entries of the shared status."""

import textwrap
from collections.abc import Iterator
from typing import Any

import json5
import sqlalchemy as sa

from cli.migrate.install import OldInstall
from runtime.tables.ops import status_entries
from schemas.ops import Progress, Section, StatusChange
from workers.ops.status import amend

MAX_CHARS = 2000
SECTIONS: dict[str, Section] = {
    "focus": "focus",
    "priorities": "priorities",
    "feedback": "feedback",
    "recent_changes": "changes",
}
STATES: dict[str, Progress] = {
    **dict.fromkeys(["done", "completed"], "done"),
    **dict.fromkeys(["active", "in_progress", "doing"], "doing"),
    "blocked": "blocked",
    "open": "open",
}
# The old system's account of itself, which would be wrong from now on.
MEASURED = ("health", "quality")


def read_status(old: OldInstall) -> list[StatusChange]:
    path = old.kb / "status.json"
    try:
        # People and models edit it by hand, and leave comments and trailing commas.
        status = dict(json5.loads(old.text_of(path) or "{}"))
    except (ValueError, TypeError) as error:
        old.skipped.append(f"{path}, which is not a JSON object: {error}.")
        return []
    old.skipped += [f"`{key}` in status.json, which is measured anew." for key in MEASURED if status.get(key)]
    return [
        change
        for key, value in status.items()
        if key not in (*MEASURED, "updated", "updated_by")
        for item in sorted(value if isinstance(value, list) else [value], key=_date)
        for change in _changes(key, item)
    ]


def _date(item: Any) -> str:
    return str(item.get("date", "")) if isinstance(item, dict) else ""


def _changes(key: str, item: Any) -> Iterator[StatusChange]:
    section, fields = SECTIONS.get(key, "notes"), dict(item) if isinstance(item, dict) else {"what": item}
    by = _words(fields.pop("by", None) or fields.pop("from", None)).strip()[:60] or "migrate"
    state = _take_state(fields) if section == "priorities" else None
    plain = ("date", "task", "what")
    parts = [_words(value if name in plain else {name: value}) for name, value in fields.items() if value]
    if not (text := " · ".join(parts).strip()):
        return
    if section == "notes" and key != "notes":
        text = f"{key.replace('_', ' ').capitalize()}: {text}"
    for number, piece in enumerate(textwrap.wrap(text, MAX_CHARS, replace_whitespace=False)):
        # There is one focus, so the rest of a long one becomes notes.
        where = "notes" if number and section == "focus" else section
        yield StatusChange(section=where, text=piece, state=state, by=by)


def _take_state(fields: dict[str, Any]) -> Progress:
    """A status that has no counterpart, such as `deferred`, stays in the text."""
    if state := STATES.get(str(fields.get("status")).strip().lower()):
        del fields["status"]
    return state or "open"


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_words(inner)}" for name, inner in value.items())
    if isinstance(value, list):
        return ", ".join(map(_words, value))
    # Neither database takes NUL or half of an emoji.
    return "" if value is None else str(value).replace("\0", "").encode(errors="replace").decode()


def store_status(connection: sa.Connection, changes: list[StatusChange]) -> int:
    """How many were new. A focus that is set here stays."""
    there = {(row.section, row.text) for row in connection.execute(status_entries.select())}
    has_focus = any(section == "focus" for section, _ in there)
    new = [
        one
        for one in changes
        if (one.section, one.text) not in there and not (has_focus and one.section == "focus")
    ]
    for change in new:
        amend(connection, change)
    return len(new)
