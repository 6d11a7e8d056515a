"""What any worker can do for a session, but for its turns: open, load, route, report on and stop it."""

from contextlib import suppress
from functools import partial

from runtime.database import Database
from runtime.jobs import Jobs
from runtime.presence import present
from runtime.settings.agents import AcpSettings
from runtime.wire import encode
from schemas.agents import (
    INTERRUPT,
    RUN_TURN,
    Bid,
    Choice,
    Exchange,
    Interruption,
    NewSession,
    Offers,
    Reopening,
    Report,
    Route,
    SessionRef,
    SessionView,
    Stop,
    Task,
    Wish,
    text_of,
)
from schemas.base import Empty
from schemas.errors import NotFound, NoWorker, Unavailable
from workers.agents import routing
from workers.agents.catalog import Catalog, offers_in, place
from workers.agents.classifier import classify
from workers.agents.store import reports, sessions, turns
from workers.agents.store.sessions import Session


class Desk:
    def __init__(self, settings: AcpSettings, database: Database, jobs: Jobs, catalog: Catalog) -> None:
        self._settings, self._database, self._jobs, self._catalog = settings, database, jobs, catalog

    async def offers(self, _: Empty) -> Offers:
        return Offers(offers=offers_in(await self._catalog.bids()))

    async def resolve(self, task: Task) -> Route:
        return await self.route(task, await self._catalog.bids())

    async def open(self, wanted: NewSession) -> SessionView:
        """Makes a session ahead of its first prompt, and refuses now what would fail then."""
        bids, session = await self._catalog.bids(wanted.directory), Session.new(wanted)
        route = await self._vetted(wanted.provider, wanted.directory, bids)
        session = session.routed(route) if wanted.provider else session
        await self._database.write(sessions.create, session)
        return SessionView(offers=offers_in(bids), provider=session.provider)

    async def load(self, wanted: Reopening) -> SessionView:
        session = await self._known(wanted)
        if wanted.mcp_servers is not None:
            await self._database.write(sessions.change, session.key, mcp_servers=encode(wanted.mcp_servers))
        history = await self._database.read(reports.history, session.key)
        return SessionView(
            offers=offers_in(await self._catalog.bids()),
            provider=session.provider,
            history=[Exchange(asked=text_of(prompt), answered=answer) for prompt, answer in history],
        )

    async def choose(self, choice: Choice) -> Empty:
        session = await self._known(choice)
        if choice.provider != session.provider:
            bids = await self._catalog.bids(session.directory)
            route = await self._vetted(choice.provider, session.directory, bids)
            target = route.target if choice.provider else None
            await self._database.write(sessions.choose, session.key, target, choice.provider)
        return Empty()

    async def stop(self, stop: Stop) -> Empty:
        session, ids = await self._database.write(turns.call_off, stop.session, stop.how)
        if session and session.holder and (ids or stop.how != "cancel"):
            interruption = Interruption(key=session.key, turns=ids, how=stop.how)
            with suppress(NoWorker):  # If it is still there, it finds the marks in the database.
                await self._jobs.call(INTERRUPT, interruption, queue=session.holder)
        return Empty()

    async def report(self, ref: SessionRef) -> Report:
        return await self._database.read(reports.report, ref.session)

    async def recover(self) -> None:
        holders = set(await self._database.read(turns.busy_holders)) - {RUN_TURN.queue}
        presence = await present(self._jobs.broker, holders) if holders else {}
        if gone := [queue for queue, there in presence.items() if not there]:
            await self._database.write(turns.disown, gone)

    async def route(self, task: Task, bids: list[Bid]) -> Route:
        habit = await self._database.read(sessions.habit, task.directory) if task.directory else None
        classifier = partial(classify, self._jobs) if self._settings.ask_model else None
        return await routing.resolve(task, offers_in(bids), habit, self._settings.rules, classifier)

    async def _vetted(self, provider: str, directory: str, bids: list[Bid]) -> Route:
        route = await self.route(Task(text="", directory=directory, wish=Wish(provider=provider)), bids)
        if route.problem:
            raise Unavailable(route.problem, code="provider_unavailable")
        place(bids, route)
        return route

    async def _known(self, ref: SessionRef) -> Session:
        if not (session := await self._database.read(sessions.find, ref.session)):
            raise NotFound("There is no such session: it was closed, or never started.")
        return session
