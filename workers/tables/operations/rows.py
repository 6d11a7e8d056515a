"""The operations that remove rows. Of equal rows, the first stays."""

import re
from functools import reduce
from operator import or_

import polars as pl

from schemas.tables import CleanOptions
from workers.tables.cores import Cellwise, across, along
from workers.tables.grid import frame_of
from workers.tables.table import Table
from workers.tables.values import composed, count_values, folded
from workers.tables.wording import some

_SAMPLE = 200
_ID_NAME = re.compile(r"(?i:(.*[ _-])?(id|uuid|no\.?|nr\.?|#)|index|row)|.*[a-z]I[dD]|序号|编号")
_PLACEHOLDER = (
    r"^\s*(?i:(?:test|dummy)[ _-]?(?:user|row|record|entry|data|account|customer|name)[ _-]?\d*"
    r"|this is (?:just |only )?a test\W*|(?:test\W+)?please ignore\W*|asdf\w*|foo ?bar|lorem ipsum.*"
    r"|test\d*@(?:test|example)\.\w+|测试(?:数据|用户|账号)\d*|(?:测试\w{0,2}\W*)?请忽略\W*)\s*$"
)
# These can also be a category, such as a data split, a department or a log level.
_BARE_WORD = r"^\s*(?:(?i:test|dummy|debug)\d*|foo|tmp|测试\d*)\s*$"


def duplicates(table: Table, columns: list[int], spelling: Cellwise) -> pl.Series:
    """The records that equal an earlier one of their section in these columns, once spelt alike."""
    cells = frame_of([table.columns[index] for index in columns])
    rows = (table.live & table.filled).arg_true()
    # A varied column clears most rows by itself, so only the others are spelt out in full.
    variety = cells.head(_SAMPLE).select(pl.all().n_unique()).row(0)
    texts = along(spelling, cells.to_series(variety.index(max(variety))).gather(rows))
    rows = rows.filter(texts.hash().is_duplicated())
    apart = [marks for marks in (table.grid.unseen, table.outline.sections) if marks is not None]
    apart += [table.fixed[index] for index in columns if table.fixed]
    keys = frame_of([*across(spelling, cells[rows].get_columns()), *(marks.gather(rows) for marks in apart)])
    # Hashes only shortlist: the rows themselves decide.
    suspects = keys.hash_rows().is_duplicated()
    again = keys.filter(suspects).select(~pl.struct(pl.all()).is_first_distinct()).to_series()
    return table.grid.marks(rows.filter(suspects).filter(again))


def exact_duplicates(table: Table) -> pl.Series:
    # A missing field and an empty one are the same in CSV, but a missing key is not an empty text.
    def spelling(texts: pl.Series) -> pl.Series:
        return composed(texts.fill_null("") if table.grid.is_delimited else texts)

    return duplicates(table, table.find([]), spelling)


def near_duplicates(table: Table, ignore: list[str]) -> pl.Series:
    ignored = table.find(ignore) if ignore else [0] if _ID_NAME.fullmatch(table.names[0]) else []
    if not (compared := [index for index in table.find([]) if index not in ignored]):
        return table.grid.marks([])
    rows = duplicates(table, compared, folded).arg_true()
    # Rows that hold nothing but their ids have nothing in common.
    return table.grid.marks(rows.filter(count_values([table.columns[index] for index in compared], rows) > 0))


def dedup(table: Table, _options: CleanOptions) -> None:
    table.remove("dedup", table.repeated_headers() | exact_duplicates(table))


def dedup_near(table: Table, options: CleanOptions) -> None:
    table.remove("dedup_near", near_duplicates(table, options.ignore_cols))


def remove_test(table: Table, _options: CleanOptions) -> None:
    found = across(lambda cells: cells.str.contains(f"{_PLACEHOLDER}|{_BARE_WORD}"), table.columns)
    suspects = {column: marks.arg_true() for column, marks in enumerate(found) if marks.any()}

    def marks(column: int, pattern: str) -> pl.Series:
        places = suspects[column]
        return table.grid.marks(places.filter(table.columns[column].gather(places).str.contains(pattern)))

    rows = reduce(or_, (marks(column, _PLACEHOLDER) for column in suspects), table.grid.marks([]))
    for column in suspects:
        bare = marks(column, _BARE_WORD) & table.live & ~rows
        if not bare.any():
            continue
        texts = table.texts(column)
        texts = texts.filter(texts != "")
        if 2 * texts.n_unique() > len(texts):
            rows = rows | bare
        else:
            words = some(table.columns[column].filter(bare).unique(maintain_order=True).to_list())
            table.note(f"{table.label(column)} looks like categories, so its rows with {words} were kept.")
    table.remove("remove_test", rows & ~table.repeated_headers())
