"""Our side of the Agent Client Protocol, for one session of one agent."""

import asyncio
from collections import deque
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import orjson
from pydantic import ValidationError

from runtime.logs import log
from runtime.wire import decode
from schemas.agents import AgentFailed, Block, ContinuationUnavailable, Foreign, text_in
from schemas.base import explain
from schemas.errors import BadRequest
from workers.agents.adapters import permissions
from workers.agents.adapters.choices import Choices
from workers.agents.adapters.files import file_in
from workers.agents.adapters.pipe import Pipe, Refused
from workers.agents.adapters.presets import Launch
from workers.agents.store.sessions import Session
from workers.agents.store.turns import Order
from workers.agents.turn import Turn
from workers.agents.workspace import linked_path, real_path

PROTOCOL = 1
CANCEL_S = 3
STRAGGLERS_S = 0.2
# These describe the session, so they are worth keeping while no turn runs.
_LASTING = ("available_commands_update", "session_info_update", "usage_update")
# Our clients' modes are providers, so the agent's own would mean nothing to them.
_WITHHELD = ("current_mode_update", "config_option_update")


class _Abilities(Foreign):
    load_session: bool | None = None
    prompt_capabilities: dict[str, Any] | None = None
    session_capabilities: dict[str, Any] | None = None


class AcpClient:
    def __init__(self, launch: Launch, directory: Path, attachments: Path) -> None:
        self.handle, self.resumable = "", False
        self._launch, self._directory, self._attachments = launch, directory, attachments
        self._turn: Turn | None = None
        self._between_turns: deque[dict[str, Any]] = deque(maxlen=20)
        self._asking: set[asyncio.Task[None]] = set()
        self._tool_kinds: dict[str, str] = {}
        self._model, self._answered, self._cancelling = "", 0, False
        self._straggles = False

    @property
    def alive(self) -> bool:
        return self._pipe.alive

    async def start(self, pipe: Pipe, session: Session) -> None:
        self._pipe = pipe
        greeting = {"protocolVersion": PROTOCOL, "clientCapabilities": {}}
        hello = await pipe.request(
            "initialize", greeting | {"clientInfo": {"name": "clawyard", "version": "1"}}
        )
        try:
            self._abilities = _Abilities.model_validate(hello.get("agentCapabilities") or {})
            self._choices = Choices.model_validate(await self._enter(session))
        except ValidationError as error:
            raise AgentFailed(f"The agent does not speak ACP ({explain(error)}).") from None
        self.handle = session.handle or self._choices.session_id
        if not self.handle:
            raise AgentFailed("The agent gave its session no id.")
        if asks := self._choices.requests("mode").get(self._launch.mode):
            await self._request(*asks)

    async def _enter(self, session: Session) -> dict[str, Any]:
        params = {"cwd": str(self._directory), "mcpServers": decode(session.mcp_servers)}
        resumes = (self._abilities.session_capabilities or {}).get("resume") is not None
        self.resumable = resumes or bool(self._abilities.load_session)
        if not session.handle:
            return await self._pipe.request("session/new", params)
        if not self.resumable:
            raise ContinuationUnavailable(
                "The agent has ended, and it cannot load a session. Start a new one."
            )
        try:
            # Loading replays the conversation. No turn is listening yet, so that goes nowhere.
            method = "session/resume" if resumes else "session/load"
            entered = await self._pipe.request(method, params | {"sessionId": session.handle})
        except Refused as refusal:
            raise ContinuationUnavailable(refusal.message) from None
        await asyncio.sleep(STRAGGLERS_S)
        return entered

    async def prompt(self, turn: Turn, prompt: list[Block], order: Order) -> str:
        turn.directory = str(self._directory)
        await self._select(order.route.model)
        blocks = [await self._digestible(block) for block in prompt]
        self._turn, self._cancelling = turn, False
        while self._between_turns:
            turn.emit(self._between_turns.popleft())
        answer = asyncio.create_task(self._request("session/prompt", {"prompt": blocks}))
        try:
            result = await asyncio.shield(answer)
            await self._await_stragglers(turn)
        except asyncio.CancelledError:
            await self._cancel(answer)
            raise
        finally:
            self._turn = None
            self._answered += 1
            self._drop_questions()
            self._tool_kinds.clear()
        if not isinstance(reason := result.get("stopReason"), str):
            raise AgentFailed("The agent ended the turn without a stop reason.")
        return reason

    def receive(self, messages: list[dict[str, Any]]) -> None:
        if self._turn:
            self._turn.heard()
        for message in messages:
            params = params if isinstance(params := message.get("params"), dict) else {}
            try:
                if "id" in message:
                    self._serve(message["id"], message["method"], params)
                elif message["method"] == "session/update" and isinstance(
                    update := params.get("update"), dict
                ):
                    self._pass_on(update)
            except orjson.JSONEncodeError:
                continue  # Nested too deeply to pass on.

    def _serve(self, id: object, method: object, params: dict[str, Any]) -> None:
        if method != "session/request_permission":
            self._pipe.send(id=id, error={"code": -32601, "message": f"unknown method: {method}"})
        elif self._turn and not self._cancelling:
            self._asking.add(task := asyncio.create_task(self._permit(self._turn, id, params)))
            task.add_done_callback(self._asking.discard)
        else:
            self._pipe.send(id=id, result=permissions.CANCELLED)

    def _pass_on(self, update: dict[str, Any]) -> None:
        kind = update.get("sessionUpdate")
        if self._turn and kind not in _WITHHELD:
            if kind in ("tool_call", "tool_call_update") and "kind" in update:
                self._tool_kinds[str(update.get("toolCallId"))] = str(update["kind"])
            self._turn.emit(update)
        elif kind in _LASTING:
            self._between_turns.append(update)
        elif self._answered and not self._straggles and text_in(update):
            self._straggles = True
            log.warning("an agent sent text after its turn had ended; its later turns wait for such text")

    async def _await_stragglers(self, turn: Turn) -> None:
        """Some agents answer before their last text is out. The first turn shows whether this one does."""
        while self._straggles or not self._answered or not turn.pieces:
            count = len(turn.pieces)
            await asyncio.sleep(STRAGGLERS_S)
            if len(turn.pieces) == count:
                return
            self._straggles = True

    async def _cancel(self, answer: asyncio.Task[dict[str, Any]]) -> None:
        self._cancelling = True
        self._pipe.send(method="session/cancel", params={"sessionId": self.handle})
        self._drop_questions()
        await asyncio.wait([answer], timeout=CANCEL_S)
        if not answer.done():
            self._pipe.fail(AgentFailed("The agent did not stop when it was asked to."))
        await asyncio.gather(answer, return_exceptions=True)

    def _drop_questions(self) -> None:
        for task in self._asking:
            task.cancel()

    async def _permit(self, turn: Turn, id: object, params: dict[str, Any]) -> None:
        result, call = permissions.CANCELLED, params.get("toolCall")
        call = call if isinstance(call, dict) else {}
        kind = call.get("kind") or self._tool_kinds.get(str(call.get("toolCallId")), "other")
        try:
            result = await permissions.settle(turn, params, self._launch.allow, str(kind))
        finally:
            self._pipe.send(id=id, result=result)

    async def _select(self, model: str) -> None:
        """An agent that offers no choice of models has only its own."""
        if model and model != self._model and (offered := self._choices.requests("model")):
            if model not in offered:
                some = ", ".join(list(offered)[:10])
                raise BadRequest(
                    f"The agent has no model `{model}`. It has {some}.", code="model_unavailable"
                )
            await self._request(*offered[model])
            self._model = model

    async def _digestible(self, block: Block) -> dict[str, Any]:
        """Every agent takes a link, so content that this one does not take becomes a file."""
        ability = {"image": "image", "resource": "embeddedContext"}.get(block.type)
        if ability and not (self._abilities.prompt_capabilities or {}).get(ability):
            block = await asyncio.to_thread(self._saved, block)
        elif (path := linked_path(block)) and path.startswith("~"):  # An agent takes only a real URI.
            block = block.model_copy(update={"uri": real_path(path).as_uri()})
        return block.model_dump(by_alias=True, exclude_none=True)

    def _saved(self, block: Block) -> Block:
        if not (file := file_in(block)):
            return block
        path = Path(mkdtemp(dir=self._attachments)) / file.name
        path.write_bytes(file.content)
        return Block(type="resource_link", uri=path.as_uri(), name=file.name, mime_type=file.mime_type)

    async def _request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        return await self._pipe.request(method, {"sessionId": self.handle, **params})
