"""The records of a grid. Every change goes through here, and so into the report."""

from dataclasses import dataclass

import polars as pl

from schemas.errors import BadRequest
from schemas.tables import Operation
from workers.tables.cores import matches
from workers.tables.grid import NO_VALUES, Edits, Grid, column_letters, unreadable
from workers.tables.outline import Outline
from workers.tables.wording import clip, some


@dataclass
class Rewrite:
    operation: Operation
    column: int
    positions: pl.Series
    before: pl.Series
    after: pl.Series


class Table:
    """`columns` keep the grid's positions, and `live` marks the records that are still there."""

    def __init__(self, grid: Grid, header_row: int | None) -> None:
        self.grid, self.fixed = grid, list(grid.fixed or [])
        self.filled = _filled(grid, grid.columns) if grid.columns else grid.marks([])
        if not self.filled.any():
            raise unreadable(NO_VALUES)
        self.outline = Outline(grid, self.filled, header_row)
        self.titles = self.outline.titles
        self.names = [title or column_letters(index) for index, title in enumerate(self.titles)]
        self.columns = grid.columns[: len(self.titles)]
        self.live, self.gone = self.outline.records, grid.marks([])
        self.rewrites: list[Rewrite] = []
        self.removals: list[tuple[Operation, pl.Series]] = []

    @property
    def rows(self) -> int:
        return int((self.live & self.filled).sum())

    def note(self, text: str) -> None:
        self.grid.notes.append(text)

    def label(self, column: int) -> str:
        return f'Column "{clip(self.names[column])}"'

    def find(self, wanted: list[str]) -> list[int]:
        """The columns of these names, in any letter case. No names mean all columns."""
        found: set[int] = set()
        for name in wanted:
            exact = {index for index, known in enumerate(self.names) if known == name}
            alike = {index for index, known in enumerate(self.names) if known.lower() == name.lower()}
            if not alike:
                raise BadRequest(
                    f'There is no column "{clip(name)}". The columns are {some(self.names, 30)}.',
                    code="no_such_column",
                )
            found |= exact or alike
        return sorted(found) or list(range(len(self.columns)))

    def is_text(self, column: int) -> pl.Series:
        return ~self.fixed[column] if self.fixed else ~self.grid.marks([])

    def texts(self, column: int) -> pl.Series:
        """The plain texts of the column's records."""
        return self.columns[column].filter(self.live & self.is_text(column)).drop_nulls()

    def rewrite(self, operation: Operation, column: int, changed: pl.Series, texts: pl.Series) -> None:
        """Puts `texts` in the marked cells, one after another."""
        if len(texts):
            old, positions = self.columns[column], changed.arg_true()
            self.rewrites.append(Rewrite(operation, column, positions, old.filter(changed), texts))
            self.columns[column] = old.clone().scatter(positions, texts)
            if self.fixed:
                self.fixed[column] = self.fixed[column].clone().scatter(positions, False)

    def respell(self, operation: Operation, column: int, old: pl.Series, new: pl.Series) -> None:
        """Replaces whole texts in the plain text cells of records."""
        if (differs := old != new).any():
            texts = self.columns[column].replace_strict(
                old.filter(differs), new.filter(differs), default=None
            )
            changed = self.live & self.is_text(column) & texts.is_not_null()
            self.rewrite(operation, column, changed, texts.filter(changed))

    def remove(self, operation: Operation, rows: pl.Series) -> None:
        rows = self._without_needed(rows.fill_null(False) & self.live)
        if rows.any():
            self.removals.append((operation, rows.arg_true()))
            self.live, self.gone = self.live & ~rows, self.gone | rows

    def edits(self) -> Edits:
        columns, stays = {}, ~self.gone
        for index in sorted({rewrite.column for rewrite in self.rewrites}):
            changed = stays & (self.columns[index] != self.grid.columns[index])
            if changed.any():
                columns[index] = changed.arg_true(), self.columns[index].filter(changed)
        return Edits(self.gone, columns)

    def find_filled(self) -> None:
        self.filled = _filled(self.grid, self.columns)

    def repeated_headers(self) -> pl.Series:
        return self.outline.header_copies(self.columns, self.live)

    def _without_needed(self, rows: pl.Series) -> pl.Series:
        if not self.grid.needed or not rows.any():
            return rows
        going, gone = set(self.grid.numbers.filter(rows)), set(self.grid.numbers.filter(self.gone))
        kept = []
        for first, last in sorted(self.grid.needed, key=lambda span: (span[1] - span[0], span)):
            span = range(first, last + 1)
            if all(number in going or number in gone for number in span):
                kept.append(next(number for number in span if number in going))
                going.remove(kept[-1])
        if kept:
            self.note(
                "Rows that a formula, a merged cell, a comment, a picture or a chart depends on were kept: "
                f"{some(sorted(kept))}."
            )
        return rows & ~self.grid.numbers.is_in(kept)


def _filled(grid: Grid, columns: list[pl.Series]) -> pl.Series:
    """Marks the rows with a value. Most show one in the first column that is looked at."""
    empty = (~matches(columns[0], r"\S").fill_null(False)).arg_true()
    for column in columns[1:]:
        if len(empty):
            empty = empty.filter(~matches(column.gather(empty), r"\S").fill_null(False))
    return ~grid.marks(empty)
