"""A search: ask every index, rank, and say what could not be asked."""

import asyncio
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import TypeVar

from runtime.context import annotate
from runtime.database import Database
from runtime.settings.kb import KbSettings
from schemas.errors import ClawyardError, Unavailable
from schemas.kb import Hit, NoteQuery, SearchQuery, SearchResults
from workers.devices import Lazy, Models
from workers.kb import ranking
from workers.kb.compute import YieldingCompute
from workers.kb.floor import Floor
from workers.kb.index.filtered import closest
from workers.kb.index.indexes import Indexes
from workers.kb.index.matches import Filter
from workers.kb.index.meanings import Likeness
from workers.kb.judge import ENGLISH, MULTILINGUAL, Judge, may_be_english
from workers.kb.models import Embedder
from workers.kb.ranking import Candidate, Found
from workers.kb.store import reading
from workers.kb.store.identity import labels, wording

T = TypeVar("T")

# How many of the best passages the second model reads.
JUDGED = 16
# Models read no further than this anyway.
MODEL_CHARS = 2000
# A turn does not wait for a first download, nor does every turn wait for a hub that is out of reach.
LOAD_PATIENCE_S, RETRY_LOAD_S = 50, 300


@dataclass
class _Asked:
    text: str
    wanted: Filter
    limit: int
    failures: list[str] = field(default_factory=list)
    """Why something may have been missed."""
    notices: list[str] = field(default_factory=list)


