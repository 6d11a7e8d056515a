"""What the text of a cell looks like. Only `operations` changes any."""

import polars as pl

from workers.tables.cores import across
from workers.tables.dates import LOOKS_LIKE_DATE
from workers.tables.grid import frame_of

NUMBER = r"^[-+−(]?[$€£¥]?\s?[-+−]?(?:\d[\d.,'\s]*|[.,]\d+)(?:[eE][-+]?\d+)?\s?[%$€£¥元]?[-)]?$"
_LINK_OR_CODE = r"^[^@\s]*[\d/][^@\s]*$"
_ODD_SPACING = r"\s{2,}|[^\S ]"
_NO_VALUE = ["", "n/a", "N/A", "N/a", "#N/A", "n.a.", "null", "NULL", "NaN", "undefined", "tbd", "TBD", "--"]
# Among words these can be meant: Namibia, no allergies, a Ms Null.
_NO_NUMBER = ["na", "none", "nil", "null", "nan", "-", "–", "—", "?"]
_LONGEST = max(map(len, _NO_VALUE))


def is_number(texts: pl.Series) -> pl.Series:
    return texts.str.contains(NUMBER) & ~is_date(texts)


def is_date(texts: pl.Series) -> pl.Series:
    return texts.str.contains(LOOKS_LIKE_DATE)


def is_missing(texts: pl.Series) -> pl.Series:
    bare = texts.fill_null("").str.strip_chars()
    short = (bare.str.len_bytes() <= _LONGEST).arg_true()
    words = bare.gather(short).unique()
    missing = words.is_in(_NO_VALUE)
    if (doubtful := words.str.to_lowercase().is_in(_NO_NUMBER) & ~missing).any():
        others = bare.filter(~bare.is_in(words.filter(missing | doubtful).implode())).unique()
        if 2 * others.str.contains(f"{NUMBER}|{LOOKS_LIKE_DATE}").sum() > len(others):
            missing |= doubtful
        elif "+" not in others:
            missing |= words == "-"
    return bare.is_in(words.filter(missing).implode())


def composed(texts: pl.Series) -> pl.Series:
    """The same for é as one character and as two, which is how macOS stores it."""
    beyond_ascii = texts.filter(texts.str.len_bytes() != texts.str.len_chars())
    return (
        texts.str.normalize("NFC") if beyond_ascii.str.contains(r"[\p{M}\x{1160}-\x{11ff}]").any() else texts
    )


def folded(texts: pl.Series) -> pl.Series:
    """The same for texts that differ only in case, spacing or how their accents are stored."""
    lowered = composed(texts.fill_null("").str.to_lowercase())
    if len(spaced := lowered.str.contains(_ODD_SPACING).arg_true()):
        lowered.scatter(spaced, lowered.gather(spaced).str.replace_all(_ODD_SPACING, " "))
    return lowered.str.strip_chars()


def tally(texts: pl.Series) -> pl.DataFrame:
    """Each distinct `text` and its `count`, in the order in which they first appear."""
    return texts.to_frame("text").group_by("text", maintain_order=True).len("count")


def rare_spellings(counts: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """The texts of a tally that are more often written in another case, and how."""
    lower = counts["text"].str.to_lowercase()
    if not (varied := lower.hash().is_duplicated()).any():
        return lower.clear(), lower.clear()
    # Case counts in links and in codes like aB3x.
    words = counts.with_columns(lower=lower).filter(varied, ~pl.col("text").str.contains(_LINK_OR_CODE))
    common = pl.col("text").first().over("lower")
    rare = words.sort("count", descending=True, maintain_order=True).select("text", common=common)
    rare = rare.filter(pl.col("text") != pl.col("common"))
    return rare["text"], rare["common"]


def count_values(columns: list[pl.Series], rows: pl.Series) -> pl.Series:
    """How many cells of each of these rows hold more than spaces."""
    marks = across(lambda cells: cells.str.contains(r"\S"), frame_of(columns)[rows].get_columns())
    return frame_of(marks).sum_horizontal().cast(pl.UInt32)
