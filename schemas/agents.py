"""Agent sessions. Prompts and updates have the Agent Client Protocol's shapes, whatever the provider."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from schemas.base import Empty, JobKind, Message
from schemas.errors import Cancelled, ClawyardError

Target = Literal["agent", "gateway"]
Name = Annotated[str, Field(max_length=256, pattern=r"^[^\x00-\x1f]*$")]
SessionName = Annotated[Name, Field(min_length=1)]
Directory = Annotated[str, Field(max_length=1024, pattern=r"^[^\x00]*$")]
Halt = Literal["cancel", "rest", "forget", "release"]

MAX_DEPTH = 64


def _shallow(value: Any, depth: int = 0) -> Any:
    """The queue's encoding has a limit on nesting, and gives no useful error at it."""
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _shallow(inner, depth + 1)
    return value


# An object that is passed on unread.
Opaque = Annotated[dict[str, Any], AfterValidator(lambda value: _shallow(value))]


class ContinuationUnavailable(ClawyardError):
    """The provider no longer has this conversation. Start a new session."""

    code, status = "session_continuation_unavailable", 409


class AgentFailed(ClawyardError):
    """The agent failed."""

    code, status = "agent_failed", 502


class Foreign(Message):
    """A shape of somebody else's protocol: its keys are in camel case, and it may grow new ones."""

    model_config = ConfigDict(extra="ignore", alias_generator=to_camel, validate_by_name=True)


class Resource(Foreign):
    uri: str
    mime_type: str | None = None
    text: str | None = None
    blob: str | None = None


class Block(Foreign):
    """A piece of a prompt. `data` and `blob` are base64."""

    type: Literal["text", "image", "resource", "resource_link"]
    text: str | None = None
    data: str | None = None
    mime_type: str | None = None
    uri: str | None = None
    name: str | None = None
    description: str | None = None
    resource: Resource | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        needed = {"image": ("data", "mime_type"), "resource_link": ("uri",)}.get(self.type, (self.type,))
        if missing := [to_camel(field) for field in needed if getattr(self, field) is None]:
            raise ValueError(f"a block of type {self.type} needs {' and '.join(missing)}")
        return self


def text_of(prompt: list[Block]) -> str:
    return "\n\n".join(block.text for block in prompt if block.type == "text" and block.text)


def text_in(update: dict[str, Any]) -> str:
    """What an ACP session update adds to the answer."""
    if update.get("sessionUpdate") != "agent_message_chunk" or not isinstance(update.get("content"), dict):
        return ""
    return text if isinstance(text := update["content"].get("text"), str) else ""


class Offer(Message):
    """A provider as clients see it: no address, port or command."""

    id: str
    label: str
    target: Target
    native: bool = False
    """Whether it speaks ACP itself. Only those work in a directory."""
    problem: str = ""
    """Why it cannot take a turn just now."""


class Offers(Message):
    offers: list[Offer]


class Inquiry(Message):
    directory: Directory = ""


class Bid(Offers):
    """What one worker could do for a session."""

    queue: str
    host: str
    load: int
    directory_problem: str


class Wish(Message):
    """What the client asked for. With neither a target nor a provider, routing is automatic."""

    target: Target | None = None
    provider: Name = ""
    model: Name = ""
    skills: list[str] = []
    installed_skills: dict[str, str] = {}
    """Labels by id."""

    def admits(self, target: Target, provider: str) -> bool:
        return self.target in (None, target) and self.provider in ("", provider)


class Task(Message):
    text: str
    directory: Directory
    wish: Wish


class Route(Message):
    target: Target
    provider: str
    model: str = ""
    skills: list[str] = []
    problem: str = ""
    """Why the route is unavailable."""


class SessionRef(Message):
    session: SessionName


class NewSession(SessionRef):
    thread: SessionName
    directory: Directory
    provider: Name = ""
    mcp_servers: list[dict[str, Any]] = []


class Reopening(SessionRef):
    mcp_servers: list[dict[str, Any]] | None = None
    """They replace the session's, from its agent's next start."""


class Choice(SessionRef):
    provider: Name


class Stop(SessionRef):
    how: Halt
    """`cancel` ends the open turns, `rest` also the agent, and `forget` the session as well.

    `release` loses nothing: it ends the agent only if that is idle and can load the session again.
    """


class Exchange(Message):
    asked: str
    answered: str


class SessionView(Offers):
    provider: str
    """Empty while the first prompt has yet to decide."""
    history: list[Exchange] = []


