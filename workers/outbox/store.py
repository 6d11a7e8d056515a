"""The outbox's rows."""

import secrets
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

import sqlalchemy as sa

from runtime.database import upsert
from runtime.tables.watchers import outbox, outbox_failures, outbox_sends
from schemas.watchers import ChannelFailure


@dataclass
class Progress:
    parts_sent: int = 0
    attempts: int = 0
    refusals: int = 0
    retry_at: datetime | None = None
    done: bool = False


@dataclass
class Letter:
    id: str
    topic: str
    critical: bool
    avoid: str | None
    created_at: datetime
    progress: dict[str, Progress] = field(default_factory=dict)
    """By channel."""

    def on(self, channel: str) -> Progress:
        return self.progress.setdefault(channel, Progress())


def add(
    connection: sa.Connection, topic: str, text: str, critical: bool, avoid: str | None, key: str | None
) -> None:
    values = {"topic": topic, "text": text, "critical": critical, "avoid": avoid}
    insert = upsert(connection, outbox).values(values).on_conflict_do_nothing()
    connection.execute(insert.values(id=key or secrets.token_hex(16), created_at=datetime.now(UTC)))


def waiting(connection: sa.Connection) -> list[Letter]:
    """Critical messages first, then the oldest."""
    columns = [column for column in outbox.c if column.name != "text"]
    found = connection.execute(sa.select(*columns).order_by(outbox.c.critical.desc(), outbox.c.created_at))
    letters = {row.id: Letter(**row._asdict()) for row in found}
    for message_id, channel, *progress in connection.execute(outbox_sends.select()):
        if message_id in letters:
            letters[message_id].progress[channel] = Progress(*progress)
    return list(letters.values())


def critical(connection: sa.Connection) -> list[Letter]:
    return [letter for letter in waiting(connection) if letter.critical]


def text_of(connection: sa.Connection, letter: Letter) -> str:
    return connection.scalar(sa.select(outbox.c.text).where(outbox.c.id == letter.id)) or ""


def save(connection: sa.Connection, letter: Letter, channel: str, failure: ChannelFailure | None) -> None:
    """Books one attempt: the message's progress and the channel's health."""
    if connection.scalar(sa.select(outbox.c.id).where(outbox.c.id == letter.id).with_for_update()):
        values = asdict(letter.on(channel))
        insert = upsert(connection, outbox_sends).values(message_id=letter.id, channel=channel, **values)
        connection.execute(
            insert.on_conflict_do_update(index_elements=["message_id", "channel"], set_=values)
        )
    if failure is None:
        connection.execute(outbox_failures.delete().where(outbox_failures.c.channel == channel))
        return
    news = failure.model_dump() | {"attempts": outbox_failures.c.attempts + 1}
    insert = upsert(connection, outbox_failures).values(failure.model_dump())
    connection.execute(insert.on_conflict_do_update(index_elements=["channel"], set_=news))


def discard(connection: sa.Connection, letters: list[Letter]) -> None:
    connection.execute(outbox.delete().where(outbox.c.id.in_([letter.id for letter in letters])))


def failures(connection: sa.Connection) -> list[ChannelFailure]:
    return [ChannelFailure(**row._asdict()) for row in connection.execute(outbox_failures.select())]
