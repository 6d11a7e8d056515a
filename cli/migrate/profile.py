"""Finds the assignments in a shell profile, without running it."""

import re
from collections.abc import Iterator, Mapping
from string import Template

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*["]"""
_TOKEN = re.compile(rf"""#.*|[;&|]|(?:{_QUOTED}|\$\([^)]*\)|`[^`]*`|\\.|[^\s;&|'"`\\])+""")
_PIECE = re.compile(rf"""{_QUOTED}|[^'"]+""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)")
_DECLARATIONS = {"export", "declare", "typeset", "readonly"}
_OPENERS = {"then", "else", "do", "{"}


def assignments(profile: str) -> Iterator[tuple[str, str]]:
    """Each name, with its value as it is written."""
    for words in _commands(profile):
        found = [match for word in words if (match := _ASSIGNMENT.fullmatch(word))]
        # `NAME=value program` holds for that program alone.
        if len(found) == len(words) or words[0] in _DECLARATIONS:
            yield from ((match[1], match[2]) for match in found)


def value_of(written: str, known: Mapping[str, str]) -> str | None:
    """None where only a shell can tell."""
    value = ""
    for piece in _PIECE.findall(re.sub(r"^~(?=/|$)", "${HOME}", written)):
        if piece.startswith("'"):
            value += piece[1:-1]
        elif "`" in piece or "\\" in piece:
            return None
        else:
            try:
                value += Template(piece.strip('"')).substitute(known)
            except (KeyError, ValueError):
                return None
    return value


def _commands(profile: str) -> Iterator[list[str]]:
    for line in profile.replace("\\\n", "").splitlines():
        words: list[str] = []
        for token in [*_TOKEN.findall(line), ";"]:
            if token[0] in "#;&|":
                yield words
                words = []
            elif words or token not in _OPENERS:
                words.append(token)
