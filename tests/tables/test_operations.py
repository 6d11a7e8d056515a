import csv
import io
import json
from typing import get_args

import pytest

from schemas.errors import BadRequest
from schemas.tables import Operation
from tests.tables.support import changes, cleaned, cleaned_text, notes, profiled
from workers.tables import cores


def table(values):
    return "id;value\n" + "".join(f"{number};{value}\n" for number, value in enumerate(values))


def after(values, **options):
    return [line.partition(";")[2] for line in cleaned_text(table(values), **options).splitlines()[1:]]


def test_each_column_decides_its_own_day_and_month_order():
    dirty = "eu,us\n25/03/2026,3/25/2026\n03/04/2026,03/04/2026\n3/4/2025,3/4/2025\n"
    assert (
        cleaned_text(dirty) == "eu,us\n2026-03-25,2026-03-25\n2026-04-03,2026-03-04\n2025-04-03,2025-03-04\n"
    )


@pytest.mark.parametrize(
    ("dates", "reason"),
    [
        (["03/04/2026", "05/06/2026"], "day first or month first"),
        (["25/03/2026", "03/25/2026", "03/04/2026"], "25/03/2026 is day first but 03/25/2026 is month first"),
        (["25/03/26", "03/04/26"], "century"),
        (["25/03/26", "03/04/2026"], "03/04/2026 can be day first or month first"),
        (["2026-02-30", "31/31/2026"], "not a day of the calendar"),
    ],
)
def test_dates_that_the_column_cannot_settle_are_left_with_the_reason(dates, reason):
    result = cleaned(table(dates))
    assert result.content.decode() == table(dates)
    assert reason in notes(result)


def test_a_date_with_points_proves_nothing_about_one_with_slashes():
    assert after(["25.03.2026", "03/04/2026"]) == ["2026-03-25", "03/04/2026"]


def test_the_user_can_settle_order_and_century_but_not_against_the_column():
    assert after(["03/04/26", "03/04/66"], date_order="mdy", years_from=1950) == ["2026-03-04", "1966-03-04"]
    assert after(["25/03/2026", "03/04/2026"], date_order="mdy") == ["2026-03-25", "2026-04-03"]


def test_dates_in_words_and_with_times_are_read():
    dates = ["4 Mar 2026", "March 4th, 2026", "04-MAR-2026", "4. März 2026", "2026年3月4日", "2026/3/4"]
    assert after(dates) == ["2026-03-04"] * 6
    assert after(["4 févr. 2026", "4-dic-2026"]) == ["2026-02-04", "2026-12-04"]
    timed = ["25/03/2026 9:05 PM", "2026-03-04T10:00:00.120+02:00", "soon"]
    assert after(timed) == ["2026-03-25 9:05 PM", *timed[1:]]


def test_what_only_resembles_a_date_is_left():
    codes = ["1.2.3", "10.20.30.40", "20260304", "45000", "3/4", "4711-1-2", "13.1.2020"]
    assert after(codes) == codes


@pytest.mark.parametrize("name", ["Version", "invoice_no", "Order No.", "buildNumber", "Belegnummer"])
def test_versions_and_invoice_numbers_are_no_dates_unless_their_column_is_named(name):
    dirty = f"{name};Release date\n2024.1.5;2024.1.5\n2023-12-3;2023-12-3\n"
    result = cleaned(dirty)
    assert result.content.decode().splitlines()[1:] == ["2024.1.5;2024-01-05", "2023-12-3;2023-12-03"]
    assert "set fix_date_cols" in notes(result)
    assert "2024-01-05;2024.1.5" in cleaned_text(dirty, fix_date_cols=name)


@pytest.mark.parametrize("opening", ["\n{}\n", "{},\nitem,amount\n", "\n{}\nitem,amount\n"])
def test_rows_of_different_sections_are_no_duplicates(opening):
    months = "".join(opening.format(month) + "Rent,500\nFood,80\n" for month in ["February", "March"])
    budget = "item,amount\nRent,500\nFood,80\n" + months
    result = cleaned(budget + "Food,80\n")
    assert (result.content.decode(), result.report.rows_after, result.report.broken_lines) == (budget, 6, [])
    assert "only within a section" in notes(result)


def test_guessing_operations_run_only_when_named():
    dirty = "id,name,city\n1,Ann,Oslo\n2,ann,OSLO\n3,test user,n/a\n"
    assert cleaned_text(dirty) == dirty
    assert "fix_case, which did not run" in notes(cleaned(dirty, fix_case_cols="city"))


def test_remove_test_spares_real_names():
    real = [
        "Temp agency",
        "Bar Harbor",
        "bar",
        "temp",
        "Blood test",
        "Foo",
        "Test pilot",
        "Testa",
        "测试工程师",
    ]
    fake = ["test", "Test User 2", "TEST123", "asdf", "foo bar", "测试", "请忽略", "test@test.com"]
    assert after(real + fake, ops="remove_test") == real


def test_remove_test_spares_a_category_named_test():
    result = cleaned(table(["train", "test", "train", "train", "test"]), ops="remove_test")
    assert result.report.rows_after == 5
    assert "categories" in notes(result)


