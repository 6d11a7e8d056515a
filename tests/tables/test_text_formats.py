import pytest

from runtime.settings.tables import TableSettings
from schemas.errors import BadRequest, TooLarge
from tests.tables.support import changes, cleaned, cleaned_text, notes, profiled

DIRTY = "id,name,joined\n007, Ann ,25/03/2024\n8,Bob,03/04/2024\n8,Bob,03/04/2024\n"
CLEAN = "id,name,joined\n007,Ann,2024-03-25\n8,Bob,2024-04-03\n"
WAYS_TO_SAVE = {
    "plain": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "windows lines": lambda text: text.replace("\n", "\r\n"),
    "old mac lines": lambda text: text.replace("\n", "\r"),
    "mixed lines": lambda text: text.replace("\n", "\r\n", 1),
    "all quoted": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "title": lambda text: "Members; spring\n\n" + text,
    "padded title": lambda text: "Members,,\nExported:,01/02/2024,\n,,\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "units": lambda text: text.replace("joined\n", "joined\nkg,-,[day]\n"),
    "code fence": lambda text: f"```csv\n{text}```\n",
    "totals": lambda text: text + "Total,2,\n",
    "decimal commas": lambda text: text.replace(",", ";").replace("007", "0,70").replace("8;", "1.234,5;"),
}


@pytest.mark.parametrize("save", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
def test_a_csv_comes_back_clean_in_the_form_it_was_saved_in(save):
    result = cleaned(save(DIRTY))
    assert result.content.decode() == save(CLEAN)
    assert (result.report.rows_before, result.report.rows_after, result.report.broken_lines) == (3, 2, [])


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("utf-8-sig", "Zoë"),
        ("utf-16", "Zoë"),
        ("utf-16-le", "Zoë"),
        ("cp1252", "François Müller"),
        ("cp1251", "Иван Петров"),
        ("gbk", "北京市朝阳区"),
        ("big5", "臺北市信義區"),
        ("cp932", "たなかさんのあ"),
    ],
)
def test_the_encoding_is_read_and_kept(encoding, word):
    dirty = DIRTY.replace("Ann", word).encode(encoding)
    assert cleaned(dirty).content == CLEAN.replace("Ann", word).encode(encoding)
    assert profiled(dirty).columns[1].example == word


def test_a_guessed_encoding_is_named_and_changes_no_foreign_letter():
    dirty = "id,name\n1,ÉLISE\n2,BOB\n".encode("cp1252")
    guessed = cleaned(dirty, ops="fix_case", fix_case_cols="name")
    assert guessed.content.decode("cp1252") == "id,name\n1,ÉLISE\n2,bob\n"
    assert "set encoding" in notes(guessed)
    assert (
        "élise".encode("cp1252")
        in cleaned(dirty, ops="fix_case", fix_case_cols="name", encoding="cp1252").content
    )


def test_quotes_and_line_breaks_in_fields_survive():
    rows = ['"a, b"', '"say ""hi"""', '"two\r\n\r\nlines, ""q"""', '5" nail', '"Hi" she said', '""', '"007"']
    clean = "id,text,x\r\n" + "".join(f"{n},{field},y\r\n" for n, field in enumerate(rows))
    result = cleaned(clean.replace(",y", ", y"))
    assert result.content.decode() == clean
    assert [change[0] for change in changes(result)] == [2, 3, 4, 7, 8, 9, 10]


def test_spaces_before_quotes_do_not_split_the_field():
    assert cleaned_text('id, name\n1, "Li, Wei"\n') == 'id,name\n1,"Li, Wei"\n'


def test_one_column_of_names_keeps_the_spaces_after_its_commas():
    result = cleaned("name\r\nLee, Ann \r\nLi, Wei\r\nLi, Wei\r\n")
    assert (result.content, "set delimiter" in notes(result)) == (b"name\r\nLee, Ann\r\nLi, Wei\r\n", True)


def test_empty_rows_and_repeated_headers_are_removed_and_reported():
    result = cleaned("a,b\nx,1\n\n , \na,b\ny,2\n,\n")
    assert result.content == b"a,b\nx,1\ny,2\n"
    assert [(row, operation) for row, _, operation, *_ in changes(result)] == [
        (3, "trim"),
        (4, "trim"),
        (7, "trim"),
        (5, "dedup"),
    ]


def test_a_table_without_a_header_keeps_its_first_record():
    assert cleaned_text("1,Ann,25/03/2024\n2,Bob,03/04/2024\n") == "1,Ann,2024-03-25\n2,Bob,2024-04-03\n"
    assert profiled("name,2023,2024\nAnn,5,6\n").layout.header_row == 1
    assert profiled(",a,b\n0,x,y\n1,z,w\n").layout.header_row == 1


def test_lines_of_the_wrong_width_are_kept_and_reported_by_number():
    result = cleaned("a,b,c\n1, x,y\n2, Li, Wei,y\n3,z\n4,x,y\n")
    assert result.content == b"a,b,c\n1,x,y\n2, Li, Wei,y\n3,z\n4,x,y\n"
    assert result.report.broken_lines == [3, 4]


