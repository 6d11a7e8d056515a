"""The aiohttp application and its server."""

import asyncio
import gc
import secrets

from aiohttp import web
from redis.exceptions import RedisError

from ingress.auth import TOKENS, guard, tokens_of
from ingress.openapi import route_tables
from ingress.stalls import drop_stalled_clients
from ingress.web import JOBS, MAX_BODY_BYTES, SETTINGS, STOPPING, Handler, respond
from runtime import context
from runtime.home import owner_token, write_private
from runtime.jobs import Jobs
from runtime.logs import log, whereabouts
from runtime.presence import announce
from runtime.process import binding
from runtime.settings import Settings
from schemas.chat import CHAT
from schemas.errors import BrokerUnavailable, ClawyardError


@web.middleware
async def _front_door(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Gives the request its id, checks its token, and puts every failure in OpenAI's shape."""
    context.request_id.set(secrets.token_hex(8))
    try:
        guard(request)
        response = await handler(request)
        if request.method != "GET":  # Polls would flood the log. The delay lets the answer go out first.
            asyncio.get_running_loop().call_later(0.1, _log_answer, _route_of(request), response.status)
        return response
    except ClawyardError as error:
        return _refusal(request, error)
    except RedisError:
        return _refusal(request, BrokerUnavailable())
    except web.HTTPError as error:
        code = error.reason.lower().replace(" ", "_")
        message = f"{error.reason}: {request.method} {request.rel_url.raw_path}"
        response = _refusal(request, ClawyardError(message, code=code, status=error.status))
        if allowed := error.headers.get("Allow"):
            response.headers["Allow"] = allowed
        return response
    except ConnectionError:
        return web.Response(status=499)  # The client has left, so nobody reads this.
    except Exception as error:
        log.error("a route crashed", cause=whereabouts(error))
        return _refusal(request, ClawyardError())


def _route_of(request: web.Request) -> str | None:
    """The route's pattern, since a path can hold a person's name."""
    resource = request.match_info.route.resource
    return resource.canonical if resource is not None else None


def _log_answer(route: str | None, status: int) -> None:
    log.info("answered", route=route, status=status)


def _refusal(request: web.Request, error: ClawyardError) -> web.Response:
    log.info("refused", route=_route_of(request), status=error.status, code=error.code)
    response = respond(error.to_openai(), error.status)
    if error.retry_after:
        response.headers["Retry-After"] = str(error.retry_after)
    return response


async def _stamp(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers["X-Request-Id"] = context.request_id.get() or ""
    response.headers["X-Content-Type-Options"] = "nosniff"


async def serve(settings: Settings, stopping: asyncio.Event) -> None:
    async with Jobs(settings) as jobs:
        app = web.Application(middlewares=[_front_door], client_max_size=MAX_BODY_BYTES)
        app[JOBS], app[SETTINGS], app[TOKENS] = jobs, settings, tokens_of(owner_token(settings.home))
        app[STOPPING] = stopping
        app.on_response_prepare.append(_stamp)
        for routes in route_tables().values():
            app.add_routes(routes)
        # With handler_cancellation, a client that hangs up cancels its job.
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=settings.queues.drain_s
        )
        await runner.setup()
        with binding(settings):
            await web.TCPSite(runner, settings.bind, settings.port, backlog=1024).start()
        reaper = asyncio.create_task(drop_stalled_clients(runner, jobs.timeout_of(CHAT)))
        write_private(settings.home / "url", settings.url)
        gc.freeze()
        log.info("ready", url=settings.url)
        async with announce(jobs.broker, ["ingress"], settings.queues):
            await stopping.wait()
        reaper.cancel()
        await runner.cleanup()
