"""A backup that release 0.1.0 wrote of a running stack, with rows in every table."""

import zipfile
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.care.home import Home
from workers.ops.backup import schema, snapshot

BACKUP = Path(__file__).with_name("backup-0.1.0.zip")


def rows_of(connection, table, columns):
    chosen = sa.select(*[table.c[name] for name in columns])
    return {repr(tuple(row)) for row in connection.execute(chosen)}


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_every_value_of_a_released_backup_outlasts_the_later_migrations(request, tmp_path, kind):
    url = request.getfixturevalue("postgres").new_database() if kind == "postgresql" else ""
    home = Home(tmp_path / "home", env={"CLAWYARD_DATABASE_URL": url})
    (home.home / "config.yaml").unlink()
    home.run("restore", BACKUP)
    assert (home.token(), list(home.settings().watchers)) == ("a-made-up-owner-token", ["blog"])

    with zipfile.ZipFile(BACKUP) as packed:
        original = Path(packed.extract("clawyard.db", tmp_path))
    with snapshot.opened(original) as old, home.database() as new:
        # A restored copy gets an identity of its own.
        for table in [table for table in schema.tables(old) if table.name != "identity"]:
            today = sa.Table(table.name, sa.MetaData(), autoload_with=new)
            columns = [name for name in table.c.keys() if name in today.c]  # noqa: SIM118
            stored = rows_of(old, table, columns)
            assert stored and stored <= rows_of(new, today, columns), table.name
