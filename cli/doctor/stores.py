"""Redis, the database, Chroma and the search index."""

import asyncio
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from typing import Any

import sqlalchemy as sa
from redis.exceptions import ResponseError

from cli.doctor.exam import PATIENCE_S, Exam, Fail, Skip, Warn
from cli.parts import PYTHON
from cli.stack.broker import choose_broker
from runtime.broker import OUTAGES, Broker
from schemas.errors import DatabaseUnavailable, SetupError
from workers.ops.backup import schema, snapshot
from workers.ops.backup.workspace import database_of

RESTORE = "Stop Clawyard and run `clawyard restore FILE --replace` with your newest backup."


def redis(exam: Exam) -> str:
    broker, command = choose_broker(exam.settings)
    if not command or exam.supervised:
        try:
            config = asyncio.run(_redis_config(exam.settings.broker_url))
        except OUTAGES as error:
            fix = "Restart Clawyard." if command else "Start that server, or correct `redis_url`."
            raise Fail(f"There is no answer from {broker}: {error}", fix) from None
        if not command and (config.get("save") or config.get("appendonly") == "yes"):
            raise Warn(
                "Your Redis saves to disk, and with that the chats and photos that are in flight.",
                'Start it with `--save "" --appendonly no`.',
            )
    if command and command[0] == PYTHON[0]:
        raise Warn("Without redis-server, a slower stand-in serves the queues.", "Run `make redis`.")
    return f"The broker is {broker}."


async def _redis_config(url: str) -> dict[str, Any]:
    broker = Broker(url)
    try:
        await broker.redis.ping()
        with suppress(ResponseError):  # A hosted Redis keeps its settings to itself.
            return {key: (await broker.redis.config_get(key)).get(key) for key in ("save", "appendonly")}
        return {}
    finally:
        await broker.close()


def database(exam: Exam) -> str:
    exam.require_database()
    try:
        with database_of(exam.settings) as opened, opened.transaction(write=False) as connection:
            if not opened.is_sqlite:
                return f"PostgreSQL {connection.exec_driver_sql('SHOW server_version').scalar()} answers."
            damage = snapshot.damage(connection)
    except (DatabaseUnavailable, SetupError) as error:
        raise Fail(error.message, "Start the database's server, or correct `database_url`.") from None
    except sa.exc.DatabaseError as error:
        damage = str(error.orig)
    if damage:
        raise Fail(f"The database is damaged: {damage}.", RESTORE)
    return "The SQLite file passes its integrity check."


def migrations(exam: Exam) -> str:
    with exam.connection() as connection:
        found = schema.revisions(connection)
    if newer := schema.unknown(found):
        raise Fail(f"A newer Clawyard wrote the database ({newer[0]}).", f"Upgrade this one. Or: {RESTORE}")
    if due := [head for head in schema.heads() if head not in found]:
        raise Warn(f"These migrations have yet to run: {', '.join(due)}.", "Back up, then restart Clawyard.")
    return "The database is up to date."


def chroma(exam: Exam) -> str:
    if not (url := exam.settings.chroma_url):
        raise Skip("Chroma runs inside the kb worker.")
    try:
        urllib.request.urlopen(f"{url.rstrip('/')}/api/v2/heartbeat", timeout=PATIENCE_S).close()  # noqa: S310
    except (OSError, HTTPException, ValueError) as error:
        fix = "Start it with `chroma run`, or correct `chroma_url`."
        raise Fail(f"The Chroma server does not answer: {error}", fix) from None
    return "The Chroma server answers."


def index(exam: Exam) -> str:
    stats = exam.ask("/v1/kb/stats")
    if stats["problem"]:
        raise Fail(f"Indexing is held up. {stats['problem']}", "It goes on by itself once that is put right.")
    if stats["pending"] and stats["lag_s"] > exam.settings.ops.watchdog.index_lag_s:
        raise Warn(
            f"{stats['pending']:,} documents wait for indexing.",
            "After an import or a restore that takes a while. If the number does not fall, read the log.",
        )
    return f"{stats['documents']:,} documents, of which {stats['pending']:,} wait for indexing."
