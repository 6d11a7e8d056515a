"""Terms that are new, rising or fading from one week to the next."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workers.phrases import ENGLISH_FILLERS, UNSPACED

MIN_NOTES = 3
RISE, FADE = 1.5, 0.5
# The log-likelihood ratio that chance exceeds one time in twenty.
SIGNIFICANT = 3.84
PER_LIST = 8

_LINK = re.compile(r"https?://\S+")
_TOKEN = re.compile(rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+(?:[-.][^\W_{UNSPACED}]+)*\+*)|[^\s]")
# A search may turn on these words, but they name no topic.
_COMMON = """
after all also because before between both comments each here however just like many may more most much
new now one only other out over points said says through two under up us use used using very while
without
"""
_FILLERS = ENGLISH_FILLERS | set(_COMMON.split())


@dataclass(frozen=True)
class Trend:
    term: str
    before: int
    now: int
    example: int
    """The index of a note that has the term: of this week, or for a fading term of the last."""


def terms(text: str) -> set[str]:
    """Words and pairs of words, and runs of two to four characters in scripts without spaces."""
    tokens = _TOKEN.findall(_LINK.sub(".", text).casefold())
    words = [
        word if len(word) > 1 and word not in _FILLERS and not word[0].isdigit() else "" for _, word in tokens
    ]
    pairs = {f"{first} {second}" for first, second in itertools.pairwise(words) if first and second}
    return {*filter(None, words), *pairs, *(piece for run, _ in tokens for piece in _pieces(run))}


def _pieces(run: str) -> Iterator[str]:
    return (run[start : start + size] for size in (2, 3, 4) for start in range(len(run) - size + 1))


def find_trends(last_week: Sequence[str], this_week: Sequence[str]) -> dict[str, list[Trend]]:
    """Counts notes, not mentions, and compares shares: one long note or one busy week is no trend."""
    before, now = _notes_by_term(last_week), _notes_by_term(this_week)
    found: dict[str, list[tuple[float, Trend, set[int]]]] = {"New": [], "Rising": [], "Fading": []}
    for term in before.keys() | now.keys():
        then, recent = before.get(term, set()), now.get(term, set())
        if max(len(then), len(recent)) < MIN_NOTES:
            continue
        surprise = _surprise(len(then), len(last_week), len(recent), len(this_week))
        ratio = len(recent) / len(this_week) / (len(then) / len(last_week)) if then else math.inf
        kind = "New" if not then else "Rising" if ratio >= RISE else "Fading" if ratio <= FADE else None
        notes = then if kind == "Fading" else recent
        if kind and surprise >= SIGNIFICANT and len(notes) >= MIN_NOTES:
            found[kind].append((surprise, Trend(term, len(then), len(recent), min(notes)), notes))
    return {kind: _distinct(candidates) for kind, candidates in found.items()}


def _notes_by_term(texts: Sequence[str]) -> dict[str, set[int]]:
    notes = defaultdict(set)
    for index, text in enumerate(texts):
        for term in terms(text):
            notes[term].add(index)
    return notes


def _surprise(before: int, of_before: int, now: int, of_now: int) -> float:
    """Dunning's G² for the term's share in the two weeks."""

    def fit(hits: int, total: int) -> float:
        return sum(count * math.log(count / total) for count in (hits, total - hits) if count)

    return 2 * (fit(before, of_before) + fit(now, of_now) - fit(before + now, of_before + of_now))


def _distinct(candidates: list[tuple[float, Trend, set[int]]]) -> list[Trend]:
    """Leaves out a term that overlaps a stronger one in its words and in its notes."""
    kept: list[tuple[Trend, set[int]]] = []
    for _, trend, notes in sorted(candidates, key=lambda one: (-one[0], -len(one[1].term), one[1].term)):
        own = terms(trend.term)
        if not any(
            own & terms(other.term) and len(notes & theirs) > len(notes) / 2 for other, theirs in kept
        ):
            kept.append((trend, notes))
        if len(kept) == PER_LIST:
            break
    return [trend for trend, _ in kept]
