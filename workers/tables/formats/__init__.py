"""Opens a file of any format. The content decides, since chat apps rename files."""

import re
from pathlib import PurePath

from runtime.settings.tables import TableSettings
from schemas.errors import TooLarge
from schemas.tables import ReadOptions, Upload
from workers.tables.formats.delimited import read_delimited
from workers.tables.formats.json import read_records
from workers.tables.formats.text import decode
from workers.tables.grid import Grid, unreadable
from workers.tables.table import Table

_OTHER_FILES = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"%PDF-": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\x1f\x8b": "a compressed file",
    b"<?xml": "an XML file",
    b"<html": "a web page",
    b"<!DOCTYPE": "a web page",
}
_JSON = re.compile(r'\s*(?:\[\s*[\[{\]]|\{\s*["}])')


def read_table(upload: Upload, options: ReadOptions, limits: TableSettings) -> Table:
    if len(upload.content) > limits.max_bytes:
        raise TooLarge(f"The file is larger than the limit of {limits.max_bytes / 2**20:g} MiB.")
    return Table(_read_grid(upload, options, limits), options.header_row)


def _read_grid(upload: Upload, options: ReadOptions, limits: TableSettings) -> Grid:
    if upload.content.startswith(b"PK\x03\x04"):
        # Imported here, since openpyxl and lxml take longer to load than most tables to clean.
        from workers.tables.formats.xlsx import read_workbook

        return read_workbook(upload.content, options.sheet, limits)
    for start, kind in _OTHER_FILES.items():
        if upload.content.startswith(start):
            raise unreadable(f"This is {kind}. Save it as XLSX without a password, or as CSV.")
    source, suffix = decode(upload.content, options.encoding), PurePath(upload.name).suffix.lower()
    if not source.start.strip():
        raise unreadable("The file is empty.")
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON.match(source.start):
        grid = read_records(source, suffix, options.sheet, limits.max_cells)
    else:
        grid = read_delimited(source, suffix, options.delimiter, limits.max_cells)
    grid.layout.encoding, grid.encoding_guessed = source.encoding, source.guessed
    if source.guessed:
        grid.notes.append(
            f"The file was read and written as {source.encoding}. If that is wrong, set encoding."
        )
    return grid
