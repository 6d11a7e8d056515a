"""The Agent Client Protocol, with Clawyard as the agent. Its session modes are our providers."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from weakref import WeakValueDictionary

import orjson
from pydantic import Field

from ingress.acp import turns
from ingress.acp.rpc import VERSION, Method, Peer
from ingress.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, Json, RpcError
from ingress.web import validate
from schemas.agents import (
    DECIDE,
    LOAD_SESSION,
    OPEN_SESSION,
    Block,
    Directory,
    Foreign,
    Halt,
    Name,
    NewSession,
    Opaque,
    Outcome,
    Question,
    Reopening,
    SessionName,
    SessionView,
    Submission,
    TurnEvent,
    TurnRef,
    Verdict,
)
from schemas.errors import ClawyardError, Unavailable

RESOURCE_NOT_FOUND = -32002
AUTO = "auto"
_STOP_REASONS = ("end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled")


class _New(Foreign):
    cwd: Directory
    mcp_servers: list[Opaque] = []


class _Named(Foreign):
    session_id: SessionName


class _Load(_Named):
    mcp_servers: list[Opaque] | None = None


class _Mode(_Named):
    mode_id: Name


class _Prompt(_Named):
    prompt: list[Block] = Field(min_length=1)


def rpc_error(error: ClawyardError) -> RpcError:
    if error.code in ("not_found", "session_continuation_unavailable"):
        return RpcError(RESOURCE_NOT_FOUND, error.message, code=error.code)
    wrong = error.status in (400, 403, 409) or error.code == "provider_unavailable"
    return RpcError(INVALID_PARAMS if wrong else INTERNAL_ERROR, error.message, code=error.code)


class Standard:
    def __init__(self, peer: Peer, provider: str) -> None:
        self._peer, self._provider = peer, _provider(provider)
        self._telling: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._prompted: set[str] = set()
        self.methods: dict[str, Method] = {
            "initialize": self._initialize,
            "session/new": self._new,
            "session/load": partial(self._load, replay=True),
            "session/resume": partial(self._load, replay=False),
            "session/set_mode": self._set_mode,
            "session/prompt": self._prompt,
            "session/cancel": partial(self._stop, "cancel"),
            "session/close": partial(self._stop, "rest"),
            "session/delete": partial(self._stop, "forget"),
        }

    async def release_agents(self) -> None:
        stops = [turns.stop(self._peer, name, "release") for name in self._prompted]
        await asyncio.gather(*stops, return_exceptions=True)  # Failing this, they end when long idle.

    async def _initialize(self, _: Json) -> Json:
        return {
            "protocolVersion": 1,
            "agentInfo": {"name": "clawyard", "title": "Clawyard", "version": VERSION},
            "agentCapabilities": {
                "loadSession": True,
                "promptCapabilities": {"image": True, "embeddedContext": True},
                "sessionCapabilities": {"resume": {}, "close": {}, "delete": {}},
            },
            "authMethods": [],
        }

    async def _new(self, params: Json) -> Json:
        new, name = validate(_New, params), secrets.token_hex(12)
        fields = {"directory": new.cwd, "provider": self._provider, "mcp_servers": new.mcp_servers}
        wanted = validate(NewSession, {"session": name, "thread": name, **fields})
        return {"sessionId": name, "modes": _modes(await self._peer.jobs.call(OPEN_SESSION, wanted))}

    async def _load(self, params: Json, replay: bool) -> Json:
        asked = validate(_Load, params)
        name = asked.session_id
        view = await self._peer.jobs.call(
            LOAD_SESSION, Reopening(session=name, mcp_servers=asked.mcp_servers)
        )
        for exchange in view.history if replay else []:
            said = {"user_message_chunk": exchange.asked, "agent_message_chunk": exchange.answered}
            chunks = [
                {"sessionUpdate": kind, "content": {"type": "text", "text": text}}
                for kind, text in said.items()
            ]
            await self._send_updates(name, list(map(orjson.dumps, chunks)))
        return {"modes": _modes(view)}

    async def _set_mode(self, params: Json) -> Json:
        mode = validate(_Mode, params)
        await turns.choose(self._peer, mode.session_id, _provider(mode.mode_id))
        return {}

    async def _stop(self, how: Halt, params: Json) -> Json:
        await turns.stop(self._peer, validate(_Named, params).session_id, how)
        return {}

    async def _prompt(self, params: Json) -> Json:
        asked = validate(_Prompt, params)
        name = asked.session_id
        submission = Submission(session=name, prompt=asked.prompt, can_answer=True)
        async with turns.submit(self._peer, submission) as (receipt, events):
            if not receipt.ref:
                raise Unavailable(receipt.route.problem, code="provider_unavailable")
            self._prompted.add(name)
            # An update names no turn, so it may not overtake the answer to an earlier prompt.
            async with self._telling.setdefault(name, asyncio.Lock()):
                outcome = await self._relay(name, receipt.ref, events)
        if outcome.state == "failed":
            raise ClawyardError(outcome.error, code=outcome.code, status=outcome.status)
        return {"stopReason": outcome.stop_reason if outcome.stop_reason in _STOP_REASONS else "end_turn"}

    async def _relay(self, name: str, ref: TurnRef, events: AsyncIterator[TurnEvent]) -> Outcome:
        questions, outcome = [], Outcome(state="failed")
        try:
            async for event in events:
                await self._send_updates(name, event.updates.splitlines())
                if event.question:
                    questions.append(self._peer.spawn(self._ask(name, ref, event.question)))
                outcome = event.outcome or outcome
        finally:
            for question in questions:
                question.cancel()
        return outcome

    async def _send_updates(self, name: str, updates: list[bytes]) -> None:
        head = (
            b'{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%b,"update":'
            % orjson.dumps(name)
        )
        await self._peer.send([head + update + b"}}" for update in updates])

    async def _ask(self, name: str, ref: TurnRef, question: Question) -> None:
        params = orjson.loads(question.params) | {"sessionId": name}
        option = None
        match await self._peer.ask("session/request_permission", params):
            case {"outcome": {"outcome": "selected", "optionId": str(chosen)}}:
                option = chosen
        with suppress(ClawyardError):  # The request then times out, and is denied.
            verdict = Verdict(turn=ref.turn, question=question.number, option=option)
            await self._peer.jobs.call(DECIDE, verdict, queue=ref.queue)


def _provider(mode: str) -> str:
    return "" if mode.lower() == AUTO else mode.lower()


def _modes(view: SessionView) -> Json:
    ready = [{"id": o.id, "name": o.label} for o in view.offers if not o.problem or o.id == view.provider]
    return {
        "currentModeId": view.provider or AUTO,
        "availableModes": [{"id": AUTO, "name": "Automatic"}, *ready],
    }
