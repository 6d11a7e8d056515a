"""The app's methods for the catalog, routing and sessions."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from functools import partial

import orjson

from ingress.acp import turns
from ingress.acp.rpc import VERSION, Method, Peer, event
from ingress.acp.xworkmate import shapes
from ingress.acp.xworkmate.params import RouteParams, SessionParams, TurnParams
from ingress.jsonrpc import Json
from ingress.web import validate
from schemas.agents import LIST_OFFERS, REPORT, RESOLVE, Outcome, SessionRef, TurnEvent
from schemas.base import Empty
from schemas.errors import ClawyardError, NoWorker


class Sessions:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self.methods: dict[str, Method] = {
            "health": self._health,
            "acp.capabilities": self._capabilities,
            "xworkmate.routing.resolve": self._resolve,
            "session.start": partial(self._turn, "session.start"),
            "session.message": partial(self._turn, "session.message"),
            "session.cancel": self._cancel,
            "session.close": self._close,
            "xworkmate.sessions.get": self._get,
        }

    async def _health(self, _: Json) -> Json:
        return {"status": "ok", "version": VERSION, "role": "acp-control-plane"}

    async def _capabilities(self, _: Json) -> Json:
        try:
            return shapes.capabilities((await self._peer.jobs.call(LIST_OFFERS, Empty())).offers)
        except NoWorker as absence:
            return shapes.capabilities([]) | {"unavailableReason": absence.message}

    async def _resolve(self, params: Json) -> Json:
        return shapes.resolution(await self._peer.jobs.call(RESOLVE, validate(RouteParams, params).task()))

    async def _cancel(self, params: Json) -> Json:
        await turns.stop(self._peer, validate(SessionParams, params).session_id, "cancel")
        return {"accepted": True}

    async def _close(self, params: Json) -> Json:
        await turns.stop(self._peer, validate(SessionParams, params).session_id, "forget")
        return {"accepted": True, "closed": True}

    async def _get(self, params: Json) -> Json:
        asked = validate(SessionParams, params)
        report = await self._peer.jobs.call(REPORT, SessionRef(session=asked.session_id))
        if not (turn := report.turn):
            return asked.ids | {"status": "not_found"}
        ending = {"result": shapes.result(turn.id, turn.route, turn.outcome)} if turn.outcome else {}
        state = ending["result"]["status"] if ending else "queued" if turn.waiting else "running"
        task = {
            "turnId": turn.id,
            "state": state,
            "provider": turn.route.provider,
            "target": turn.route.target,
            "kind": shapes.resolved(turn.route)["resolvedExecutionTarget"],
            "updatedAt": turn.updated_at.isoformat(),
        }
        return {
            "status": state,
            "sessionId": asked.session_id,
            "threadId": report.thread,
            "task": task,
            **ending,
        }

    async def _turn(self, method: str, params: Json) -> Json:
        asked = validate(TurnParams, params)
        submission = asked.submission(start=method == "session.start")
        try:
            async with turns.submit(self._peer, submission) as (receipt, events):
                route, ref = receipt.route, receipt.ref
                if not ref:
                    return shapes.unavailable(route)
                if route.target == "gateway":
                    accepted = {"method": method, "acceptedAt": datetime.now(UTC).isoformat()}
                    await self._peer.send([event("xworkmate.bridge.accepted", asked.ids | accepted)])
                ids = asked.ids | {"turnId": ref.turn}
                outcome = await self._relay(ids, events)
        except ClawyardError as error:
            provider = submission.wish.provider
            raise shapes.rpc_error(
                error.code, error.message, None, **asked.ids, providerId=provider
            ) from None
        result = shapes.result(ref.turn, route, outcome)
        await self._notify(ids, [shapes.completed(result)])
        if outcome.state == "failed" and outcome.code != "no_output":
            raise shapes.rpc_error(outcome.code, outcome.error, route, **ids, providerId=route.provider)
        return result

    async def _relay(self, ids: Json, events: AsyncIterator[TurnEvent]) -> Outcome:
        outcome = Outcome(state="failed")
        await self._notify(ids, [shapes.status("started")])
        async for news in events:
            updates = filter(None, map(shapes.update, map(orjson.loads, news.updates.splitlines())))
            await self._notify(ids, [shapes.progress(news.progress)] if news.progress else list(updates))
            outcome = news.outcome or outcome
        return outcome

    async def _notify(self, ids: Json, updates: list[Json]) -> None:
        # The app drops an update that lacks either of its request's ids.
        await self._peer.send([event("session.update", ids | update) for update in updates])
