import io
import json
import os
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from cli import client
from cli.output import AsJson, print_json, print_table, say
from schemas.errors import BadRequest

_CHANGES_HEADER = "row,column,operation,before,after".encode("utf-8-sig")


def _option(text: str, metavar: str = "TEXT") -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


def command(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="CSV, TSV, JSON, JSON Lines or XLSX.")
    ],
    ops: Annotated[
        str | None,
        _option(
            "By default trim,dedup,fix_dates. These guess: dedup_near,fix_case,fill_missing,remove_test.",
            "A,B",
        ),
    ] = None,
    out: Annotated[Path | None, _option("By default NAME_cleaned beside the input.", "FILE")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the files of an earlier run.")] = False,
    profile: Annotated[
        bool, typer.Option("--profile", help="Describe the table, and write nothing.")
    ] = False,
    sheet: Annotated[str | None, _option("The sheet, or the key of a list in JSON.")] = None,
    header_row: Annotated[int | None, _option("The row with the column names, or 0 for none.", "N")] = None,
    encoding: Annotated[str | None, _option("Such as cp1252 or gbk.")] = None,
    delimiter: Annotated[str | None, _option("The character between fields.")] = None,
    fix_date_cols: Annotated[str | None, _option("The columns for fix_dates.", "A,B")] = None,
    date_order: Annotated[str | None, _option("For columns that do not show it.", "dmy|mdy")] = None,
    years_from: Annotated[int | None, _option("The first year that two digits can mean.", "YEAR")] = None,
    fix_case_cols: Annotated[str | None, _option("The columns for fix_case.", "A,B")] = None,
    case: Annotated[str | None, _option("What fix_case makes of them.", "lower|upper|title")] = None,
    fill_cols: Annotated[str | None, _option("The columns for fill_missing.", "A,B")] = None,
    fill_value: Annotated[str | None, _option("What fill_missing writes.")] = None,
    ignore_cols: Annotated[str | None, _option("The columns that dedup_near ignores.", "A,B")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a cleaned copy of a table, and a list of every change. The input stays as it is."""
    query = {
        "name": os.fsencode(file.name).decode(errors="replace"),
        "sheet": sheet,
        "header_row": header_row,
        "encoding": encoding,
        "delimiter": "\t" if delimiter == r"\t" else delimiter,
    }
    if profile:
        with file.open("rb") as table:
            found = client.call("POST", "/v1/tables/profile", table, query=query)
        return print_json(found) if as_json else _print_profile(found)
    query |= {
        "ops": ops,
        "fix_date_cols": fix_date_cols,
        "date_order": date_order,
        "years_from": years_from,
        "fix_case_cols": fix_case_cols,
        "case": case,
        "fill_cols": fill_cols,
        "fill_value": fill_value,
        "ignore_cols": ignore_cols,
    }
    report = _clean(file, *_targets(file, out, force), query)
    return print_json(report) if as_json else _print_report(report)


def _targets(file: Path, out: Path | None, force: bool) -> tuple[Path, Path]:
    cleaned = out or file.with_stem(f"{file.stem}_cleaned")
    changes = cleaned.with_name(f"{cleaned.stem.removesuffix('_cleaned')}_changes.csv")
    if cleaned.suffix.lower() != file.suffix.lower() and cleaned.suffix and file.suffix:
        raise BadRequest(f"The copy keeps the input's format, so give --out the ending {file.suffix}.")
    for target in (cleaned, changes):
        if target.exists() and target.samefile(file):
            raise BadRequest(f"{target} is the input, which is never changed. Choose another --out.")
        # --out names the copy alone. Beside it, only the list of an earlier run is replaced unasked.
        if target.exists() and not (force or (out and (target == cleaned or _lists_changes(target)))):
            raise BadRequest(f"{target} exists. Use --force to replace it, or choose another --out.")
    return cleaned, changes


def _lists_changes(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_CHANGES_HEADER)) == _CHANGES_HEADER
    return False


def _clean(file: Path, cleaned: Path, changes: Path, query: dict[str, Any]) -> dict[str, Any]:
    with (
        file.open("rb") as table,
        client.request("POST", "/v1/tables/clean", table, query=query | {"reply": "zip"}) as reply,
    ):
        archive = zipfile.ZipFile(io.BytesIO(reply.read()))
    *files, report = archive.infolist()
    for target, entry in zip([cleaned, changes], files, strict=True):
        try:
            with target.open("wb") as copy:
                shutil.copyfileobj(archive.open(entry), copy, 2**18)
        except OSError as error:
            raise BadRequest(f"Cannot write {target}: {error.strerror}.") from None
    return {"file": str(cleaned), "changes_file": str(changes), **json.loads(archive.read(report))}


def _print_report(report: dict[str, Any]) -> None:
    say(f"Rows: {report['rows_before']:,} before, {report['rows_after']:,} after")
    for step in report["steps"]:
        say(
            "  {operation:<13} cells changed: {cells_changed:<9,} rows removed: {rows_removed:,}".format(
                **step
            )
        )
    _print_notes(report)
    say(f"Cleaned copy: {report['file']}\nEvery change: {report['changes_file']}")


def _print_profile(profile: dict[str, Any]) -> None:
    say(f"{profile['rows']:,} rows, quality score {profile['score']} of 100\n")
    print_table(
        ["Column", "Type", "Missing", "Distinct", "Example"],
        [list(column.values()) for column in profile["columns"]],
    )
    if profile["issues"]:
        say()
        issues = [
            (issue | {"examples": ", ".join(map(repr, issue["examples"]))}).values()
            for issue in profile["issues"]
        ]
        print_table(["Issue", "Severity", "Column", "Count", "Examples", "Fix"], map(list, issues))
    _print_notes(profile)


def _print_notes(reply: dict[str, Any]) -> None:
    for note in reply["notes"]:
        say(f"Note: {note}")
