"""Takes secrets out of an error's text before it is stored in an incident or sent as an alert."""

import os
import re

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# Feeds and webhooks carry their secret in the user part, the path or the query, so only the host stays.
_URL = re.compile(r"\b(\w{2,20}://)(?:[^\s/]*@)?([^\s/?#]*)\S*?(?=[).,:;'\"`]*(?:\s|$))")
_KEY_OR_PHONE = re.compile(
    r"\bBearer \S+|\b(?:sk|ghp|gho|hf|xox.)[-_][\w-]{8,}|\b\d{6,}:[\w-]{4,}|\+\d[\d -]{6,}\d|\b\d{9,}\b"
)


def redact(text: str, max_chars: int = 500) -> str:
    for name, value in os.environ.items():
        # Short values, such as `true`, are switches and not secrets.
        if len(value) >= 8 and _SECRET_NAME.search(name):
            text = text.replace(value, HIDDEN)
    text = " ".join(text[: 4 * max_chars].split())
    text = _URL.sub(
        lambda url: url[1] + url[2] if url[1].startswith(("http", "ws")) else url[1] + HIDDEN, text
    )
    return _KEY_OR_PHONE.sub(HIDDEN, text)[:max_chars]
