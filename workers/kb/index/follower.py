"""Keeps one index in step with the change log. Applying a change twice does no harm."""

import asyncio
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sa

from runtime.database import Database
from runtime.home import write_private
from runtime.logs import log, whereabouts
from runtime.process import nap
from schemas.errors import ClawyardError
from schemas.kb import Note
from workers.kb.store import reading

# A change is announced at once. This round only makes up for an announcement that was lost.
POLL_S = 45
RETRY_S = 15


class Index(Protocol):
    name: str
    batch: int

    @property
    def kinds(self) -> Collection[str]:
        """The kinds of note that it holds."""

    async def open(self) -> str:
        """Makes the index if it is missing, and gives a mark that changes whenever it is made anew."""

    async def clear(self) -> None: ...

    async def apply(self, ids: list[str], notes: dict[str, Note]) -> None:
        """Brings these ids up to date. One without a note has been removed."""


@dataclass
class Cursor:
    index: str = ""
    number: int = 0
    entry: str = ""
    """That change itself. If the log holds another under its number, the database has been replaced."""
    rebuilt_at: int = 0
    """The change at which a rebuild is complete."""


class Follower:
    def __init__(self, index: Index, database: Database, folder: Path) -> None:
        self.index, self._database, self._file = index, database, folder / f"{index.name}.json"
        self.problem: str | None = None
        self.behind = False
        """False only if the index surely knows every announced change."""
        self._woken, self.opened = asyncio.Event(), asyncio.Event()
        self._cursor = Cursor()
        with suppress(OSError, ValueError, TypeError):
            self._cursor = Cursor(**json.loads(self._file.read_bytes()))

    @property
    def rebuilding(self) -> bool:
        return self._cursor.number < self._cursor.rebuilt_at

    @property
    def unseen(self) -> sa.ColumnElement[bool]:
        return reading.later_than(self._cursor.number, self.index.kinds)

    def wake(self) -> None:
        self.behind = True
        self._woken.set()

    async def follow(self) -> None:
        while True:
            self._woken.clear()
            try:
                while await self._step():
                    self.problem = None
                self.problem = None
            except Exception as error:
                self._fail(error)
            self.opened.set()
            await nap(RETRY_S if self.problem else POLL_S, self._woken)

    def _fail(self, error: Exception) -> None:
        known = error.message if isinstance(error, ClawyardError) else None
        problem = known or f"The {self.index.name} index hit a fault ({type(error).__name__})."
        if problem != self.problem:
            log.warning("indexing is held up", index=self.index.name, cause=known or whereabouts(error))
        self.problem = problem

    async def _step(self) -> bool:
        await self._check()
        self.opened.set()
        entries = await self._database.read(reading.next_changes, self.unseen, self.index.batch)
        self.behind = bool(entries) or self._woken.is_set()
        if entries:
            ids = list(dict.fromkeys(entry.note_id for entry in entries))
            await self.index.apply(ids, await self._database.read(reading.by_ids, ids))
            self._cursor.number, self._cursor.entry = entries[-1].number, _mark(entries[-1])
        elif self.rebuilding:
            self._cursor.rebuilt_at = 0
        else:
            return False
        await self._save()
        return True

    async def _check(self) -> None:
        if self._cursor.entry != _mark(await self._database.read(reading.change, self._cursor.number)):
            await self.index.clear()
            self._cursor = Cursor()
        if self._cursor.index != (mark := await self.index.open()):
            self._cursor = Cursor(mark, rebuilt_at=await self._database.read(reading.last_change))
            await self._save()

    async def _save(self) -> None:
        await asyncio.to_thread(write_private, self._file, json.dumps(asdict(self._cursor)))


def _mark(entry: sa.Row[Any] | None) -> str:
    return f"{entry.note_id} {entry.at.isoformat()}" if entry else ""
