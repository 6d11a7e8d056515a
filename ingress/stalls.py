"""Drops clients that have stopped reading, since their handlers would wait to write for ever."""

import asyncio
from collections import deque
from collections.abc import Iterable

from aiohttp import web

# The same backlog can be met twice by chance on a connection that moves, but hardly this often.
LOOKS = 5


async def drop_stalled_clients(runner: web.AppRunner, patience_s: float) -> None:
    earlier: deque[set[tuple[asyncio.Transport, int]]] = deque([set()], maxlen=LOOKS)
    while True:
        await asyncio.sleep(patience_s / (LOOKS - 1))
        earlier.append(_backlogs(runner.server.connections if runner.server else []))
        for transport, _ in set.intersection(*earlier):
            transport.abort()


def _backlogs(connections: Iterable[web.RequestHandler]) -> set[tuple[asyncio.Transport, int]]:
    transports = [one.transport for one in connections if one.transport]
    return {(transport, size) for transport in transports if (size := transport.get_write_buffer_size())}
