"""Removes rows from a sheet, and moves everything in the workbook that points below them."""

from collections.abc import Iterator
from contextlib import suppress

from lxml import etree

from workers.tables.formats.xlsx.cells import sheet_rows
from workers.tables.formats.xlsx.formulas import Formulas
from workers.tables.formats.xlsx.package import Element, Package, local_name
from workers.tables.formats.xlsx.references import Shift, area_of, parse

_FORMULA_TAGS = {
    "f",
    "formula",
    "formula1",
    "formula2",
    "calculatedColumnFormula",
    "totalsRowFormula",
    "definedName",
}
_USUAL_ROW_EMU = 15 * 12_700
_COMMENTS = ("comments", "threadedComment")


def needed_rows(package: Package, sheet: str, formulas: Formulas, filled: set[int]) -> set[tuple[int, int]]:
    part, needed = package.sheets[sheet], set(formulas.needed_rows())
    for merge in package.tree(part).iterfind("{*}mergeCells/{*}mergeCell"):
        if (area := area_of(merge.get("ref", ""))).top < area.bottom:
            needed.update((row, row) for row in range(area.top, area.bottom + 1))
    for comments in map(package.tree, package.related(part, *_COMMENTS)):
        needed.update(area_of(note.get("ref"))[1:3] for note in comments.iterfind(".//*[@ref]"))
    for drawing in map(package.tree, package.related(part, "drawing")):
        for row in drawing.iterfind("*[{*}pic]/{*}from/{*}row"):
            needed.add((int(row.text) + 1, int(row.text) + 1))
        # Empty rows under a chart are the room that was made for it. Without them it shrinks to nothing.
        needed.update(
            (row, row) for row in _covered_rows(drawing, max(filled, default=0)) if row not in filled
        )
    for table in map(package.tree, package.related(part, "table")):
        area = area_of(table.get("ref", ""))
        needed.add((area.top, area.top))
        needed.add(
            (
                area.top + int(table.get("headerRowCount", 1)),
                area.bottom - int(table.get("totalsRowCount", 0)),
            )
        )
    for chart in _charts(package):
        for source in package.tree(chart).iter("{*}f"):
            needed.update(area[1:3] for area in parse(source.text or "")[0] if area.sheet == sheet.lower())
    return {(top, bottom) for top, bottom in needed if top <= bottom}


def _covered_rows(drawing: Element, last: int) -> Iterator[int]:
    for anchor in drawing.iterfind("*[{*}from]"):
        top, size = int(anchor.findtext("{*}from/{*}row")), anchor.find("{*}ext")
        height = 0 if size is None else int(size.get("cy")) // _USUAL_ROW_EMU
        bottom = int(anchor.findtext("{*}to/{*}row", top + height))
        yield from range(top + 1, min(bottom + 1, last) + 1)


def remove_rows(package: Package, sheet: str, formulas: Formulas, removed: list[int]) -> None:
    part, shift, gone = package.sheets[sheet], Shift(sheet, removed), set(removed)
    formulas.shift(shift)
    for number, row in list(sheet_rows(package, sheet)):
        if number in gone:
            row.getparent().remove(row)
        elif number > removed[0]:
            row.set("r", moved := str(shift.row(number)))
            for cell in row.iterchildren("{*}c"):
                cell.set("r", cell.get("r").rstrip("0123456789") + moved)
    _shift_surroundings(package, part, shift)
    _shift_floating(package, part, shift)
    for cache in package.related(package.book, "pivotCacheDefinition"):
        for source in package.tree(cache).iterfind(".//{*}worksheetSource[@ref]"):
            if source.get("sheet") == sheet:
                source.set("ref", shift.area(source.get("ref")))
                package.changed.add(cache)
    # This cache lists the places of formulas. Excel rebuilds it, but takes a stale one for damage.
    for chain in package.related(package.book, "calcChain"):
        package.drop(chain)


def _shift_surroundings(package: Package, part: str, shift: Shift) -> None:
    own_parts = {part, *package.related(part, "table", *_COMMENTS)}
    tables = [table for other in package.sheets.values() for table in package.related(other, "table")]
    package.changed |= own_parts
    for other in {*own_parts, *tables, *package.sheets.values(), *_charts(package), package.book}:
        for element in list(_outside_cells(package.tree(other))):
            if other in own_parts:
                _shift_places(element, shift)
            if _shift_formula(element, shift, on_sheet=other in own_parts):
                package.changed.add(other)


def _charts(package: Package) -> list[str]:
    return [part for part in package.parts if "/charts/chart" in part and part.endswith(".xml")]


def _outside_cells(root: Element) -> Iterator[Element]:
    yield root
    for child in root.iterchildren("*"):
        if local_name(child) not in ("sheetData", "sheetViews"):
            yield from child.iter("*")


def _shift_formula(element: Element, shift: Shift, on_sheet: bool) -> bool:
    if local_name(element) == "hyperlink" and (old := element.get("location")):
        element.set("location", new := shift.formula(old, on_sheet))
        return bool(new != old)
    if local_name(element) in _FORMULA_TAGS and (old := element.text):
        element.text = new = shift.formula(old, on_sheet)
        return bool(new != old)
    return False


def _shift_places(element: Element, shift: Shift) -> None:
    """Links, merges, formats and validations name their cells, and go when all of those do."""

    def moved(places: str) -> str:
        return " ".join(shift.area(place) for place in places.split() if not shift.vanishes(place))

    for name in ("ref", "sqref"):
        if places := element.get(name):
            element.set(name, moved(places))
            if not element.get(name):
                _discard(element)
    if local_name(element) == "sqref" and element.text:
        element.text = moved(element.text)
        if not element.text:
            _discard(element.getparent())


def _discard(element: Element) -> None:
    if (parent := element.getparent()) is None:
        return
    parent.remove(element)
    if parent.get("count"):
        parent.set("count", str(len(parent)))
    if not len(parent):
        _discard(parent)


def _shift_floating(package: Package, part: str, shift: Shift) -> None:
    """Pictures, charts and comment boxes count their rows from 0."""
    for drawing in package.related(part, "drawing", "vmlDrawing"):
        # Excel writes a button's label as loose HTML. Such a part is left, and its shapes stay in place.
        with suppress(etree.XMLSyntaxError):
            for row in package.edit(drawing).iter("{*}row", "{*}Row"):
                row.text = str(shift.row(int(row.text) + 1) - 1)
    for page_break in package.tree(part).iterfind("{*}rowBreaks/{*}brk[@id]"):
        page_break.set("id", str(shift.row(int(page_break.get("id")) + 1) - 1))
