"""Finds the lines of JSON Lines, or the items of a document's list."""

from dataclasses import dataclass, replace
from functools import cache

import polars as pl

from workers.tables.formats.choice import choose
from workers.tables.formats.json import grammar
from workers.tables.formats.json.strings import unquote
from workers.tables.formats.text import Source
from workers.tables.grid import unreadable

_TWO_OBJECTS = r"^\s*\{.*\}[ \t]*[\r\n][\s\x{feff}]*\{"
NO_RECORDS = "The file holds no records. A table in JSON is a list of objects."


@dataclass
class Items:
    texts: pl.Series
    """Each with the line end or the comma that follows it."""
    is_record: pl.Series
    by_line: bool = False
    key: str | None = None
    before: str = ""
    after: str = ""


def find_items(source: Source, suffix: str, key: str | None, notes: list[str]) -> Items:
    opening = source.start.lstrip()[:1]
    if opening != "[" and (suffix in (".jsonl", ".ndjson") or source.text.str.contains(_TWO_OBJECTS).item()):
        return _lines(source)
    if (parts := grammar.split_even_list(source.text, source.start)) is not None:
        return _list(parts)
    if error := grammar.faults(source.text).get(0):
        line = error.lineno + source.first_line - 1
        raise unreadable(f"The JSON is broken at line {line}, column {error.colno}: {error.msg}.")
    if opening == "[":
        return _list(grammar.split_list(source.text))
    if opening == "{":
        return _list_in_object(source.text, key, notes)
    raise unreadable(NO_RECORDS)


def _lines(source: Source) -> Items:
    lines = source.text.str.split(source.ending, inclusive=True).explode()
    is_record = lines.str.contains(grammar.OBJECT)
    objects = is_record.arg_true()
    if broken := list(grammar.faults(lines.filter(is_record))):
        is_record.scatter(objects.gather(broken), False)
    return Items(lines, is_record, by_line=True)


def _list(parts: pl.Series) -> Items:
    return Items(parts[1:-1], parts[1:-1].str.starts_with("{"), before=parts[0], after=parts[-1])


def _list_in_object(text: pl.Series, wanted: str | None, notes: list[str]) -> Items:
    parts, _ = grammar.split_objects(text)
    found = parts.str.contains(grammar.LIST_OF_OBJECTS).arg_true()
    places = dict(zip(unquote(grammar.keys_of(parts.gather(found - 1)))[0], found, strict=True))
    if not places:
        raise unreadable(NO_RECORDS)

    @cache
    def items_of(key: str) -> Items:
        return _list(grammar.split_list(parts.slice(places[key], 1)))

    def width_of(key: str) -> int:
        return len(grammar.split_objects(items_of(key).texts.head(1))[0]) // 2

    key = choose(list(places), wanted, width_of, notes)
    items, place = items_of(key), places[key]
    before, after = "".join([*parts[:place], items.before]), "".join([items.after, *parts[place + 1 :]])
    return replace(items, key=key, before=before, after=after)
