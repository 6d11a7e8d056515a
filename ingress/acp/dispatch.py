"""Runs a client's request, and puts a failure in the shape of the method's family."""

import secrets

from ingress.acp import standard
from ingress.acp.rpc import Peer, answer
from ingress.acp.xworkmate import shapes
from ingress.acp.xworkmate.relay import Relay
from ingress.acp.xworkmate.sessions import Sessions
from ingress.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, PARSE_ERROR, UNKNOWN_METHOD, Json, RpcError
from runtime import context
from runtime.logs import log, whereabouts
from schemas.errors import ClawyardError


def require_method(message: Json) -> Json:
    if not isinstance(message.get("method"), str) or not message["method"]:
        raise RpcError(PARSE_ERROR, "The message has no `method`.")
    return message


class Dispatcher:
    def __init__(self, peer: Peer, acp: standard.Standard | None = None) -> None:
        """The standard family sends requests of its own, so only a socket has it."""
        self._standard = acp.methods if acp else {}
        self._methods = Sessions(peer).methods | Relay(peer).methods | self._standard
        self._lasting = peer.lasting

    async def run(self, message: Json) -> list[bytes]:
        """The response, or nothing for a notification."""
        if self._lasting:
            context.request_id.set(secrets.token_hex(8))
        is_standard = message["method"] in self._standard
        outcome: Json | RpcError
        try:
            outcome = await self._call(message["method"], message.get("params"))
        except RpcError as error:
            outcome = error
        except ClawyardError as error:
            outcome = (
                standard.rpc_error(error) if is_standard else shapes.rpc_error(error.code, error.message)
            )
        except Exception as error:
            log.error("an ACP method crashed", cause=whereabouts(error))
            outcome = RpcError(INTERNAL_ERROR, ClawyardError().message)
        return [] if message.get("id") is None else [answer(message["id"], outcome, legacy=not is_standard)]

    async def _call(self, name: str, params: object) -> Json:
        if name not in self._methods:
            raise RpcError(UNKNOWN_METHOD, f"unknown method: {name[:200]}")
        if not isinstance(params, dict | None):
            raise RpcError(INVALID_PARAMS, "`params` must be an object.")
        return await self._methods[name](params or {})
