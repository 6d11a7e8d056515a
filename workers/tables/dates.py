"""Reads the dates of one column. Where the column does not settle a reading, there is none."""

from dataclasses import dataclass

import polars as pl

from workers.tables.wording import clip

_MONTH_NAMES = [
    "january jan januar janvier janv enero ene",
    "february feb februar février févr febrero",
    "march mar märz mär mrz mars marzo",
    "april apr avril avr abril abr",
    "may mai mayo",
    "june jun juni juin junio",
    "july jul juli juillet juil julio",
    "august aug août aoû agosto ago",
    "september sep sept septembre septiembre",
    "october oct oktober okt octobre octubre",
    "november nov novembre noviembre",
    "december dec dezember dez décembre déc diciembre dic",
]
_MONTHS = {name: str(number) for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_NAME = rf"(?P<name>(?i:{'|'.join(_MONTHS)}))\.?"
_YEAR = r"(?:1[89]|2[01])[0-9]{2}"
_ANY_YEAR = rf"(?P<year>{_YEAR}|[0-9]{{2}})"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_TIME = r"[ T,] ?[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)? ?(?:[AaPp][Mm]|Z|UTC|[+-][0-9:]{2,5})?"
_FORMS = {
    "year first": rf"(?P<year>{_YEAR})[-/.年] ?(?P<month>[0-9]{{1,2}})[-/.月] ?(?P<day>[0-9]{{1,2}})日?",
    "day and name": rf"{_DAY}(?:[-/ ]|\. ?| of | de )?{_NAME}(?:[-/ ]|, | de )?{_ANY_YEAR}",
    "name and day": rf"{_NAME}[-/ ]{_DAY}(?:[-/ ,]|, ){_ANY_YEAR}",
    "numbers": rf"(?P<day>[0-9]{{1,2}})(?P<mark>[-/.])(?P<month>[0-9]{{1,2}})[-/.]{_ANY_YEAR}",
}
_PARTS = ("year", "month", "name", "day", "mark")


def _without_groups(pattern: str) -> str:
    for part in _PARTS:
        pattern = pattern.replace(f"?P<{part}>", "?:")
    return pattern


LOOKS_LIKE_DATE = rf"^(?:{_without_groups('|'.join(_FORMS.values()))})(?:{_TIME})?$"
_ORDERS = {"dmy": "day first", "mdy": "month first"}


@dataclass
class Dates:
    readings: pl.DataFrame
    """`text` and `form` of each date, its `iso` form or null, and whether it is `possible` at all."""
    doubts: list[str]
    """Why some have no `iso` form."""


def read_dates(texts: pl.Series, order: str | None = None, years_from: int | None = None) -> Dates:
    """`texts` are a column's distinct values."""
    texts = texts.filter(texts.str.contains(LOOKS_LIKE_DATE))
    # Times make every value distinct, but the days are few, and only those are taken apart.
    days = texts.str.replace(f"{_TIME}$", "")
    dates = _read_days(days.unique(maintain_order=True), order, years_from)
    whole = pl.DataFrame({"whole": texts, "text": days}).join(dates.readings, "text", maintain_order="left")
    time = pl.col("whole").str.strip_prefix(pl.col("text")).str.replace("^, ?", " ")
    return Dates(whole.select("form", "possible", text="whole", iso=pl.col("iso") + time), dates.doubts)


def _read_days(texts: pl.Series, order: str | None, years_from: int | None) -> Dates:
    dates = _take_apart(texts, years_from)
    year, month, day = pl.col("year"), pl.col("month"), pl.col("day")
    dates = dates.with_columns(dmy=_date(year, month, day), mdy=_date(year, day, month))
    numbers = pl.col("form") == "numbers"
    no_century = pl.col("short") & (years_from is None)
    month_first, doubts = _month_first(dates.with_columns(vague=no_century).filter(numbers), order)
    swapped = pl.col("mark").replace_strict(month_first, default=None, return_dtype=pl.Boolean)
    date = pl.when(~numbers | ~swapped).then("dmy").when(swapped).then("mdy")
    if len(short := dates.filter(no_century)):
        doubts.append(
            f"{clip(short['text'][0])} does not give its century. "
            "Set years_from, such as 1950 for the years 1950 to 2049."
        )
    readings = dates.select(
        "text",
        form=pl.concat_str("form", "mark", ignore_nulls=True),
        iso=pl.when(~no_century).then(date.cast(pl.String)),
        possible=pl.col("dmy").is_not_null() | (numbers & pl.col("mdy").is_not_null()),
    )
    if len(impossible := readings.filter(~pl.col("possible"))):
        doubts.append(f"{clip(impossible['text'][0])} is not a day of the calendar.")
    return Dates(readings, doubts)


def _take_apart(texts: pl.Series, years_from: int | None) -> pl.DataFrame:
    frames = [pl.DataFrame(schema=dict.fromkeys(["text", "form", *_PARTS], pl.String))]
    for form, pattern in _FORMS.items():
        whole = f"^{pattern}$"
        if len(found := texts.filter(texts.str.contains(whole))):
            parts = found.str.extract_groups(whole).struct.unnest()
            frames.append(parts.with_columns(text=found, form=pl.lit(form)))
    parts = pl.concat(frames, how="diagonal")
    year, short = pl.col("year").cast(pl.Int32), pl.col("year").str.len_bytes() == 2
    named_month = pl.col("name").str.to_lowercase().replace_strict(_MONTHS, default=None)
    first_year = years_from or 1950
    return parts.with_columns(
        short=short,
        year=pl.when(short).then(first_year + (year - first_year) % 100).otherwise(year),
        month=pl.coalesce("month", named_month).cast(pl.Int32),
        day=pl.col("day").cast(pl.Int32),
        # The slashes of 2026/03/04 make it another form than 2026-03-04.
        mark=pl.when(form="year first").then(pl.col("text").str.slice(4, 1)).otherwise("mark"),
    )


def _date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    return pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)


def _month_first(dates: pl.DataFrame, order: str | None) -> tuple[dict[str, bool], list[str]]:
    """The order for each separator. 25.03.2026 comes from another hand than 03/04/2026, so is no proof."""
    witnesses = {
        "dmy": dates.filter(pl.col("dmy").is_not_null(), pl.col("mdy").is_null()),
        "mdy": dates.filter(pl.col("mdy").is_not_null(), pl.col("dmy").is_null()),
    }
    proven = {name: rows for name, rows in witnesses.items() if len(rows)}
    proofs = [f"{clip(rows['text'][0])} is {_ORDERS[name]}" for name, rows in proven.items()]
    if len(proven) == 2:
        return {}, [f"{' but '.join(proofs)}, so day and month cannot be told apart."]
    # What the column proves outranks the option, which may be meant for another column.
    chosen = next(iter(proven), order)
    # 25/03/26 may as well have its year first, so it can object to an order but not prove one.
    dates = dates.filter(~pl.col("vague"))
    vouched = dates if order == chosen else proven[str(chosen)].filter(~pl.col("vague"))
    month_first = dict.fromkeys(vouched["mark"].unique(), chosen == "mdy") if chosen else {}
    unsettled = dates.filter(~pl.col("mark").is_in(list(month_first)), pl.col("dmy").is_not_null())
    if not len(unsettled):
        return month_first, []
    doubt = f"{clip(unsettled['text'][0])} can be day first or month first. Set date_order to dmy or mdy."
    return month_first, [doubt]
