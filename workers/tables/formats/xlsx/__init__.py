"""Workbooks. Their XML is edited in place, since loading and saving drops charts and stored results."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from lxml import etree
from openpyxl.formula.tokenizer import TokenizerError
from openpyxl.formula.translate import TranslatorError

from runtime.settings.tables import TableSettings
from schemas.tables import Layout
from workers.tables.formats.choice import choose
from workers.tables.formats.xlsx.cells import CellReader, Cells
from workers.tables.formats.xlsx.formulas import Formulas
from workers.tables.formats.xlsx.package import Package
from workers.tables.formats.xlsx.rows import needed_rows, remove_rows
from workers.tables.grid import Edits, Grid, unreadable


def read_workbook(content: bytes, wanted: str | None, limits: TableSettings) -> Grid:
    notes: list[str] = []
    with _as_refusal():
        package = Package(content, limits.max_bytes)
        reader = CellReader(package)
        sheet = choose(list(package.sheets) if wanted else package.shown, wanted, reader.width_of, notes)
        formulas = Formulas(package, sheet, limits.max_cells)
        cells = Cells(reader, sheet, limits.max_cells)
        needed = needed_rows(package, sheet, formulas, cells.filled)
    if formulas.untraceable:
        needed = {(number, number) for number in cells.numbers}
        notes.append(f"No row can be removed, since the workbook uses {formulas.untraceable}.")

    def write(edits: Edits) -> bytes:
        removed = cells.numbers.filter(edits.removed).to_list()
        with _as_refusal():
            formulas.forget_stale_results(cells.rewrite(edits), removed)
            if removed:
                remove_rows(package, sheet, formulas, removed)
            return package.save()

    layout = Layout(format="xlsx", sheet=sheet)
    return Grid(
        layout,
        cells.columns,
        cells.numbers,
        write,
        cells.fixed,
        unseen=cells.unseen,
        needed=needed,
        notes=notes,
    )


@contextmanager
def _as_refusal() -> Iterator[None]:
    damaged_archive = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
    damaged_part = etree.XMLSyntaxError, LookupError, ValueError, TypeError, AttributeError
    try:
        yield
    except (*damaged_archive, *damaged_part, TokenizerError, TranslatorError) as error:
        raise unreadable(
            f"The workbook is damaged ({type(error).__name__}). Open it and save it again."
        ) from None
