"""The one interface that every kind of provider has."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from schemas.agents import Block, Offer, Route
from workers.agents.lane import Lane
from workers.agents.store.sessions import Session
from workers.agents.store.turns import Order
from workers.agents.turn import Turn


class Conversation(Protocol):
    handle: str
    """What `open` needs to find this conversation again."""
    resumable: bool

    @property
    def alive(self) -> bool: ...

    async def prompt(self, turn: Turn, prompt: list[Block], order: Order) -> str:
        """Sends the turn's updates to `turn`, and gives an ACP stop reason.

        When its task is cancelled, it stops the provider before it lets the cancellation through.
        """


class Adapter(Protocol):
    lane: Lane
    """Limits both its running turns and its open conversations."""

    def serves(self, route: Route) -> bool: ...

    async def offers(self) -> list[Offer]:
        """Its providers, freshly probed."""

    def open(self, session: Session) -> AbstractAsyncContextManager[Conversation]:
        """Begins a conversation, or continues that of `session.handle`."""
