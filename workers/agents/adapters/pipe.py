"""JSON-RPC with an agent's process.

The ACP SDK runs update handlers concurrently, loses a message that follows stray output and has no
limit on a line. Here messages are handled in order, and all that one read brings in one go.
"""

import asyncio
import itertools
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import orjson

from runtime.lifeline import tethered
from schemas.agents import AgentFailed
from workers.agents.adapters import descendants
from workers.agents.adapters.output import Receiver, read_messages
from workers.agents.adapters.presets import Launch

EXIT_S = 2
LAST_WORDS_BYTES = 300


class Refused(AgentFailed):
    """The agent answered a request with an error."""

    code = "agent_error"


class Pipe:
    def __init__(self, process: asyncio.subprocess.Process, output: int, receive: Receiver) -> None:
        assert process.stdin and process.stderr  # noqa: S101
        self.failure: AgentFailed | None = None
        self._process, self._input, self._receive = process, process.stdin, receive
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[dict[str, Any] | None]] = {}
        self._last_words = b""
        self._readers = [
            asyncio.create_task(self._read(output)),
            asyncio.create_task(self._keep_last_words(process.stderr)),
        ]
        self._mourner = asyncio.create_task(self._mourn())

    @property
    def alive(self) -> bool:
        return not self.failure and self._process.returncode is None

    def send(self, **message: Any) -> None:
        if not self.failure and not self._input.is_closing():
            self._input.write(orjson.dumps({"jsonrpc": "2.0", **message}, option=orjson.OPT_APPEND_NEWLINE))

    async def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        number = next(self._numbers)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        self.send(id=number, method=method, params=params)
        try:
            response = None if self.failure else await answer
        finally:
            del self._waiting[number]
        if response is None:
            raise self.failure or AgentFailed
        if error := response.get("error"):
            cause = error.get("message") if isinstance(error, dict) else error
            raise Refused(f"The agent refused {method}: {str(cause)[:1000]}")
        return result if isinstance(result := response.get("result"), dict) else {}

    def fail(self, failure: AgentFailed) -> None:
        self.failure = self.failure or failure
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_result(None)

    async def close(self) -> None:
        """The end of its input asks an agent to save its state and go."""
        healthy = self.alive
        self.fail(AgentFailed("The agent was closed."))
        self._input.close()
        try:
            await asyncio.wait([self._mourner], timeout=EXIT_S if healthy else 0)
        finally:
            for task in (*self._readers, self._mourner):
                task.cancel()
            await asyncio.wait(self._readers)

    async def _read(self, output: int) -> None:
        try:
            await read_messages(output, self._sort)
        except AgentFailed as failure:
            self.fail(failure)

    def _sort(self, messages: list[dict[str, Any]]) -> None:
        calls = []
        for message in messages:
            if "method" in message:
                calls.append(message)
            elif "result" in message or "error" in message:
                answer = self._waiting.get(number) if isinstance(number := message.get("id"), int) else None
                if answer and not answer.done():
                    answer.set_result(message)
        if calls:
            self._receive(calls)

    async def _keep_last_words(self, errors: asyncio.StreamReader) -> None:
        while data := await errors.read(2**16):
            self._last_words = (self._last_words + data)[-LAST_WORDS_BYTES:]

    async def _mourn(self) -> None:
        # A child of the agent can hold the pipes open, and an agent can close them and live on.
        ending = [asyncio.create_task(self._process.wait()), *self._readers]
        await asyncio.wait(ending[:2], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait(ending, timeout=0.5)
        code, words = self._process.returncode, self._last_words.decode(errors="replace").strip()
        how = "closed its output" if code is None else f"ended with exit code {code}"
        last_line = f": {words.splitlines()[-1]}" if words else "."
        self.fail(AgentFailed(f"The agent {how}{last_line}", code="agent_crashed"))


@asynccontextmanager
async def spawn(launch: Launch, directory: Path, scratch: Path, receive: Receiver) -> AsyncIterator[Pipe]:
    """Neither the agent, nor what it starts, nor its `scratch` folder outlives this worker."""
    async with descendants.marked(scratch) as brood, AsyncExitStack() as exits:
        # uvloop would make a socket pair, where each of a burst's small writes costs a buffer of its own.
        ours, theirs = os.pipe()
        exits.callback(os.close, ours)
        streams = {"stdin": asyncio.subprocess.PIPE, "stdout": theirs, "stderr": asyncio.subprocess.PIPE}
        with os.fdopen(theirs, "wb"):
            agent = tethered(launch.command, cwd=directory, env=launch.env | brood.env, **streams)
            process = await exits.enter_async_context(agent)
        pipe = Pipe(process, ours, receive)
        try:
            yield pipe
        finally:
            await asyncio.to_thread(brood.note_family, process.pid)
            await pipe.close()
