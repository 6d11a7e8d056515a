import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread
from typing import Annotated
from urllib.parse import urlencode

import typer
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection, connect
from websockets.typing import Subprotocol

from cli.client import base_url
from runtime.home import home_folder, owner_token
from schemas.errors import Unauthorized, Unavailable

FINISH = '{"jsonrpc":"2.0","method":"_clawyard/finish"}'
LINES = Subprotocol("clawyard-lines")
# The ingress closes the socket at a larger one, and all of the editor's sessions with it.
MAX_MESSAGE_BYTES = 32 * 2**20


def command(
    provider: Annotated[
        str, typer.Option(help="The provider of new sessions, such as opencode or chat.")
    ] = "auto",
) -> None:
    """Serve the Agent Client Protocol on standard input and output, for an editor or acpx."""
    with _dial(provider) as socket:
        Thread(target=_forward_input, args=[socket], daemon=True).start()
        _forward_output(socket)
    if socket.close_code != CloseCode.NORMAL_CLOSURE:
        raise Unavailable(f"The connection to {base_url()} has ended. Its sessions can be loaded again.")


@contextmanager
def _dial(provider: str) -> Iterator[ClientConnection]:
    url = f"{base_url().replace('http', 'ws', 1)}/acp?{urlencode({'provider': provider})}"
    headers = {"Authorization": f"Bearer {owner_token(home_folder())}"}
    with ExitStack() as stack:
        try:
            socket = stack.enter_context(
                connect(
                    url,
                    additional_headers=headers,
                    subprotocols=[LINES],
                    proxy=None,
                    max_size=None,
                    ping_interval=None,
                )
            )
        except (OSError, WebSocketException) as error:
            if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
                raise Unauthorized(
                    "The token is not the owner's. Check CLAWYARD_TOKEN and CLAWYARD_HOME."
                ) from None
            raise Unavailable(
                f"No answer from {base_url()} ({error}). Start Clawyard with `clawyard up`."
            ) from None
        yield socket


def _forward_output(socket: ClientConnection) -> None:
    with suppress(ConnectionClosed):
        while True:
            _print(socket.recv(decode=False))


def _print(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def _forward_input(socket: ClientConnection) -> None:
    # A reader of its own, since Python cannot exit while a thread is waiting on `sys.stdin`.
    with (
        suppress(ConnectionClosed),
        open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as lines,
    ):
        for line in lines:
            if len(message := line.strip().encode()) >= MAX_MESSAGE_BYTES:
                _refuse(message)
            elif message:
                socket.send(message, text=True)
        socket.send(FINISH)


def _refuse(message: bytes) -> None:
    id = None
    with suppress(ValueError, AttributeError, RecursionError):
        id = json.loads(message).get("id")
    error = {"code": -32600, "message": f"The message is past the limit of {MAX_MESSAGE_BYTES >> 20} MiB."}
    _print(json.dumps({"jsonrpc": "2.0", "id": id, "error": error}).encode())
