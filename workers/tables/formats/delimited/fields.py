"""Cuts lines into fields, by RFC 4180 and what spreadsheets also take.

That is a quote inside a field, and spaces around quotes. CSV readers forget which fields had quotes.
"""

import polars as pl

from workers.tables.cores import along, in_shares, matches
from workers.tables.grid import check_size, unreadable

_INSIDE = r'(?:[^"]|"")*'
_QUOTED = rf'^ *"{_INSIDE}" *$'


class Grammar:
    def __init__(self, delimiter: str) -> None:
        self.delimiter, mark = delimiter, rf"\x{{{ord(delimiter):x}}}"
        space = "" if delimiter == " " else " *"
        plain = f'{space}(?:[^" {mark}][^{mark}]*)?'
        field = f'(?:{space}"{_INSIDE}"(?:[^"{mark}][^{mark}]*)?|{plain})'
        simple = f'(?:{space}"(?:[^"{mark}]|"")*"(?:[^"{mark}][^{mark}]*)?|{plain})'
        opening = f'(?:{field}{mark})*{space}"{_INSIDE}$'
        self.field_and_mark = field + mark
        self.splits_at_every_mark = f"^{simple}(?:{mark}{simple})*$"
        self.opens = f"^{opening}"
        # For a line that starts inside quotes.
        self.stays_open = f'^{_INSIDE}(?:$|"{space}{mark}{opening})'
        self.closes = rf'^{_INSIDE}"{space}(?:{mark}{field})*[\r\n]*$'


def join_open_lines(lines: pl.DataFrame, grammar: Grammar, ending: str) -> pl.DataFrame:
    """Makes one record of the lines that a quoted field spans. A line has `text`, `number` and `quoted`."""
    quoted = lines["quoted"].arg_true()
    texts = lines["text"].gather(quoted)
    if not (opens := matches(texts, grammar.opens)).any():
        return lines
    # A line without a quote cannot close one.
    ends = (~matches(texts, grammar.stays_open)).arg_true()
    openers = opens.arg_true()
    following = ends.search_sorted(openers, side="right")
    closers = ends.filter(matches(texts.gather(ends), grammar.closes))
    lasts = quoted.gather(ends.append(pl.Series([None], dtype=ends.dtype)).gather(following))
    sound = lasts.is_in(quoted.gather(closers).implode())
    inside, reached = list[int](), -1
    for first, last, is_closed in zip(quoted.gather(openers), lasts, sound, strict=True):
        if first > reached:
            if not is_closed:
                raise unreadable(f'Line {lines["number"][first]} opens a quote (") that is not closed.')
            inside += range(first + 1, last + 1)
            reached = last
    continues = pl.repeat(False, len(lines), eager=True).scatter(inside, True)
    spanned = lines.with_columns(record=(~continues).cum_sum() - 1).filter(continues | continues.shift(-1))
    joined = spanned.group_by("record", maintain_order=True).agg("text")
    records = lines.filter(~continues)
    return records.with_columns(records["text"].scatter(joined["record"], joined["text"].list.join(ending)))


def split_fields(records: pl.Series, quoted: pl.Series, grammar: Grammar, max_cells: int) -> list[pl.Series]:
    """Most lines split at every delimiter. Only those with one inside quotes need the slower pattern."""
    mark = grammar.delimiter
    hard = quoted.filter(~matches(records.gather(quoted), grammar.splits_at_every_mark))
    pieces = along(lambda share: (share + mark).str.extract_all(grammar.field_and_mark), records.gather(hard))
    simple = records.clone().scatter(hard, "") if len(hard) else records
    marks = along(lambda share: share.str.count_matches(mark, literal=True), simple)
    widths = pl.concat([marks + 1, pieces.list.len()])
    width = widths[widths.arg_max() or 0]
    check_size(len(records), width, max_cells)
    shares = in_shares(lambda share: share.str.split_exact(mark, width - 1).struct.unnest(), simple)
    columns = pl.concat(shares).rechunk().get_columns()
    if len(hard):
        taken = pieces.list.to_struct(fields=list(map(str, range(width)))).struct.unnest()
        for column, fields in zip(columns, taken.select(pl.all().str.strip_suffix(mark)), strict=True):
            column.scatter(hard, fields)
    return columns


def unquote(fields: pl.Series) -> pl.Series:
    texts = fields.str.strip_chars('"')
    cut = fields.str.len_bytes() - texts.str.len_bytes()
    wrapped = (cut == 2) & fields.str.starts_with('"') & fields.str.ends_with('"')
    odd = (texts.str.contains('"', literal=True) | ((cut > 0) & ~wrapped)).arg_true()
    if len(odd):
        fields = fields.gather(odd)
        inner = fields.str.strip_prefix('"').str.strip_suffix('"')
        if (padded := fields.str.starts_with(" ") | fields.str.ends_with(" ")).any():
            inner = fields.str.replace(r'(?s)^( *)"(.*)"( *)$', "${1}${2}${3}").zip_with(padded, inner)
        inner = inner.str.replace_all('""', '"', literal=True)
        texts.scatter(odd, inner.zip_with(fields.str.contains(_QUOTED), fields))
    return texts


def quote(texts: pl.Series) -> pl.Series:
    return '"' + texts.str.replace_all('"', '""', literal=True) + '"'
