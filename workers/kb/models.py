"""The models that turn text into vectors."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from runtime.settings.kb import KbSettings
from schemas.errors import Unavailable
from workers.devices import place, placements
from workers.kb.chunks import Chunk, chunks, passages
from workers.kb.compute import YieldingCompute
from workers.vectors import unit

T = TypeVar("T")
Matrix = NDArray[np.float32]

# Batches of about this many tokens stay in the CPU's cache, and are the fastest.
BATCH_TOKENS = 1536
# Longer chunks blur what they say, whatever the model could take.
MAX_CHUNK_TOKENS = 256
_PROBE = ["The ferry leaves at nine.", "Wann fährt die Fähre?"]


def fetch(name: str, setting: str, load: Callable[..., T]) -> T:
    """Loads a model from the disk, and asks the hub only if it is not there."""
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    with suppress(Exception):
        return load(name, local_files_only=True)
    try:
        return load(name)
    except Exception as error:
        raise Unavailable(
            f"The model `{name}` cannot be loaded ({type(error).__name__}). "
            f"Check `kb.{setting}`, and that the model hub can be reached for the first download.",
            code="model_unavailable",
        ) from None


class Encoder:
    """A sentence-transformers model on the best device. It is used on the compute thread."""

    def __init__(self, name: str, setting: str, device: str) -> None:
        from sentence_transformers import SentenceTransformer

        from workers.kb.word_table import leave_words_mapped

        self._model: Any = fetch(name, setting, partial(SentenceTransformer, device="cpu"))
        leave_words_mapped(self._model)
        place(self._model.float(), lambda _: self._encode(_PROBE), placements(device))

    def _encode(self, texts: list[str]) -> Matrix:
        batch = {"batch_size": len(texts), "convert_to_tensor": True, "show_progress_bar": False}
        return unit(self._model.encode(texts, **batch).float().cpu().numpy())


class Embedder(Encoder):
    """The model of the index."""

    def __init__(self, settings: KbSettings, compute: YieldingCompute) -> None:
        super().__init__(settings.model, "model", settings.device)
        self._settings, self._compute = settings, compute
        reserved = self._model.tokenizer.num_special_tokens_to_add() + len(
            self.token_starts(settings.passage_prefix)
        )
        self._room = min(self._model.max_seq_length, MAX_CHUNK_TOKENS) - reserved
        compute.interrupt_between_layers(self._model)

    def token_starts(self, text: str) -> list[int]:
        tokens = self._model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        return [start for start, _ in tokens["offset_mapping"]]

    def cut(self, title: str, text: str) -> list[Chunk]:
        found = []
        for passage in passages(title, text):
            self._compute.give_way()
            found += chunks(text, passage, self.token_starts, self._room)
        return found

    def encode_query(self, query: str) -> Matrix:
        return np.ravel(self._encode([self._settings.query_prefix + query]))

    def encode_passages(self, texts: list[str]) -> Matrix:
        return self._encode([self._settings.passage_prefix + text for text in texts])

    async def encode_chunks(self, wanted: list[Chunk]) -> Matrix:
        """In bulk steps. Chunks of like length go together, so that little of a batch is padding."""
        rows: dict[int, Matrix] = {}
        for batch in batches([chunk.tokens for chunk in wanted]):
            texts = [wanted[number].text for number in batch]
            vectors = await self._compute.bulk(partial(self.encode_passages, texts))
            rows.update(zip(batch, vectors, strict=True))
        return np.array([rows[number] for number in range(len(wanted))])


def batches(sizes: list[int]) -> Iterator[list[int]]:
    order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
    while order:
        count = max(1, BATCH_TOKENS // (sizes[order[0]] + 2))
        yield order[:count]
        del order[:count]
