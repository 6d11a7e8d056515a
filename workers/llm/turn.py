"""One request from start to end: the model's replies, with rounds of our own tools between them."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from runtime import context
from runtime.broker import Broker
from schemas.base import Role
from schemas.errors import ClawyardError
from workers.llm import memos
from workers.llm.completion import add_usage
from workers.llm.control_files import written_unasked
from workers.llm.failures import BLAMELESS, verdict
from workers.llm.fallback import Attempt, Fallback, RouteExhausted
from workers.llm.messages import Json, name_of, without_reasoning
from workers.llm.providers import Provider
from workers.llm.server_tools import ServerTools, failure, result


@dataclass
class OwnTools:
    runner: ServerTools
    offered: dict[str, Json]
    rounds: int
    guarded_files: list[str]


class Turn:
    def __init__(
        self, request: Json, fallback: Fallback, tools: OwnTools, broker: Broker, role: Role, *, trusted: bool
    ) -> None:
        self.attempt: Attempt | None = None
        """The attempt that the latest chunks came from."""
        self.usage: Json = {}
        self.complete = False
        """Whether the latest chunks were the last."""
        self._request, self._fallback, self._tools, self._broker = request, fallback, tools, broker
        self._role, self._trusted = role, trusted
        self._memos: dict[str, Json] = {}
        self._rounds: list[tuple[Provider, Json]] = []
        self._tool_outcomes: list[bool] = []
        self._began = time.perf_counter()

    async def chunks(self) -> AsyncGenerator[list[Json]]:
        self._memos = await memos.recall(self._broker, self._request["messages"])
        try:
            # After the last round of tools, the model is told so once and then has to answer.
            for number in range(self._tools.rounds + 2):
                async with aclosing(self._fallback.reply(self._request_for)) as steps:
                    async for attempt in steps:
                        if not attempt.finished:
                            yield self._take(attempt)
                add_usage(self.usage, attempt.reply.usage)
                ours = list(filter(self._is_ours, attempt.reply.first.calls))
                if ours and attempt.reply.answered:
                    yield [*self._take(attempt), attempt.reply.chunk(0, {"content": "\n\n"})]
                if await self._settle_calls(attempt, ours, allowed=number < self._tools.rounds):
                    self.complete = True
                    yield self._take(attempt) + self._ending(attempt, ours)
                    return
            raise ClawyardError(
                "The model kept calling tools and gave no answer.", code="tool_loop", status=502
            )
        except RouteExhausted:
            begun = bool(self.attempt and self.attempt.reply.answered)
            raise verdict(self._fallback.failures, self._role, begun=begun) from None
        finally:
            self._annotate()

    def _request_for(self, provider: Provider) -> Json:
        request = self._request
        if not (self._memos or self._rounds or self._tools.offered):
            return request
        messages = memos.restore(request["messages"], self._memos, provider.name, trusted=self._trusted)
        request = request | {"messages": messages + self._rounds_for(provider)}
        if self._tools.offered:
            request["tools"] = [*request["tools"], *self._tools.offered.values()]
        if self._rounds and request.get("tool_choice") == "required":
            request["tool_choice"] = "auto"
        return request

    def _rounds_for(self, provider: Provider) -> list[Json]:
        return [
            message if author is provider else without_reasoning(message) for author, message in self._rounds
        ]

    def _take(self, attempt: Attempt) -> list[Json]:
        chunks = attempt.reply.take()
        if self.attempt is None and chunks:
            context.annotate(first_token_ms=round((time.perf_counter() - self._began) * 1000, 1))
            chunks[0]["choices"][0]["delta"].setdefault("role", "assistant")
        self.attempt = attempt
        return chunks

    async def _settle_calls(self, attempt: Attempt, ours: list[Json], *, allowed: bool) -> bool:
        """Runs our own calls. True if the turn goes back to the caller, with or without calls for it."""
        if not (calls := attempt.reply.first.calls):
            return True
        theirs = [call for call in calls if not any(call is own for own in ours)]
        message = attempt.reply.message()
        remembered = bool(ours or self._rounds or memos.needs_memo(message))
        for call in calls if remembered else ():
            call["id"] = memos.new_call_id()
        results = await asyncio.gather(*[self._answer(call, allowed=allowed) for call in ours])
        if not theirs:
            self._rounds += [(attempt.provider, one) for one in (message, *results)]
        elif remembered:
            # The caller replays the text of all rounds, so the memo leaves it out.
            before = [
                one | {"content": None} if one["role"] == "assistant" else one
                for one in self._rounds_for(attempt.provider)
            ]
            await memos.keep(self._broker, theirs[0]["id"], attempt.provider.name, before, message, results)
        return bool(theirs)

    def _is_ours(self, call: Json) -> bool:
        return name_of(call) in self._tools.offered or bool(self._guarded_file(call))

    def _guarded_file(self, call: Json) -> str | None:
        return written_unasked(call, self._request["messages"], self._tools.guarded_files)

    async def _answer(self, call: Json, *, allowed: bool) -> Json:
        if guarded := self._guarded_file(call):
            return result(
                call, f"Not written. {guarded} steers the gateway; change it only when the user names it."
            )
        if not allowed:
            return result(call, failure("No more calls of this tool in this turn. Answer now."))
        answer, worked = await self._tools.runner.run(call)
        self._tool_outcomes.append(worked)
        return answer

    def _ending(self, attempt: Attempt, ours: list[Json]) -> list[Json]:
        reply, chunks = attempt.reply, []
        for index, choice in reply.choices.items():
            theirs = [call for call in choice.calls if call not in ours]
            if theirs:
                chunks.append(
                    reply.chunk(index, {"tool_calls": [{"index": n} | call for n, call in enumerate(theirs)]})
                )
            chunks.append(reply.chunk(index, {}, choice.finish_reason))
        wants_usage = not self._request.get("stream") or (self._request.get("stream_options") or {}).get(
            "include_usage"
        )
        if self.usage and wants_usage:
            chunks.append(reply.envelope | {"choices": [], "usage": self.usage})
        return chunks

    def _annotate(self) -> None:
        failures = self._fallback.failures
        context.annotate(
            failed_providers=",".join(
                f"{name}:{one.reason}" for name, one in failures.items() if one.reason not in BLAMELESS
            ),
            tool_calls=len(self._tool_outcomes),
            tool_failures=self._tool_outcomes.count(False),
            **{
                key: self.usage[key]
                for key in ("prompt_tokens", "completion_tokens")
                if isinstance(self.usage.get(key), int)
            },
        )
        if attempt := self.attempt:
            context.annotate(
                provider=attempt.provider.name,
                model=attempt.shaped.body["model"],
                fallback=attempt.provider is not self._fallback.first_choice,
                trimmed=attempt.shaped.trimmed,
            )
            if window := attempt.provider.settings.context:
                context.annotate(context=window)
