"""The client of OpenClaw's gateway. It dials the configured address and no other."""

import asyncio
import itertools
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
import orjson

from runtime.jsontext import loads
from runtime.settings.openclaw import OpenClawSettings
from schemas.errors import ClawyardError, SetupError

PROTOCOL = 4
CONNECT_S = 10
REQUEST_S = 30
PING_S = 60
MAX_FRAME_BYTES = 32 * 2**20


class GatewayError(ClawyardError):
    """The OpenClaw gateway failed."""

    code, status = "gateway_error", 502


class GatewayOffline(GatewayError):
    """The OpenClaw gateway cannot be reached. Nothing was sent."""

    code, status = "gateway_offline", 503


class GatewayClosed(GatewayError):
    """The OpenClaw gateway closed the connection before it answered."""

    code = "gateway_closed"


class GatewayTimeout(GatewayError):
    """The OpenClaw gateway did not answer in time."""

    code, status = "gateway_timeout", 504


class GatewayRefused(GatewayError):
    """The OpenClaw gateway answered with an error."""

    code = "gateway_refused"
    reason = ""
    """The gateway's own code, such as `UNAVAILABLE`."""
    detail = ""
    """Its `details.code`, such as `OUTBOUND_DELIVERY_QUEUED`."""

    @classmethod
    def of(cls, error: dict[str, Any]) -> "GatewayRefused":
        refusal, details = cls(error.get("message")), error.get("details")
        refusal.reason = error.get("code", "")
        refusal.detail = details.get("code", "") if isinstance(details, dict) else ""
        return refusal


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    payload: Any
    sequence: int | None


class Gateway:
    """An open connection. Any number of requests may wait on it at once."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, listen: bool) -> None:
        self.hello: dict[str, Any] = {}
        """The gateway's answer to `connect`."""
        self._socket, self._listen = socket, listen
        self._numbers = itertools.count(1)
        self._waiting: dict[str, asyncio.Future[dict[str, Any] | None]] = {}
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._challenged = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    async def request(
        self, method: str, params: dict[str, Any] | None = None, *, timeout: float = REQUEST_S
    ) -> Any:
        """The payload of the gateway's answer."""
        if self._reader.done():
            raise GatewayClosed
        number = str(next(self._numbers))
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        frame = {"type": "req", "id": number, "method": method, "params": params or {}}
        try:
            async with asyncio.timeout(timeout):
                await self._socket.send_frame(orjson.dumps(frame), aiohttp.WSMsgType.TEXT)
                response = await answer
        except TimeoutError:
            raise GatewayTimeout(
                f"The OpenClaw gateway did not answer `{method}` in {timeout:g} s."
            ) from None
        except ConnectionError:
            raise GatewayClosed from None
        finally:
            del self._waiting[number]
        if response is None:
            raise GatewayClosed
        if not response.get("ok"):
            raise GatewayRefused.of(response.get("error") or {})
        return response.get("payload")

    async def next_event(self) -> Event:
        """For a connection made with `listen`. The end of the connection raises `GatewayClosed`."""
        if (event := await self._events.get()) is None:
            self._events.put_nowait(None)
            raise GatewayClosed
        return event

    async def _greet(self, token: str) -> None:
        await self._challenged.wait()
        self.hello = await self.request(
            "connect",
            {
                "minProtocol": PROTOCOL,
                "maxProtocol": PROTOCOL,
                # The gateway accepts only the client names and modes that it knows.
                "client": {"id": "cli", "version": "clawyard", "platform": sys.platform, "mode": "cli"},
                "role": "operator",
                "scopes": ["operator.read", "operator.write"],
                "auth": {"token": token} if token else {},
            },
        )

    async def _read(self) -> None:
        try:
            async for message in self._socket:
                self._receive(loads(message.data))
        except (ValueError, TypeError, AttributeError, KeyError):
            pass  # What sends this is no gateway, and the connection counts as closed.
        finally:
            self._challenged.set()
            self._events.put_nowait(None)
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_result(None)

    def _receive(self, frame: dict[str, Any]) -> None:
        if frame.get("type") == "res":
            if (answer := self._waiting.get(frame["id"])) and not answer.done():
                answer.set_result(frame)
        elif frame.get("event") == "connect.challenge":
            self._challenged.set()
        elif self._listen and "event" in frame:
            self._events.put_nowait(Event(frame["event"], frame.get("payload"), frame.get("seq")))


@asynccontextmanager
async def connect(
    settings: OpenClawSettings, *, listen: bool = False, timeout: float = CONNECT_S
) -> AsyncIterator[Gateway]:
    """With `listen`, events are kept until `next_event` takes them."""
    if not settings.gateway_url:
        raise SetupError("openclaw.gateway_url is not set. `clawyard connect openclaw` sets it.")
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(timeout):
                session = await stack.enter_async_context(aiohttp.ClientSession())
                socket = await session.ws_connect(
                    settings.gateway_url, max_msg_size=MAX_FRAME_BYTES, heartbeat=PING_S
                )
                stack.push_async_callback(socket.close)
                gateway = Gateway(socket, listen)
                stack.callback(gateway._reader.cancel)
                await gateway._greet(os.environ.get(settings.gateway_token_env, ""))
        except (aiohttp.ClientError, OSError, GatewayClosed, GatewayTimeout):
            raise GatewayOffline(
                "The OpenClaw gateway cannot be reached. Start it, or check openclaw.gateway_url."
            ) from None
        except GatewayRefused as refusal:
            raise GatewayOffline(
                f"The OpenClaw gateway turned us away ({refusal.message}). "
                f"Check the token in {settings.gateway_token_env}.",
                code="gateway_login_failed",
            ) from None
        yield gateway


async def request(
    settings: OpenClawSettings,
    method: str,
    params: dict[str, Any] | None = None,
    *,
    timeout: float = REQUEST_S,
) -> Any:
    """One request on a connection of its own."""
    async with connect(settings, timeout=min(timeout, CONNECT_S)) as gateway:
        return await gateway.request(method, params, timeout=timeout)
