"""Why a provider did not answer, and what the caller is told when none did."""

import re
from enum import StrEnum
from typing import Any

from schemas.base import Role
from schemas.errors import BadRequest, ClawyardError


class Reason(StrEnum):
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    RATE_LIMIT = "rate_limit"
    SERVER_ERROR = "server_error"
    BROKEN_STREAM = "broken_stream"
    EMPTY = "empty_reply"
    BAD_CALL = "bad_tool_call"
    AUTH = "auth"
    CREDIT = "credit"
    NOT_FOUND = "not_found"
    CAP = "daily_cap"
    OVERFLOW = "overflow"
    BAD_REQUEST = "bad_request"


# One request can bring these about on a healthy provider, so they never open its breaker.
BLAMELESS = {Reason.BAD_REQUEST, Reason.OVERFLOW, Reason.CAP, Reason.BAD_CALL}
# Asking again soon will not help. The wording avoids the words by which OpenClaw locks out a key.
_LASTING = {
    Reason.AUTH: "does not accept Clawyard's access; check its settings",
    Reason.CREDIT: "wants its account topped up",
    Reason.NOT_FOUND: "does not know the model or the address",
    Reason.CAP: "has used up today's allowance",
}

_OVERFLOW = re.compile(
    r"context[ _-]?(length|window|size|limit)|maximum context|(prompt|input|request) (is )?too (long|large)"
    r"|too many (input |total |prompt )?tokens"
    r"|(?<!output )token limit|max(imum)?[ _](model|prompt|input)[ _](len|token)"
    r"|token count.{0,30} exceeds|range of input length"
    r"|exceeds? (the )?max(imum)? (allowed )?(length|message tokens)"
    r"|tokens \+ .max_new_tokens|reduce the length of|n_ctx|上下文|超长|(输入|prompt).{0,8}(过长|超)",
    re.IGNORECASE,
)
_RATE_LIMIT = re.compile(
    r"rate[ _-]?limit|per (minute|day)|too many requests|resource_exhausted", re.IGNORECASE
)
_CREDIT = re.compile(
    r"insufficient[ _](quota|balance|credit|funds)|credit balance|arrearage|余额不足", re.IGNORECASE
)
_AUTH = re.compile(
    r"(invalid|incorrect|expired)[ _]api[ _]key|api[ _]key (not valid|expired)|location is not supported",
    re.IGNORECASE,
)
_MODERATION = re.compile(r"moderation|flagged|content polic", re.IGNORECASE)
_BY_STATUS = {
    400: Reason.BAD_REQUEST,
    401: Reason.AUTH,
    402: Reason.CREDIT,
    403: Reason.AUTH,
    404: Reason.NOT_FOUND,
    408: Reason.TIMEOUT,
    413: Reason.OVERFLOW,
    422: Reason.BAD_REQUEST,
    429: Reason.RATE_LIMIT,
}


class AttemptFailed(Exception):
    def __init__(
        self, reason: Reason, detail: str, *, code: str | None = None, retry_after: int | None = None
    ) -> None:
        super().__init__(reason)
        self.reason, self.detail, self.code, self.retry_after = reason, detail, code, retry_after


def classify(status: int, payload: Any, retry_after: str = "") -> AttemptFailed:
    """Takes an error body, or an error event from a stream whose status was 200."""
    # Gemini wraps its error in an array.
    error = payload[0] if isinstance(payload, list) and payload else payload
    while isinstance(error, dict) and error.get("error"):
        error = error["error"]
    fields = error if isinstance(error, dict) else {"message": error}
    message = str(fields.get("message") or fields.get("detail") or fields.get("status_msg") or error)[:500]
    # OpenRouter keeps the words of the provider behind it apart.
    if isinstance(metadata := fields.get("metadata"), dict) and metadata.get("raw"):
        message += f" ({str(metadata['raw'])[:500]})"
    code = fields.get("code")
    wording = f"{message} {code} {fields.get('type')}"
    if status == 200 and str(code).isdecimal() and 400 <= int(str(code)) < 600:
        status = int(str(code))
    reason = _BY_STATUS.get(status, Reason.SERVER_ERROR)
    if (status == 200 and "invalid_request" in wording) or (status == 403 and _MODERATION.search(wording)):
        reason = Reason.BAD_REQUEST
    if _CREDIT.search(wording):
        reason = Reason.CREDIT
    elif _AUTH.search(wording):
        reason = Reason.AUTH
    elif status == 429 or _RATE_LIMIT.search(wording):
        reason = Reason.RATE_LIMIT
    elif _OVERFLOW.search(wording):
        reason = Reason.OVERFLOW
    # A refusal of a key tends to quote a part of it.
    detail = f"HTTP {status}" if reason is Reason.AUTH else f"HTTP {status}: {message}"
    wait = int(retry_after) if retry_after.isdecimal() else None
    return AttemptFailed(reason, detail, code=code if isinstance(code, str) else None, retry_after=wait)


def verdict(failures: dict[str, AttemptFailed], role: Role, *, begun: bool = False) -> ClawyardError:
    """The error for a turn that nobody answered, or whose answer had `begun` and stopped.

    OpenClaw locks out our key after 401 or 402, waits minutes on 429, retries 5xx for a minute,
    and goes to its own fallback at once after another 4xx. The status is chosen for that.
    """
    # An overflow of a smaller spare is beside the point when the first choice was only out for a moment.
    name, first = next((item for item in failures.items() if item[1].reason not in _LASTING), ("", None))
    if first and first.reason is Reason.OVERFLOW:
        message = f"The prompt exceeds the context window of {name} ({first.detail})."
        return BadRequest(message, code="context_length_exceeded")
    failures = {name: one for name, one in failures.items() if one.reason is not Reason.OVERFLOW}
    reasons = {failure.reason for failure in failures.values()}
    name, last = next(reversed(failures.items()))
    if last.reason is Reason.BAD_REQUEST:
        return BadRequest(f"{name} rejected the request ({last.detail})", code=last.code)

    def describe(name: str, failure: AttemptFailed) -> str:
        if role == "openclaw" and failure.reason in _LASTING:
            return f"{name} {_LASTING[failure.reason]}"
        if role == "openclaw" and failure.reason is Reason.RATE_LIMIT:
            return f"{name} is busy"
        return f"{name}: {failure.reason} ({failure.detail})"

    outcome = "The answer is incomplete. " if begun else "No provider answered. "
    message = outcome + "; ".join(describe(*item) for item in failures.items())
    wait = min((failure.retry_after for failure in failures.values() if failure.retry_after), default=None)
    status, code = 502, "provider_failed"
    if reasons == {Reason.TIMEOUT}:
        status, code = 504, "timeout"
    elif reasons == {Reason.RATE_LIMIT}:
        status, code = (503, "provider_busy") if role == "openclaw" else (429, "rate_limit_exceeded")
    elif reasons <= _LASTING.keys() and role == "openclaw":
        status = 424
    return ClawyardError(message, code=code, status=status, retry_after=wait)
