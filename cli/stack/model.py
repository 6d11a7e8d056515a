"""Says which model will answer, and serves the trial model when there is no other."""

import asyncio
import socket
from contextlib import AsyncExitStack, suppress

import aiohttp

from cli.output import say
from cli.parts import PYTHON, installed
from cli.stack.supervisor import Child
from runtime.lifeline import tethered
from runtime.process import NO_TELEMETRY
from runtime.settings import Settings
from workers.llm.providers import find_providers
from workers.llm.routing import HOW_TO_ADD

LOAD_S = 300


async def provide_model(settings: Settings, stack: AsyncExitStack) -> dict[str, str]:
    """The environment that the llm worker needs."""
    providers, routes = find_providers(settings)
    if providers:
        for place, name in enumerate(routes["default"]):
            provider, variable = providers[name], providers[name].settings.api_key_env
            key = (
                ""
                if not variable
                else f", key from {variable}"
                if provider.key
                else f", but {variable} is not set"
            )
            say(f"{'Then:  ' if place else 'Model: '} {name} ({provider.settings.model}{key})")
        return {}
    if settings.llm.trial and installed("local"):
        say(f"Model:  no provider key found, so {settings.llm.trial_model} runs locally.")
        say(f"        It is only for trying things out, and never serves OpenClaw. {HOW_TO_ADD}")
        if url := await _serve_trial(settings.llm.trial_model, stack):
            return {"CLAWYARD_LLM__TRIAL_URL": url}
        say("        The trial model could not be started; the cause is above.")
    say(f"Model:  none. {HOW_TO_ADD}")
    return {}


async def _serve_trial(model: str, stack: AsyncExitStack) -> str | None:
    async with tethered([*PYTHON, "cli.stack.download", model]) as download:
        if await download.wait():
            return None
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = str(placeholder.getsockname()[1])
    command = [*PYTHON, "cli.stack.trial", "serve", model, "--host", "127.0.0.1", "--port", port]
    quiet = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1", "TRANSFORMERS_VERBOSITY": "error"}
    server = Child("trial model", [*command, "--log-level", "error"], quiet | NO_TELEMETRY)
    stack.push_async_callback(server.stop, 5)
    with suppress(TimeoutError):
        async with asyncio.timeout(LOAD_S), aiohttp.ClientSession() as session:
            while not server.restarts:
                with suppress(aiohttp.ClientError):
                    async with session.get(f"http://127.0.0.1:{port}/health", raise_for_status=True):
                        return f"http://127.0.0.1:{port}/v1"
                await asyncio.sleep(0.2)
    await server.stop(0)
    return None
