"""Leaves a model's table of word vectors in its file. It imports torch.

The table is four fifths of a multilingual model, and a household's texts use few of its rows. While it is
neither cast nor moved, it stays mapped from the disk, so the system can drop the rest from memory.
"""

from typing import Any

import torch

# A smaller table is soon read whole, and would only keep the rest of its file mapped.
MANY_WORDS = 100_000


class MappedWords(torch.nn.Module):  # type: ignore[misc]
    _like: torch.Tensor

    def __init__(self, table: torch.Tensor) -> None:
        super().__init__()
        # A plain attribute stays as it is when the model is placed. The buffer tells where the model went.
        self._table = table.detach()
        self.register_buffer("_like", torch.empty(0))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._table[tokens.cpu()].to(self._like)


def leave_words_mapped(model: Any) -> None:
    for part in model:
        words = part.auto_model.get_input_embeddings() if hasattr(part, "auto_model") else None
        # A subclass may do more than look rows up, such as scale them.
        if words is not None and type(words) is torch.nn.Embedding and words.num_embeddings > MANY_WORDS:
            part.auto_model.set_input_embeddings(MappedWords(words.weight))