class Submission(SessionRef):
    prompt: list[Block]
    wish: Wish = Field(default_factory=Wish)
    start: NewSession | None = None
    """Begins the session anew, where otherwise it must exist."""
    hints: dict[str, str] = {}
    """For the providers that know them, such as `thinking`."""
    can_answer: bool = False
    """Whether the client answers permission requests."""


class TurnRef(Message):
    turn: str
    queue: str
    """The own queue of the worker that holds the session."""


class Receipt(Message):
    route: Route
    ref: TurnRef | None = None
    """None when the route is unavailable."""


class Cursor(Message):
    turn: str
    seen: int = 0
    """How many of its events the follower has."""


class Progress(Message):
    position: int = 0
    """The turn's place among those that wait, or 0 once it runs."""
    waiting: int = 0
    active: int = 0


class Question(Message):
    number: int
    params: bytes
    """The JSON of an agent's permission request."""


class Verdict(Message):
    turn: str
    question: int
    option: str | None


class Outcome(Message):
    state: Literal["completed", "failed", "cancelled"] = "failed"
    output: str = ""
    stop_reason: str = ""
    denied: int = 0
    """Permission requests that were not granted."""
    directory: str = ""
    code: str = ""
    error: str = ""
    status: int = 502

    def failed(self, error: ClawyardError) -> "Outcome":
        cause = {"code": error.code, "error": error.message, "status": error.status}
        return self.model_copy(update={"state": "failed", **cause})

    def job_error(self) -> ClawyardError | None:
        """The agent's own words may quote the prompt, so the record of the turn's job gets only the code."""
        if self.state == "failed":
            return ClawyardError("The turn failed.", code=self.code, status=self.status)
        return Cancelled("The turn was cancelled.") if self.state == "cancelled" else None


class TurnEvent(Message):
    """Has one of its fields. A submission's receipt comes first, and the outcome last."""

    receipt: Receipt | None = None
    updates: bytes = b""
    """ACP session updates, as JSON Lines."""
    progress: Progress | None = None
    question: Question | None = None
    outcome: Outcome | None = None


class Interruption(Message):
    key: str
    turns: list[str]
    how: Halt


class LastTurn(Message):
    id: str
    route: Route
    waiting: bool
    outcome: Outcome | None
    updated_at: datetime


class Report(Message):
    thread: str | None = None
    """None for an unknown session."""
    turn: LastTurn | None = None


class RelayRef(Message):
    runtime: Name


class RelayConnection(RelayRef):
    resume: bool = False
    """Takes over a runtime that is already connected."""


class RelayEvent(Message):
    name: str
    """`hello` first, and then the gateway's events."""
    payload: Any = None
    sequence: int | None = None


class RelayRequest(RelayRef):
    method: str
    params: dict[str, Any]
    timeout: float


class RelayReply(Message):
    payload: Any


TURN_S = 4 * 3600

# Any worker takes these.
LIST_OFFERS = JobKind("agents.offers", "agents", Empty, Offers, timeout=15)
RESOLVE = JobKind("agents.resolve", "agents", Task, Route, timeout=45)
OPEN_SESSION = JobKind("agents.open", "agents", NewSession, SessionView, timeout=45)
LOAD_SESSION = JobKind("agents.load", "agents", Reopening, SessionView, timeout=30)
CHOOSE_PROVIDER = JobKind("agents.choose", "agents", Choice, Empty, timeout=30)
# The timeout is on the receipt. The worker that holds the session then goes on as in `FOLLOW`.
SUBMIT = JobKind("agents.submit", "agents", Submission, TurnEvent, timeout=60, repeatable=False)
STOP = JobKind("agents.stop", "agents", Stop, Empty, timeout=45)
REPORT = JobKind("agents.report", "agents", SessionRef, Report, timeout=30)
RELAY_CONNECT = JobKind("agents.relay_connect", "agents-relay", RelayConnection, RelayEvent, timeout=86400)
RELAY_REQUEST = JobKind("agents.relay", "agents-relay", RelayRequest, RelayReply, 630, repeatable=False)
RELAY_DISCONNECT = JobKind("agents.relay_disconnect", "agents", RelayRef, Empty, timeout=15)
# These go to one worker's own queue.
BID = JobKind("agents.bid", "agents", Inquiry, Bid, timeout=8, repeatable=False)
RUN_TURN = JobKind("agents.turn", "agents", TurnRef, Empty, timeout=TURN_S, repeatable=False)
FOLLOW = JobKind("agents.follow", "agents", Cursor, TurnEvent, timeout=TURN_S + 60, repeatable=False)
DECIDE = JobKind("agents.decide", "agents", Verdict, Empty, timeout=15)
INTERRUPT = JobKind("agents.interrupt", "agents", Interruption, Empty, timeout=30)
