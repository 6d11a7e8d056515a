"""The relevance floor: whether a passage is closer to the question than chance would bring one.

No cosine can settle that alone. Long texts resemble everything a little, and among many passages some come
close by accident. So each model's lead and the shared wording are added up, and must outweigh those effects.
The weights follow a logistic regression on related and unrelated questions; docs/benchmarks.md has the sets.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from workers.kb.index.meanings import Likeness
from workers.kb.ranking import DEPTH, Found


class Allowance(NamedTuple):
    """What chance adds for each e-fold of a size, between two bounds."""

    weight: float
    least: int
    most: int

    def steps(self, size: int) -> float:
        return math.log(min(max(size, self.least), self.most) / self.least)

    def of(self, size: int) -> float:
        return self.weight * self.steps(size)


# The first two count letters, and the third the passages that were searched.
QUESTION = Allowance(0.17, 25, 200)
PASSAGE = Allowance(0.085, 100, 1000)
COLLECTION = Allowance(0.07, 70, 15_000)

# Beside the index model's lead, whose weight is 1. A cosine far below the usual says no more than a low one.
LEAST_LEAD = -0.4
OPINION_WEIGHT = 1.5
# Without a second model, the first one's lead stands in for its opinion, with some benefit of the doubt.
STAND_IN_WEIGHT, DOUBT = 0.6, 0.05
# The same share of a longer question is more words, and less likely to be chance.
WORDING_WEIGHT, WORDING_PER_STEP = 0.8, 0.7
# This share of the question's wording is a result whatever the models say.
SURE_COVERAGE = 0.6
# If even the last listed chunk has this lead, the question is in the notes' own field, and less will do.
FIELD_LEAD, FIELD_COVERAGE = 0.1, 0.2
# A passage with this share of the score of the best related one is a result too.
NEAR_THE_BEST = 0.55

_DENSE = re.compile("[\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af\uff00-\uffef]")


@dataclass(frozen=True)
class Floor:
    question: str
    passages: int
    """How many were searched."""
    meanings: list[Likeness]
    unrelated: float
    """The index model's cosine for unrelated texts."""

    def results(self, found: list[Found], deciding: int) -> Iterator[Found]:
        """Of passages in the order of their scores. If none of the first few is related, there are none."""
        if best := next(filter(self.admits, found[:deciding]), None):
            enough = NEAR_THE_BEST * best.candidate.score
            yield from (one for one in found if one.candidate.score >= enough or self.admits(one))

    def admits(self, one: Found) -> bool:
        return one.coverage >= self._enough_wording or self._margin(one) >= 0

    @cached_property
    def _enough_wording(self) -> float:
        in_field = len(self.meanings) >= DEPTH and self._lead(self.meanings[DEPTH - 1].cosine) >= FIELD_LEAD
        return FIELD_COVERAGE if in_field else SURE_COVERAGE

    @cached_property
    def _asked(self) -> int:
        return _size(self.question)

    def _margin(self, one: Found) -> float:
        lead, opinion = self._lead(one.candidate.cosine), one.candidate.opinion
        second = STAND_IN_WEIGHT * lead + DOUBT if opinion is None else OPINION_WEIGHT * opinion
        wording = (WORDING_WEIGHT + WORDING_PER_STEP * QUESTION.steps(self._asked)) * one.coverage
        chance = (
            QUESTION.of(self._asked)
            + PASSAGE.of(_size(one.note.title + one.passage))
            + COLLECTION.of(self.passages)
        )
        return lead + second + wording - chance

    def _lead(self, cosine: float) -> float:
        return max((cosine - self.unrelated) / (1 - self.unrelated), LEAST_LEAD)


def _size(text: str) -> int:
    """In letters. A Chinese, Japanese or Korean character says about as much as three."""
    return len(text) + 2 * len(_DENSE.findall(text))
