"""The app's relay to the gateway. The endpoint, the identity and the keys that it sends are never read."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from pydantic import Field

from ingress.acp.rpc import Method, Peer, event
from ingress.acp.xworkmate.params import Params
from ingress.jsonrpc import Json
from ingress.web import validate
from schemas.agents import (
    RELAY_CONNECT,
    RELAY_DISCONNECT,
    RELAY_REQUEST,
    Name,
    Opaque,
    RelayConnection,
    RelayEvent,
    RelayRef,
    RelayRequest,
)
from schemas.errors import BadRequest, ClawyardError, NotFound

DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS = 15_000, 600_000
_CODES = {
    "gateway_offline": "SOCKET_FAILURE",
    "gateway_closed": "SOCKET_CLOSED",
    "gateway_timeout": "RPC_TIMEOUT",
    "setup_error": "OFFLINE",
    "no_worker": "OFFLINE",
}


class _Call(Params):
    runtime_id: Name = ""
    gateway_provider_id: str = ""
    method: str = ""
    params: Opaque = {}
    timeout_ms: float = Field(0, ge=0)

    @property
    def runtime(self) -> str:
        if not self.runtime_id.strip():
            raise BadRequest("`runtimeId` is required.", code="invalid_runtime_id")
        return self.runtime_id


def _snapshot(status: str, text: str = "", main: str = "main") -> Json:
    return {"status": status, "mode": "remote", "statusText": text or status.title(), "mainSessionKey": main}


async def _failure_as_result(method: Method, params: Json) -> Json:
    try:
        return await method(params)
    except ClawyardError as error:
        return {
            "ok": False,
            "error": {"code": _CODES.get(error.code, error.code.upper()), "message": error.message},
        }


class Relay:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._listeners: dict[str, asyncio.Task[None]] = {}
        methods = {"connect": self._connect, "request": self._request, "disconnect": self._disconnect}
        self.methods: dict[str, Method] = {
            f"xworkmate.gateway.{name}": partial(_failure_as_result, method)
            for name, method in methods.items()
        }

    async def _connect(self, params: Json) -> Json:
        call = validate(_Call, params)
        if call.gateway_provider_id.lower() not in ("", "openclaw"):
            raise NotFound(f"There is no gateway `{call.gateway_provider_id}`.", code="provider_unavailable")
        runtime = call.runtime
        await self._announce(runtime, _snapshot("connecting"))
        try:
            hello = await self._listen(RelayConnection(runtime=runtime))
        except ClawyardError as error:
            await self._announce(runtime, _snapshot("error", error.message))
            raise
        snapshot = _snapshot("connected", main=hello.pop("main"))
        await self._announce(runtime, snapshot)
        return {"ok": True, "snapshot": snapshot, "auth": hello, "returnedDeviceToken": ""}

    async def _request(self, params: Json) -> Json:
        call = validate(_Call, params)
        listener = self._listeners.get(call.runtime)
        if self._peer.lasting and (not listener or listener.done()):
            await self._listen(RelayConnection(runtime=call.runtime, resume=True))
        timeout = min(call.timeout_ms or DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS) / 1000
        request = RelayRequest(runtime=call.runtime, method=call.method, params=call.params, timeout=timeout)
        return {"ok": True, "payload": (await self._peer.jobs.call(RELAY_REQUEST, request)).payload}

    async def _disconnect(self, params: Json) -> Json:
        runtime = validate(_Call, params).runtime
        self._stop_listening(runtime)
        await self._peer.jobs.call(RELAY_DISCONNECT, RelayRef(runtime=runtime))
        await self._announce(runtime, _snapshot("offline"))
        return {"accepted": True}

    async def _listen(self, connection: RelayConnection) -> Json:
        """Makes this client the runtime's latest caller, and gives the gateway's greeting."""
        events = self._peer.jobs.stream(RELAY_CONNECT, connection)
        hello: Json = (await anext(events)).payload
        self._stop_listening(connection.runtime)
        if self._peer.lasting:
            self._listeners[connection.runtime] = self._peer.spawn(self._push(connection.runtime, events))
        else:
            await events.aclose()
        return hello

    def _stop_listening(self, runtime: str) -> None:
        if listener := self._listeners.pop(runtime, None):
            listener.cancel()

    async def _push(self, runtime: str, events: AsyncGenerator[RelayEvent]) -> None:
        try:
            async with aclosing(events):
                async for news in events:
                    pushed = {"event": news.name, "payload": news.payload, "sequence": news.sequence}
                    await self._peer.send(
                        [event("xworkmate.gateway.push", {"runtimeId": runtime, "event": pushed})]
                    )
        except ClawyardError as error:
            await self._announce(runtime, _snapshot("error", error.message))

    async def _announce(self, runtime: str, snapshot: Json) -> None:
        level = "error" if snapshot["status"] == "error" else "info"
        line = {"timestampMs": int(time.time() * 1000), "level": level, "category": "connect"}
        news = {"snapshot": snapshot, "log": line | {"message": snapshot["statusText"]}}
        await self._peer.send(
            [
                event(f"xworkmate.gateway.{name}", {"runtimeId": runtime, name: value})
                for name, value in news.items()
            ]
        )
