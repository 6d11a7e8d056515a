"""A second opinion on the best results, from a model that errs in other places than the index's does.

It reads passages when a search finds them, so it costs indexing nothing and needs no index of its own.
"""

from collections import OrderedDict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from runtime.settings.kb import KbSettings
from workers.kb.models import MAX_CHUNK_TOKENS, Encoder, Matrix, batches
from workers.kb.store.identity import digest
from workers.kb.terms import words
from workers.phrases import ENGLISH_FILLERS

REMEMBERED = 20_000  # Passages, at 1.5 KB each.
_SAMPLE_CHARS = 600
_ALSO_FOREIGN = {"a", "an", "as", "do", "he", "her", "i", "in", "me", "no", "on", "s", "so", "t", "was"}
_TELLTALES = ENGLISH_FILLERS - _ALSO_FOREIGN
# What a model makes of texts that have nothing in common is the zero of its scale.
_UNRELATED = [
    "The ferry leaves at nine.",
    "Copper conducts heat better than steel.",
    "She hummed an old lullaby.",
    "Who signed the invoice?",
    "Moss grows on the north side of the wall.",
    "The referee showed a second yellow card.",
    "Parliament rejected the amendment.",
    "Stir in two spoons of honey.",
]


class Role(NamedTuple):
    setting: str
    long_bytes: int
    """Of a longer passage the model misses too much by starting at the top."""
    chance: float
    """How far from the model's zero towards 1 the best of several unrelated texts tends to come."""


ENGLISH, MULTILINGUAL = Role("english_model", 2200, 0.2), Role("multilingual_model", 1200, 0.11)


def may_be_english(text: str) -> bool:
    letters = [letter for letter in text[:_SAMPLE_CHARS] if letter.isalpha()]
    return sum(map(str.isascii, letters)) > 0.9 * len(letters)


class Judge(Encoder):
    def __init__(self, settings: KbSettings, role: Role) -> None:
        super().__init__(getattr(settings, role.setting), role.setting, settings.device)
        self.role = role
        self._model.max_seq_length = min(self._model.max_seq_length, MAX_CHUNK_TOKENS)
        self._vectors: OrderedDict[str, Matrix] = OrderedDict()
        apart = self._encode(_UNRELATED)
        self._zero = float((apart @ apart.T)[np.triu_indices(len(apart), 1)].mean())

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        return frozenset(self._model.tokenizer.get_vocab())

    def reads_as_english(self, text: str) -> bool:
        """For an English model, whose vocabulary serves as the dictionary."""
        found = {word for word in words(text[:_SAMPLE_CHARS]) if word.isalpha()}
        known = len(found & self._vocabulary) + 2 * len(found & _TELLTALES)
        return may_be_english(text) and known > 0.55 * len(found)

    def opinions(self, query: str, texts: list[str]) -> list[float]:
        """Each text's lead over chance, on one scale whatever the model's own."""
        keys = [digest(text) for text in texts]
        new = [(key, text) for key, text in zip(keys, texts, strict=True) if key not in self._vectors]
        for batch in batches([min(len(text.encode()) // 4, MAX_CHUNK_TOKENS) for _, text in new]):
            vectors = self._encode([new[number][1] for number in batch])
            self._vectors.update(zip([new[number][0] for number in batch], vectors, strict=True))
        for key in keys:
            self._vectors.move_to_end(key)
        while len(self._vectors) > REMEMBERED:
            self._vectors.popitem(last=False)
        question = self._encode([query])[0]
        cosines = [float(self._vectors[key] @ question) for key in keys]
        return [(cosine - self._zero) / (1 - self._zero) - self.role.chance for cosine in cosines]
