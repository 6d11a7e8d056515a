import re
from datetime import datetime

import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table

from schemas.errors import BadRequest, TooLarge
from tests.tables.support import cleaned, notes, opened, packed, parts, profiled, saved, values, workbook
from workers.tables.formats.xlsx.references import Shift

SHEET = "xl/worksheets/sheet1.xml"


def orders():
    """Row 3 repeats row 2."""
    items = [("Pen", 2), ("Pen", 2), (" Ink", 3), ("Pad", 4)]
    rows = [[name, count, f"=B{row}*2"] for row, (name, count) in enumerate(items, 2)]
    return workbook([["item", "count", "double"], *rows, ["Total", "=SUM(B2:B5)"]], "My data")


def test_untouched_cells_keep_their_types_and_styles():
    kept = ["007", 12345678901234, 0.1, True, datetime(2026, 3, 4, 5, 6), "#DIV/0!"]  # noqa: DTZ001
    book = workbook([["Members"], [], list("abcdefgh"), [" Ann ", "25/03/2026", *kept]])
    book.active["A4"].font = Font(bold=True)
    result = cleaned(saved(book))
    sheet = opened(result.content).active
    assert values(sheet)[3] == ["Ann", "2026-03-25", *kept]
    assert (sheet["A1"].value, sheet["A4"].font.bold, result.report.layout.header_row) == ("Members", True, 3)


def test_one_sheet_is_cleaned_and_the_others_stay_byte_for_byte():
    book = workbook([["Read me "], ["first "]], "Notes")
    for title in ["May", "June"]:
        sheet = book.create_sheet(title)
        sheet.append(["a", "b", "c"])
        sheet.append([" x", "y", "z"])
    content = saved(book)
    for wanted, part in [(None, "xl/worksheets/sheet2.xml"), ("june", "xl/worksheets/sheet3.xml")]:
        result = cleaned(content, sheet=wanted)
        assert [name for name, xml in parts(result.content).items() if xml != parts(content)[name]] == [part]
    assert "Notes, June" in notes(cleaned(content))
    with pytest.raises(BadRequest, match="There are Notes, May, June"):
        cleaned(content, sheet="July")


def test_text_that_we_write_stays_text():
    book = workbook([["a", "b", "c"], [" =1+1", None, " 12"]])
    result = cleaned(saved(book), ops="trim,fill_missing", fill_value='=HYPERLINK("x")')
    cells = opened(result.content).active[2]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        ("=1+1", "s"),
        ('=HYPERLINK("x")', "s"),
        ("12", "s"),
    ]


def test_everything_that_points_below_a_removed_row_moves_up():
    book = orders()
    sheet, summary = book.active, book.create_sheet("Summary")
    summary.append(["='My data'!B5", "=SUM('My data'!B:B)+B5", '="My data!B5"&LOG10(4)'])
    book.defined_names["counts"] = DefinedName("counts", attr_text="'My data'!$B$2:$B$5")
    sheet.add_table(Table(displayName="Orders", ref="A1:C5"))
    sheet.merge_cells("B6:C6")
    sheet["A5"].hyperlink, sheet["A4"].comment = "http://example.org/pad", Comment("Blue", "Ann")
    sheet.conditional_formatting.add("B4:B5", FormulaRule(formula=["B4>3"], font=Font(bold=True)))
    sheet.add_data_validation(DataValidation(type="whole", sqref="B3"))
    chart = BarChart()
    chart.add_data(Reference(sheet, min_col=2, min_row=2, max_row=5))
    summary.add_chart(chart)
    content = cleaned(saved(book)).content
    book = opened(content)
    sheet = book.active
    assert values(sheet)[1:] == [
        ["Pen", 2, "=B2*2"],
        ["Ink", 3, "=B3*2"],
        ["Pad", 4, "=B4*2"],
        ["Total", "=SUM(B2:B4)", None],
    ]
    assert values(book["Summary"]) == [["='My data'!B4", "=SUM('My data'!B:B)+B5", '="My data!B5"&LOG10(4)']]
    assert book.defined_names["counts"].attr_text == "'My data'!$B$2:$B$4"
    assert (sheet.tables["Orders"].ref, str(sheet.merged_cells)) == ("A1:C4", "B5:C5")
    assert (sheet["A4"].hyperlink.target, sheet["A3"].comment.text) == ("http://example.org/pad", "Blue")
    assert [(str(one.sqref), one.rules[0].formula) for one in sheet.conditional_formatting] == [
        ("B3:B4", ["B3>3"])
    ]
    assert b"dataValidation" not in parts(content)[SHEET]
    assert b"$B$2:$B$4" in parts(content)["xl/charts/chart1.xml"]


@pytest.mark.parametrize("formula", ["='My data'!B3", "=INDIRECT(A2)", "=SUM('My data:Summary'!B5)"])
def test_a_row_that_a_formula_may_need_is_kept(formula):
    book = orders()
    book.create_sheet("Summary").append([formula])
    result = cleaned(saved(book))
    assert [row[0] for row in values(opened(result.content).active)[1:4]] == ["Pen", "Pen", "Ink"]
    assert "were kept: 3" in notes(result)


