"""Ends what an agent started, also processes that left its group or lost their parent.

They are known by a variable that they inherit. Run as a script, this cleans up after a killed worker,
so it imports nothing of ours.
"""

import asyncio
import os
import secrets
import shutil
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

MARK = "ACP_SUPERVISED_BY"
# A shell in a session of its own waits on a pipe that only the worker holds open. Its command line names
# neither Python nor Clawyard, so that killing those by name spares it.
_EXECUTOR = 'trap "" TERM INT HUP; read _ || exec "$PYTHON" -P "$SCRIPT" "$BROOD" "$SCRATCH"'


class Brood:
    """One agent's descendants."""

    def __init__(self, mark: str) -> None:
        self.env = {MARK: mark}
        self._family: list[psutil.Process] = []

    def note_family(self, pid: int) -> None:
        """While the agent lives, this also finds the descendants that cleared their environment."""
        self._family = _family_of(pid)

    def end(self) -> None:
        _kill(self._family)
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).environ().get(MARK) == self.env[MARK]:
                    _kill([*_family_of(pid), process])


@asynccontextmanager
async def marked(scratch: Path) -> AsyncIterator[Brood]:
    """Ends the brood after the block. If this process dies first, that still happens, and `scratch` goes."""
    brood = Brood(mark := secrets.token_hex(16))
    will = {"PYTHON": sys.executable, "SCRIPT": __file__, "BROOD": mark, "SCRATCH": str(scratch)}
    executor = await asyncio.create_subprocess_shell(
        _EXECUTOR, stdin=asyncio.subprocess.PIPE, env=os.environ | will, start_new_session=True
    )
    try:
        yield brood
    finally:
        await asyncio.to_thread(brood.end)
        with suppress(ProcessLookupError):
            executor.kill()
        await executor.wait()


def _family_of(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def _kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    Brood(sys.argv[1]).end()
    shutil.rmtree(sys.argv[2], ignore_errors=True)
