"""A turn's events in order, kept so that a follower can go on from any of them."""

import asyncio

from runtime.process import nap
from schemas.agents import TurnEvent

BATCH_BYTES = 64 * 1024


class Journal:
    def __init__(self) -> None:
        self._events: list[TurnEvent] = []
        # Updates gather here until a follower is ready for them, so a burst becomes few events.
        self._batch = bytearray()
        self._grown = asyncio.Event()

    def add_update(self, line: bytes) -> None:
        """Copies the line, since orjson's own bytes take up 4 KiB however short they are."""
        if not self._batch:
            self._grown.set()
        self._batch += line
        if len(self._batch) >= BATCH_BYTES:
            self._end_batch()

    def add(self, event: TurnEvent) -> None:
        self._end_batch()
        self._events.append(event)
        self._grown.set()

    async def event_at(self, place: int, patience_s: float) -> TurnEvent | None:
        """None if nothing came."""
        if place >= len(self._events) and not self._batch:
            self._grown.clear()
            await nap(patience_s, self._grown)
        if place >= len(self._events):
            self._end_batch()
        return self._events[place] if place < len(self._events) else None

    def _end_batch(self) -> None:
        if self._batch:
            self._events.append(TurnEvent(updates=bytes(self._batch)))
            self._batch.clear()