@pytest.mark.parametrize("meaning", ['INDIRECT("B4")', "OFFSET('My data'!$B$1,3,0)"])
def test_no_row_is_removed_where_a_name_finds_cells_by_position(meaning):
    book = orders()
    book.defined_names["ink"] = DefinedName("ink", attr_text=meaning)
    assert cleaned(saved(book)).report.rows_after == 4


def test_rows_that_only_look_equal_are_kept():
    book = workbook([["a", "b", "c"], *[["x", 5, "link"]] * 4, ["y", 1, "=C5+B6"], ["y", 1, "=C6+B7"]])
    sheet = book.active
    sheet["B2"].number_format, sheet["B3"].number_format = '"$"0', '"€"0'
    sheet["C4"].hyperlink, sheet["C5"].hyperlink = "http://example.org/1", "http://example.org/2"
    assert cleaned(saved(book)).report.rows_after == 6


def test_rows_with_different_pictures_in_a_cell_are_kept():
    contents = parts(saved(workbook([["item", "photo"], *[["Pen", "#VALUE!"]] * 3])))
    sheet = contents[SHEET]
    for row, picture in [(2, 1), (3, 2), (4, 2)]:
        sheet = sheet.replace(b'<c r="B%d"' % row, b'<c r="B%d" vm="%d"' % (row, picture))
    assert cleaned(packed(contents | {SHEET: sheet})).report.rows_after == 2


@pytest.mark.parametrize(
    "anchor", ["A5", TwoCellAnchor(_from=AnchorMarker(row=4), to=AnchorMarker(5, row=18))]
)
def test_the_empty_rows_under_a_chart_stay(anchor):
    book, chart = workbook([["item", "count"], ["Pen", 2], ["Ink", 3], *[[]] * 20, ["Pad", 4]]), BarChart()
    chart.add_data(Reference(book.active, min_col=2, min_row=2, max_row=3))
    book.active.add_chart(chart, anchor)
    assert values(opened(cleaned(saved(book)).content).active)[3:] == [[None, None]] * 15 + [["Pad", 4]]


def test_a_workbook_as_excel_stores_it_keeps_true_results_and_loses_stale_ones():
    contents = parts(saved(orders()))
    xml = contents[SHEET].decode()
    stored = {
        "B2*2": "<f>B2*2</f><v>4</v>",
        "B3*2": '<f t="shared" ref="C3:C5" si="0">B3*2</f><v>4</v>',
        "B4*2": '<f t="shared" si="0"/><v>6</v>',
        "B5*2": '<f t="shared" si="0"/><v>8</v>',
        "SUM(B2:B5)": "<f>SUM(B2:B5)</f><v>11</v>",
    }
    for formula, cell in stored.items():
        xml, found = re.subn(rf"<f>{re.escape(formula)}</f><v ?(/>|></v>)", cell, xml)
        assert found
    content = cleaned(packed(contents | {SHEET: xml})).content
    assert [row[2] for row in values(opened(content).active)[1:4]] == ["=B2*2", "=B3*2", "=B4*2"]
    results = values(opened(content, data_only=True).active)
    assert ([row[2] for row in results[1:4]], results[4][1]) == ([4, 6, 8], None)


@pytest.mark.parametrize(
    ("formula", "moved"),
    [
        ("SUM(A2:A9)+$B$5+5:9", "SUM(A2:A7)+$B$3+3:7"),
        ("A3:A5+A1:A4+A9:A1048576", "A3:A3+A1:A2+A7:A1048576"),
        ("Other!A9+[1]S!A9+s!A9+'S'!A9", "Other!A9+[1]S!A9+s!A7+'S'!A7"),
        ('Q9_total+T[[#This Row],[A9]]+ATAN2(1E9,2)&"A9"', 'Q9_total+T[[#This Row],[A9]]+ATAN2(1E9,2)&"A9"'),
    ],
)
def test_references_shift_as_in_a_spreadsheet_program(formula, moved):
    assert Shift("S", [3, 4]).formula(formula, on_sheet=True) == moved


def test_date_cells_are_profiled_as_dates():
    book = workbook([["day", "n"], [datetime(2026, 3, 4), 1], ["25/03/2026", 2]])  # noqa: DTZ001
    profile = profiled(saved(book))
    assert [(column.type, column.example) for column in profile.columns] == [
        ("date", "2026-03-04"),
        ("number", "1"),
    ]
    assert [issue.kind for issue in profile.issues] == ["mixed_date_forms"]


def test_a_zip_bomb_and_a_far_away_cell_are_refused():
    with pytest.raises(TooLarge, match="unpacks"):
        cleaned(packed(parts(saved(orders())) | {"xl/padding.bin": bytes(129 * 2**20)}))
    book = orders()
    book.active["XFD1048576"] = "x"
    with pytest.raises(TooLarge, match="columns"):
        cleaned(saved(book))


def test_other_archives_and_xml_entities_are_refused():
    with pytest.raises(BadRequest, match="not an XLSX"):
        cleaned(packed({"notes.txt": "hello"}))
    contents = parts(saved(orders()))
    sheet = b'<!DOCTYPE x [<!ENTITY e "Pen">]>' + contents[SHEET][contents[SHEET].index(b"<worksheet") :]
    with pytest.raises(BadRequest, match="DOCTYPE"):
        cleaned(packed(contents | {SHEET: sheet}))
