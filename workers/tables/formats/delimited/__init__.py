"""CSV and TSV. Fields are kept as they were written, quotes included, and only edited ones are redone."""

import csv
import io
import re
from collections import Counter
from itertools import compress

import polars as pl

from schemas.tables import Layout
from workers.tables.cores import across, matches
from workers.tables.formats.delimited.fields import Grammar, join_open_lines, quote, split_fields, unquote
from workers.tables.formats.text import Source
from workers.tables.grid import Edits, Grid, check_size, frame_of

_SEPARATOR_LINE = re.compile(r'"?sep=([,;|:\t ])"?(?:\r\n|\r|\n)')
_WORDS_WITH_COMMAS = re.compile(r'[^,;"\r\n]+(?:\r\n?|\n)(?![\r\n])[^,;"]*(?:,(?: [^,;"]*|$))+')


def read_delimited(source: Source, suffix: str, delimiter: str | None, max_cells: int) -> Grid:
    hint = _SEPARATOR_LINE.match(source.start)
    notes: list[str] = []
    delimiter = delimiter or (hint[1] if hint else _find_delimiter(source.start, suffix, notes))
    grammar, ending = Grammar(delimiter), source.ending
    text = source.text.str.strip_prefix(hint[0]) if hint else source.text
    texts = text.str.split(ending).explode()
    if ends_its_last_line := texts[-1] == "":
        texts = texts.head(-1)
    check_size(len(texts), 1, max_cells)
    lines = pl.DataFrame({"text": texts, "quoted": texts.str.contains('"', literal=True)})
    lines = join_open_lines(lines.with_row_index("number", source.first_line + bool(hint)), grammar, ending)
    # Line by line, since a file that was edited on two systems has both kinds.
    returns = lines["text"].str.ends_with("\r")
    records = lines["text"].str.strip_suffix("\r") if returns.any() else lines["text"]
    quoted = lines["quoted"].arg_true()
    fields = split_fields(records, quoted, grammar, max_cells)
    columns = _unquoted(fields, quoted)

    def write(edits: Edits) -> bytes:
        edited, kept, written = _edited(fields, columns, edits, delimiter), ~edits.removed, io.BytesIO()
        written.write(hint[0].encode() if hint else b"")
        _write_lines(written, frame_of(edited).filter(kept), returns.filter(kept), delimiter, ending)
        if kept[-1] and not ends_its_last_line:
            written.truncate(written.tell() - 1)
        return source.encode(written.getvalue())

    layout = Layout(format="tsv" if delimiter == "\t" else "csv", delimiter=delimiter)
    return Grid(layout, columns, lines["number"], write, notes=notes)


def _find_delimiter(sample: str, suffix: str, notes: list[str]) -> str:
    """The one that gives most records the same width. A tie goes against the comma, which may be decimal."""
    usual = "\t" if suffix in (".tsv", ".tab") else ","

    def evenness(delimiter: str) -> tuple[float, bool]:
        rows = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
        widths = [len(row) for row in rows if row] if delimiter in sample else []
        agreeing = max(Counter(width for width in widths if width > 1).values(), default=0)
        # A table of one column can have any of them in a few of its values.
        return (agreeing / len(widths), False) if 3 * agreeing > len(widths) else (0, delimiter == usual)

    found = max("\t;,|", key=evenness)
    # Where semicolons separate, Excel saves a single column of "Lee, Ann" without quotes.
    if found == "," and _WORDS_WITH_COMMAS.fullmatch(sample):
        notes.append("The commas were taken for a part of the text. If they separate columns, set delimiter.")
        return ";"
    return found


def _unquoted(fields: list[pl.Series], quoted: pl.Series) -> list[pl.Series]:
    """The texts of the columns. One without a quote is its own fields."""
    columns = list(fields)
    if len(quoted):
        rows = frame_of(fields)[quoted]
        has_quotes = rows.select(pl.all().str.contains('"', literal=True).any()).row(0)
        found = list(compress(range(len(fields)), has_quotes))
        for index, texts in zip(found, across(unquote, rows[:, found].get_columns()), strict=True):
            columns[index] = (
                texts if len(texts) == len(fields[index]) else fields[index].clone().scatter(quoted, texts)
            )
    return columns


def _write_lines(
    file: io.BytesIO, fields: pl.DataFrame, returns: pl.Series, delimiter: str, ending: str
) -> None:
    if fields.to_series(-1).has_nulls() or returns.n_unique() > 1:
        line = pl.concat_str(pl.all(), separator=delimiter, ignore_nulls=True)
        fields = fields.select(line + pl.when(returns).then(pl.lit("\r")).otherwise(pl.lit("")))
    elif returns.any():
        ending = "\r" + ending
    fields.write_csv(
        file, include_header=False, separator=delimiter, line_terminator=ending, quote_style="never"
    )


def _edited(
    fields: list[pl.Series], columns: list[pl.Series], edits: Edits, delimiter: str
) -> list[pl.Series]:
    """The fields after the edits. One that had quotes keeps them."""
    edited, special = list(fields), rf'["\r\n\x{{{ord(delimiter):x}}}]'
    new = [texts for _, texts in edits.columns.values()]
    any_special = bool(new) and matches(pl.concat(new), special).any()
    for index, (rows, texts) in edits.columns.items():
        if any_special or columns[index] is not fields[index]:
            needs_quotes = texts.str.contains(special) | (fields[index] != columns[index]).gather(rows)
            texts = quote(texts).zip_with(needs_quotes, texts)
        edited[index] = fields[index].clone().scatter(rows, texts)
    return edited
