"""OpenClaw as a provider. A session is the gateway's session of the same thread."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from runtime.settings import Settings
from schemas.agents import AgentFailed, Block, Offer, Route
from workers import gateway
from workers.agents.adapters.files import file_in, words_of
from workers.agents.lane import Lane
from workers.agents.store.sessions import Session
from workers.agents.store.turns import Order
from workers.agents.turn import Turn

PROBE_S = 3
PROBE_KEPT_S = 10
ABORT_S = 4


class OpenClawAdapter:
    """It is its own conversation: the gateway keeps the history, and each turn dials anew."""

    handle, resumable, alive = "", True, True

    def __init__(self, settings: Settings) -> None:
        self.lane = Lane(settings.acp.max_gateway_turns, settings.acp)
        self._settings = settings.openclaw
        self._probe: asyncio.Task[str] | None = None
        self._probed_at = -math.inf

    def serves(self, route: Route) -> bool:
        return route.target == "gateway"

    async def offers(self) -> list[Offer]:
        if not self._settings.gateway_url:
            return []
        now = asyncio.get_running_loop().time()
        if not self._probe or now - self._probed_at > PROBE_KEPT_S:
            self._probe, self._probed_at = asyncio.create_task(self._problem()), now
        return [
            Offer(
                id="openclaw", label="OpenClaw", target="gateway", problem=await asyncio.shield(self._probe)
            )
        ]

    @asynccontextmanager
    async def open(self, session: Session) -> AsyncIterator["OpenClawAdapter"]:
        yield self

    async def prompt(self, turn: Turn, prompt: list[Block], order: Order) -> str:
        hints, key = order.submission.hints, order.session.thread
        if (agent := hints.get("agent")) and not key.startswith("agent:"):
            key = f"agent:{agent}:{key}"
        params = await asyncio.to_thread(_message, prompt) | {"sessionKey": key, "idempotencyKey": turn.id}
        if thinking := hints.get("thinking"):
            params["thinking"] = thinking
        async with gateway.connect(self._settings, listen=True) as connection:
            # Each time, since a turn that failed or was cancelled may have left another model behind.
            if order.route.model:
                await connection.request("sessions.patch", {"key": key, "model": order.route.model})
            accepted = asyncio.create_task(connection.request("chat.send", params))
            try:
                await asyncio.shield(accepted)
                return await _relay(connection, turn)
            except asyncio.CancelledError:
                with suppress(gateway.GatewayError):
                    # An abort that overtakes the run would find nothing to stop.
                    await asyncio.wait([accepted], timeout=ABORT_S)
                    await connection.request(
                        "chat.abort", {"sessionKey": key, "runId": turn.id}, timeout=ABORT_S
                    )
                raise
            finally:
                accepted.cancel()

    async def _problem(self) -> str:
        try:
            async with gateway.connect(self._settings, timeout=PROBE_S):
                return ""
        except gateway.GatewayError as error:
            return error.message


def _message(prompt: list[Block]) -> dict[str, Any]:
    texts, attachments = [], []
    for block in prompt:
        if file := file_in(block):
            kind = "image" if file.is_image else "file"
            attachments.append(
                {"type": kind, "mimeType": file.mime_type, "fileName": file.name, "content": file.base64}
            )
        else:
            texts.append(words_of(block))
    return {"message": "\n\n".join(texts), **({"attachments": attachments} if attachments else {})}


async def _relay(connection: gateway.Gateway, turn: Turn) -> str:
    shown = ""
    while True:
        event = await connection.next_event()
        run = event.payload
        if not isinstance(run, dict) or run.get("runId") != turn.id:
            continue
        turn.heard()
        if event.name != "chat":
            continue
        state = run.get("state")
        if state == "error":
            raise AgentFailed(f"OpenClaw failed: {run.get('errorMessage') or 'it gave no cause.'}")
        if state == "aborted":
            return "cancelled"
        # An event holds the whole text so far, which OpenClaw may also rewrite.
        text = _text_of(run, shown)
        # The other half of an emoji that was cut in two comes with the next event.
        if (text := text if state == "final" else text.removesuffix("\ufffd")) and text != shown:
            turn.say(text.removeprefix(shown) if text.startswith(shown) else f"\n\n{text}")
            turn.pieces[:] = [shown := text]
        if state == "final":
            return "max_tokens" if run.get("stopReason") == "length" else "end_turn"


def _text_of(run: dict[str, Any], shown: str) -> str:
    if content := (run.get("message") or {}).get("content"):
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    return ("" if run.get("replace") else shown) + str(run.get("deltaText", ""))
