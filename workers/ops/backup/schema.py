"""What a database holds, asked of the database itself, since it may be of another release."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import sqlalchemy as sa

from runtime.database import MIGRATIONS

if TYPE_CHECKING:
    from alembic.script import ScriptDirectory

VERSIONS = "alembic_version"


def revisions(connection: sa.Connection) -> list[str]:
    """The newest migration that each area has had."""
    if not sa.inspect(connection).has_table(VERSIONS):
        return []
    return sorted(connection.scalars(sa.select(sa.column("version_num")).select_from(sa.table(VERSIONS))))


def _migrations() -> "ScriptDirectory":
    # Imported here, so that a backup of SQLite does without Alembic.
    from alembic.script import ScriptDirectory

    return ScriptDirectory(MIGRATIONS)


def heads() -> list[str]:
    """The revisions of an up-to-date database."""
    return sorted(_migrations().get_heads())


def unknown(found: Sequence[str]) -> list[str]:
    """The revisions that only a newer release has."""
    known = {script.revision for script in _migrations().walk_revisions()}
    return [revision for revision in found if revision not in known]


def tables(connection: sa.Connection) -> list[sa.Table]:
    """Each comes after those that it refers to."""
    found = sa.MetaData()
    found.reflect(connection, only=lambda name, _: name != VERSIONS)
    return found.sorted_tables


def count_rows(connection: sa.Connection) -> dict[str, int]:
    return {
        name: connection.execute(sa.select(sa.func.count()).select_from(sa.table(name))).scalar_one()
        for name in sa.inspect(connection).get_table_names()
        if name != VERSIONS
    }
