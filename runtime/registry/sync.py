"""Fills the registry from `config.yaml` and from the built-in jobs."""

from dataclasses import replace
from operator import attrgetter

import sqlalchemy as sa
from pydantic import ValidationError

from runtime.broker import Broker
from runtime.database import Database
from runtime.logs import log
from runtime.presence import present
from runtime.registry import entries
from runtime.registry.entries import BUILT_IN, Entry
from runtime.settings import Settings
from runtime.settings.live import LiveSettings
from runtime.settings.watchers import JobSettings
from schemas.base import part_of, reason
from schemas.jobs import ROUTINES
from schemas.watchers import Named


def config_origin(settings: Settings) -> str:
    """Hosts have their own files, and one host's file must not remove what another's holds."""
    return f"config@{settings.host}"


class Registrar:
    def __init__(self, database: Database, broker: Broker, live: LiveSettings) -> None:
        self._database, self._broker, self._live = database, broker, live
        self._synced: tuple[Settings | None, set[str]] = (None, set())

    async def refresh(self) -> bool:
        """Brings the registry up to date, and tells whether there was any news."""
        settings, (last_settings, last_parts) = self._live.current(), self._synced
        there = await present(self._broker, {part_of(routine.kind.queue) for routine in ROUTINES.values()})
        parts = last_parts | {part for part, alive in there.items() if alive}
        if settings is last_settings and parts == last_parts:
            return False
        await self._database.write(sync, settings, parts)
        self._synced = settings, parts
        for mistake in mistakes(settings):
            log.warning("config.yaml has a mistake", cause=mistake)
        return True


def sync(connection: sa.Connection, settings: Settings, parts: set[str]) -> None:
    """A built-in job enters once its worker is among `parts`, so an install without it is never late."""
    old, origin = entries.rows(connection), config_origin(settings)
    wanted = {
        entry.name: entry
        for name, watcher in settings.watchers.items()
        if not _name_mistake(name)
        for entry in entries.of_watcher(name, watcher, origin)
    }
    for name, routine in ROUTINES.items():
        entry, row = entries.of_routine(routine), old.get(name)
        implied = JobSettings() if routine.on_with and attrgetter(routine.on_with)(settings) else None
        if chosen := settings.scheduler.jobs.get(name, implied):
            schedule = chosen.schedule or routine.schedule
            wanted[name] = replace(entry, origin=origin, schedule=schedule, enabled=chosen.enabled)
        elif row and row.origin not in (BUILT_IN, origin):
            wanted[name] = _as_chosen(entry, entries.of_row(row))
        elif row or part_of(routine.kind.queue) in parts:
            wanted[name] = entry
    for name in sorted(wanted):
        entries.put(connection, wanted[name], old.get(name), settings.scheduler)
    ours = [name for name, row in old.items() if row.origin == origin or row.watcher is None]
    entries.remove(connection, [name for name in ours if name not in wanted])


def _as_chosen(entry: Entry, old: Entry) -> Entry:
    return replace(entry, origin=old.origin, schedule=old.schedule, enabled=old.enabled)


def mistakes(settings: Settings) -> list[str]:
    """What the settings ask for that the registry cannot take."""
    unknown = [
        f"scheduler.jobs.{name}: there is no such job; use {', '.join(ROUTINES)}."
        for name in settings.scheduler.jobs
        if name not in ROUTINES
    ]
    return unknown + [f"watchers.{name}: {why}" for name in settings.watchers if (why := _name_mistake(name))]


def _name_mistake(name: str) -> str | None:
    try:
        Named(name=name)
    except ValidationError as error:
        return reason(error.errors()[0]) + "."
    return "a built-in job has this name." if name in ROUTINES else None
