import csv
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal import MetalError
from metal.inputs.formats import limits
from metal.toolkit import read_table

COLUMNS = ["id", "text", "label"]
ROWS = [
    ["007", 'Café "Nord", two\nvisits', "positive"],
    ["8", "NA", "neutral"],
    ["9", "null; or so – I think", ""],
]
OBJECTS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]


def as_csv(rows=(COLUMNS, *ROWS), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n", **dialect).writerows(rows)
    return buffer.getvalue()


def read(content, name="data.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(name)


CLEAN = as_csv()
SAME_AS_CLEAN = {
    "clean.csv": CLEAN,
    "mark.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old-mac.CSV": CLEAN.replace("\n", "\r"),
    "semicolons.csv": "\ufeff" + as_csv(delimiter=";"),
    "pipes.csv": as_csv(delimiter="|"),
    "tabs.tsv": as_csv(delimiter="\t"),
    "commas.tsv": CLEAN,
    "declared.csv": "sep=;\n" + as_csv(delimiter=";"),
    "quoted.csv": as_csv(quoting=csv.QUOTE_ALL),
    "unicode-text.txt": as_csv(delimiter="\t").encode("utf-16"),
    "no-mark.csv": CLEAN.encode("utf-16-be"),
    "wide.csv": CLEAN.encode("utf-32"),
    "windows.csv": CLEAN.encode("cp1252"),
    "title.csv": "Reviews, March\n\n" + CLEAN,
    "title-like-a-name.csv": "Feedback\n" + CLEAN,
    "padded-title.csv": "Reviews;;\n;;\n" + as_csv(delimiter=";"),
    "details.csv": "Source,survey,2026\nRows,3\n\n" + CLEAN,
    "comments.csv": "# id, text and label, as exported\n" + CLEAN,
    "blanks.csv": as_csv([[], COLUMNS, ROWS[0], ["", " ", ""], [" "], *ROWS[1:], [], ["", "", ""]]),
    "trailing.csv": as_csv([[*row, ""] for row in (COLUMNS, *ROWS)]),
    "trailing-in-rows.csv": as_csv([COLUMNS, *([*row, ""] for row in ROWS)]),
    "spaced.csv": 'id, text, label\n007, "Café ""Nord"", two\nvisits", positive\n8, NA, neutral\n'
    "9, null; or so – I think, ",
    "joined.csv": as_csv([COLUMNS, ROWS[0]]) + "\ufeff" + as_csv([COLUMNS, *ROWS[1:]]),
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "no-extension": CLEAN,
    "array.json": json.dumps(OBJECTS, indent=2),
    "array.jsonl": json.dumps(OBJECTS),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, OBJECTS)),
    "lines.json": "\n".join(map(json.dumps, OBJECTS)).encode("utf-16"),
    "lines.txt": "\n".join(map(json.dumps, OBJECTS)),
    "wrapped.json": json.dumps({"count": 3, "tags": ["a"], "data": OBJECTS}),
    "wrapped-twice.json": json.dumps({"message": "ok", "result": {"items": OBJECTS}}),
    "by-id.json": json.dumps({row[0]: {"text": row[1], "label": row[2]} for row in ROWS}),
    "rows.json": json.dumps([COLUMNS, *ROWS], indent=1),
    "rows.jsonl": "\n".join(map(json.dumps, [COLUMNS, *ROWS])),
    "lists.json": json.dumps(pd.DataFrame(OBJECTS).to_dict("list")),
    "pandas.json": pd.DataFrame(OBJECTS).to_json(),
    "split.json": pd.DataFrame(OBJECTS).to_json(orient="split"),
    "table.parquet": pd.DataFrame(OBJECTS).to_parquet(),
}


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_a_file_reads_the_same_however_it_was_saved(name):
    table = read(SAME_AS_CLEAN[name], name)
    assert (table.columns, table.rows) == (COLUMNS, ROWS)


@pytest.mark.parametrize("name", ["mark.csv", "semicolons.csv", "lines.jsonl", "array.json", "table.parquet"])
def test_standard_input_takes_every_format(name, monkeypatch):
    content = SAME_AS_CLEAN[name]
    stream = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    table = read_table("-")
    assert (table.name, table.rows) == ("standard input", ROWS)


