"""Profiling and cleaning tables."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from schemas.base import JobKind, Message, Tool

Operation = Literal["trim", "dedup", "dedup_near", "fix_dates", "fix_case", "fill_missing", "remove_test"]
Format = Literal["csv", "tsv", "json", "jsonl", "xlsx"]
ColumnType = Literal["empty", "number", "code", "date", "boolean", "formula", "text"]
Severity = Literal["high", "medium", "low"]

DEFAULT_OPERATIONS: list[Operation] = ["trim", "dedup", "fix_dates"]


def _split(value: Any) -> Any:
    return [word.strip() for word in value.split(",") if word.strip()] if isinstance(value, str) else value


_Commas = BeforeValidator(_split)


class ReadOptions(Message):
    sheet: str | None = None
    """The sheet of a workbook, or the key of a list in JSON. By default the first that holds a table."""
    header_row: int | None = Field(None, ge=0, le=1_000_000)
    """The row with the column names, or 0 for none. By default it is detected."""
    encoding: str | None = None
    """Such as cp1252 or gbk. By default it is detected."""
    delimiter: str | None = Field(None, pattern=r"^[\t !#-/:-@^|~]$")
    """The character between fields. By default it is detected."""


class CleanOptions(ReadOptions):
    ops: Annotated[list[Operation], _Commas] = []
    """By default trim, dedup and fix_dates. The others guess: name them only if the user asks."""
    fix_date_cols: Annotated[list[str], _Commas] = []
    """The columns for fix_dates. By default those that hold dates."""
    date_order: Literal["dmy", "mdy"] | None = None
    """How to read 03/04/2026 where its column cannot tell. Only the user knows."""
    years_from: int | None = Field(None, ge=1800, le=2100)
    """Two-digit years lie in the hundred years from this one. Unset, such dates are left."""
    fix_case_cols: Annotated[list[str], _Commas] = []
    """The columns for fix_case. Without any, each value takes its most common spelling."""
    case: Literal["lower", "upper", "title"] = "lower"
    """What fix_case makes of the named columns."""
    fill_cols: Annotated[list[str], _Commas] = []
    """The columns for fill_missing. By default all."""
    fill_value: str = Field("[MISSING]", max_length=200)
    """What fill_missing writes."""
    ignore_cols: Annotated[list[str], _Commas] = []
    """The columns that dedup_near does not compare. By default the first, if it is named like an id."""


class Upload(Message):
    name: str = ""
    content: bytes


class ProfileRequest(Upload):
    options: ReadOptions


class CleanRequest(Upload):
    options: CleanOptions
    changes_as: Literal["csv", "json"] | None = "csv"


class Layout(Message):
    """How a file was read."""

    format: Format
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int | None = None


class ColumnProfile(Message):
    name: str
    type: ColumnType
    missing: int
    distinct: int
    example: str | None


class Issue(Message):
    kind: str
    severity: Severity
    column: str | None = None
    count: int
    examples: list[str] = []
    fix: Operation | None = None


class Profile(Message):
    layout: Layout
    rows: int
    score: int
    """100, less 15 for each high, 8 for each medium and 3 for each low issue."""
    columns: list[ColumnProfile]
    issues: list[Issue]
    notes: list[str]


class Change(Message):
    """A changed cell or, where `after` is None, a removed row."""

    row: int
    column: str | None
    operation: str
    before: str
    after: str | None


class Step(Message):
    operation: Operation
    cells_changed: int
    rows_removed: int


class Report(Message):
    layout: Layout
    rows_before: int
    rows_after: int
    steps: list[Step]
    examples: list[Change]
    """The first few changes of each operation."""
    broken_lines: list[int]
    """The first hundred lines that do not fit the table. They stay in the file."""
    notes: list[str]
    """What was left as it is, and why."""


class Cleaned(Upload):
    report: Report
    changes: bytes
    """Every `Change`, in the form that `changes_as` asks for."""
    changes_name: str


class DataClean(CleanOptions):
    action: Literal["profile", "execute", "list_ops"]
    """profile describes the table, execute cleans it, and list_ops explains the operations."""
    file: str = ""
    """The path or media:// address of the attached file."""


class Delivery(Message):
    file: str
    changes_file: str
    report: Report
    next: str


class Operations(Message):
    operations: dict[Operation, str]
    default: list[Operation]


class DataCleanReply(Message):
    result: Profile | Delivery | Operations


PROFILE_TABLE = JobKind("tables.profile", "tables", ProfileRequest, Profile)
CLEAN_TABLE = JobKind("tables.clean", "tables", CleanRequest, Cleaned)
RUN_DATA_CLEAN = JobKind("tables.data_clean", "tables", DataClean, DataCleanReply)

DATA_CLEAN = Tool(
    "data_clean",
    "Profile or clean a table that the user sent (CSV, TSV, JSON, JSON Lines or XLSX). "
    "It writes a cleaned copy and a list of every change, and never alters the original.",
    RUN_DATA_CLEAN,
)
