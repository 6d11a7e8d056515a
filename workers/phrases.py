"""What counts as a word, and finding phrases as whole words."""

import re
from functools import lru_cache

# Scripts in which a word may begin or end without a space.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_LETTER = rf"[^\W{UNSPACED}]"

# The keyword index leaves these out, so a change here needs a new version of that index.
_FILLERS = """
a about an and any are as at be been but by can could did do does for from had has have he her his how i
if in into is it its me my no not of on or our s she should so some such t than that the their them then
there these they this those to was we were what when where which who whom why will with would you your
"""
ENGLISH_FILLERS = frozenset(_FILLERS.split())


def has_any(text: str, phrases: list[str]) -> bool:
    """Ignores case, and takes a hyphen between words for a space."""
    wanted = tuple(phrase.strip().casefold() for phrase in phrases if phrase.strip())
    return bool(wanted and _any_of(wanted).search(text.casefold()))


@lru_cache(maxsize=1024)
def _any_of(phrases: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(_whole, phrases)))


def _whole(phrase: str) -> str:
    before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1]) else ""
    words = re.split(r"(?<=[^\s-])[\s-]+(?=[^\s-])", phrase)
    return before + r"[\s-]+".join(map(re.escape, words)) + after
