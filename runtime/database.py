"""The database: SQLite in the home folder, or PostgreSQL across hosts."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from runtime.settings import Settings
from schemas.errors import DatabaseUnavailable, SetupError

P = ParamSpec("P")
T = TypeVar("T")

MIGRATIONS = Path(__file__).parent / "migrations"
_MIGRATION_LOCK = 0x636C6177


class UtcTime(sa.TypeDecorator[datetime]):
    """A moment in time. It is zone-aware on both databases, although SQLite stores no zone."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


class Database:
    def __init__(self, settings: Settings) -> None:
        try:
            url = sa.make_url(
                settings.database_url or sa.URL.create("sqlite", database=str(settings.home / "clawyard.db"))
            )
        except sa.exc.ArgumentError:
            raise SetupError("database_url must look like postgresql://USER:PASSWORD@HOST/NAME.") from None
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": 30})
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
            return
        try:
            self.engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                hide_parameters=True,
                pool_pre_ping=True,
                connect_args={"connect_timeout": 5},
            )
        except ImportError:
            raise SetupError("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'.") from None

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[sa.Connection]:
        """Commits at the end of the block. It blocks, so a coroutine uses `read` or `write`."""
        try:
            with self.engine.begin() as connection:
                if self.is_sqlite:
                    # A reader that later writes would fail instead of waiting its turn.
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
        except sa.exc.OperationalError as error:
            cause = str(error.orig).partition("\n")[0]
            raise DatabaseUnavailable(f"The database cannot be used: {cause}") from None

    async def read(
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await asyncio.to_thread(self._run, False, lambda connection: work(connection, *args, **kwargs))

    async def write(
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `work` in one transaction, on a thread, and returns after the commit."""
        return await asyncio.to_thread(self._run, True, lambda connection: work(connection, *args, **kwargs))

    def _run(self, write: bool, work: Callable[[sa.Connection], T]) -> T:
        with self.transaction(write=write) as connection:
            return work(connection)

    def migrate(self) -> None:
        """Brings the schema up to date. Processes that start together take turns."""
        with self.transaction() as connection:
            upgrade(connection)


def upgrade(connection: sa.Connection, revisions: Sequence[str] = ("heads",)) -> None:
    from alembic import command, config, util

    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    if connection.dialect.name != "sqlite":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    try:
        for revision in revisions:
            command.upgrade(alembic, revision)
    except util.CommandError as error:
        raise SetupError(f"The database was written by a newer Clawyard ({error}).") from None


def _prepare_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # `transaction` says BEGIN itself.
    # With secure_delete, a deleted row does not linger in free pages.
    # A Mac's plain fsync lets the disk reorder writes, so a power cut in a checkpoint could corrupt the file.
    for pragma in ("synchronous=FULL", "checkpoint_fullfsync=ON", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
    # SQLite does not wait for a rival that switches a new file to WAL; the rival's switch serves both.
    with suppress(sqlite3.OperationalError):
        connection.execute("PRAGMA journal_mode=WAL")