class Search:
    def __init__(
        self,
        settings: KbSettings,
        database: Database,
        indexes: Indexes,
        embedder: Lazy[Embedder],
        models: Models,
        compute: YieldingCompute,
    ) -> None:
        self._settings, self._database, self._indexes = settings, database, indexes
        self._embedder, self._compute = embedder, compute
        self._english = models.lazy("english", partial(Judge, settings, ENGLISH))
        self._multilingual = models.lazy("multilingual", partial(Judge, settings, MULTILINGUAL))
        self._unloadable: dict[str, tuple[float, str]] = {}

    async def search(self, query: SearchQuery) -> SearchResults:
        # Models fill in optional arguments with a word that means "no filter".
        source = None if (query.source or "all").strip().lower() in ("all", "") else query.source
        since = datetime.now(UTC) - timedelta(hours=query.recent_hours) if query.recent_hours else None
        tags = [tag for tag in query.tags if tag.strip()]
        if text := wording(query.query):
            asked = _Asked(
                text, Filter(labels(source, tags), since.timestamp() if since else None), query.limit
            )
            hits, notices = (
                await self._ranked(asked, query.rerank),
                [*asked.failures, *asked.notices, *await self._indexes.caveats()],
            )
        else:
            newest = NoteQuery(since=since, source=source, limit=query.limit, max_chars=ranking.SNIPPET_BYTES)
            listed = await self._database.read(reading.listed, newest, tags)
            hits, notices = [ranking.to_hit(note, note.text, 0) for note in listed.notes], []
        if source and not hits:
            known = await self._database.read(reading.sources)
            if labels(source, []) not in [labels(name, []) for name in known]:
                notices.append(f"There is no such source. These exist: {', '.join(known) or 'none yet'}.")
        annotate(results=len(hits))
        return SearchResults(results=hits, notice=" ".join(notices) or None)

    async def _ranked(self, asked: _Asked, rerank: bool) -> list[Hit]:
        await self._indexes.opened()
        of_text, of_pictures = await asyncio.gather(self._texts(asked, rerank), self._pictures(asked))
        best: dict[str, Hit] = {}
        for hit in sorted([*of_text, *of_pictures], key=lambda hit: -hit.score):
            best.setdefault(hit.id, hit)
        if asked.failures and not best:
            raise Unavailable(f"Nothing was found, but the search was not complete. {asked.failures[0]}")
        return list(best.values())[: asked.limit]

    async def _texts(self, asked: _Asked, rerank: bool) -> list[Hit]:
        if self._indexes.keywords.empty:
            return []
        embedder = await self._optional(self._embedder, asked.failures, "Only keywords were compared")
        found, floor = await self._compute.run(partial(self._gather, asked, embedder))
        judge = await self._judge_for(asked, found[:JUDGED]) if rerank and embedder and found else None
        return await self._compute.run(partial(_decide, asked, found, floor, judge))

    async def _optional(self, model: Lazy[T], notices: list[str], consequence: str) -> T | None:
        retry_at, cause = self._unloadable.get(model.name, (0, ""))
        if model.loaded or time.monotonic() > retry_at:
            try:
                async with asyncio.timeout(LOAD_PATIENCE_S):
                    return await model.get()
            except (Unavailable, TimeoutError) as error:
                cause = str(error) or "the model is still being downloaded or loaded."
                self._unloadable[model.name] = time.monotonic() + RETRY_LOAD_S, cause
        notices.append(f"{consequence}: {cause}")
        return None

    async def _judge_for(self, asked: _Asked, head: list[Found]) -> Judge | None:
        """One model reads them all, so that its opinions compare. On English, the English one is sharper."""
        texts = [asked.text, *[f"{one.note.title} {one.passage}" for one in head]]

        async def load(judge: Lazy[Judge]) -> Judge | None:
            return await self._optional(judge, asked.notices, "The results were not reranked")

        if self._settings.english_model and all(map(may_be_english, texts)):
            judge = await load(self._english)
            if not judge or all(map(judge.reads_as_english, texts)):
                return judge
        return await load(self._multilingual) if self._settings.multilingual_model else None

    def _gather(self, asked: _Asked, embedder: Embedder | None) -> tuple[list[Found], Floor]:
        keywords, depth = self._indexes.keywords, max(ranking.DEPTH, 4 * asked.limit)
        weights = keywords.weigh(asked.text)
        meanings = self._meanings(asked, embedder, depth) if embedder else []
        candidates = ranking.fuse(keywords.search(weights, asked.wanted, depth), meanings, depth)
        found = self._with_notes(candidates[: max(JUDGED, 2 * asked.limit)], weights, asked.wanted)
        searched = keywords.count(asked.wanted)
        return found, Floor(asked.text, searched, meanings, self._settings.unrelated_similarity)

    def _meanings(self, asked: _Asked, embedder: Embedder, depth: int) -> list[Likeness]:
        try:
            vector = embedder.encode_query(asked.text[:MODEL_CHARS])
            return closest(self._indexes.meanings, self._indexes.keywords, vector, asked.wanted, depth)
        except Unavailable as error:
            asked.failures.append(f"Only keywords were compared: {error.message}")
            return []

    def _with_notes(
        self, candidates: list[Candidate], weights: dict[str, float], wanted: Filter
    ) -> list[Found]:
        """The database has the last word: an index may still list a note that is gone or has changed."""
        with self._database.transaction(write=False) as connection:
            notes = reading.by_ids(connection, [one.place.note_id for one in candidates])
        pairs = [(one, notes.get(one.place.note_id)) for one in candidates]
        return [Found(one, note, weights) for one, note in pairs if note and wanted.admits(note)]

    async def _pictures(self, asked: _Asked) -> list[Hit]:
        if not self._indexes.pictures.count:
            return []
        try:
            matches = await self._indexes.pictures.search(
                asked.text[:MODEL_CHARS], asked.wanted, 4 * asked.limit
            )
        except ClawyardError as error:
            asked.failures.append(f"Photos and videos were not looked at: {error.message}")
            return []
        least = self._settings.picture_similarity
        close = {note_id: match for note_id, match in matches.items() if match[0] >= least}
        hits = []
        for note in (await self._database.read(reading.by_ids, close)).values() if close else []:
            cosine, second = close[note.id]
            what = (
                "The photo"
                if note.kind == "photo"
                else f"The video's frame at {second // 60}:{second % 60:02}"
            )
            snippet = f"{what} looks like the query. {note.text[: ranking.SNIPPET_BYTES]}".strip()
            hits.append(ranking.to_hit(note, snippet, ranking.picture_score(cosine, least)))
        return hits


def _decide(asked: _Asked, found: list[Found], floor: Floor, judge: Judge | None) -> list[Hit]:
    if judge:
        excerpts = [one.excerpt(judge.role.long_bytes)[:MODEL_CHARS] for one in found[:JUDGED]]
        ranking.rescore(found, judge.opinions(asked.text[:MODEL_CHARS], excerpts))
    results = islice(floor.results(found, JUDGED), asked.limit)
    return [ranking.to_hit(one.note, one.snippet(), one.candidate.score) for one in results]
