"""A second opinion on the best results. On English, a model for that language alone is the sharper one.

It reads passages when a search finds them, so it costs indexing nothing and needs no index of its own.
"""

from collections import OrderedDict

from runtime.settings.kb import KbSettings
from workers.kb.models import MAX_CHUNK_TOKENS, Encoder, Matrix, batches
from workers.kb.store.identity import digest
from workers.kb.terms import words
from workers.phrases import ENGLISH_FILLERS

REMEMBERED = 20_000  # Passages, at 1.5 KB each.
_SAMPLE_CHARS = 600
_TELLTALES = ENGLISH_FILLERS - {
    "a",
    "an",
    "as",
    "do",
    "he",
    "her",
    "i",
    "in",
    "me",
    "no",
    "on",
    "s",
    "so",
    "t",
    "was",
}


def may_be_english(text: str) -> bool:
    letters = [letter for letter in text[:_SAMPLE_CHARS] if letter.isalpha()]
    return sum(map(str.isascii, letters)) > 0.9 * len(letters)


class EnglishJudge(Encoder):
    def __init__(self, settings: KbSettings) -> None:
        super().__init__(settings.english_model or "", "english_model", settings.device)
        self._model.max_seq_length = min(self._model.max_seq_length, MAX_CHUNK_TOKENS)
        self._vocabulary = frozenset(self._model.tokenizer.get_vocab())
        self._vectors: OrderedDict[str, Matrix] = OrderedDict()

    def reads(self, text: str) -> bool:
        """Whether a text is English. The model's own vocabulary serves as the dictionary."""
        found = {word for word in words(text[:_SAMPLE_CHARS]) if word.isalpha()}
        known = len(found & self._vocabulary) + 2 * len(found & _TELLTALES)
        return may_be_english(text) and known > 0.55 * len(found)

    def cosines(self, query: str, texts: list[str]) -> list[float]:
        keys = [digest(text) for text in texts]
        new = [(key, text) for key, text in zip(keys, texts, strict=True) if key not in self._vectors]
        for batch in batches([min(len(text) // 4, MAX_CHUNK_TOKENS) for _, text in new]):
            vectors = self._encode([new[number][1] for number in batch])
            self._vectors.update(zip([new[number][0] for number in batch], vectors, strict=True))
        for key in keys:
            self._vectors.move_to_end(key)
        while len(self._vectors) > REMEMBERED:
            self._vectors.popitem(last=False)
        question = self._encode([query])[0]
        return [float(self._vectors[key] @ question) for key in keys]
