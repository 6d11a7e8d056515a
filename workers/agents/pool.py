"""Keeps conversations open between turns, ends idle ones, and caps their number."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from workers.agents.adapter import Adapter, Conversation
from workers.agents.lane import Lane
from workers.agents.store.sessions import Session
from workers.agents.turn import Turn


@dataclass
class _Open:
    conversation: Conversation
    stack: AsyncExitStack
    lane: Lane
    moves: int
    reaper: asyncio.TimerHandle | None = None


class Pool:
    def __init__(self, idle_s: float) -> None:
        self._idle_s = idle_s
        self._idle: dict[str, _Open] = {}
        """By session key, the longest idle first."""
        self._closing: dict[str, asyncio.Task[None]] = {}

    def __len__(self) -> int:
        return len(self._idle)

    @asynccontextmanager
    async def use(self, adapter: Adapter, session: Session, turn: Turn) -> AsyncIterator[Conversation]:
        key = session.key
        async with adapter.lane.admit(turn):
            kept = self._idle.get(key)
            # A session that has been on another worker has turns that this conversation never saw.
            if not (kept and kept.conversation.alive and kept.moves == session.moves):
                await self.close(key)
                kept = await self._open(adapter, session)
            else:
                self._take(key)
            try:
                yield kept.conversation
            finally:
                self._idle[key] = kept
                kept.reaper = asyncio.get_running_loop().call_later(self._idle_s, self._end, key)
                if not kept.conversation.alive:
                    await self.close(key)

    async def close(self, key: str) -> None:
        self._end(key)
        if closing := self._closing.get(key):
            await asyncio.shield(closing)

    def release(self, key: str) -> None:
        """Ends an idle conversation early, if that loses nothing."""
        if (kept := self._idle.get(key)) and kept.conversation.resumable:
            self._end(key)

    async def close_all(self) -> None:
        await asyncio.gather(*map(self.close, [*self._idle, *self._closing]))

    async def _open(self, adapter: Adapter, session: Session) -> _Open:
        lane = adapter.lane
        idle = {key: kept.conversation for key, kept in self._idle.items() if kept.lane is lane}
        if idle and lane.active + len(idle) > lane.size:
            # Ending one that can be loaded again loses nothing.
            await self.close(min(idle, key=lambda key: idle[key].alive and not idle[key].resumable))
        stack = AsyncExitStack()
        return _Open(await stack.enter_async_context(adapter.open(session)), stack, lane, session.moves)

    def _take(self, key: str) -> _Open | None:
        if (kept := self._idle.pop(key, None)) and kept.reaper:
            kept.reaper.cancel()
        return kept

    def _end(self, key: str) -> None:
        if kept := self._take(key):
            self._closing[key] = asyncio.create_task(kept.stack.aclose())
            self._closing[key].add_done_callback(lambda _: self._closing.pop(key))
