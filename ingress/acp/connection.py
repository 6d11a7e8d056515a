"""One WebSocket, on which requests of both families run side by side."""

import asyncio
import struct
from contextlib import suppress
from functools import lru_cache

from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.abc import AbstractStreamWriter

from ingress.acp.dispatch import Dispatcher, require_method
from ingress.acp.rpc import Peer, answer, decode
from ingress.acp.standard import Standard
from ingress.jsonrpc import Json, RpcError
from runtime.jobs import Jobs

# `clawyard acp` sends this at the end of its input: answer what is open, and then close.
FINISH = "_clawyard/finish"
# With this subprotocol of `clawyard acp`, a frame to the client may hold several messages, one a line.
LINES = "clawyard-lines"


@lru_cache(maxsize=1024)
def _text_header(size: int) -> bytes:
    """RFC 6455, section 5.2. aiohttp sends frames one by one, which costs more than the rest of an update."""
    if size < 126:
        return struct.pack("!BB", 0x81, size)
    return struct.pack("!BBH", 0x81, 126, size) if size < 2**16 else struct.pack("!BBQ", 0x81, 127, size)


class Connection:
    def __init__(
        self, socket: web.WebSocketResponse, writer: AbstractStreamWriter, jobs: Jobs, provider: str
    ) -> None:
        self._socket, self._writer = socket, writer
        self._is_stdio_front = socket.ws_protocol == LINES
        self._peer = Peer(jobs, self._send, lasting=True)
        self._standard = Standard(self._peer, provider)
        self._dispatcher = Dispatcher(self._peer, self._standard)
        self._open: set[asyncio.Task[None]] = set()

    async def serve(self, stopping: asyncio.Event) -> None:
        self._peer.spawn(self._close_on(stopping))
        try:
            async for frame in self._socket:
                if frame.type != WSMsgType.ERROR:
                    await self._take(frame.data)
        finally:
            self._peer.leave()
            # An editor expects an agent to end with the command that it started.
            if self._is_stdio_front:
                await self._standard.release_agents()

    async def _take(self, text: bytes) -> None:
        try:
            message = decode(text)
            if "method" not in message and ("result" in message or "error" in message):
                self._peer.take_answer(message.get("id"), message.get("result"))
            elif require_method(message)["method"] == FINISH:
                self._peer.spawn(self._finish(WSCloseCode.OK))
            else:
                self._open.add(task := self._peer.spawn(self._answer(message)))
                task.add_done_callback(self._open.discard)
                await asyncio.sleep(0)  # It begins now, even if the next frame closes the socket.
        except RpcError as error:
            await self._send([answer(None, error)])

    async def _answer(self, message: Json) -> None:
        await self._send(await self._dispatcher.run(message))

    async def _send(self, messages: list[bytes]) -> None:
        if not messages or self._socket.closed:
            return
        if self._is_stdio_front:
            messages = [b"\n".join(messages)]
        with suppress(ConnectionError):  # The reading side notices too, and ends the requests.
            await self._writer.write(b"".join([_text_header(len(message)) + message for message in messages]))

    async def _close_on(self, stopping: asyncio.Event) -> None:
        await stopping.wait()
        await self._finish(WSCloseCode.GOING_AWAY)

    async def _finish(self, code: WSCloseCode) -> None:
        self._peer.stop_asking()
        while self._open:
            await asyncio.wait(self._open)
        await asyncio.shield(self._socket.close(code=code))
