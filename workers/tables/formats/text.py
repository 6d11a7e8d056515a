"""Text files, which go out in the encoding that they came in."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import chardet
import polars as pl

from workers.tables.grid import unreadable

START_BYTES = 64_000
_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
# What spreadsheets save in, where it is not UTF-8.
_LEGACY = ["cp1252", "gb18030", "big5", "cp932", "cp949", "cp1250", "cp1251", "mac-roman", "utf-16-le"]
# The detector sees only these, since ids and numbers drown out the few words that tell.
_FOREIGN_WORDS = re.compile(rb"[\x80-\xff][^,;\t\r\n]*")
# Text that was copied from a chat or a README.
_OPENING_FENCE = re.compile(rb"```\w*[ \t]*(?:\r\n?|\n)")


@dataclass
class Source:
    text: pl.Series
    """The whole text as one value, so that a large file never becomes a Python string."""
    start: str
    encoding: str
    guessed: bool
    is_ascii: bool
    before: bytes
    """A byte-order mark and a code fence, which go out as they came."""
    after: bytes

    @property
    def first_line(self) -> int:
        return 2 if self.after else 1

    @property
    def ending(self) -> str:
        """Old Mac files end their lines with CR, and may have LF inside fields."""
        return "\r" if self.start.count("\r") - self.start.count("\r\n") > self.start.count("\n") else "\n"

    def encode(self, utf8: bytes) -> bytes:
        marked = self.before + utf8 + self.after
        try:
            return marked if self.encoding == "utf-8" else marked.decode().encode(self.encoding)
        except UnicodeEncodeError as error:
            letter = error.object[error.start]
            raise unreadable(
                f"{letter!r} cannot be written in the file's encoding, {self.encoding}."
            ) from None


def decode(content: bytes, named: str | None) -> Source:
    encoding = "utf-8" if content.startswith(codecs.BOM_UTF8) else _MARKS.get(content[:2], named)
    # UTF-16 without its mark can pass for UTF-8, but for its zero bytes.
    if encoding in (None, "utf-8") and b"\0" not in content[:4]:
        with suppress(pl.exceptions.ComputeError):
            return _source(content, "utf-8", guessed=False)
    chosen = (encoding or _guess(content)).lower().removesuffix("-sig")
    return _source(_transcode(content, chosen), chosen, guessed=not encoding)


def _source(utf8: bytes, encoding: str, guessed: bool) -> Source:
    first, last = len(codecs.BOM_UTF8) if utf8.startswith(codecs.BOM_UTF8) else 0, len(utf8)
    if (fence := _OPENING_FENCE.match(utf8, first)) and utf8[fence.end() :].rstrip().endswith(b"```"):
        first, last = fence.end(), utf8.rindex(b"```")
    inside = utf8[first:last]
    start = inside[:START_BYTES].decode(errors="ignore")
    text = pl.Series([inside]).cast(pl.String)
    return Source(text, start, encoding, guessed, inside.isascii(), utf8[:first], utf8[last:])


def _transcode(content: bytes, encoding: str) -> bytes:
    try:
        return content.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise unreadable(f"Line {line} is not {encoding} text. Set encoding, or save it as UTF-8.") from None
    except (LookupError, ValueError):
        raise unreadable(f"There is no text encoding named {encoding!r}.") from None


def _guess(content: bytes) -> str:
    spans = (match.span() for match in islice(_FOREIGN_WORDS.finditer(content), 2000))
    words = b" ".join(
        re.split(rb"[^A-Za-z]", content[max(0, start - 20) : start])[-1] + content[start:end]
        for start, end in spans
    )
    sample = content if b"\0" in content[:4] else words
    if not (found := chardet.detect(sample, include_encodings=_LEGACY, compat_names=False)["encoding"]):
        raise unreadable("The file is not text in a known encoding. If it is a table, set encoding.")
    return found
