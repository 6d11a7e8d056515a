"""Who is there to take work.

A subscription ends the moment its process dies, and an expiring key ends soon after its process
freezes. Neither depends on any host's clock.
"""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from runtime.broker import Broker, Command, Subscription
from runtime.settings.queues import QueueSettings
from runtime.wire import HEARTBEAT_S
from schemas.base import part_of
from schemas.errors import NoWorker


def _mark(name: str) -> str:
    return f"clawyard:present:{name}"


def count_listeners(name: str) -> Command:
    """Answers `[channel, count]`."""
    return ("PUBSUB", "NUMSUB", _mark(name))


async def present(broker: Broker, names: Iterable[str]) -> dict[str, bool]:
    """Whether each queue has a live worker. `scheduler` can be asked for as well."""
    names = list(names)
    checks = [check for name in names for check in (count_listeners(name), ("EXISTS", _mark(name)))]
    *replies, _ = await broker.ask(*checks, ("PING",))
    pairs = zip(names, replies[::2], replies[1::2], strict=True)
    return {name: bool(listeners[1] and beating) for name, listeners, beating in pairs}


def _process_channel(pid: int) -> str:
    return f"clawyard:process:{socket.gethostname()}:{pid}"


async def announced(broker: Broker, pids: list[int]) -> bool:
    """Whether these very processes of this host take work. On a shared Redis, `present` may mean others."""
    (counts,) = await broker.ask(("PUBSUB", "NUMSUB", *map(_process_channel, pids)))
    return all(counts[1::2])


async def listed(broker: Broker, prefix: str) -> list[str]:
    """The live queues whose names start with a prefix."""
    (channels,) = await broker.ask(("PUBSUB", "CHANNELS", f"{_mark(prefix)}*"))
    names = sorted(channel.decode().removeprefix(_mark("")) for channel in channels)
    return [name for name, there in (await present(broker, names)).items() if there]


def no_worker(queue: str) -> NoWorker:
    part = part_of(queue)
    return NoWorker(f"No worker serves the queue `{queue}`. Start one with `clawyard worker {part}`.")


@asynccontextmanager
async def announce(broker: Broker, names: list[str], limits: QueueSettings) -> AsyncIterator[asyncio.Event]:
    """Gives an event that is set while callers can see this process."""
    marks = [_mark(name) for name in names]
    subscription = Subscription(broker, [*marks, _process_channel(os.getpid())], lambda _: None)

    async def beat() -> None:
        while True:
            await subscription.ready.wait()
            broker.tell(*[("SET", mark, 1, "PX", int(limits.lost_after_s * 1000)) for mark in marks])
            if limits.alive_file:
                limits.alive_file.touch()
            await asyncio.sleep(HEARTBEAT_S)

    beating = asyncio.create_task(beat())
    try:
        yield subscription.ready
    finally:
        beating.cancel()
        await subscription.close()
