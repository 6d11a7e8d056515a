"""Keeps child processes running, and stops them in order."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress

from runtime.lifeline import tethered
from runtime.logs import log

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.2, 30
# A child that lived this long was healthy, so its next start is not delayed.
STEADY_S = 10


class Child:
    """A command that is started again whenever it ends, until `stop`."""

    def __init__(self, name: str, command: Sequence[str], environment: dict[str, str] | None = None) -> None:
        self.name, self.restarts = name, 0
        self._process: asyncio.subprocess.Process | None = None
        self._stopping = False
        self._keeper = asyncio.create_task(self._keep(command, os.environ | (environment or {})))

    @property
    def pid(self) -> int:
        """0 before the first start."""
        return self._process.pid if self._process else 0

    async def _keep(self, command: Sequence[str], environment: dict[str, str]) -> None:
        loop, pause = asyncio.get_running_loop(), FIRST_PAUSE_S
        while not self._stopping:
            began = loop.time()
            async with tethered(command, env=environment, stdin=asyncio.subprocess.DEVNULL) as self._process:
                code = await self._process.wait()
            if not self._stopping:
                self.restarts += 1
                pause = FIRST_PAUSE_S if loop.time() - began > STEADY_S else min(pause * 2, LONGEST_PAUSE_S)
                log.warning("a part ended; starting it again", child=self.name, exit_code=code, in_s=pause)
                await asyncio.sleep(pause)

    async def stop(self, patience_s: float) -> None:
        """Asks with SIGTERM, and kills what has not gone by the end of the patience."""
        self._stopping = True
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                self._process.terminate()
            await asyncio.wait([self._keeper], timeout=patience_s)
        self._keeper.cancel()
        await asyncio.wait([self._keeper])
