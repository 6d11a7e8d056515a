"""The commands' client of the ingress. It uses the standard library, which loads fastest."""

import http.client
import json
import os
import select
import socket
from collections.abc import Iterator
from io import BufferedReader
from typing import Any
from urllib.parse import urlencode, urlsplit

from runtime.home import DEFAULT_PORT, home_folder, owner_token
from schemas.errors import ClawyardError, Unavailable


def base_url() -> str:
    if url := os.environ.get("CLAWYARD_URL"):
        return url.rstrip("/")
    # The ingress leaves its address here, which spares every command from reading the settings.
    noted = home_folder() / "url"
    if "CLAWYARD_PORT" not in os.environ and noted.exists():
        return noted.read_text()
    return f"http://127.0.0.1:{os.environ.get('CLAWYARD_PORT') or DEFAULT_PORT}"


def request(
    method: str,
    path: str,
    body: Any = None,
    *,
    query: dict[str, Any] | None = None,
    headers: dict[str, str] | None = None,
    timeout: float | None = None,
) -> http.client.HTTPResponse:
    """Sends bytes and files as they are, and anything else as JSON. A refusal is raised."""
    url = urlsplit(base_url())
    dial = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    sent = {"Authorization": f"Bearer {owner_token(home_folder())}"}
    if isinstance(body, bytes | BufferedReader):
        sent["Content-Type"] = "application/octet-stream"
    elif body is not None:
        body, sent["Content-Type"] = json.dumps(body).encode(), "application/json"
    if given := {name: value for name, value in (query or {}).items() if value is not None}:
        path += "?" + urlencode(given, doseq=True)
    try:
        connection = dial(url.netloc, timeout=timeout)
        if isinstance(body, BufferedReader):
            # A pipe has no size, and then the body goes in chunks.
            sent |= {"Content-Length": str(size)} if (size := os.fstat(body.fileno()).st_size) else {}
            body = _until_answered(body, connection)
        connection.request(method, url.path + path, body, sent | (headers or {}))
        response = connection.getresponse()
    except (OSError, http.client.HTTPException) as error:
        raise Unavailable(
            f"No answer from {base_url()} ({error}). Start Clawyard with `clawyard up`."
        ) from None
    if response.status >= 400:
        raise _refusal(response)
    return response


def call(method: str, path: str, body: Any = None, **options: Any) -> Any:
    """The JSON of the answer. It takes the options of `request`."""
    with request(method, path, body, **options) as response:
        return json.load(response)


def _until_answered(file: BufferedReader, connection: http.client.HTTPConnection) -> Iterator[bytes]:
    """A file past the limit is refused by its size, so the rest need not be read or sent."""
    while block := file.read(2**20):
        yield block
        # Under TLS, the socket also stirs for the protocol's own messages.
        if type(connection.sock) is socket.socket and select.select([connection.sock], [], [], 0)[0]:
            return


def _refusal(response: http.client.HTTPResponse) -> ClawyardError:
    try:
        error = json.load(response)["error"]
        return ClawyardError(error["message"], code=error["code"], status=response.status)
    except (ValueError, KeyError, TypeError):
        return ClawyardError(
            f"{base_url()} answered {response.status} {response.reason}.", status=response.status
        )
