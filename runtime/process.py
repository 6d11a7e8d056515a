"""How each long-running part starts and stops."""

import asyncio
import errno
import os
import signal
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvloop

from runtime.logs import configure_logs, log, whereabouts
from runtime.settings import Settings, load_settings
from schemas.errors import ClawyardError, SetupError

# These libraries report home unless told otherwise before they load.
NO_TELEMETRY = {
    "ORT_DISABLE_TELEMETRY": "1",
    "ANONYMIZED_TELEMETRY": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}


def run_part(name: str, main: Callable[[Settings, asyncio.Event], Coroutine[Any, Any, None]]) -> None:
    """Runs `main`, whose event is set on SIGTERM or SIGINT."""
    os.umask(0o077)
    settings = load_settings()
    configure_logs(name, settings.log_level)

    async def supervised() -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        await main(settings, stopping)

    uvloop.run(supervised())


@contextmanager
def binding(settings: Settings) -> Iterator[None]:
    """Turns a failure to listen on the ingress's address into an error with its remedy."""
    try:
        yield
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise SetupError(f"Cannot listen on {settings.bind}: {error.strerror}.") from None
        raise SetupError(
            f"Port {settings.port} is already taken, perhaps by another Clawyard or by "
            f"openclaw-model-bridge. Stop that program (`lsof -i :{settings.port}` names it), "
            "or set CLAWYARD_PORT to a free port."
        ) from None


async def nap(seconds: float, alarm: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await alarm.wait()


async def repeat(
    every_s: float, work: Callable[[], Awaitable[object]], sooner: asyncio.Event | None = None
) -> None:
    """Runs `work` now and then again after each pause. A failure is logged and ends only that round."""
    sooner = sooner or asyncio.Event()
    while True:
        sooner.clear()
        try:
            await work()
        except Exception as error:
            cause = error.code if isinstance(error, ClawyardError) else whereabouts(error)
            log.warning("a periodic task failed", task=getattr(work, "func", work).__qualname__, cause=cause)
        await nap(every_s, sooner)
