"""A worker's three indexes, and the folder that it holds them in."""

import asyncio
import itertools
import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from runtime.broker import Subscription
from runtime.database import Database
from runtime.home import claim, make_private
from runtime.logs import log
from runtime.settings import Settings
from runtime.tables.core import identity
from schemas.base import Empty
from schemas.errors import SetupError, Unavailable
from schemas.kb import KbStats
from workers.devices import Lazy
from workers.kb.compute import YieldingCompute
from workers.kb.index.chroma import Chroma
from workers.kb.index.follower import Follower
from workers.kb.index.keywords import Keywords
from workers.kb.index.meanings import Meanings
from workers.kb.index.pictures import Pictures
from workers.kb.models import Embedder
from workers.kb.store import reading
from workers.worker import Worker

_CHANGED = "clawyard:kb:changed"
_WATCH_S = 5


class Indexes:
    def __init__(
        self,
        worker: Worker,
        database: Database,
        folder: Path,
        family: str,
        embedder: Lazy[Embedder],
        compute: YieldingCompute,
    ) -> None:
        self._worker, self._database, self._folder = worker, database, folder
        chroma = Chroma(worker.settings.chroma_url, folder / "chroma")
        self.keywords = Keywords(folder, compute)
        self.meanings = Meanings(chroma, family, worker.settings.kb, embedder, compute)
        self.pictures = Pictures(chroma, family, folder, database, worker.jobs)
        self._followers = [
            Follower(self.keywords, database, folder),
            Follower(self.meanings, database, folder),
            Follower(self.pictures, database, folder),
        ]
        for follower in self._followers:
            worker.background(follower.follow)
        worker.background(self._watch_folder)

    def announce(self) -> None:
        """Tells every kb worker that the log has grown."""
        self.wake()
        self._worker.broker.tell(("PUBLISH", _CHANGED, ""))

    def wake(self, _message: bytes = b"") -> None:
        for follower in self._followers:
            follower.wake()

    async def opened(self) -> None:
        for follower in self._followers:
            await follower.opened.wait()

    async def caveats(self) -> list[str]:
        """Why a search may miss something just now."""
        found = [f"Indexing is held up: {one.problem}" for one in self._followers if one.problem]
        behind = [one.unseen for one in self._followers if one.behind and not one.problem]
        if any(one.rebuilding for one in self._followers):
            found.append("The index is being rebuilt, so some notes may be missing.")
        elif len(behind) > 0 and await self._database.read(reading.any_change, sa.or_(*behind)):
            found.append("The newest notes are still being indexed.")
        return found

    async def stats(self, _: Empty) -> KbStats:
        await self.opened()
        problem = next((one.problem for one in self._followers if one.problem), None)
        pending, oldest = await self._database.read(reading.backlog, [one.unseen for one in self._followers])
        sources = await self._database.read(reading.sources)
        try:
            chunks = await asyncio.to_thread(self.meanings.shelf.count)
        except Unavailable as error:
            chunks, problem = 0, error.message
        return KbStats(
            documents=sum(sources.values()),
            chunks=chunks,
            pending=pending,
            lag_s=max(0, (datetime.now(UTC) - oldest).total_seconds()) if oldest else 0,
            rebuilding=any(one.rebuilding for one in self._followers),
            problem=problem,
            model=self._worker.settings.kb.model,
            embedded=self.meanings.embedded,
            sources=sources,
            newest=await self._database.read(reading.newest),
        )

    async def _watch_folder(self) -> None:
        """Embedded Chroma cannot let go of deleted files, so a new process has to take over."""
        needed = [self._folder / "lock"]
        await self.opened()
        needed += self._folder.glob("chroma/chroma.sqlite3")
        while all(path.exists() for path in needed):  # noqa: ASYNC110
            await asyncio.sleep(_WATCH_S)
        log.warning("the index folder was deleted; ending, so that the next kb worker rebuilds it")
        signal.raise_signal(signal.SIGTERM)


@asynccontextmanager
async def open_indexes(
    worker: Worker, database: Database, embedder: Lazy[Embedder], compute: YieldingCompute
) -> AsyncIterator[Indexes]:
    # Several installations can share a Chroma server.
    family = "clawyard-" + await database.read(lambda link: str(link.scalar(sa.select(identity.c.id))))
    with _own_folder(worker.settings) as folder:
        indexes = Indexes(worker, database, folder, family, embedder, compute)
        announcements = Subscription(worker.broker, [_CHANGED], indexes.wake)
        try:
            yield indexes
        finally:
            await announcements.close()


@contextmanager
def _own_folder(settings: Settings) -> Iterator[Path]:
    """The first folder that no other worker holds. The system frees it when its holder dies."""
    for number in itertools.count():
        folder = make_private(settings.home / "kb-index" / str(number))
        with claim(folder / "lock") as ours:
            if ours:
                yield folder
                return
        if not settings.chroma_url:
            raise SetupError(
                f"Another kb worker owns the Chroma index in {folder}, and two writers would corrupt it. "
                "Stop that worker, or start a server with `chroma run` and give both CLAWYARD_CHROMA_URL."
            )
