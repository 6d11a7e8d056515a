"""The operations that rewrite cells."""

import re

import polars as pl

from schemas.errors import BadRequest
from schemas.tables import CleanOptions
from workers.tables.cores import across, each
from workers.tables.dates import read_dates
from workers.tables.grid import FORMULA_LIKE
from workers.tables.table import Table
from workers.tables.values import is_date, is_missing, rare_spellings, tally
from workers.tables.wording import some

# Version 2024.1.5 and invoice 2024-3-7 only look like dates.
_CODE_NAME = re.compile(
    r"(?:(?i:version|nummer|(?:^|[\W_])(?:id|no|nr|number|code|sku|ref|reference|build))"
    r"|[a-z](?:I[dD]|No|Number|Code)|#|版本号?|编号)\.?$"
)


def trim(table: Table, _options: CleanOptions) -> None:
    header = table.outline.header
    rows = table.live | table.grid.marks([] if header is None else [header])
    trimmed = across(lambda cells: cells.str.strip_chars(table.grid.spaces), table.columns)
    padded = [
        rows & table.is_text(column) & (texts != table.columns[column])
        for column, texts in enumerate(trimmed)
    ]
    results = pl.concat(map(pl.Series.filter, trimmed, padded))
    has_formulas = table.grid.is_delimited and results.str.contains(FORMULA_LIKE).any()
    for column, (texts, changed) in enumerate(zip(trimmed, padded, strict=True)):
        if has_formulas:
            changed = _without_new_formulas(table, column, texts, changed)
        table.rewrite("trim", column, changed, texts.filter(changed))
    if "" in results:
        table.find_filled()
    table.remove("trim", ~table.filled)


def _without_new_formulas(table: Table, column: int, texts: pl.Series, changed: pl.Series) -> pl.Series:
    exposed = changed & texts.str.contains(FORMULA_LIKE) & ~table.columns[column].str.contains(FORMULA_LIKE)
    if lines := table.grid.numbers.filter(exposed).to_list():
        table.note(
            f"{table.label(column)} keeps a leading space that stops spreadsheets "
            f"from running the text as a formula, in lines {some(lines)}."
        )
    return changed & ~exposed


def _holds_dates(texts: pl.Series) -> bool:
    """`texts` are distinct, so that removing duplicates cannot change the answer."""
    dates = is_date(texts).sum()
    return dates > 0 and 2 * dates >= (~is_missing(texts)).sum()


def fix_dates(table: Table, options: CleanOptions) -> None:
    are_dates = across(is_date, table.columns)
    for column in table.find(options.fix_date_cols):
        if not are_dates[column].any():
            if options.fix_date_cols:
                table.note(f"{table.label(column)} holds no text in a known form of date.")
            continue
        values = table.columns[column].filter(table.live).drop_nulls().unique(maintain_order=True)
        if not options.fix_date_cols and not _holds_dates(values.filter(values != table.titles[column])):
            continue
        if not options.fix_date_cols and _CODE_NAME.search(table.titles[column]):
            table.note(f"{table.label(column)} is named like codes. If it holds dates, set fix_date_cols.")
            continue
        texts = table.texts(column).unique(maintain_order=True) if table.fixed else values
        dates = read_dates(texts, options.date_order, options.years_from)
        table.respell("fix_dates", column, dates.readings["text"], dates.readings["iso"])
        for doubt in dates.doubts:
            table.note(f"{table.label(column)} has dates that were left: {doubt}")


def fix_case(table: Table, options: CleanOptions) -> None:
    def spellings(column: int) -> tuple[pl.Series, pl.Series]:
        texts = table.texts(column)
        texts = texts.filter(texts != options.fill_value)
        if table.grid.encoding_guessed and (foreign := texts.str.contains(r"[^\x00-\x7f]")).any():
            texts = texts.filter(~foreign)
            table.note("fix_case left values with letters outside A to Z. Set encoding to include them.")
        if options.fix_case_cols:
            return (texts := texts.unique()), _in_case(texts, options.case)
        return rare_spellings(tally(texts))

    columns = table.find(options.fix_case_cols)
    for column, (old, new) in zip(columns, each(spellings, columns), strict=True):
        table.respell("fix_case", column, old, new)


def _in_case(texts: pl.Series, case: str) -> pl.Series:
    lower, upper = texts.str.to_lowercase(), texts.str.to_uppercase()
    if case != "title":
        return lower if case == "lower" else upper
    # Whoever typed McDonald or van Dijk meant it.
    return texts.str.to_titlecase().zip_with((texts == lower) | (texts == upper), texts)


def fill_missing(table: Table, options: CleanOptions) -> None:
    filler = pl.Series([options.fill_value])
    if table.grid.is_delimited and filler.str.contains(FORMULA_LIKE).any():
        raise BadRequest("A spreadsheet would run this fill_value as a formula. Choose another.")
    records = table.live & table.filled

    def gaps(column: int) -> pl.Series:
        cells, writable = table.columns[column], table.is_text(column)
        # A column without a name or a value is a margin, or comes from a trailing separator.
        if not (options.fill_cols or table.titles[column] or (records & (cells != "")).any()):
            return table.grid.marks([])
        if table.grid.names is not None:
            writable = writable | (cells == "null")
        rows = (records & (cells != options.fill_value)).arg_true()
        return table.grid.marks(rows.filter(is_missing(cells.gather(rows)))) & writable

    columns = table.find(options.fill_cols)
    for column, missing in zip(columns, each(gaps, columns), strict=True):
        table.rewrite("fill_missing", column, missing, filler.new_from_index(0, int(missing.sum())))
