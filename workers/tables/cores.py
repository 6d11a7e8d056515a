"""Polars works through a series on one core. These hand a share to each."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

# Below this, handing work to a thread takes longer than doing it.
MIN_SHARE = 5000
CORES = pl.thread_pool_size()
_POOL = ThreadPoolExecutor(CORES, thread_name_prefix="tables")

Item = TypeVar("Item")
Result = TypeVar("Result")
Cellwise = Callable[[pl.Series], pl.Series]


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` must not hand out work itself, since it would wait for its own thread."""
    return list(_POOL.map(work, items))


def in_shares(work: Callable[[pl.Series], Result], values: pl.Series) -> list[Result]:
    share = max(MIN_SHARE, -(-len(values) // CORES))
    if len(values) <= share:
        return [work(values)]
    return each(work, (values.slice(start, share) for start in range(0, len(values), share)))


def along(work: Cellwise, values: pl.Series) -> pl.Series:
    return pl.concat(in_shares(work, values))


def matches(texts: pl.Series, pattern: str) -> pl.Series:
    return along(lambda share: share.str.contains(pattern), texts)


def across(work: Cellwise, columns: list[pl.Series]) -> list[pl.Series]:
    """Works on all columns end to end, so that a wide table takes no more calls than a narrow one."""
    return cut(along(work, pl.concat(columns)), len(columns)) if columns else []


def cut(cells: pl.Series, width: int) -> list[pl.Series]:
    """The columns that lie end to end in `cells`."""
    height = len(cells) // width
    return [cells.slice(index * height, height).rechunk() for index in range(width)]
