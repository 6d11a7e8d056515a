"""JSON as patterns, which Polars matches in many records at once. A parser forgets how a value is spelt."""

import json
import re

import polars as pl

from workers.tables.cores import along, matches
from workers.tables.grid import unreadable

MAX_DEPTH = 50
# The exact pattern grows fourfold with each level, so anything deeper goes to a parser.
_EXACT_DEPTH = 3

_GAP = r"[ \t\r\n]*"
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9A-Fa-f]{4})*"'
_SCALAR = rf"{_STRING}|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null|NaN|-?Infinity"


def _exact(depth: int) -> str:
    if not depth:
        return f"{_GAP}(?:{_SCALAR}){_GAP}"
    item = _exact(depth - 1)
    member = f"{_GAP}{_STRING}{_GAP}:{item}"
    brackets = rf"\[(?:{item}(?:,{item})*|{_GAP})\]|\{{(?:{member}(?:,{member})*|{_GAP})\}}"
    return f"{_GAP}(?:{_SCALAR}|{brackets}){_GAP}"


def _brackets(depth: int) -> str:
    """Finds the end of a list or an object in text that is known to be JSON."""
    inner = f"|{_brackets(depth - 1)}" if depth > 1 else ""
    return rf'[\[{{](?:[^"\[\]{{}}]|"(?:[^"\\]|\\.)*"{inner})*[\]}}]'


# Files that were joined end to end bring their byte-order marks along.
_START = rf"^\x{{feff}}?{_GAP}"
_SHALLOW = rf"{_START}{_exact(_EXACT_DEPTH)}$"
_VALUE = rf"(?:{_SCALAR}|{_brackets(MAX_DEPTH)})"
_LIST_PARTS = rf"^{_GAP}\[{_GAP}|{_VALUE}(?:{_GAP},{_GAP})?|{_GAP}\]{_GAP}$"
_OBJECT_PARTS = (
    rf"(?:{_START}\{{|{_GAP},){_GAP}{_STRING}{_GAP}:{_GAP}|(?:{_START}\{{)?{_GAP}\}}[ \t\r\n,]*$|{_VALUE}"
)
_SHALLOW_ITEM = rf"^{_exact(_EXACT_DEPTH)}(?:,{_GAP})?$"
_EVEN_OPENING = re.compile(rf"{_GAP}\[{_GAP}(?=\{{)")
_EVEN_GAP = re.compile(rf"(?:\n[ \t]*)?\}},{_GAP}(?=\{{)")
OBJECT = rf"{_START}\{{"
LIST_OF_OBJECTS = rf"^\[{_GAP}\{{"


def faults(texts: pl.Series) -> dict[int, json.JSONDecodeError]:
    """What is wrong with each text that is not JSON, by position."""
    doubtful = ~matches(texts, _SHALLOW)
    # No number is converted, since Python refuses one of many digits.
    parse, found = json.JSONDecoder(parse_int=len, parse_float=len).decode, {}
    for position, text in zip(doubtful.arg_true(), texts.filter(doubtful), strict=True):
        try:
            parse(text.removeprefix("\ufeff"))
        except json.JSONDecodeError as error:
            found[position] = error.with_traceback(None)
        except RecursionError:
            raise _too_deep() from None
    return found


def split_even_list(text: pl.Series, start: str) -> pl.Series | None:
    """The same as `split_list`, for a list of shallow objects with equal gaps, as programs write them.

    It cuts at that gap, so that all cores can check the items. None proves nothing about the text.
    """
    opening, gap = _EVEN_OPENING.match(start), _EVEN_GAP.search(start)
    if not (opening and gap):
        return None
    items = text.str.split(gap[0], inclusive=True).explode()
    if len(items) < 2 or not (last := items[-1].rstrip(" \t\r\n")).endswith("]"):
        return None
    last = last[:-1].rstrip(" \t\r\n")
    closing = items[-1].removeprefix(last)
    items.scatter([0, len(items) - 1], [items[0].removeprefix(opening[0]), last])
    if last.endswith(",") or not (items.str.starts_with("{") & matches(items, _SHALLOW_ITEM)).all():
        return None
    return pl.concat([pl.Series([opening[0]]), items, pl.Series([closing])])


def split_list(text: pl.Series) -> pl.Series:
    """The opening bracket, each item with the comma after it, and the closing bracket."""
    return _split(text, _LIST_PARTS)[0]


def split_objects(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The objects' parts end to end, and how many each object has.

    Of `{"a": 1, "b": 2}` they are `{"a": `, `1`, `, "b": `, `2` and `}`.
    """
    return _split(texts, _OBJECT_PARTS)


def keys_of(leads: pl.Series) -> pl.Series:
    """The quoted key in each part that leads to a value."""
    return leads.str.strip_chars("\ufeff \t\r\n{,:")


def _split(texts: pl.Series, pattern: str) -> tuple[pl.Series, pl.Series]:
    lists = along(lambda share: share.str.extract_all(pattern), texts)
    parts = lists.explode()
    # The patterns skip only the brackets that they cannot close.
    if parts.str.len_bytes().sum() != texts.str.len_bytes().sum():
        raise _too_deep()
    return parts, lists.list.len()


def _too_deep() -> Exception:
    return unreadable(f"The JSON is nested too deeply. The limit is {MAX_DEPTH} levels.")
