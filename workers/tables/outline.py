"""Which rows of a grid are its records, and what its columns are called."""

import polars as pl

from workers.tables.grid import Grid
from workers.tables.header import find_copies, find_end, find_headings, find_start, holds_units
from workers.tables.wording import some


class Outline:
    """Adds its notes and the broken lines to the grid's. `filled` marks the rows with a value."""

    def __init__(self, grid: Grid, filled: pl.Series, header_row: int | None) -> None:
        self._grid, self._filled = grid, filled
        self.header, start = find_start(grid, filled, header_row)
        self.titles = grid.names or [self._title(column) for column in grid.columns]
        if self.header is not None and holds_units(grid, start):
            start += 1
        end = find_end(grid, filled, start)
        self.has_totals = end < len(filled)
        self.records = pl.int_range(len(filled), eager=True).is_between(start, end, closed="left")
        self.sections: pl.Series | None = None
        """The number of each row's section, if the table has several."""
        around = self._numbers(filled & ~self.records)
        if self.header is not None:
            grid.layout.header_row = grid.numbers[self.header]
        if around := [number for number in around if number != grid.layout.header_row]:
            grid.notes.append(f"Taken for titles, units or totals, and left: rows {some(around)}.")
        if grid.names is None and len(self.titles) > 1 and sum(map(bool, self.titles)) != 1:
            self._find_sections()
        if self.header is not None and grid.is_delimited:
            self._check_widths(self.header)
        if self.header is None and grid.names is None and header_row is None:
            grid.notes.append(
                "The first row looks like a record, so columns go by letter. If not, set header_row."
            )

    def header_copies(self, columns: list[pl.Series], rows: pl.Series) -> pl.Series:
        """Marks those of the marked rows that repeat the header."""
        return self._grid.marks([] if self.header is None else find_copies(self.titles, columns, rows))

    def _title(self, column: pl.Series) -> str:
        return "" if self.header is None else (column[self.header] or "").strip()

    def _numbers(self, rows: pl.Series) -> list[int]:
        return self._grid.numbers.filter(rows).to_list()

    def _find_sections(self) -> None:
        """February's rent is no duplicate of January's. What sets a section off stays with it."""
        empty, copies = self.records & ~self._filled, self.header_copies(self._grid.columns, self.records)
        headings = self._grid.marks(find_headings(self._grid, self.records & self._filled, empty, copies))
        if headings.any():
            above, below = (headings.shift(step, fill_value=False) for step in (-1, 1))
            self.records &= ~(headings | (above & empty) | (below & copies))
            self.sections = headings.cum_sum()
            starts = some(self._numbers(headings))
            self._grid.notes.append(
                f"Duplicates count only within a section. Sections start in rows {starts}."
            )

    def _check_widths(self, header: int) -> None:
        """A line with more values than there are names may have them in the wrong columns."""
        grid = self._grid
        width = sum(column[header] is not None for column in grid.columns)
        short, long = grid.columns[width - 1].is_null() & self._filled, grid.marks([])
        for column in grid.columns[width:]:
            long |= column.fill_null("").str.strip_chars() != ""
        for rows, problem in [
            (long, "more fields than the header were left as they are"),
            (short, "fewer fields than the header were not padded"),
        ]:
            if lines := self._numbers(rows & self.records):
                grid.broken += lines
                grid.notes.append(f"Lines with {problem}: {some(lines)}.")
        self.records &= ~long
        self.titles = self.titles[:width]
