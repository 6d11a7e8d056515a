"""Reads JSON objects, one a line, from an agent's standard output."""

import asyncio
import os
from collections.abc import Callable
from typing import Any

import orjson

from runtime.jsontext import loads
from schemas.agents import AgentFailed

MAX_LINE_BYTES = 32 * 2**20
PIPE_BYTES = 64 * 1024
# Waking up costs far more than a message does. After a read that shows a burst, the pipe is left to
# fill for a moment, unless it was half full already.
BURST_MESSAGES, GATHER_S = 4, 0.001

Receiver = Callable[[list[dict[str, Any]]], None]


async def read_messages(pipe: int, receive: Receiver) -> None:
    """Until the end of the pipe. Raises `AgentFailed` at a line past the limit."""
    unfinished = bytearray()
    while data := await _read(pipe):
        lines, newline, rest = data.rpartition(b"\n")
        if newline:
            receive(messages := _messages_in(b"".join([unfinished, lines])))
            unfinished.clear()
            if len(messages) >= BURST_MESSAGES and len(data) < PIPE_BYTES // 2:
                await asyncio.sleep(GATHER_S)
        unfinished += rest
        if len(unfinished) > MAX_LINE_BYTES:
            problem = f"The agent sent a line of more than {MAX_LINE_BYTES >> 20} MiB."
            raise AgentFailed(problem, code="agent_too_noisy")
    receive(_messages_in(bytes(unfinished)))


async def _read(pipe: int) -> bytes:
    # uvloop's `connect_read_pipe` closes its descriptor twice, and by then it may be another thread's.
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(pipe, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(pipe)
    return os.read(pipe, PIPE_BYTES)


def _messages_in(lines: bytes) -> list[dict[str, Any]]:
    try:
        values = list(map(orjson.loads, lines.split(b"\n")))
    except ValueError:
        values = list(map(_salvage, lines.split(b"\n")))
    return [value for value in values if isinstance(value, dict)]


def _salvage(line: bytes) -> object:
    """Agents log to their output, at times without ending the line before their next message."""
    start = line.find(b"{")
    for _ in range(8):
        if start < 0:
            break
        try:
            return loads(line[start:])
        except ValueError:
            start = line.find(b'{"', start + 1)
    return None
