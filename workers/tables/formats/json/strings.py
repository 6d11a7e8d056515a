"""Between texts and their quoted form in JSON."""

import json

import polars as pl

# Half of a surrogate pair is no character, so a string that holds one is no text.
_WHOLE_CHARACTERS = r'(?i)^"(?:[^\\]|\\[^u]|\\u(?:[^d].|d[0-7])..|\\ud[89ab]..\\ud[c-f]..)*"$'


def unquote(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The text of each string and any other value as it is written, and the marks of those others."""
    texts, others = values.str.strip_chars('"'), ~values.str.starts_with('"')
    if len(escaped := (values.str.contains("\\", literal=True) & ~others).arg_true()):
        strings = values.gather(escaped)
        whole = strings.str.contains(_WHOLE_CHARACTERS)
        decoded = strings.set(~whole, None).str.json_decode(pl.String)
        texts.scatter(escaped, decoded.zip_with(whole, strings))
        others.scatter(escaped, ~whole)
    return texts, others


def quote(texts: pl.Series, ascii_only: bool) -> pl.Series:
    strings = '"' + texts + '"'
    special = texts.str.contains(r'["\\]|[^ -~]' if ascii_only else r'["\\\x00-\x1f]').arg_true()
    if len(special):
        encode = json.JSONEncoder(ensure_ascii=ascii_only).encode
        strings.scatter(special, pl.Series(map(encode, texts.gather(special))))
    return strings
