"""The account of every changed cell and removed row."""

import io

import polars as pl

from schemas.tables import Change, Operation, Report, Step
from workers.tables.grid import frame_of, owners_of
from workers.tables.table import Table
from workers.tables.wording import clip

MAX_NOTES = 12
EXAMPLES = 3
_FIELDS = {"row": pl.UInt32, **dict.fromkeys(["column", "operation", "before", "after"], pl.String)}


def short_notes(notes: list[str]) -> list[str]:
    notes = list(dict.fromkeys(notes))
    more = [f"{len(notes) - MAX_NOTES} more notes are not shown."] if len(notes) > MAX_NOTES else []
    return notes[:MAX_NOTES] + more


class Journal:
    def __init__(self, table: Table) -> None:
        self._table = table
        rows = [_removed_rows(table, *removal) for removal in table.removals]
        self._entries = pl.concat(
            [pl.DataFrame(schema=_FIELDS), _changed_cells(table), *rows], how="diagonal"
        )

    def report(self, operations: list[Operation], rows_before: int) -> Report:
        table = self._table
        entries = {name: self._entries.filter(operation=name) for name in operations}
        examples = pl.concat(part.head(EXAMPLES) for part in entries.values())
        return Report(
            layout=table.grid.layout,
            rows_before=rows_before,
            rows_after=table.rows,
            steps=[
                Step(
                    operation=name,
                    cells_changed=part["after"].count(),
                    rows_removed=part["after"].null_count(),
                )
                for name, part in entries.items()
            ],
            examples=[
                Change(
                    **{key: clip(cell, 80) if isinstance(cell, str) else cell for key, cell in row.items()}
                )
                for row in examples.iter_rows(named=True)
            ],
            broken_lines=sorted(table.grid.broken)[:100],
            notes=short_notes(table.grid.notes),
        )

    def changes(self, form: str | None) -> bytes:
        written = io.BytesIO()
        if form == "json":
            self._entries.write_json(written)
        elif form == "csv":
            # The quotes show where spaces were, and keep a spreadsheet from running or converting the text.
            quoted = "'" + pl.col("column", "before", "after") + "'"
            self._entries.with_columns(quoted.name.keep()).write_csv(written, include_bom=True)
        return written.getvalue()


def _changed_cells(table: Table) -> pl.DataFrame:
    if not (rewrites := table.rewrites):
        return pl.DataFrame()
    positions = pl.concat(rewrite.positions for rewrite in rewrites)
    counts = pl.Series([len(rewrite.positions) for rewrite in rewrites])
    owners = owners_of(counts)
    cells = {
        "row": table.grid.numbers.gather(positions),
        "column": pl.Series([table.names[rewrite.column] for rewrite in rewrites]).gather(owners),
        "operation": pl.Series([rewrite.operation for rewrite in rewrites]).gather(owners),
        "before": pl.concat(rewrite.before for rewrite in rewrites),
        "after": pl.concat(rewrite.after for rewrite in rewrites),
    }
    # A removed row is listed once, as the input had it.
    return pl.DataFrame(cells).rechunk().filter(~table.gone.gather(positions))


def _removed_rows(table: Table, operation: Operation, positions: pl.Series) -> pl.DataFrame:
    return frame_of(table.grid.columns)[positions].select(
        row=table.grid.numbers.gather(positions),
        operation=pl.lit(operation),
        before=pl.concat_str(pl.all(), separator=" | ", ignore_nulls=True),
    )
