"""Where models run, and when they are in memory."""

import asyncio
import ctypes
import gc
import math
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from runtime.logs import log
from workers.compute import Compute

T = TypeVar("T")

# The least cosine between a placement's result and the plain CPU's for the two to count as the same.
AGREEMENT = 0.995


@dataclass(frozen=True)
class Placement:
    device: Literal["cpu", "cuda", "mps"] = "cpu"
    precision: Literal["float32", "float16", "bfloat16"] = "float32"

    def __str__(self) -> str:
        return f"{self.device} {self.precision}"

    @property
    def dtype(self) -> Any:
        import torch

        return getattr(torch, self.precision)


PLAIN_CPU = Placement()


def rank_placements(wanted: str, *, cuda: bool, mps: bool, native_bf16: bool) -> list[Placement]:
    """The placements to try, fastest first. The plain CPU is always the last."""
    offered = [
        (cuda, Placement("cuda", "float16")),
        (cuda, Placement("cuda")),
        (mps, Placement("mps", "float16")),
        (mps, Placement("mps")),
        # Where the CPU has no instructions for bf16, it is emulated and slower than fp32.
        (native_bf16, Placement("cpu", "bfloat16")),
    ]
    usable = [place for there, place in offered if there and wanted in ("auto", place.device)]
    return [*usable, PLAIN_CPU]


def placements(wanted: str = "auto") -> list[Placement]:
    """What this host offers for `auto`, `cpu`, `cuda` or `mps`. It imports torch."""
    import torch

    return rank_placements(
        wanted,
        cuda=torch.cuda.is_available(),
        mps=torch.backends.mps.is_available(),
        native_bf16=torch.cpu._is_avx512_bf16_supported(),
    )


def agrees(result: Any, expected: Any) -> bool:
    """Whether two arrays point the same way. One that holds a NaN does not."""
    import numpy as np

    ours, theirs = np.ravel(result), np.ravel(expected)
    return bool(ours @ theirs >= AGREEMENT * np.linalg.norm(ours) * np.linalg.norm(theirs) > 0)


def place(module: Any, probe: Callable[[Placement], Any], options: list[Placement]) -> Placement:
    """Moves an fp32 torch module to the first option where `probe` gives what it gives on the plain CPU."""
    if options == [PLAIN_CPU]:
        return PLAIN_CPU
    expected = probe(PLAIN_CPU)
    # A cast to half precision cannot be undone, so each try starts from these.
    originals = module.state_dict()
    for option in options[:-1]:
        try:
            module.to(option.device, option.dtype)
            if agrees(probe(option), expected):
                return option
            cause = "disagrees with the CPU"
        except (RuntimeError, TypeError) as error:
            cause = type(error).__name__
        log.warning("passing over a device", placement=str(option), cause=cause)
        module.to(PLAIN_CPU.device, PLAIN_CPU.dtype).load_state_dict(originals)
    return PLAIN_CPU


class Lazy(Generic[T]):
    """A model that is loaded when it is first asked for, and dropped after a time without use."""

    def __init__(self, name: str, load: Callable[[], T], loader: Compute, idle_s: float | None) -> None:
        self.name, self._load, self._loader, self._idle_s = name, load, loader, idle_s
        self.loaded: T | None = None
        self._loading: asyncio.Task[T] | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def get(self) -> T:
        """A failed load raises here, and the next call tries again."""
        if self.loaded is not None:
            self._keep_awake()
            return self.loaded
        if self._loading is None:
            self._loading = asyncio.create_task(self._fetch())
            self._loading.add_done_callback(lambda task: task.cancelled() or task.exception())
        # A caller that gives up leaves the load running, for the next one.
        return await asyncio.shield(self._loading)

    async def _fetch(self) -> T:
        began = time.monotonic()
        release_memory()  # Loading is when a worker's memory peaks.
        try:
            self.loaded = model = await self._loader.run(self._load, unbounded=True)
        finally:
            self._loading = None
        release_memory()
        log.info("loaded a model", model=self.name, s=round(time.monotonic() - began, 1))
        self._keep_awake()
        return model

    def _keep_awake(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._idle_s:
            self._timer = asyncio.get_running_loop().call_later(self._idle_s, self.unload)

    def unload(self) -> None:
        """A job that still holds the model finishes with it."""
        self.loaded = None
        release_memory()
        log.info("unloaded a model", model=self.name)


class Models:
    """Makes a worker's lazy models. They load in turn on one thread, so a download holds up no other job."""

    def __init__(self, idle_s: float | None) -> None:
        self._idle_s, self._loader = idle_s, Compute(hung_after_s=math.inf)

    def lazy(self, name: str, load: Callable[[], T]) -> Lazy[T]:
        return Lazy(name, load, self._loader, self._idle_s)


def release_memory() -> None:
    """Hands freed memory back to the system, which neither glibc nor a GPU's allocator does unasked."""
    gc.collect()
    with suppress(AttributeError):
        torch = sys.modules.get("torch")
        if torch and torch.cuda.is_initialized():
            torch.cuda.empty_cache()
        elif torch and torch.backends.mps.is_available():
            torch.mps.empty_cache()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
