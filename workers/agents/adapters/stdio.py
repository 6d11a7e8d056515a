"""Any agent that speaks ACP on standard input and output. Each session has a process of its own."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from runtime.settings import Settings
from schemas.agents import AgentFailed, Offer, Route
from workers.agents.adapters.acp_client import AcpClient
from workers.agents.adapters.pipe import spawn
from workers.agents.adapters.presets import Launch, launch_of
from workers.agents.lane import Lane
from workers.agents.store.sessions import Session
from workers.agents.workspace import Workspace


class StdioAdapter:
    def __init__(self, settings: Settings) -> None:
        self.lane = Lane(settings.acp.max_live, settings.acp)
        self._settings, self._workspace = settings, Workspace(settings)
        self._launches = {
            name.lower(): launch_of(name.lower(), agent, settings) for name, agent in settings.agents.items()
        }

    def serves(self, route: Route) -> bool:
        return route.target == "agent" and route.provider in self._launches

    async def offers(self) -> list[Offer]:
        # Starting an agent takes seconds and hundreds of megabytes, so the probe only looks for it.
        return [
            Offer(id=name, label=launch.label, target="agent", native=True, problem=problem_of(name, launch))
            for name, launch in self._launches.items()
        ]

    @asynccontextmanager
    async def open(self, session: Session) -> AsyncIterator[AcpClient]:
        launch, patience_s = self._launches[session.provider], self._settings.acp.start_s
        if problem := problem_of(session.provider, launch):
            raise AgentFailed(problem, code="provider_unavailable")
        directory = self._workspace.directory(session.directory)
        with TemporaryDirectory(prefix="attachments-") as attachments:
            client = AcpClient(launch, directory, Path(attachments))
            async with spawn(launch, directory, Path(attachments), client.receive) as pipe:
                try:
                    async with asyncio.timeout(patience_s):
                        await client.start(pipe, session)
                except TimeoutError:
                    raise AgentFailed(
                        f"The agent did not start in {patience_s:g} s.", code="agent_silent"
                    ) from None
                yield client


def problem_of(name: str, launch: Launch) -> str:
    if not launch.command:
        return f"agents.{name} needs a command or a preset."
    if "/" in launch.command[0] and not launch.command[0].startswith("/"):
        return f"agents.{name}.command needs an absolute path."
    if not shutil.which(launch.command[0], path=launch.env.get("PATH")):
        return f"The program of agents.{name} is not installed, or not on the worker's PATH."
    return ""
