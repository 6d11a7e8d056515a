"""What a check is given, and how it answers.

A check returns a few words on what it found to be well, or raises a `Finding`.
"""

import json
import os
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from http.client import HTTPException
from typing import Any, TypeVar

import sqlalchemy as sa

from cli import client
from cli.service.health import is_up
from runtime.settings import Settings
from schemas.errors import ClawyardError, DatabaseUnavailable, SetupError
from workers.ops.backup import schema
from workers.ops.backup.workspace import database_of

T = TypeVar("T")

PATIENCE_S = 10


class Finding(Exception):
    state: str

    def __init__(self, detail: str, fix: str | None = None) -> None:
        super().__init__(detail)
        self.detail, self.fix = detail, fix


class Fail(Finding):
    """Something does not work."""

    state = "fail"


class Warn(Finding):
    """It works, but it is a risk or slower than it could be."""

    state = "warn"


class Skip(Finding):
    """There is nothing to check, or no way to tell. That is not the same as being well."""

    state = "skip"


class Exam:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.home = settings, settings.home
        self.config_file = self.home / "config.yaml"
        # Until the ingress has noted its address, commands try the default port, which may be another home's.
        known = os.environ.get("CLAWYARD_URL") or (self.home / "url").exists()
        self.url = client.base_url() if known else settings.url

    @cached_property
    def health(self) -> dict[str, Any] | None:
        """What the ingress says of the parts. None means that no Clawyard answers."""
        if self.url != client.base_url():
            return None
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError, ValueError, HTTPException):
            try:
                response = direct.open(f"{self.url}/health", timeout=PATIENCE_S)
            except urllib.error.HTTPError as unwell:
                response = unwell
            with response:
                answer = json.load(response)
            # openclaw-model-bridge answers on the same port and path, with more keys.
            if isinstance(answer, dict) and set(answer) in ({"ok"}, {"ok", "waiting_for"}):
                return answer
        return None

    @cached_property
    def supervised(self) -> bool:
        return is_up(self.home)

    def ask(self, path: str) -> Any:
        """Skips the check when the part that would answer is not running."""
        if self.health is None:
            raise Skip("Clawyard is not running.")
        try:
            return client.call("GET", path, timeout=60)
        except ClawyardError as error:
            if error.code in ("no_worker", "invalid_api_key"):
                raise Skip(error.message) from None
            raise

    def require_database(self) -> None:
        if not self.settings.database_url and not (self.home / "clawyard.db").exists():
            raise Skip("There is no database yet. The first start makes it.")

    @contextmanager
    def connection(self) -> Iterator[sa.Connection]:
        """It skips the check if the database cannot be read, which has a check of its own."""
        self.require_database()
        try:
            with database_of(self.settings) as database, database.transaction(write=False) as connection:
                yield connection
        except (DatabaseUnavailable, SetupError, sa.exc.DatabaseError):
            raise Skip("The database cannot be read.") from None

    def read(self, work: Callable[[sa.Connection], T]) -> T:
        """For a check of what the tables hold."""
        with self.connection() as connection:
            if schema.revisions(connection) != schema.heads():
                raise Skip("The database is not of this release.")
            return work(connection)