def test_french_punctuation_is_not_taken_for_another_code_page():
    text = "«\u00a0Quel été\u00a0»\u00a0: créé… “déjà”…"
    assert read(f"text\n{text}\n".encode("cp1252")).rows == [[text]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", ["аpple оrаngе", "ÀÉÎÕÜ ßßß", "l33t ¯\\_(ツ)_/¯ ♥♥♥♥", "\x1b[31mred" + " and more words" * 10]
)
def test_an_odd_text_is_not_taken_for_another_encoding(text, encoding):
    assert read(f"text\n{text}\n".encode(encoding)).rows == [[text]]


def test_a_semicolon_file_without_any_comma():
    assert read("\ufefftext;label\r\nLovely;positive\r\n").rows == [["Lovely", "positive"]]


def test_unknown_column_names_below_a_title():
    table = read("Umfrage\nNr;Meinung;Note\n1;gut, sehr gut, wirklich;1,5\n2;na ja;3\n")
    assert (table.columns, table.rows[0]) == (
        ["Nr", "Meinung", "Note"],
        ["1", "gut, sehr gut, wirklich", "1,5"],
    )


def test_a_data_row_is_not_taken_for_the_header():
    table = read("utterance,intent\nHow much?,question\n\nGreat,feedback\nWhy?,question\n")
    assert (table.columns, len(table.rows)) == (["utterance", "intent"], 3)


def test_one_column_needs_no_quotes_around_commas():
    table = read('Text\ncheap, cheerful\n"a, ""b""\nc"\n\n"Great" they said; no\nx,y\n')
    assert table.rows == [["cheap, cheerful"], ['a, "b"\nc'], ['"Great" they said; no'], ["x,y"]]
    assert table.where(2) == "data.csv, line 6"


@pytest.mark.parametrize(
    "lines",
    [
        ["cheap, cheerful", "slow, dear"],
        ["[USER] thanks", '"Never again'],
        ["{size} fits", "a\u2028b"],
        ["Nice, review, follows", "Short"],
        ["Good", "", "Comment", "Bad"],
        ["# 1 seller", "Bad"],
        ["Feedback", "Question", "Great phone"],
        ["Good,cheap", "Slow,noisy"],
    ],
)
def test_plain_text_has_one_input_a_line(lines):
    assert read(" \r\n".join(lines), "data.txt").rows == [[line] for line in lines if line]


def test_columns_are_found_whatever_their_case_and_padding():
    table = read(" Input ID ,TEXT\u00a0\n1,a\n")
    assert table.columns == ["Input ID", "TEXT"]
    assert (table.find("input_id"), table.find("body", "text"), table.find("label")) == (0, 1, None)


def test_typed_values_become_text():
    line = (
        r'{"id": 7, "passed": true, "p": 0.25, "probs": [[0.5, 1]], "label": null, "text": "a\ud83d\u0000"}'
    )
    assert read(line + '\n{"Text": "b", "passed": false}', "data.jsonl").rows == [
        ["7", "true", "0.25", "[[0.5, 1]]", "", "a\ufffd\0"],
        ["", "false", "", "", "", "b"],
    ]


def test_a_workbook_is_read_as_it_is_shown():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in (["Reviews"], [], COLUMNS, [7, *ROWS[0][1:]], [], [8.0, *ROWS[1][1:]], [9, ROWS[2][1]]):
        sheet.append([None, *row])
    sheet["B4"].number_format = "000"
    book.save("data.xlsx")
    table = read_table("data.xlsx")
    assert (table.columns, table.rows) == (COLUMNS, ROWS)
    assert table.where(1) == "data.xlsx, sheet 'Data', row 6"


def zipped():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # A ZipInfo has a fixed date. The clock's would reach the test's id, on which workers must agree.
        archive.writestr(zipfile.ZipInfo("data.csv"), CLEAN)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\ncheap, cheerful,positive\n", r"a.csv, line 2: 3 fields.*Put quotes"),
        ("a.csv", 'text,label\n"a\nb",x\ncheap, cheerful,\nok,y\n', "line 4: 3 fields"),
        ("a.csv", 'text,label\nok,x\n"never closed,negative\nok,y\n', "line 3: a quotation mark"),
        ("a.csv", 'text,label\n"never closed,x\n"a, b",y\n', "line 2: a quotation mark"),
        ("a.csv", 'text\nok\n"never closed\nok\n', "line 3: a quotation mark"),
        ("a.csv", "text,label,Text\na,b,c\n", "line 1: two columns are called 'Text'"),
        ("a.csv", " \n", "a.csv is empty"),
        ("a.csv", CLEAN.encode("utf-16")[:-1], "cut short"),
        ("a.csv", bytes(range(256)), "not (a|look like) text"),
        ("a.csv", "<!DOCTYPE html><title>Sign in</title>", "web page"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "Save it as plain .xlsx"),
        ("a.xlsx", zipped(), "damaged, or is not an .xlsx workbook"),
        ("a.parquet", b"PAR1 cut", "damaged, or is not a Parquet file"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b"\n{"text": "c"}', "line 2: not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b", "text": "c"}', "line 2: the key 'text' appears twice"),
        ("a.jsonl", '{"text": "a"}\n7', "line 2: expected a text or named fields"),
        ("a.json", '[{"text": "a"},\n{"text": "b"}', "line 2: not valid JSON.*cut short"),
        ("a.json", '{"train": [{"text": "a"}], "test": [{"text": "b"}]}', r"several lists \(train, test\)"),
        ("a.json", '{"text": ["a", "b"], "label": ["x"]}', "equally long"),
        ("a.json", "[" * 100_000, "nested deeper than the limit"),
        ("a.json", '[{"text": ' + "[" * 70 + "]" * 70 + "}]", "nested deeper than the limit"),
        ("a.csv", "id,text\n1," + "x" * 5_000_001, "line 2: a field is longer than the limit"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_what_cannot_be_read_with_certainty_is_refused_with_its_place(name, content, message):
    with pytest.raises(MetalError, match=message):
        read(content, name)


def test_a_missing_file_suggests_its_neighbour():
    Path("reviews.csv").touch()
    with pytest.raises(MetalError, match=r"no file review.csv. Did you mean reviews.csv\?"):
        read_table("review.csv")
    with pytest.raises(MetalError, match="is a folder"):
        read_table(".")


def test_a_field_far_beyond_the_csv_modules_default_limit_is_read():
    assert len(read('id,text\n1,"' + "word, " * 100_000 + '"\n').rows[0][1]) == 600_000


@pytest.mark.parametrize(("limit", "value"), [("ROWS", 2), ("COLUMNS", 2), ("FILE_BYTES", 50)])
@pytest.mark.parametrize("name", ["clean.csv", "array.json", "lines.jsonl", "table.parquet"])
def test_limits(limit, value, name, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(MetalError, match="than the limit"):
        read(SAME_AS_CLEAN[name], name)


@pytest.mark.parametrize(
    ("cells", "number"),
    [
        (["0,125"], 0.125),
        ([" 12,5 %"], 0.125),
        (["1.5e-3"], 0.0015),
        (["2,5E-01"], 0.25),
        (["−1.234,5"], -1234.5),
        (["1,234.5"], 1234.5),
        (["1,000", "0,25"], 1),
        (["1,000", "0.25"], 1000),
    ],
)
def test_numbers(cells, number):
    table = read("id;p_a\n" + "".join(f"x;{cell}\n" for cell in cells))
    assert table.number(0, 1) == pytest.approx(number)


@pytest.mark.parametrize("cell", ["", "n/a", "NaN", "inf", "#DIV/0!", "1_0", "1,000"])
def test_what_is_no_number_or_an_ambiguous_one(cell):
    with pytest.raises(MetalError, match=r"data.csv, line 2: .*(needs a number|could be 1.000 or 1000)"):
        read(f"id;p_a\nx;{cell}\n").number(0, 1)


def test_a_clean_csv_needs_no_heavy_library():
    Path("data.csv").write_text(CLEAN, encoding="utf-8")
    script = (
        "import sys; from metal.toolkit import read_records; read_records('data.csv', None);"
        "print({'pandas', 'numpy', 'openpyxl', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


PIECES = st.sampled_from(
    [
        b"text",
        b"id",
        b",",
        b";",
        b"\t",
        b'"',
        b"\n",
        b"\r",
        b"[",
        b"]",
        b"{",
        b"}",
        b":",
        b" ",
        b"# ",
        b"sep=",
        b"1",
    ]
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.lists(PIECES | st.binary(max_size=2), max_size=16).map(b"".join),
    st.sampled_from(["a.csv", "a.json", "a.txt"]),
)
def test_any_bytes_give_a_rectangle_or_a_message(content, name):
    try:
        table = read(content, name)
    except MetalError as error:
        outcome = name in str(error)
    else:
        outcome = all(len(row) == len(table.columns) for row in table.rows)
    assert outcome
