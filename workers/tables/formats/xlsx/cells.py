"""A sheet's cells, read as text and rewritten as text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

import polars as pl
from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape

from workers.tables.formats.xlsx.package import Element, Package, relation_id
from workers.tables.formats.xlsx.references import Area, area_of, for_any_row
from workers.tables.grid import Edits, check_size, column_letters
from workers.tables.header import TOP_ROWS

_DIGITS = "0123456789"
_NEEDS_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x08\x0b-\x1f\ufffe\uffff]")
# Chinese, Japanese and Korean dates, which have a number but no code in the file.
_EASTERN_DATES = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")


def sheet_rows(package: Package, sheet: str) -> Iterator[tuple[int, Element]]:
    """Rows and cells may leave out their places, so these are filled in for all who come later."""
    number, data = 0, package.tree(package.sheets[sheet]).find("{*}sheetData")
    for row in [] if data is None else data.iterchildren("{*}row"):
        number = int(row.get("r") or number + 1)
        row.set("r", str(number))
        if row.xpath("*[not(@r)]"):
            column = 0
            for cell in row.iterchildren("{*}c"):
                column = column_of(cell) if cell.get("r") else column + 1
                cell.set("r", f"{column_letters(column - 1)}{number}")
        yield number, row


def column_of(cell: Element) -> int:
    return int(column_index_from_string(cell.get("r").rstrip(_DIGITS)))


class CellReader:
    def __init__(self, package: Package) -> None:
        self.package = package
        self._v, self._f, self._is, self._t = (package.namespace + name for name in ("v", "f", "is", "t"))
        tables = package.related(package.book, "sharedStrings")
        self._strings = [self._string(item) for part in tables for item in package.tree(part).iter("{*}si")]
        self._formats: dict[str, tuple[str, bool]] = {}
        for styles in map(package.tree, package.related(package.book, "styles")):
            custom = {
                int(one.get("numFmtId")): one.get("formatCode") for one in styles.iterfind("*/{*}numFmt")
            }
            codes = BUILTIN_FORMATS | _EASTERN_DATES | custom
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                if (code := codes.get(int(style.get("numFmtId", 0)), "General")) != "General":
                    self._formats[str(index)] = code, is_date_format(code)
        settings = package.tree(package.book).find("{*}workbookPr")
        is_mac = settings is not None and settings.get("date1904") in ("1", "true")
        self._epoch = MAC_EPOCH if is_mac else WINDOWS_EPOCH

    def width_of(self, sheet: str) -> int:
        top = islice(sheet_rows(self.package, sheet), TOP_ROWS)
        return max((sum(len(cell) > 0 for cell in row) for _, row in top), default=0)

    def read(self, cell: Element, row: int) -> tuple[str, bool, str]:
        """The cell's text, whether it is fixed, and what else sets it apart."""
        value = ""
        for child in cell:
            tag = child.tag
            if tag == self._v:
                value = child.text or ""
            elif tag == self._is:
                return *self._string(child), ""
            elif tag == self._f:
                general = child.text and not child.get("ref") and for_any_row(child.text, row)
                return f"={general or child.text or ''}", True, "" if general else str(row)
        kind = cell.get("t", "n")
        if not value or kind == "str":
            return unescape(value), False, ""
        if kind == "s":
            return *self._strings[int(value)], ""
        if kind == "b":
            return "TRUE" if value == "1" else "FALSE", True, ""
        if kind == "e":
            # A picture in a cell is stored as an error with the number of its picture.
            return value, True, cell.get("vm", "")
        code, is_date = self._formats.get(cell.get("s"), ("", False))
        return (self._date(value), True, value) if is_date and kind == "n" else (value, True, code)

    def _date(self, serial: str) -> str:
        with suppress(OverflowError, ValueError):
            if isinstance(moment := from_excel(float(serial), self._epoch), datetime):
                return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")
        return serial

    def _string(self, item: Element) -> tuple[str, bool]:
        """Text in several styles is fixed, since rewriting it would flatten them."""
        if len(item) and item[0].tag == self._t:
            text, styled = item[0].text or "", False
        else:
            runs = [piece.text or "" for piece in item.iterfind("{*}r/{*}t")]
            text, styled = "".join(runs), bool(runs)
        if "_x" in text:
            text = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return text, styled


