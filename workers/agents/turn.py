"""A turn on the worker that runs it: what the provider sends, kept in order for whoever follows."""

import asyncio
import itertools
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

import orjson

from runtime.logs import log, whereabouts
from runtime.settings.agents import AcpSettings
from schemas.agents import AgentFailed, Outcome, Progress, Question, TurnEvent, text_in
from schemas.errors import Cancelled, ClawyardError
from workers.agents.journal import Journal

MAX_TURN_BYTES = 64 * 2**20


def _is_deed(update: dict[str, Any]) -> bool:
    """Whether it makes a turn without text more than empty: a tool call, or an image as the answer."""
    match update:
        case {"sessionUpdate": "tool_call" | "tool_call_update"}:
            return True
        case {"sessionUpdate": "agent_message_chunk", "content": {"type": kind}}:
            return bool(kind != "text")
    return False


class Turn:
    def __init__(self, id: str, settings: AcpSettings) -> None:
        self.id, self.directory, self.denied = id, "", 0
        self.pieces: list[str] = []
        """The answer so far."""
        self.journal = Journal()
        self.work: asyncio.Task[str] | None = None
        self.ended = asyncio.Event()
        self.can_answer = self.followed = True
        """A follower is on its way from the start, so only its leaving clears `followed`."""
        self._followers = 0
        self._settings, self._loop = settings, asyncio.get_running_loop()
        self._numbers = itertools.count()
        self._size, self._acted, self._heard_at = 0, False, 0.0
        self._reason: ClawyardError | None = None
        self._questions: dict[int, asyncio.Future[str | None]] = {}

    def emit(self, update: dict[str, Any]) -> None:
        """Takes an ACP session update. It never waits, so nothing can overtake it."""
        if self._size > MAX_TURN_BYTES:
            return
        if text := text_in(update):
            self.pieces.append(text)
        elif _is_deed(update):
            self._acted = True
        self.journal.add_update(line := orjson.dumps(update, option=orjson.OPT_APPEND_NEWLINE))
        self._size += len(line)
        if self._size > MAX_TURN_BYTES:
            self.pieces.clear()
            self.stop(
                AgentFailed(f"The turn sent more than {MAX_TURN_BYTES >> 20} MiB.", code="agent_too_noisy")
            )

    def say(self, text: str, kind: str = "agent_message_chunk") -> None:
        self.emit({"sessionUpdate": kind, "content": {"type": "text", "text": text}})

    def progress(self, progress: Progress) -> None:
        self.journal.add(TurnEvent(progress=progress))

    def heard(self) -> None:
        self._heard_at = self._loop.time()

    async def ask(self, params: dict[str, Any]) -> str | None:
        """The option that the client chose, or None."""
        number = next(self._numbers)
        self._questions[number] = self._loop.create_future()
        self.journal.add(TurnEvent(question=Question(number=number, params=orjson.dumps(params))))
        try:
            return await asyncio.wait_for(self._questions[number], self._settings.permission_s)
        except TimeoutError:
            return None
        finally:
            del self._questions[number]
            self.heard()

    def decide(self, number: int, option: str | None) -> None:
        if (answer := self._questions.get(number)) and not answer.done():
            answer.set_result(option)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Followers overlap after a break in Redis. With the last one goes anyone who could answer."""
        self._followers += 1
        self.followed = True
        try:
            yield
        finally:
            self._followers -= 1
            if not self._followers:
                self.followed = False
                for number in self._questions:
                    self.decide(number, None)

    def begin(self, work: Coroutine[Any, Any, str]) -> asyncio.Task[str]:
        self.work = asyncio.create_task(work)
        return self.work

    def stop(self, reason: ClawyardError) -> None:
        """The first reason stands, whatever the provider reports afterwards."""
        if self.work and not self.work.done() and not self._reason:
            self._reason = reason
            self.work.cancel()

    async def mind_silence(self) -> None:
        limit = self._settings.silence_s
        self.heard()
        while (left := limit if self._questions else self._heard_at + limit - self._loop.time()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)
        self.stop(AgentFailed(f"The provider sent nothing for {limit:g} s.", code="agent_silent"))

    def outcome(self, work: asyncio.Task[str]) -> Outcome:
        facts: dict[str, Any] = {
            "output": "".join(self.pieces),
            "denied": self.denied,
            "directory": self.directory,
        }
        error = self._reason or (Cancelled() if work.cancelled() else work.exception())
        if isinstance(error, Cancelled) or (not error and work.result() == "cancelled"):
            return Outcome(state="cancelled", stop_reason="cancelled", **facts)
        if not error and (facts["output"].strip() or self._acted or work.result() != "end_turn"):
            return Outcome(state="completed", stop_reason=work.result(), **facts)
        error = error or AgentFailed("The provider ended the turn without an answer.", code="no_output")
        if not isinstance(error, ClawyardError):
            log.error("a turn crashed", cause=whereabouts(error))
            error = ClawyardError()
        return Outcome(**facts).failed(error)

    def end(self, outcome: Outcome) -> None:
        self.journal.add(TurnEvent(outcome=outcome))
        self.ended.set()
