"""Our own chat routes as providers: `chat` is the default route, and `chat-NAME` any other."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

import orjson

from runtime.database import Database
from runtime.jobs import Jobs
from runtime.settings import Settings
from schemas.agents import AgentFailed, Block, Offer, Route
from schemas.base import Empty
from schemas.chat import CATALOG, CHAT, Catalog, ChatTurn
from schemas.errors import BadRequest, ClawyardError
from workers.agents.adapters.files import file_in, words_of
from workers.agents.lane import Lane
from workers.agents.store import reports
from workers.agents.store.sessions import Session
from workers.agents.store.turns import Order
from workers.agents.turn import Turn
from workers.agents.workspace import Workspace

TURNS_AT_ONCE = 64
PROBE_S = 3
STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}

Json = dict[str, Any]


def _id_of(route: str) -> str:
    return "chat" if route == "default" else f"chat-{route.lower()}"


class ChatAdapter:
    """It is its own conversation: the history is the session's turns in the database."""

    handle, resumable, alive = "", True, True

    def __init__(self, settings: Settings, jobs: Jobs, database: Database) -> None:
        self.lane = Lane(TURNS_AT_ONCE, settings.acp)
        self._jobs, self._database, self._workspace = jobs, database, Workspace(settings)

    def serves(self, route: Route) -> bool:
        return route.target == "agent" and route.provider.partition("-")[0] == "chat"

    async def offers(self) -> list[Offer]:
        try:
            # Asking first keeps a stack without an llm worker from recording a failed job each time.
            catalog = await self._catalog() if await self._jobs.alive(CATALOG.queue) else None
        except ClawyardError:
            catalog = None
        return [
            Offer(id=_id_of(name), label="Chat" if name == "default" else f"Chat ({name})", target="agent")
            for name, providers in (catalog.routes if catalog else {}).items()
            if providers and name != "background"
        ]

    @asynccontextmanager
    async def open(self, session: Session) -> AsyncIterator["ChatAdapter"]:
        yield self

    async def prompt(self, turn: Turn, prompt: list[Block], order: Order) -> str:
        history = await self._database.read(reports.history, order.session.key)
        messages = await asyncio.to_thread(_messages, history, prompt, self._workspace)
        body = orjson.dumps({"model": await self._model(order.route), "messages": messages, "stream": True})
        try:
            finish = await self._relay(body, turn)
        except BadRequest as refusal:  # It is our request that the model refused, not the client's.
            raise AgentFailed(refusal.message, code="model_refused") from None
        if not finish:
            raise AgentFailed("The model's answer was cut off.")
        return STOP_REASONS.get(finish, "end_turn")

    async def _relay(self, body: bytes, turn: Turn) -> str | None:
        """Gives the finish reason."""
        finish = None
        async with aclosing(self._jobs.stream(CHAT, ChatTurn(body=body, role="owner"))) as events:
            async for event in events:
                turn.heard()
                for line in event.data.splitlines():
                    if line.startswith(b"data: {"):
                        finish = _pass_on(orjson.loads(line[6:]), turn) or finish
        return finish

    async def _catalog(self) -> Catalog:
        return await self._jobs.call(CATALOG, Empty(), timeout=PROBE_S)

    async def _model(self, route: Route) -> str:
        """The bridge takes an unknown name for the default route, which here would be a silent swap."""
        if route.provider == "chat" and not route.model:
            return "default"
        catalog = await self._catalog()
        names = {name: name for name in catalog.routes}
        names |= {alias: entry.name for entry in catalog.providers for alias in (entry.model, entry.name)}
        own = next((name for name in catalog.routes if _id_of(name) == route.provider), "")
        if not (name := names.get(route.model or own)):
            raise BadRequest(
                f"There is no model `{route.model or route.provider}`.", code="model_unavailable"
            )
        return name


def _pass_on(chunk: Json, turn: Turn) -> str | None:
    if error := chunk.get("error"):
        raise AgentFailed(error.get("message"), code=error.get("code"))
    choice = (chunk.get("choices") or [{}])[0]
    delta = choice.get("delta") or {}
    if thought := delta.get("reasoning_content"):
        turn.say(thought, "agent_thought_chunk")
    if text := delta.get("content"):
        turn.say(text)
    finish: str | None = choice.get("finish_reason")
    return finish


def _messages(
    history: list[tuple[list[Block], str]], prompt: list[Block], workspace: Workspace
) -> list[Json]:
    messages = []
    for asked, answer in history:
        recalled = [_recalled(block, workspace) for block in asked]
        messages += [_user_message(recalled), {"role": "assistant", "content": answer}]
    return [*messages, _user_message(list(map(_part, prompt)))]


def _recalled(block: Block, workspace: Workspace) -> str | Json:
    """A linked file is read anew. By now it may be unreadable, or lead out of the roots."""
    try:
        workspace.check_links([block])
        return _part(block)
    except ClawyardError:
        return words_of(block)


def _part(block: Block) -> str | Json:
    """Text, or an image in OpenAI's shape."""
    if not (file := file_in(block)):
        return words_of(block)
    if file.is_image:
        return {"type": "image_url", "image_url": {"url": f"data:{file.mime_type};base64,{file.base64}"}}
    try:
        return f"Attached file {file.name}:\n{file.content.decode('utf-8-sig')}"
    except UnicodeDecodeError:
        raise BadRequest(f"{file.name} is neither UTF-8 text nor an image. Send it to an agent.") from None


def _user_message(parts: list[str | Json]) -> Json:
    text = "\n\n".join(part for part in parts if isinstance(part, str))
    images = [part for part in parts if isinstance(part, dict)]
    return {"role": "user", "content": [{"type": "text", "text": text}, *images] if images else text}