class Cells:
    """Position 0 is row 1, and column 0 is A."""

    def __init__(self, reader: CellReader, sheet: str, max_cells: int) -> None:
        self._package, self._part = reader.package, reader.package.sheets[sheet]
        self._rows = dict(sheet_rows(self._package, sheet))
        found: defaultdict[str, dict[int, tuple[str, bool, str]]] = defaultdict(dict)
        for number, row in self._rows.items():
            for cell in row.iterchildren("{*}c"):
                if len(cell) and (content := reader.read(cell, number))[0]:
                    found[cell.get("r").rstrip(_DIGITS)][number] = content
        self.filled = set[int]().union(*found.values())
        """The numbers of the rows with a value."""
        height = max(self.filled, default=0)
        width = max(map(column_index_from_string, found), default=0)
        check_size(height, width, max_cells)
        self.numbers = pl.int_range(1, height + 1, dtype=pl.UInt32, eager=True)
        self.columns, self.fixed, self.unseen = list[pl.Series](), list[pl.Series](), self._links(height)
        managed = list(self._managed_areas())
        for index in range(width):
            column = found.pop(column_letters(index), {})
            contents = [column.get(number, ("", False, "")) for number in range(1, height + 1)]
            texts, fixed, unseen = map(list, zip(*contents, strict=True))
            for area in managed:
                if area.left <= index + 1 <= area.right:
                    rows = slice(area.top - 1, area.bottom)
                    fixed[rows] = [True] * len(fixed[rows])
            self.columns.append(pl.Series(texts))
            self.fixed.append(pl.Series(fixed))
            self.unseen = self.unseen + "\0" + pl.Series(unseen)

    def rewrite(self, edits: Edits) -> dict[int, list[int]]:
        """Gives the changed row numbers by column number."""
        self._package.changed.add(self._part)
        changed = defaultdict(list)
        for index, edited in edits.columns.items():
            for position, text in zip(*edited, strict=True):
                self._write(self._cell(position + 1, index), text)
                changed[index + 1].append(position + 1)
        return changed

    def _cell(self, number: int, index: int) -> Element:
        row, place = self._rows[number], f"{column_letters(index)}{number}"
        if index < len(row) and row[index].get("r") == place:
            return row[index]
        before = sum(column_of(cell) <= index for cell in row.iterchildren("{*}c"))
        if before == len(row) or row[before].get("r") != place:
            row.insert(before, row.makeelement(self._package.namespace + "c", r=place))
            row.attrib.pop("spans", None)
        return row[before]

    def _write(self, cell: Element, text: str) -> None:
        """An inline string is text whatever it starts with."""
        del cell[:]
        cell.attrib.pop("t", None)
        if text:
            cell.set("t", "inlineStr")
            namespace = self._package.namespace
            holder = etree.SubElement(etree.SubElement(cell, namespace + "is"), namespace + "t")
            holder.text = _NEEDS_ESCAPE.sub(lambda letter: f"_x{ord(letter[0]):04X}_", text)
            if text != text.strip():
                holder.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")

    def _links(self, height: int) -> pl.Series:
        targets, links = self._package.relations(self._part), [""] * height
        for link in self._package.tree(self._part).iterfind("{*}hyperlinks/{*}hyperlink"):
            area = area_of(link.get("ref", ""))
            for position in range(area.top - 1, min(area.bottom, height)):
                links[position] += f"{area.left} {targets.get(relation_id(link))} {link.get('location')}"
        return pl.Series(links, dtype=pl.String)

    def _managed_areas(self) -> Iterator[Area]:
        """Cells whose text is not their own to change."""
        package, root = self._package, self._package.tree(self._part)
        for formula in root.iter(package.namespace + "f"):
            if formula.get("ref"):
                yield area_of(formula.get("ref"))
        for merge in root.iterfind("{*}mergeCells/{*}mergeCell"):
            area = area_of(merge.get("ref", ""))
            yield from (area._replace(left=area.left + 1), area._replace(top=area.top + 1))
        for table in map(package.tree, package.related(self._part, "table")):
            # Excel takes a header that differs from the table's own list of names for damage.
            area = area_of(table.get("ref", ""))
            yield area._replace(bottom=area.top + int(table.get("headerRowCount", 1)) - 1)
        for pivot in map(package.tree, package.related(self._part, "pivotTable")):
            yield from (area_of(place.get("ref", "")) for place in pivot.iter("{*}location"))