def test_wide_broken_lines_are_not_taken_for_the_header():
    result = cleaned("Report\na,b\n" + "".join(f"x{n}, y\n" for n in range(9)) + "p,q,r,s\n" * 2)
    assert (result.report.layout.header_row, result.report.broken_lines) == (2, [12, 13])
    assert "titles, units or totals, and left: rows 1." in notes(result)


@pytest.mark.parametrize("rest", ["3,Cy\n", '3,"Cy"\n4,Di\n', '3,"Cy"\n4,"Di"\n'])
def test_an_unclosed_quote_is_refused_and_does_not_swallow_lines(rest):
    with pytest.raises(BadRequest, match="Line 3 opens a quote"):
        cleaned('id,name\n1,Ann\n2,"Bob\n' + rest)


def test_json_keeps_its_numbers_nulls_and_layout():
    kept = '"n": 1.10, "big": 123456789012345678901234567890, "e": 1E5, "z": null, "in": {"s": " x "}'
    dirty = f'{{"v": 1, "data": [\n  {{"s": " a", {kept}}},\n  {{"s": "a", {kept}}}\n], "end": true}}'
    assert cleaned_text(dirty) == f'{{"v": 1, "data": [\n  {{"s": "a", {kept}}}\n], "end": true}}'


def test_json_values_of_different_types_are_no_duplicates():
    spellings = ["1", '"1"', "1.0", "true", '"true"', "null", '"null"', '""', "[1]", '["1"]', '"\\ud83d"']
    text = "[" + ",".join(f'{{"k":"x","v":{value}}}' for value in spellings) + ',{"k":"x"}]'
    assert cleaned_text(text) == text


def test_the_right_json_value_is_rewritten_among_look_alikes():
    dirty = '[{"in": {"a": " x"}, "b": "a", "a": " x"}, {"b": "a", "\\u0061": " y", "c": "\\ud83d "}]'
    assert cleaned_text(dirty) == dirty.replace('" x"}, {', '"x"}, {').replace('" y"', '"y"')


@pytest.mark.parametrize(
    "layout",
    [
        "[{},{},{}]",
        "[{},{}, {}]",
        "[\n  {},\n  {},\n  {}\n]\n",
        "[{}, 5, {}, [{{}},{{}}], {}]",
        '{{"total": [3], "rows": [{}, {}, {}], "next": null}}',
        "{}\r\n\ufeff{}\r\n{}",
        "```json\n[{},{},{}]\n```",
        "```\n{}\n{}\n{}\n```\n",
    ],
)
@pytest.mark.parametrize("rest", ['"},{"', '[{"x": 1},{"y": [[[NaN]]]}]'])
def test_json_records_are_found_in_any_layout(layout, rest):
    dirty, clean = ([f'{{"a": "{n}{space}", "b": {rest}}}' for n in "xyz"] for space in (" ", ""))
    assert cleaned_text(layout.format(*dirty)) == layout.format(*clean)


def test_json_of_any_depth_is_read_up_to_the_limit():
    def record(depth):
        return '{"a": " x", "b": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}\n"

    assert cleaned_text(record(50), "t.jsonl") == record(50).replace(" x", "x")
    with pytest.raises(BadRequest, match="The limit is 50 levels"):
        cleaned(record(60), "t.jsonl")


def test_a_broken_json_line_is_kept_and_reported_by_number():
    result = cleaned('{"a": " x"}\n{"a": oops}\n\n[1]\n{"a": "x"}\n{"a": "y"}', "t.jsonl")
    assert result.content == b'{"a": "x"}\n{"a": oops}\n\n[1]\n{"a": "y"}'
    assert result.report.broken_lines == [2, 4]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "t.csv", "empty"),
        (b",,\n,,\n", "t.csv", "no values"),
        (b'[{"a": 1},\n{"a": }]', "t.json", "line 2"),
        (b'[{"a": 1},{"a": 2},]', "t.json", "column 20"),
        (b'```\n[{"a": 1},{"a": 2}] x\n```', "t.json", "line 2"),
        (b"{}\n{}", "t.jsonl", "no values"),
        (b"[[1, 2], [3, 4]]", "t.json", "list of objects"),
        (b"[" * 100_000, "t.json", "nested too deeply"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "t.xls", "old .xls"),
        (b"PK\x03\x04 cut short", "t.xlsx", "damaged"),
        (bytes(range(256)) * 9, "t.csv", "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused_with_its_cause(content, name, cause):
    with pytest.raises(BadRequest, match=cause):
        cleaned(content, name)


def test_one_very_wide_line_is_refused_before_it_fills_the_memory():
    with pytest.raises(TooLarge, match="cells"):
        cleaned("a,b\n" * 2000 + "," * 1500, limits=TableSettings(max_cells=10**6))
