"""The sizes of numbers, which only the profile needs. Cleaning never converts a number."""

import polars as pl

MIN_SAMPLE = 8
# A mark is the decimal one if it is the last of two kinds, or is not followed by three digits.
_DECIMAL = {
    ",": r"\..*,|,(?:\d{1,2}|\d{4,})(?:[^\d.,]|$)|\..*\.|^\D*0,",
    ".": r",.*\.|\.(?:\d{1,2}|\d{4,})(?:[^\d.,]|$)|,.*,|^\D*0\.",
}


def outliers(texts: pl.Series, counts: pl.Series) -> pl.Series:
    """The numbers beyond Tukey's outer fences. There are none if 1.234 could be read in two ways."""
    marks = [mark for mark, proof in _DECIMAL.items() if texts.str.contains(proof).any()]
    marked = texts.str.contains("[.,]")
    if counts.sum() < MIN_SAMPLE or len(marks) == 2 or (not marks and marked.any() and not marked.all()):
        return texts.clear()
    mark = marks[0] if marks else "."
    digits = texts.str.replace_all(rf"[^\d{mark}eE-]|^-|-$", "").str.replace(",", ".", literal=True)
    signs = 1 - 2 * texts.str.contains(r"^\D*[-−(]|-$").cast(pl.Int8)
    sizes = digits.cast(pl.Float64, strict=False).abs() * signs
    cells = sizes.repeat_by(counts).explode()
    low, high = cells.quantile(0.25), cells.quantile(0.75)
    if low is None or high is None or low == high:
        return texts.clear()
    return texts.filter(~sizes.is_between(low - 3 * (high - low), high + 3 * (high - low)))
