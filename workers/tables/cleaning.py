"""From a file to its cleaned copy."""

import re
from pathlib import PurePath

from runtime.settings.tables import TableSettings
from schemas.tables import DEFAULT_OPERATIONS, Cleaned, CleanOptions, CleanRequest, Operation
from workers.tables.formats import read_table
from workers.tables.operations import OPERATIONS
from workers.tables.report import Journal
from workers.tables.table import Table


def clean(request: CleanRequest, limits: TableSettings) -> Cleaned:
    table = read_table(request, request.options, limits)
    rows_before = table.rows
    operations = [name for name in OPERATIONS if name in (request.options.ops or DEFAULT_OPERATIONS)]
    _check_columns(table, request.options, operations)
    while True:
        done = len(table.rewrites), len(table.removals)
        for name in operations:
            OPERATIONS[name].run(table, request.options)
        # A guess rests on the rest of its column, so it is made again until a second cleaning finds nothing.
        if {*operations} <= {*DEFAULT_OPERATIONS} or done == (len(table.rewrites), len(table.removals)):
            break
    if table.outline.has_totals and table.removals:
        table.note("Rows were removed above the totals. A total that is typed in, not a formula, is now off.")
    content = table.grid.write(table.edits()) if table.rewrites or table.removals else request.content
    journal, path = Journal(table), PurePath(request.name)
    stem = re.sub(r"_cleaned$", "", path.stem) or "table"
    return Cleaned(
        name=f"{stem}_cleaned{path.suffix or '.' + table.grid.layout.format}",
        content=content,
        report=journal.report(operations, rows_before),
        changes=journal.changes(request.changes_as),
        changes_name=f"{stem}_changes.csv",
    )


def _check_columns(table: Table, options: CleanOptions, operations: list[Operation]) -> None:
    for operation, names in [
        ("fix_dates", options.fix_date_cols),
        ("fix_case", options.fix_case_cols),
        ("fill_missing", options.fill_cols),
        ("dedup_near", options.ignore_cols),
    ]:
        table.find(names)
        if names and operation not in operations:
            table.note(f"Columns are named for {operation}, which did not run. Add it to ops.")
