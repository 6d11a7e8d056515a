"""Adding, listing and removing watchers."""

import asyncio
import re
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import ValidationError
from yarl import URL

from runtime.database import Database
from runtime.registry import entries
from runtime.registry.entries import USER
from runtime.registry.sync import config_origin
from runtime.settings.live import LiveSettings
from schemas.base import Empty, explain
from schemas.errors import BadRequest, Conflict, NotFound
from schemas.jobs import ROUTINES
from schemas.watchers import Added, AddedList, Named, NewWatcher, Opml, Removed, Watcher
from workers.outbox.channels import addresses
from workers.watchers.discover import feeds_in, find_feed
from workers.watchers.harvest import Harvester

MAX_IMPORTED = 5000


@dataclass
class Subscriptions:
    database: Database
    live: LiveSettings
    harvester: Harvester

    async def add(self, order: NewWatcher) -> AddedList:
        keys = order.model_dump(exclude_unset=True, exclude={"name", "dry_run"})
        if not order.preset and order.source == "feed" and len(order.url) == 1 and not order.base_url:
            keys |= await find_feed(order, self.harvester.fetcher)
        watcher = Watcher(**keys)
        name = order.name or _name_for(watcher, set(await self.database.read(entries.rows)))
        try:
            added = [Added(name=own, watcher=one) for own, one in entries.members(name, watcher).items()]
        except ValidationError as error:
            raise BadRequest(explain(error)) from None
        warnings = self._unheard({one.watcher.topic for one in added})
        if order.dry_run or watcher.source == "page":
            await asyncio.gather(*[self._try_out(one, warnings, strict=not order.dry_run) for one in added])
        if not order.dry_run:
            await self.database.write(self._store, name, watcher)
        return AddedList(watchers=added, warnings=warnings)

    async def _try_out(self, added: Added, warnings: list[str], *, strict: bool) -> None:
        added.items, found = await self.harvester.preview(added.watcher)
        warnings += found.warnings
        if failure := found.failure():
            if strict:
                raise failure
            added.error = failure.message

    def _store(self, connection: sa.Connection, name: str, watcher: Watcher) -> None:
        rows = entries.rows(connection)
        for entry in entries.of_watcher(name, watcher, USER):
            if {name, entry.name} & {*rows, *ROUTINES, *(row.family for row in rows.values())}:
                raise Conflict(f"The name `{name}` is taken. Choose another, or remove that watcher first.")
            if twin := next((row.name for row in rows.values() if row.watcher == entry.watcher), None):
                raise Conflict(f"`{twin}` follows this already.")
            entries.put(connection, entry, None, self.live.current().scheduler)

    async def import_opml(self, order: Opml) -> AddedList:
        feeds = await asyncio.to_thread(feeds_in, order.data)
        if not 0 < len(feeds) <= MAX_IMPORTED:
            raise BadRequest(f"The file lists {len(feeds)} feeds. Import from 1 to {MAX_IMPORTED} at a time.")
        return await self.database.write(self._import, order, feeds)

    def _import(
        self, connection: sa.Connection, order: Opml, feeds: list[tuple[str, str, list[str]]]
    ) -> AddedList:
        rows, result = entries.rows(connection), AddedList(watchers=[])
        names, urls = set(rows), {url for row in rows.values() for url in (row.watcher or {}).get("url", [])}
        shared = order.model_dump(include={"schedule", "topic"}, exclude_none=True)
        for title, url, folders in feeds:
            try:
                watcher = Watcher(url=[url], tags=folders, **shared)
            except ValidationError as error:
                result.warnings.append(f"Skipped `{title}`: {explain(error)}.")
                continue
            if watcher.url[0] in urls:
                result.warnings.append(f"Skipped `{title}`: it is followed already.")
                continue
            name = _name_for(watcher, names, title)
            names.add(name)
            urls.add(watcher.url[0])
            result.watchers.append(Added(name=name, watcher=watcher))
            for entry in [] if order.dry_run else entries.of_watcher(name, watcher, USER):
                entries.put(connection, entry, None, self.live.current().scheduler)
        result.warnings += self._unheard({one.watcher.topic for one in result.watchers})
        return result

    async def listed(self, _: Empty) -> AddedList:
        rows = [row for row in (await self.database.read(entries.rows)).values() if row.watcher is not None]
        return AddedList(watchers=[Added(name=row.name, watcher=Watcher(**row.watcher)) for row in rows])

    async def remove(self, order: Named) -> Removed:
        return Removed(removed=await self.database.write(self._remove, order.name))

    def _remove(self, connection: sa.Connection, name: str) -> list[str]:
        watchers = [row for row in entries.rows(connection).values() if row.watcher is not None]
        if not (rows := [row for row in watchers if name in (row.name, row.family)]):
            raise NotFound(f"There is no watcher `{name}`. `clawyard watch list` shows them.")
        if any(row.origin == config_origin(self.live.current()) for row in rows):
            raise Conflict(f"`{name}` comes from config.yaml. Delete it there; no restart is needed.")
        entries.remove(connection, names := [row.name for row in rows])
        return names

    def _unheard(self, topics: set[str]) -> list[str]:
        return [
            f"`notify` has no channel for the topic `{topic}`, so items reach only the knowledge base."
            for topic in sorted(topics)
            if not addresses(self.live.current(), topic)
        ]


def _name_for(watcher: Watcher, taken: set[str], title: str = "") -> str:
    if watcher.preset:
        return watcher.preset
    host = (URL(watcher.url[0]).host or "").removeprefix("www.") if watcher.url else ""
    words = (
        re.sub(r"[^\w.]+", "-", one.lower()).strip("-.")[:60] for one in (title, host, watcher.repo or "")
    )
    stem = next(filter(None, words), watcher.source)
    candidates = (f"{stem}-{number}" if number > 1 else stem for number in range(1, len(taken) + 3))
    return next(name for name in candidates if name not in taken and name not in ROUTINES)
