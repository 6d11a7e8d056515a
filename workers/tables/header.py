"""Tells the records from what stands around them: titles, headers, units, headings and totals."""

import re

import polars as pl

from schemas.errors import BadRequest
from workers.tables.grid import SPACES, Grid, frame_of
from workers.tables.values import count_values, is_date, is_number

TOP_ROWS = 50
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum(me)?|gesamt|合计|总计|合計|總計)[:：]?")
_SYMBOLS = (
    r"[kmcµμn]?(?:[gmlsVAW]|Wh|Hz|Pa|J|mol)[²³23]?|[MG](?:W|Wh|Hz|B)|°[CF]?|[%‰$€£¥元]|EUR|USD|GBP|CHF|CNY|JPY"
    r"|min|h|d|days|years|pcs|bar|hPa|mmHg|bpm|ppm|kcal|[dm]?L|lbs?|oz|ft|in|mi|mph|t"
)
_UNIT = rf"^(?:[\[(][^\d\[\]()][^\[\]()]{{0,12}}[\])]|(?:in )?(?:{_SYMBOLS})(?:/(?:{_SYMBOLS}))?)$"
_NO_UNIT = r"(?i)^(?:-?|units?:?|einheit|单位)$"
_YEAR = r"^(?:19|20)\d\d$"


def find_start(grid: Grid, filled: pl.Series, header_row: int | None) -> tuple[int | None, int]:
    """The positions of the header and of the first record. `filled` marks the rows with a value."""
    if grid.names is not None or header_row == 0:
        return None, 0
    if header_row:
        if (position := grid.numbers.index_of(header_row)) is None:
            raise BadRequest(f"There is no row {header_row} to take the column names from.")
        return position, position + 1
    top = filled.arg_true().head(TOP_ROWS)
    rows = frame_of(grid.columns)[top].rows()
    marks = {at: [bool(text and text.strip()) for text in row] for at, row in zip(top, rows, strict=True)}
    counts = sorted(map(sum, marks.values()), reverse=True)
    # The upper quartile sets the bar, so that neither sparse rows nor a few with stray separators do.
    usual = counts[max(1, len(counts) // 4)] if len(counts) > 2 else 1
    full = usual if usual > 1 else counts[0]
    first = next(at for at, row in marks.items() if sum(row) >= 0.75 * full or _has_empty_corner(row, full))
    below = next((at for at in top if at > first), None)
    if below is not None and _is_record(_row(grid, first), _row(grid, below)):
        return None, first
    return first, first + 1


def holds_units(grid: Grid, position: int) -> bool:
    """Whether the row has nothing but units, of which one stands over a number."""
    if position + 1 >= len(grid.numbers):
        return False
    row = _row(grid, position)
    units = row.str.contains(_UNIT)
    only_units = (units | row.str.contains(_NO_UNIT)).all()
    return only_units and (units & is_number(_row(grid, position + 1))).any()


def find_end(grid: Grid, filled: pl.Series, start: int) -> int:
    """The position after the last record. Totals below it are no records."""
    end = len(filled)
    if grid.names is not None:
        return end
    rows = filled.arg_true()
    for position in rows.filter(rows > start).tail(3).reverse():
        values = [text for text in _row(grid, position) if text]
        figures = pl.Series(values[1:], dtype=pl.String)
        if not (
            values
            and _TOTAL.fullmatch(values[0])
            and (is_number(figures) | figures.str.starts_with("=")).all()
        ):
            break
        end = position
    return end


def find_copies(titles: list[str], columns: list[pl.Series], among: pl.Series) -> pl.Series:
    """The positions of the marked rows that repeat the header."""
    longest = max(titles, key=len)
    rows = (
        among & columns[titles.index(longest)].str.contains(longest.strip(SPACES), literal=True)
    ).arg_true()
    for title, column in zip(titles, columns, strict=True):
        if len(rows):
            # Files that were joined end to end bring their byte-order marks along.
            rows = rows.filter(
                column.gather(rows).fill_null("").str.strip_chars(SPACES) == title.strip(SPACES)
            )
    return rows


def find_headings(grid: Grid, records: pl.Series, empty: pl.Series, headers: pl.Series) -> pl.Series:
    """The rows that open a section, such as a month: one word alone, under a gap or over a header."""
    set_off = (empty.shift(1) & records.shift(-1)) | headers.shift(-1)
    rows = (set_off & records & ~headers).arg_true()
    if not len(rows):
        return rows
    rows = rows.filter(count_values(grid.columns, rows) == 1)
    words = frame_of(grid.columns)[rows].select(pl.concat_str(pl.all(), ignore_nulls=True)).to_series()
    return rows.filter(~is_number(words.str.strip_chars()) | words.str.contains(_YEAR))


def _row(grid: Grid, position: int) -> pl.Series:
    return pl.Series([(column[position] or "").strip() for column in grid.columns])


def _has_empty_corner(row: list[bool], full: int) -> bool:
    return not row[0] and sum(row[:full]) == full - 1 > 0


def _is_record(row: pl.Series, below: pl.Series) -> bool:
    """Names can be years or dates, but not of the kind that the column itself holds."""
    numbers, dates = is_number(row) & ~row.str.contains(_YEAR), is_date(row)
    like_below = (numbers & is_number(below)) | (dates & is_date(below))
    return like_below.any() and like_below.equals(numbers | dates)
