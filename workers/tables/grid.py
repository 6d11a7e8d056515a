"""What every format is read into, and what it is written back from."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from schemas.errors import BadRequest, TooLarge
from schemas.tables import Layout

MAX_COLUMNS = 2000
NO_VALUES = "The file holds no table: it has no values."
_PLAIN_SPACES = " \t\r\n\u3000"
SPACES = _PLAIN_SPACES + "\xa0\u2002\u2003\u2007\u2009\u200a\u200b\u202f\ufeff"
# Excel runs a CSV field that starts like this. A signed number or a phone number is harmless.
FORMULA_LIKE = r"^(?:[=@]|[+\-].*[\p{L}|])"


@dataclass
class Edits:
    removed: pl.Series
    """Marks the rows that go."""
    columns: dict[int, tuple[pl.Series, pl.Series]]
    """For each column with a change, the positions of its changed cells and their new texts."""


@dataclass
class Grid:
    """Cells as text. Nothing is converted on the way in, and `write` touches only what was edited."""

    layout: Layout
    columns: list[pl.Series]
    """Null where the file has no such cell."""
    numbers: pl.Series
    """The line or row number that the user sees, for each position."""
    write: Callable[[Edits], bytes]
    fixed: list[pl.Series] | None = None
    """Marks the cells that are not plain text, such as numbers and formulas. No operation rewrites them."""
    names: list[str] | None = None
    """The column names, where they are keys and not a row."""
    unseen: pl.Series | None = None
    """What else sets a row apart from its twin, such as a link's target or a currency format."""
    needed: set[tuple[int, int]] = field(default_factory=set)
    """Spans of row numbers that something refers to. One row of each must stay."""
    broken: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    encoding_guessed: bool = False

    @property
    def is_delimited(self) -> bool:
        return self.layout.delimiter is not None

    def marks(self, positions: pl.Series | list[int]) -> pl.Series:
        """True for these rows, and False for all others."""
        nowhere = pl.Series([False]).new_from_index(0, len(self.numbers))
        return nowhere.scatter(positions, True) if len(positions) else nowhere

    @property
    def spaces(self) -> str:
        # Under a wrong guess, what reads as a no-break space is half of a Chinese or Japanese character.
        return _PLAIN_SPACES if self.encoding_guessed else SPACES


def frame_of(columns: list[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([column.alias(str(index)) for index, column in enumerate(columns)])


def owners_of(counts: pl.Series) -> pl.Series:
    """Which part each item is from, where parts of these sizes lie end to end: 0, 0, 1 for 2, 1."""
    return pl.int_range(len(counts), dtype=pl.UInt32, eager=True).repeat_by(counts).explode()


def unreadable(message: str) -> BadRequest:
    return BadRequest(message, code="unreadable_table")


def check_size(rows: int, columns: int, max_cells: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > max_cells:
        raise TooLarge(
            f"The table has {rows:,} rows and {columns:,} columns. "
            f"The limits are {max_cells:,} cells and {MAX_COLUMNS:,} columns."
        )


def column_letters(index: int) -> str:
    """A for 0, and AA for 26."""
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
