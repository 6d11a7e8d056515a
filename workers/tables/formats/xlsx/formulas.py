"""All formulas of a workbook, and what the edits to one sheet mean for them."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from openpyxl.formula.translate import Translator

from workers.tables.formats.xlsx.cells import column_of, sheet_rows
from workers.tables.formats.xlsx.package import Element, Package, local_name
from workers.tables.formats.xlsx.references import Area, Shift, area_of, parse
from workers.tables.grid import check_size

_BY_POSITION = {"INDIRECT(", "OFFSET("}
# After so many rounds of following changes from formula to formula, all results count as stale.
MAX_ROUNDS = 8


class _Formula(NamedTuple):
    element: Element
    sheet: str
    place: Area
    areas: list[Area]
    words: set[str]


class Formulas:
    def __init__(self, package: Package, sheet: str, max_cells: int) -> None:
        self._package, self._sheet = package, sheet
        self._formulas = [formula for name in package.sheets for formula in self._read(name)]
        places = [formula.place for formula in self._formulas]
        check_size(
            sum((one.bottom - one.top + 1) * (one.right - one.left + 1) for one in places), 1, max_cells
        )
        names = package.tree(package.book).iter("{*}definedName")
        # Print areas and filters are names too, but no result depends on them.
        self._names = [
            parse(name.text or "") for name in names if not name.get("name", "").startswith("_xlnm.")
        ]
        self.untraceable = self._find_untraceable()
        """What keeps us from knowing which rows the formulas mean."""

    def needed_rows(self) -> Iterator[tuple[int, int]]:
        ours = self._sheet.lower()
        for formula in self._formulas:
            place = formula.place
            if place.sheet == ours and place.top < place.bottom:
                yield from ((row, row) for row in range(place.top, place.bottom + 1))
            for area in formula.areas:
                if area.sheet == ours and area[:3] != (place.sheet, place.top, place.top):
                    yield area.top, area.bottom
        yield from (
            (area.top, area.bottom) for areas, _ in self._names for area in areas if area.sheet == ours
        )

    def shift(self, shift: Shift) -> None:
        for formula in self._formulas:
            element, on_sheet = formula.element, formula.sheet == self._sheet
            if element.text and (moved := shift.formula(element.text, on_sheet)) != element.text:
                element.text = moved
                self._package.changed.add(self._package.sheets[formula.sheet])
            if on_sheet and element.get("ref"):
                element.set("ref", shift.area(element.get("ref")))

    def forget_stale_results(self, changed: dict[int, list[int]], removed: list[int]) -> None:
        """A formula's last result is stored, and previews and scripts show it without recalculating."""
        dirty: defaultdict[str, dict[int, list[int]]] = defaultdict(dict)
        dirty[self._sheet.lower()] = changed | {0: removed}
        fresh = self._formulas
        for round_number in range(MAX_ROUNDS + 1):
            unchecked, fresh = fresh, []
            for formula in unchecked:
                if round_number == MAX_ROUNDS or _is_stale(formula, dirty, bool(removed)):
                    self._forget(formula, dirty[formula.place.sheet])
                else:
                    fresh.append(formula)
            if len(fresh) == len(unchecked):
                break
        if len(fresh) < len(self._formulas):
            self._ask_for_recalculation()

    def _forget(self, formula: _Formula, dirty: dict[int, list[int]]) -> None:
        cell, place = formula.element.getparent(), formula.place
        for result in cell.findall("{*}v"):
            cell.remove(result)
        cell.attrib.pop("t", None)
        self._package.changed.add(self._package.sheets[formula.sheet])
        for column in range(place.left, place.right + 1):
            for row in range(place.top, place.bottom + 1):
                insort(dirty.setdefault(column, []), row)

    def _ask_for_recalculation(self) -> None:
        book = self._package.edit(self._package.book)
        if (settings := book.find("{*}calcPr")) is None:
            earlier = ("sheets", "functionGroups", "externalReferences", "definedNames")
            settings = book.makeelement(self._package.namespace + "calcPr")
            [part for part in book if local_name(part) in earlier][-1].addnext(settings)
        settings.set("fullCalcOnLoad", "1")

    def _read(self, sheet: str) -> Iterator[_Formula]:
        tag, own = self._package.namespace + "f", sheet.lower()
        if self._package.tree(self._package.sheets[sheet]).find(f".//{tag}") is None:
            return
        shared: dict[str, Translator] = {}
        for number, row in sheet_rows(self._package, sheet):
            for element in row.iter(tag):
                cell = element.getparent()
                if element.get("t") == "shared":
                    _unshare(element, cell.get("r"), shared)
                areas, words = parse(element.text or "")
                place = Area(own, number, number, column_of(cell), column_of(cell))
                if element.get("ref"):
                    place = area_of(element.get("ref"), own)
                areas = [area if area.sheet else area._replace(sheet=own) for area in areas]
                yield _Formula(element, sheet, place, areas, words)

    def _find_untraceable(self) -> str | None:
        ours = self._sheet.lower()
        if any(one.sheet == self._sheet and one.element.get("t") == "dataTable" for one in self._formulas):
            return "a what-if table"
        for areas, words in [*((one.areas, one.words) for one in self._formulas), *self._names]:
            if "INDIRECT(" in words or (
                "OFFSET(" in words and (_uses_names(words) or any(area.sheet == ours for area in areas))
            ):
                return "INDIRECT or OFFSET, which find cells by their position"
            if any(":" in area.sheet for area in areas):
                return "a reference that spans several sheets"
        if self._package.related(self._package.sheets[self._sheet], "pivotTable"):
            return "a pivot table on this sheet"
        return None


def _unshare(element: Element, place: str, shared: dict[str, Translator]) -> None:
    """Filled-down formulas are stored once, in a row that may be removed."""
    if element.text:
        shared[element.get("si")] = Translator("=" + element.text, place)
    else:
        element.text = shared[element.get("si")].translate_formula(place).removeprefix("=")
    for name in ("t", "si", "ref"):
        element.attrib.pop(name, None)


def _uses_names(words: set[str]) -> bool:
    return any(not word.endswith("(") for word in words)


def _is_stale(formula: _Formula, dirty: dict[str, dict[int, list[int]]], rows_moved: bool) -> bool:
    """In `dirty`, column 0 holds the removed rows."""
    if _uses_names(formula.words) or formula.words & _BY_POSITION or (rows_moved and "ROW(" in formula.words):
        return True
    for area in formula.areas:
        if ":" in area.sheet:
            return True
        for column, rows in dirty.get(area.sheet, {}).items():
            inside = not column or area.left <= column <= area.right
            if inside and bisect_left(rows, area.top) < bisect_left(rows, area.bottom + 1):
                return True
    return False
