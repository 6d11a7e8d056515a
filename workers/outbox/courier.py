"""Takes messages in, and carries them to their channels."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from runtime.broker import Broker
from runtime.database import Database
from runtime.logs import log
from runtime.process import nap, repeat
from runtime.settings import Settings
from runtime.settings.live import LiveSettings
from schemas.errors import BrokerUnavailable, ClawyardError, DatabaseUnavailable
from schemas.watchers import ChannelFailure, OutboxState
from workers.lease import lease
from workers.outbox import store
from workers.outbox.channels import Queued, Refused, addresses, label_of, open_channel
from workers.outbox.quiet import awake_since
from workers.outbox.store import Letter
from workers.outbox.text import inert, split

# A message of this worker goes at once. The look is for retries, and for what other processes wrote.
LOOK_S = 10
# Messages sent from a backlog before the next look for a critical one.
BETWEEN_LOOKS = 10
LONGEST_PAUSE_S = 900


class Outbox:
    """Any number of workers may have one. A channel is served by one of them at a time."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        broker: Broker,
        on_duty: Callable[[], bool] = lambda: False,
    ) -> None:
        """Redis hands out the turns. While it is away, the one worker `on_duty` sends what is critical."""
        self._on_duty = on_duty
        self._live, self._database, self._broker = LiveSettings(settings), database, broker
        self._wanted = asyncio.Event()
        self._rounds: dict[str, asyncio.Task[None]] = {}

    def post(
        self,
        connection: sa.Connection,
        topic: str,
        text: str,
        *,
        critical: bool = False,
        avoid: str | None = None,
        key: str | None = None,
    ) -> bool:
        """Writes a plain-text message in the caller's transaction. False means that it has no channel.

        A critical one ignores quiet hours. `avoid` is the start of the addresses to pass over, such as
        `openclaw://whatsapp`. A job that may run again after a crash gives a `key` of up to 32 characters.
        """
        if routed := bool(addresses(self._live.current(), topic)):
            store.add(connection, topic, inert(text), critical, avoid, key)
        return routed

    def wake(self) -> None:
        """Call this after the commit, so that `keep_draining` does not wait for its next look."""
        self._wanted.set()

    async def keep_draining(self) -> None:
        """For `worker.background`."""
        await repeat(LOOK_S, self._keep_looking)

    async def state(self) -> OutboxState:
        settings, now = self._live.current(), datetime.now(UTC)
        letters = [one for one in await self._database.read(store.waiting) if not _delivered(one, settings)]
        awake = awake_since(settings, now) or now
        since = [one.created_at if one.critical else max(one.created_at, awake) for one in letters]
        in_use = {label_of(url) for urls in settings.notify.values() for url in urls}
        return OutboxState(
            pending=len(letters),
            oldest_age_s=(now - min(since, default=now)).total_seconds(),
            failures=[one for one in await self._database.read(store.failures) if one.channel in in_use],
        )

    async def _keep_looking(self) -> None:
        while True:
            self._wanted.clear()
            await self._start_rounds()
            await nap(min(LOOK_S, self._live.current().delivery.retry_s), self._wanted)

    async def _start_rounds(self) -> None:
        """Each channel has a task of its own, so that a slow one holds up no other."""
        settings, letters = self._live.current(), await self._database.read(store.waiting)
        if any(_finished(letter, settings) for letter in letters):
            await self._database.write(self._tidy)
        for url in {url for urls in settings.notify.values() for url in urls} - set(self._rounds):
            if _due(letters, url, settings):
                self._rounds[url] = asyncio.create_task(self._round(url))

    async def _round(self, url: str) -> None:
        settings = self._live.current()
        turn = lease(self._broker, f"outbox:{label_of(url)}", settings.queues.lost_after_s)
        try:
            async with AsyncExitStack() as held:
                try:
                    ours, which = await held.enter_async_context(turn), store.waiting
                except BrokerUnavailable:
                    ours, which = self._on_duty(), store.critical
                while ours and (letters := _due(await self._database.read(which), url, settings)):
                    for letter in letters[:BETWEEN_LOOKS]:
                        if not await self._deliver(letter, url, settings):
                            return
        except ClawyardError as error:
            log.warning("the outbox is interrupted", cause=error.code)
        finally:
            del self._rounds[url]

    async def _deliver(self, letter: Letter, url: str, settings: Settings) -> bool:
        label = label_of(url)
        progress = letter.on(label)
        try:
            channel = await open_channel(url, settings)
            parts = split(await self._database.read(store.text_of, letter), channel.size)
            while not progress.done:
                trouble = None
                for part in parts[progress.parts_sent :][:1]:
                    # OpenClaw answers a repeated key with its first answer, a refusal included.
                    key = f"{letter.id}-{label[-8:]}-{progress.parts_sent}-{progress.refusals}"
                    try:
                        await channel.send(part, key, letter.critical)
                    except Queued as error:
                        trouble = _failure(label, error)
                progress.parts_sent += 1
                progress.done = progress.parts_sent >= len(parts)
                await self._database.write(store.save, letter, label, trouble)
        except DatabaseUnavailable:
            raise
        except ClawyardError as error:
            pause_s = min(settings.delivery.retry_s * 2 ** min(progress.attempts, 20), LONGEST_PAUSE_S)
            progress.retry_at = datetime.now(UTC) + timedelta(seconds=pause_s)
            progress.attempts += 1
            progress.refusals += isinstance(error, Refused)
            await self._database.write(store.save, letter, label, _failure(label, error))
        return progress.done

    def _tidy(self, connection: sa.Connection) -> None:
        settings = self._live.current()
        finished = [letter for letter in store.waiting(connection) if _finished(letter, settings)]
        store.discard(connection, finished)
        if lost := sum(not _delivered(letter, settings) for letter in finished):
            log.error("gave up on messages", count=lost)


def _failure(label: str, error: ClawyardError) -> ChannelFailure:
    log.warning("a message could not be sent", channel=label, cause=error.code)
    return ChannelFailure(channel=label, error=error.message, attempts=1, queued=isinstance(error, Queued))


def _due(letters: list[Letter], url: str, settings: Settings) -> list[Letter]:
    now, label = datetime.now(UTC), label_of(url)
    awake = awake_since(settings, now)
    return [
        letter
        for letter in letters
        if (letter.critical or awake)
        and not letter.on(label).done
        and (letter.on(label).retry_at or now) <= now
        and url in addresses(settings, letter.topic, letter.avoid)
    ]


def _delivered(letter: Letter, settings: Settings) -> bool:
    # Channels are looked up late, so that a waiting message follows a corrected address.
    urls = addresses(settings, letter.topic, letter.avoid)
    return bool(urls) and all(letter.on(label_of(url)).done for url in urls)


def _finished(letter: Letter, settings: Settings) -> bool:
    age = datetime.now(UTC) - letter.created_at
    return age > timedelta(days=settings.delivery.give_up_after_days) or _delivered(letter, settings)
