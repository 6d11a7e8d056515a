import asyncio
import json
import os
import socket
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Annotated

import typer

from cli.output import say
from cli.parts import PARTS, command_of, installed, require
from cli.stack.broker import await_broker, choose_broker
from cli.stack.model import provide_model
from cli.stack.supervisor import Child
from runtime.broker import Broker
from runtime.home import claim, owner_token
from runtime.presence import announced, present
from runtime.process import binding, run_part
from runtime.settings import Settings
from schemas.errors import BrokerUnavailable, SetupError

# Callers stop before the workers that they wait for, so that running turns can end.
STOP_ORDER = (
    ("ingress", "scheduler"),
    ("ops", "watchers", "agents"),
    ("llm",),
    ("kb", "tables"),
    ("vision",),
)


def command(
    only: Annotated[str, typer.Option(help=f"Start just these, from {','.join(PARTS)}.")] = "",
) -> None:
    """Start the broker, the ingress, the workers and the scheduler, and keep them running."""
    parts = list(dict.fromkeys(only.replace(",", " ").split())) or list(filter(installed, PARTS))
    for part in parts:
        require(part)
    run_part("up", partial(_up, parts))


async def _up(parts: list[str], settings: Settings, stopping: asyncio.Event) -> None:
    async with AsyncExitStack() as stack:
        starting = asyncio.create_task(_start(parts, settings, stack))

        def stop_on_failure(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and task.exception():
                stopping.set()

        starting.add_done_callback(stop_on_failure)
        await stopping.wait()
        starting.cancel()
        await asyncio.wait([starting])
        if not starting.cancelled():
            starting.result()


async def _start(parts: list[str], settings: Settings, stack: AsyncExitStack) -> None:
    _claim_home(settings, stack)
    if "ingress" in parts:
        check_port(settings)
        owner_token(settings.home)
    broker, broker_command = choose_broker(settings)
    say(f"Broker: {broker}")
    if broker_command:
        stack.push_async_callback(Child("redis", broker_command).stop, 5)
    await await_broker(settings, broker)

    environment = {"CLAWYARD_PARTS": json.dumps(parts)}
    if "llm" in parts:
        environment |= await provide_model(settings, stack)
    children = {part: Child(part, command_of(part), environment) for part in parts}
    stack.push_async_callback(_stop, children, settings.queues.drain_s + 10)
    await _await_parts(settings, children)
    _greet(settings, parts)


def _claim_home(settings: Settings, stack: AsyncExitStack) -> None:
    if not stack.enter_context(claim(settings.home / "up.lock")):
        raise SetupError(
            f"Clawyard is already running from {settings.home}. "
            "For a second one, set another CLAWYARD_HOME and CLAWYARD_PORT."
        )


def check_port(settings: Settings) -> None:
    family = socket.AF_INET6 if ":" in settings.bind else socket.AF_INET
    with binding(settings):
        socket.create_server((settings.bind, settings.port), family=family).close()


async def _await_parts(settings: Settings, children: dict[str, Child]) -> None:
    broker = Broker(settings.broker_url)
    try:
        while True:
            with suppress(BrokerUnavailable):
                ours = await announced(broker, [child.pid for child in children.values()])
                if ours and all((await present(broker, children)).values()):
                    return
            await asyncio.sleep(0.1)
    finally:
        await broker.close()


async def _stop(children: dict[str, Child], patience_s: float) -> None:
    for group in STOP_ORDER:
        await asyncio.gather(*[children[part].stop(patience_s) for part in group if part in children])


def _greet(settings: Settings, parts: list[str]) -> None:
    say(f"\nClawyard is running: {', '.join(parts)}")
    for part in PARTS:
        if not installed(part):
            say(f"  The {part} worker is off. `pip install '.[{part}]'` in the checkout adds it.")
    if "ingress" in parts:
        say(f"  URL    {settings.url}")
        say(
            f"  Token  in {'CLAWYARD_TOKEN' if os.environ.get('CLAWYARD_TOKEN') else settings.home / 'token'}"
        )
        say('  Try    clawyard chat "Hello"\n         clawyard connect openclaw\n         clawyard console\n')
