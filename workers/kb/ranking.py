"""One ranking from all the evidence.

Scores are added as they are, not as ranks or scaled to the best one. So keywords that barely match, as
they do across languages, barely count, and a ranking of poor matches stays a ranking of low scores.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from statistics import fmean

from schemas.kb import Hit, Note
from workers.kb.chunks import by_bytes
from workers.kb.index.matches import Place
from workers.kb.index.meanings import Likeness
from workers.kb.terms import LOOSE, terms

# How many matches each index gives at least.
DEPTH = 100
# Beside the cosine, whose weight is 1.
KEYWORD_WEIGHT, OPINION_WEIGHT = 1.2, 1.3
SNIPPET_BYTES = 900


@dataclass
class Candidate:
    place: Place
    score: float
    cosine: float
    """For a passage that was found by its words alone, a guess: half of the least that was listed."""
    chunk_start: int = -1
    opinion: float | None = None
    """The second model's, if one has read the passage."""


@dataclass
class Found:
    """A candidate, together with its note and the weights of the question's terms."""

    candidate: Candidate
    note: Note
    weights: dict[str, float]

    @cached_property
    def passage(self) -> str:
        return self.note.text[self.candidate.place.start : self.candidate.place.end]

    @cached_property
    def _parts(self) -> list[tuple[int, int, set[str]]]:
        spans = by_bytes(self.passage, SNIPPET_BYTES // 3)
        return [(start, end, self.weights.keys() & terms(self.passage[start:end])) for start, end in spans]

    @cached_property
    def coverage(self) -> float:
        """The share of the question's words that are here, by their rarity. Unlike BM25 it ignores length."""
        present = set(terms(" ".join([self.note.title, *self.note.tags]))).union(*[p[2] for p in self._parts])
        exact = {term: weight for term, weight in self.weights.items() if not term.endswith(LOOSE)}
        return sum(weight for term, weight in exact.items() if term in present) / (sum(exact.values()) or 1)

    @cached_property
    def _focus(self) -> tuple[int, int]:
        """The stretch of the passage that matches best."""
        if len(self.passage.encode()) <= SNIPPET_BYTES:
            return 0, len(self.passage)
        whole, closest = (
            sum(self.weights.values()) or 1,
            self.candidate.chunk_start - self.candidate.place.start,
        )

        def worth(parts: list[tuple[int, int, set[str]]]) -> float:
            words = sum(self.weights[term] for term in set().union(*[part[2] for part in parts])) / whole
            return words + 0.3 * (parts[0][0] <= closest < parts[:2][-1][1])

        best = max(
            (self._parts[first : first + 3] for first in range(max(1, len(self._parts) - 2))), key=worth
        )
        return best[0][0], best[-1][1]

    def snippet(self) -> str:
        start, end = self._focus
        return "… " * (start > 0) + self.passage[start:end].strip() + " …" * (end < len(self.passage))

    def excerpt(self, long_bytes: int) -> str:
        """What a second model reads: the passage, or of a long one the part that matches."""
        start = self._focus[0] if len(self.passage.encode()) > long_bytes else 0
        return f"{self.note.title}\n{self.passage[start:]}".strip()


def fuse(keywords: dict[Place, float], meanings: list[Likeness], depth: int) -> list[Candidate]:
    """Each note's best passage, best first. One that an index did not list gets that index's last score."""
    closest = {match.place: match for match in reversed(meanings)}
    least_bm25 = min(keywords.values()) if len(keywords) >= depth else 0
    least_cosine = meanings[-1].cosine if meanings else 0
    candidates = []
    for place in sorted(keywords.keys() | closest.keys()):
        wording = KEYWORD_WEIGHT * keywords.get(place, least_bm25)
        if match := closest.get(place):
            candidates.append(Candidate(place, wording + match.cosine, match.cosine, match.start))
        else:
            candidates.append(Candidate(place, wording + least_cosine, max(least_cosine, 0) / 2))
    best: dict[str, Candidate] = {}
    for candidate in sorted(candidates, key=lambda one: -one.score):
        best.setdefault(candidate.place.note_id, candidate)
    return list(best.values())


def rescore(found: list[Found], opinions: list[float]) -> None:
    """Adds a second model's opinions of the first passages, and sorts again. The others get the lowest."""
    usual, lowest = fmean(opinions), min(opinions)
    for one, opinion in zip(found, chain(opinions, repeat(None)), strict=False):
        one.candidate.opinion = opinion
        one.candidate.score += OPINION_WEIGHT * ((lowest if opinion is None else opinion) - usual)
    found.sort(key=lambda one: -one.candidate.score)


def picture_score(cosine: float, least: float) -> float:
    """A picture at the least cosine ranks like a doubtful text, and one at twice that like a good one."""
    return 0.6 + (cosine - least) / least


def to_hit(note: Note, snippet: str, score: float) -> Hit:
    facts = note.model_dump(include=set(Hit.model_fields))
    return Hit(**facts, snippet=snippet, score=round(1 - math.exp(-max(score, 0)), 4))
