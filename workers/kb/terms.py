"""Turns text in any script into the terms that keyword search compares."""

import unicodedata
from functools import lru_cache
from itertools import pairwise

import regex
import Stemmer

from workers.phrases import ENGLISH_FILLERS

# These scripts put no spaces between words, or glue endings to them, so pairs of characters stand in.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"([[{_UNSPACED}]&&[\p{{L}}\p{{M}}\p{{N}}]]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+)|(\p{{So}})",
    regex.VERSION1,
)
_HAN = regex.compile(r"\p{Han}")
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+")
_STEMMERS = {
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
    "ARMENIAN": "armenian",
}
# Ends a term that stands for every word with those first letters.
LOOSE = "~"
_PREFIX = 5
_LONGEST = 40

# Notes seldom ask, so "what", "how" and "who" would pass for the rarest words of a Chinese question.
_CHINESE_ASKING = regex.compile(
    r"[为為]?[什甚][么麼](?:[时時]候|[样樣])?|怎[么麼]?[样樣]?|如何|[为為]何|何[时時处處种種]"
    r"|哪一?[个個些里裡儿兒种種位]?|多[少久]|是否|[谁誰]|[吗嗎呢](?!\p{Han})"
)


def words(text: str) -> list[str]:
    """The words of spaced scripts, in lower case."""
    return [word for _, word, _ in _WORD.findall(_folded(text)) if word]


def terms(text: str) -> list[str]:
    found: list[str] = []
    for run, word, symbol in _WORD.findall(_folded(text)):
        if run:
            found += [first + second for first, second in pairwise(run)]
            found += _HAN.findall(run) or ([run] if len(run) == 1 else [])
        elif word not in ENGLISH_FILLERS:
            found += _forms(word) if word else [symbol]
    return found


def question_terms(text: str) -> list[str]:
    return list(dict.fromkeys(terms(_CHINESE_ASKING.sub(" ", text))))


def emphasis(term: str, *, known: bool = True) -> float:
    """Half for Chinese that is seldom a word: a single character, or a pair that no note has."""
    return 0.5 if _HAN.match(term) and (len(term) == 1 or not known) else 1


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(maxsize=50_000)
def _forms(word: str) -> tuple[str, ...]:
    """A word's stem, and its first letters, which match across the endings of any language."""
    language = _STEMMERS.get(unicodedata.name(word[0], "").partition(" ")[0], "english")
    bare = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word[:_LONGEST])))
    stem: str = Stemmer.Stemmer(language, 0).stemWord(bare)
    return stem, (stem[:_PREFIX] if stem.isalpha() else stem) + LOOSE
