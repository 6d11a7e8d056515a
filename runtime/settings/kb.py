from typing import Literal

from pydantic import Field, PositiveFloat

from runtime.settings.base import Section


class KbSettings(Section):
    model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """The sentence-transformers model, by name or folder. A change rebuilds the index."""
    query_prefix: str = ""
    """What the model wants before a question, such as `query: ` for the E5 family."""
    passage_prefix: str = ""
    """What the model wants before a text, such as `passage: ` for the E5 family."""
    unrelated_similarity: float = Field(0.3, ge=-1, lt=1)
    """The cosine below which a text without the question's words is not a result; E5 needs about 0.8."""
    picture_similarity: float = Field(0.06, gt=0, lt=1)
    """The least cosine between a question and a photo or a video's frame that counts as a match."""
    english_model: str | None = "sentence-transformers/all-MiniLM-L6-v2"
    """The second model that judges the best results if they and the question are English, or null."""
    multilingual_model: str | None = "ibm-granite/granite-embedding-107m-multilingual"
    """The second model that judges the best results in every other case, or null."""
    whisper_model: str = "openai/whisper-base"
    """The Whisper model that transcribes voice notes and videos, by name or folder."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """Where the models run."""
    unload_after_s: PositiveFloat | None = 3600
    """A model that has not been used for this long leaves memory; null keeps it."""
