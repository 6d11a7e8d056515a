import asyncio
import re
from contextlib import suppress

from aiohttp import web

from ingress.acp.connection import LINES, Connection
from ingress.acp.dispatch import Dispatcher, require_method
from ingress.acp.rpc import VERSION, Peer, answer, decode, event
from ingress.auth import identify, unguarded
from ingress.jsonrpc import INVALID_REQUEST, Json, RpcError
from ingress.web import JOBS, MAX_BODY_BYTES, SETTINGS, STOPPING, read_body, respond
from schemas.errors import TooLarge, Unauthorized

routes = web.RouteTableDef()

UNAUTHORIZED, FORBIDDEN_ORIGIN = -32001, -32003
KEEPALIVE_S = 20
EVENT_STREAM = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


@routes.get("/acp")
@unguarded
async def acp_socket(request: web.Request) -> web.StreamResponse:
    """A WebSocket for standard ACP and XWorkmate's methods; `?provider=` picks one for new ACP sessions."""
    if (refusal := _turn_away(request)) is not None:
        return refusal
    # Deflating each small update would cost more than sending it.
    socket = web.WebSocketResponse(
        max_msg_size=MAX_BODY_BYTES, compress=False, heartbeat=120, decode_text=False, protocols=[LINES]
    )
    writer = await socket.prepare(request)
    connection = Connection(socket, writer, request.app[JOBS], request.query.get("provider", ""))
    await connection.serve(request.app[STOPPING])
    return socket


@routes.post("/acp/rpc")
@unguarded
async def acp_rpc(request: web.Request) -> web.StreamResponse:
    """One of XWorkmate's JSON-RPC methods, answered as JSON or, if accepted, as server-sent events."""
    if (refusal := _turn_away(request)) is not None:
        return refusal
    try:
        message = require_method(decode((await read_body(request)).removeprefix(b"\xef\xbb\xbf")))
    except RpcError as error:
        return _refusal(request, 400, error)
    except TooLarge as error:
        return _refusal(request, error.status, RpcError(INVALID_REQUEST, error.message))
    if "text/event-stream" in request.headers.get("Accept", ""):
        return await _stream(request, message)
    if answers := await Dispatcher(Peer(request.app[JOBS], _discard)).run(message):
        return web.Response(body=answers[0], content_type="application/json", headers=_cors(request))
    return web.Response(status=204, headers=_cors(request))


@routes.route("*", "/acp/rpc")
@unguarded
async def acp_rpc_other_verbs(request: web.Request) -> web.Response:
    """A browser's preflight gets 204, and any other verb 405."""
    if request.method != "OPTIONS":
        response = _refusal(request, 405, RpcError(INVALID_REQUEST, "Use POST."))
        response.headers["Allow"] = "POST, OPTIONS"
        return response
    return web.Response(status=204, headers=_cors(request))


@routes.get("/api/ping")
async def ping(_request: web.Request) -> web.Response:
    """Lets the XWorkmate app check its address and token."""
    return respond({"status": "ok", "commit": "", "version": VERSION, "buildDate": ""})


async def _stream(request: web.Request, message: Json) -> web.StreamResponse:
    # The headers go first, because the app's time limit is on them.
    response = web.StreamResponse(headers=EVENT_STREAM | _cors(request))
    await response.prepare(request)

    async def send(messages: list[bytes]) -> None:
        with suppress(ConnectionError):  # The handler is about to be cancelled.
            await response.write(b"".join([b"data: %b\n\n" % message for message in messages]))

    async def keep_alive() -> None:
        while True:
            await asyncio.sleep(KEEPALIVE_S)
            await send([event("xworkmate.bridge.keepalive", {"intervalMs": KEEPALIVE_S * 1000})])

    peer = Peer(request.app[JOBS], send)
    peer.spawn(keep_alive())
    try:
        answers = await Dispatcher(peer).run(message)
    finally:
        peer.leave()
    await send([*answers, b"[DONE]"])
    return response


async def _discard(_messages: list[bytes]) -> None:
    pass


def _turn_away(request: web.Request) -> web.Response | None:
    if "Origin" in request.headers and not _origin_allowed(request):
        return _refusal(request, 403, RpcError(FORBIDDEN_ORIGIN, "This origin is not in acp.origins."))
    if (role := identify(request)) != "owner":
        cause = f"The {role} token cannot run agents. Use the owner's." if role else Unauthorized().message
        return _refusal(request, 403 if role else 401, RpcError(UNAUTHORIZED, cause))
    return None


def _origin_allowed(request: web.Request) -> bool:
    origin = request.headers.get("Origin", "")
    any_port = re.sub(r":[0-9]+$", "", origin) + ":*"
    return not {origin, any_port}.isdisjoint(request.app[SETTINGS].acp.origins)


def _cors(request: web.Request) -> dict[str, str]:
    if not _origin_allowed(request):
        return {"Vary": "Origin"}
    return {
        "Vary": "Origin",
        "Access-Control-Allow-Origin": request.headers["Origin"],
        "Access-Control-Allow-Methods": "POST, OPTIONS, GET",
        "Access-Control-Allow-Headers": "Authorization, Content-Type, Accept",
        "Access-Control-Max-Age": "600",
    }


def _refusal(request: web.Request, status: int, error: RpcError) -> web.Response:
    body = answer(None, error)
    return web.Response(body=body, status=status, content_type="application/json", headers=_cors(request))
