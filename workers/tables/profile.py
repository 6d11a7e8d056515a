"""What a table holds and what is wrong with it, short enough for a prompt."""

import polars as pl

from runtime.settings.tables import TableSettings
from schemas.tables import ColumnProfile, ColumnType, Issue, Operation, Profile, ProfileRequest, Severity
from workers.tables.cores import each
from workers.tables.dates import read_dates
from workers.tables.formats import read_table
from workers.tables.operations.rows import exact_duplicates, near_duplicates
from workers.tables.quantities import outliers
from workers.tables.report import short_notes
from workers.tables.table import Table
from workers.tables.values import NUMBER, is_date, is_missing, rare_spellings, tally
from workers.tables.wording import clip

MAX_COLUMNS, MAX_ISSUES = 40, 20
_PENALTIES = {"high": 15, "medium": 8, "low": 3}
_CODE = r"^(?:[0+]\d+|\d{16,})$"
_BOOLEAN = r"(?i)^(?:true|false|yes|no)$"


def profile(request: ProfileRequest, limits: TableSettings) -> Profile:
    table = read_table(request, request.options, limits)
    issues = _row_issues(table)
    records = table.live & table.filled & ~table.repeated_headers()
    columns = each(lambda index: _Column(table, index, records), table.find([]))
    columns = [column for column in columns if table.titles[column.index] or column.summary.distinct]
    table.grid.notes += [note for column in columns for note in column.notes]
    issues += [issue for column in columns for issue in column.issues]
    issues.sort(key=lambda issue: -_PENALTIES[issue.severity])
    for count, most, what in [(len(columns), MAX_COLUMNS, "columns"), (len(issues), MAX_ISSUES, "issues")]:
        if count > most:
            table.grid.notes.insert(0, f"Only {most} of {count} {what} are listed.")
    return Profile(
        layout=table.grid.layout,
        rows=table.rows,
        score=max(0, 100 - sum(_PENALTIES[issue.severity] for issue in issues)),
        columns=[column.summary for column in columns[:MAX_COLUMNS]],
        issues=issues[:MAX_ISSUES],
        notes=short_notes(table.grid.notes),
    )


def _row_issues(table: Table) -> list[Issue]:
    headers, exact = table.repeated_headers(), exact_duplicates(table)
    found: list[tuple[str, Severity, Operation | None, pl.Series]] = [
        ("duplicates", "high", "dedup", exact & ~headers),
        ("repeated_headers", "medium", "dedup", headers),
        ("near_duplicates", "medium", "dedup_near", near_duplicates(table, []) & ~exact & ~headers),
        ("empty_rows", "low", "trim", table.live & ~table.filled),
    ]
    issues = [_row_issue("broken_lines", "high", None, pl.Series(sorted(table.grid.broken)))]
    issues += [
        _row_issue(kind, severity, fix, table.grid.numbers.filter(rows))
        for kind, severity, fix, rows in found
    ]
    return [issue for issue in issues if issue.count]


def _row_issue(kind: str, severity: Severity, fix: Operation | None, numbers: pl.Series) -> Issue:
    examples = [f"row {number}" for number in numbers.head(3)]
    return Issue(kind=kind, severity=severity, count=len(numbers), examples=examples, fix=fix)


class _Column:
    """Looks at each distinct value once, and weighs it by its count."""

    def __init__(self, table: Table, index: int, records: pl.Series) -> None:
        self.index, self.issues, self.notes = index, list[Issue](), list[str]()
        self._name, self._label = clip(table.names[index]), table.label(index)
        cells = table.columns[index].filter(records)
        self._values = tally(cells)
        texts = self._values["text"]
        if (padded := (bare := texts.str.strip_chars(table.grid.spaces)) != texts).any():
            self._report("whitespace", "low", padded, "trim")
            self._values = self._values.group_by(text=bare, maintain_order=True).agg(pl.sum("count"))
        self._values = self._values.filter(~is_missing(self._values["text"]))
        self._texts, self._counts = self._values.get_columns()
        if missing := len(cells) - int(self._counts.sum()):
            severity: Severity = "medium" if missing > len(cells) / 10 else "low"
            self.issues.append(Issue(kind="missing", severity=severity, column=self._name, count=missing))
        self.summary = ColumnProfile(
            name=self._name,
            type=self._examine(),
            missing=missing,
            distinct=len(self._texts),
            example=clip(self._texts[0]) if len(self._texts) else None,
        )

    def _examine(self) -> ColumnType:
        texts = self._texts
        if not len(texts):
            return "empty"
        if self._share(formulas := texts.str.starts_with("=")) > 0.5:
            return "formula"
        if self._share(dates := is_date(texts)) >= 0.5:
            self._check_dates(dates)
            return "date"
        if self._share(numbers := texts.str.contains(NUMBER) & ~dates) >= 0.7:
            if texts.str.contains(_CODE).any():
                return "code"
            self._report("text_among_numbers", "high", ~numbers & ~formulas)
            self._report("outliers", "medium", self._among(outliers(*self._values.filter(numbers))))
            return "number"
        self._report("mixed_case", "low", self._among(rare_spellings(self._values)[0]), "fix_case")
        return "boolean" if texts.str.contains(_BOOLEAN).all() else "text"

    def _check_dates(self, are_dates: pl.Series) -> None:
        dates = read_dates(self._texts)
        readings = dates.readings
        impossible = self._among(readings.filter(~pl.col("possible"))["text"])
        self._report("invalid_dates", "high", ~are_dates | impossible)
        unsettled = readings.filter("possible", pl.col("iso").is_null())["text"]
        self._report("ambiguous_dates", "medium", self._among(unsettled))
        if len(forms := readings.unique("form", keep="first", maintain_order=True)["text"]) > 1:
            self._add("mixed_date_forms", "high", len(forms), forms, "fix_dates")
        self.notes += [f"{self._label}: {doubt}" for doubt in dates.doubts]

    def _share(self, marks: pl.Series) -> float:
        return float(self._counts.filter(marks).sum()) / float(self._counts.sum())

    def _among(self, texts: pl.Series) -> pl.Series:
        return self._texts.is_in(texts.implode()) if len(texts) else self._counts == 0

    def _report(self, kind: str, severity: Severity, marks: pl.Series, fix: Operation | None = None) -> None:
        if marks.any():
            texts, counts = (column.filter(marks) for column in self._values)
            self._add(kind, severity, int(counts.sum()), texts, fix)

    def _add(
        self, kind: str, severity: Severity, count: int, texts: pl.Series, fix: Operation | None
    ) -> None:
        examples = [clip(text) for text in texts.head(3)]
        self.issues.append(
            Issue(kind=kind, severity=severity, column=self._name, count=count, examples=examples, fix=fix)
        )