def test_an_accent_is_the_same_however_it_is_stored():
    assert cleaned_text("name\nZoe\u0308\nZoë\nZoe\n") == "name\nZoe\u0308\nZoe\n"


def test_near_duplicates_ignore_an_id_but_not_a_name():
    assert after(["Zoë  Li", "zoe\u0308 li", "Zoe Li", "-5", "5", "", ""], ops="dedup_near") == [
        *["Zoë  Li", "Zoe Li", "-5", "5", "", ""]
    ]
    people = "name,city\nAnn,Oslo\nBob,Oslo\n"
    assert cleaned_text(people, ops="dedup_near") == people
    assert cleaned_text(people, ops="dedup_near", ignore_cols="Name") == "name,city\nAnn,Oslo\n"


def test_a_table_that_is_shared_among_cores_gives_the_same_result(monkeypatch):
    dirty = table([" Oslo", '"a; ""b"" "', "25/03/2026", "test", "", "oslo", '"x\ny"'] * 3)
    records = json.dumps([{"id": n % 7, "text": line} for n, line in enumerate(dirty.splitlines())])
    everything = list(get_args(Operation))
    whole = [cleaned(text, ops=everything) for text in (dirty, records)]
    monkeypatch.setattr(cores, "MIN_SHARE", 1)
    monkeypatch.setattr(cores, "CORES", 3)
    assert [cleaned(text, ops=everything) for text in (dirty, records)] == whole


def test_fix_case_takes_the_common_spelling_or_the_named_case():
    assert after(["oslo", "Oslo", "Oslo", "aB3", "Ab3"], ops="fix_case") == ["Oslo"] * 3 + ["aB3", "Ab3"]
    named = {"ops": "fix_case", "fix_case_cols": "value"}
    assert after(["ANN LEE", "McDonald"], **named) == ["ann lee", "mcdonald"]
    assert after(["ANN LEE", "McDonald"], **named, case="title") == ["Ann Lee", "McDonald"]


def test_fill_missing_knows_namibia_from_a_missing_number():
    assert after(["DE", "NA", "None", "", "n/a"], ops="fill_missing") == [
        "DE",
        "NA",
        "None",
        *["[MISSING]"] * 2,
    ]
    assert after(["0", "NA", "2,5"], ops="fill_missing", fill_value="?;") == ["0", '"?;"', "2,5"]
    filled = cleaned_text('[{"a": null, "b": 0}, {"b": false}]', ops="fill_missing")
    assert filled == '[{"a": "[MISSING]", "b": 0}, {"b": false}]'


def test_cleaning_a_csv_makes_no_formula():
    assert after([" =1+1", " -5 ", " @SUM(A1)"]) == [" =1+1", "-5", " @SUM(A1)"]
    with pytest.raises(BadRequest, match="formula"):
        after([""], ops="fill_missing", fill_value="=1+1")
    report = cleaned("=a,b\n=1+1 ,x\n", changes_as="csv").changes.decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(report)))[1] == ["2", "'=a'", "trim", "'=1+1 '", "'=1+1'"]


def test_the_report_lists_every_changed_cell_and_removed_row():
    assert changes(cleaned("name,day\n Ann,25/03/2026 \nAnn ,2026-03-25\n")) == [
        (2, "name", "trim", " Ann", "Ann"),
        (2, "day", "trim", "25/03/2026 ", "25/03/2026"),
        (2, "day", "fix_dates", "25/03/2026", "2026-03-25"),
        (3, None, "dedup", "Ann  | 2026-03-25", None),
    ]


def test_an_unknown_column_is_refused_with_the_known_ones():
    with pytest.raises(BadRequest, match=r'no column "valeu"\. The columns are id, value'):
        after(["x"], ops="fix_case", fix_case_cols="valeu")


def test_the_profile_finds_types_and_faults():
    rows = [f"0{n};{n}1,50;2026-03-1{n};{'Oslo' if n else 'oslo'}" for n in range(9)]
    rows += [rows[1], "09;1.250,00;25/03/2026;", "010;ask;2026-02-30;Oslo "]
    profile = profiled("zip;price;day;city\n" + "\n".join(rows))
    assert [column.type for column in profile.columns] == ["code", "number", "date", "text"]
    assert {(issue.kind, issue.column): issue.examples for issue in profile.issues} == {
        ("duplicates", None): ["row 11"],
        ("text_among_numbers", "price"): ["ask"],
        ("outliers", "price"): ["1.250,00"],
        ("invalid_dates", "day"): ["2026-02-30"],
        ("mixed_date_forms", "day"): ["2026-03-10", "25/03/2026"],
        ("whitespace", "city"): ["Oslo "],
        ("missing", "city"): [],
        ("mixed_case", "city"): ["oslo"],
    }
    assert profile.score == 100 - 4 * 15 - 8 - 3 * 3
    assert profiled(table(["a", "b"])).score == 100


def test_the_profile_of_a_huge_mess_still_fits_a_prompt():
    rows = [["n" * 300 + str(column) for column in range(120)], [" x" * 500] * 120, ["01/02/2026"] * 120]
    profile = profiled("\n".join(map(",".join, rows)))
    assert len(profile.model_dump_json()) < 13_000
    assert "Only 40 of 120 columns are listed." in profile.notes
