"""The building blocks of every area's messages."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

Role = Literal["owner", "openclaw", "plugin", "chat"]


class Message(BaseModel):
    """A request or a reply. `bytes` fields cross the queue as they are."""

    # Each process uses few of the messages, so validators are built on first use.
    model_config = ConfigDict(
        extra="forbid", defer_build=True, hide_input_in_errors=True, use_attribute_docstrings=True
    )


class Empty(Message):
    """For a job that takes or gives nothing."""


Request = TypeVar("Request", bound=BaseModel)
Reply = TypeVar("Reply", bound=BaseModel)


@dataclass(frozen=True)
class JobKind(Generic[Request, Reply]):
    """One row of the job table. A streaming job sends any number of `reply` messages."""

    name: str
    queue: str
    request: type[Request]
    reply: type[Reply]
    timeout: float = 120
    """Seconds from enqueueing to the end of an attended job, or the run time of a detached one."""
    repeatable: bool = True
    """Whether the job may run again after its worker died."""


@dataclass(frozen=True)
class Tool(Generic[Request, Reply]):
    """A job kind offered to models, in trusted turns and over MCP.

    The request type is the tool's parameter schema, and the reply's JSON is what the model reads.
    """

    name: str
    description: str
    kind: JobKind[Request, Reply]


def part_of(queue: str) -> str:
    """The worker kind that serves a queue: `llm` for `llm-background`, `kb` for `kb@host`."""
    return queue.partition("@")[0].partition("-")[0]


def reason(problem: ErrorDetails) -> str:
    return problem["msg"].removeprefix("Value error, ")


def explain(error: ValidationError) -> str:
    """Names the first few wrong fields, without repeating their values."""
    problems = error.errors(include_input=False, include_url=False)[:3]
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, problem["loc"])), reason(problem)])) for problem in problems
    )
