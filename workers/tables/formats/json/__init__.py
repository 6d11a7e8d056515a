"""JSON and JSON Lines. Only the edited parts of the text are redone, so numbers and layout stay."""

import polars as pl

from schemas.tables import Layout
from workers.tables.cores import cut, in_shares
from workers.tables.formats.json import grammar
from workers.tables.formats.json.items import NO_RECORDS, Items, find_items
from workers.tables.formats.json.strings import quote, unquote
from workers.tables.formats.text import Source
from workers.tables.grid import NO_VALUES, Edits, Grid, check_size, owners_of, unreadable
from workers.tables.wording import some


def read_records(source: Source, suffix: str, key: str | None, max_cells: int) -> Grid:
    notes: list[str] = []
    items = find_items(source, suffix, key, notes)
    check_size(len(items.texts), 1, max_cells)
    first, others = source.first_line if items.by_line else 1, (~items.is_record).arg_true()
    if broken := (others.filter(items.texts.gather(others).str.contains(r"\S")) + first).to_list():
        kind = "Lines" if items.by_line else "Items"
        notes.append(f"{kind} that are not a JSON object were left as they are: {some(broken)}.")
    if not items.is_record.any():
        raise unreadable(" ".join([NO_RECORDS, *notes]))
    records = _Records(items, max_cells)

    def write(edits: Edits) -> bytes:
        return source.encode(records.written(edits, source.is_ascii))

    return Grid(
        Layout(format="jsonl" if items.by_line else "json", sheet=items.key),
        records.columns,
        items.is_record.arg_true() + first,
        write,
        fixed=records.fixed,
        names=records.names,
        broken=broken,
        notes=notes,
    )


class _Records:
    def __init__(self, items: Items, max_cells: int) -> None:
        self._items, height = items, int(items.is_record.sum())
        self._parts, counts = grammar.split_objects(items.texts.filter(items.is_record))
        self._rows = owners_of(counts)
        """The row of each part."""
        # Every second part of a record is a value, and each record before it has one odd part at its end.
        values = ((_count(len(self._parts)) - self._rows) % 2 == 1).arg_true()
        if not len(values):
            raise unreadable(NO_VALUES)
        columns = self._name_columns(self._parts.gather(values - 1))
        width = len(self.names)
        check_size(height, width, max_cells)
        places = pl.repeat(None, width * height, dtype=pl.UInt32, eager=True)
        places.scatter(columns * height + self._rows.gather(values), values)
        self._places = cut(places, width)
        """The part that each cell stands in."""
        texts, others = zip(*in_shares(lambda share: unquote(self._parts.gather(share)), places), strict=True)
        self.columns, self.fixed = cut(pl.concat(texts), width), cut(pl.concat(others).fill_null(True), width)

    def _name_columns(self, leads: pl.Series) -> pl.Series:
        """Sets the names in the order in which they first appear, and gives the column of each lead."""
        distinct = leads.unique(maintain_order=True)
        keys, _ = unquote(grammar.keys_of(distinct))
        names = keys.unique(maintain_order=True)
        self.names: list[str] = names.to_list()
        return leads.replace_strict(distinct, keys.replace_strict(names, _count(len(names))))

    def written(self, edits: Edits, ascii_only: bool) -> bytes:
        items, parts = self._items, self._parts.clone()
        for column, (rows, texts) in edits.columns.items():
            parts.scatter(self._places[column].gather(rows), quote(texts, ascii_only))
        kept = ~edits.removed.gather(self._rows)
        parts = parts.filter(kept)
        if not items.is_record.all():
            places = [
                items.is_record.arg_true().gather(self._rows.filter(kept)),
                (~items.is_record).arg_true(),
            ]
            mixed = pl.concat([parts, items.texts.filter(~items.is_record)]).to_frame()
            parts = mixed.sort(pl.lit(pl.concat(places)), maintain_order=True).to_series()
        text: bytes = parts.str.join("").cast(pl.Binary).item()
        if items.by_line:
            return text
        # The item that is now the last may have a comma after it.
        return b"".join([items.before.encode(), text.rstrip(b", \t\r\n"), items.after.encode()])


def _count(length: int) -> pl.Series:
    return pl.int_range(length, dtype=pl.UInt32, eager=True)
