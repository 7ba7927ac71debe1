"""Files as ordinary programs export them give the right texts, and the run says what it read."""

import csv
import io
import json
import sys
import tracemalloc
from itertools import count
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.speed.large_files import excel_workbook
from metal import MetalError, Task
from metal.core.settings import Settings
from metal.inputs.formats import limits, table
from metal.inputs.records import load_records
from metal.toolkit import read_records

SENTIMENT = Task(
    "sentiment",
    "{text}",
    labels={"positive": ("pos",), "negative": (), "neutral": ()},
    scale=("negative", "neutral", "positive"),
)
QA = Task("qa", "{context} {question}", ("question", "context"), "text", optional=("context",))


def load(name, content=None, task=SENTIMENT, **options):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_records(name, task, Settings(**options))


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


CHAT = [[{"role": "user", "content": text}] for text in "ab"]
REPLY = {"role": "assistant", "content": "pos", "tags": np.array(["x", "y"], dtype=object)}
GIVE_A_AND_B = {
    "empty.csv": (
        "id,text\n1,a\n2, \n3,\n4,b\n",
        "Skipped 2 rows of empty.csv with nothing in 'text' (lines 3, 4)",
    ),
    "null.jsonl": (lines({"text": "a"}, {"text": None}, {"text": "b"}), "(line 2)"),
    "totals.csv": ("id,text,stars\n1,a,4\n2,b,5\nTotal,,9\nExported in May\n", "(lines 4, 5)"),
    "errors.xlsx": (workbook(S=[["text"], ["a"], ["#N/A"], ["b"]]), "(row 3)"),
    "pasted.csv": ("id,text\n1,a\n1,a\n2,b\n", "the same id and content as an earlier row (line 3)"),
    "same-id.csv": ("id,text\n1,a\n1,b\n", "an id that an earlier row has"),
    "title.csv": ("Reviews, March\ntext\na\nb\n", None),
    "known-title.csv": ("Feedback\ntext\na\nb\n", None),
    "twice.csv": ("note,text,Note\nx,a,y\nx,b,z\n", None),
    "twice.jsonl": (lines(*({"note": 1, "text": text, "Note": 2} for text in "ab")), None),
    "joined.csv": ("id,text,id\n1,a,1\n2,b,2\n", None),
    "short.csv": ("id,text,label\n1,a\n2,b,pos\n", "1 row with too few cells"),
    "nested.jsonl": (lines(*({"data": {"text": text}, "user": {"id": 1}} for text in "ab")), None),
    "within-text.jsonl": (lines(*({"input": {"review": text, "stars": 1}} for text in "ab")), None),
    "shallowest.jsonl": (lines(*({"text": text, "parent": {"text": "x"}} for text in "ab")), None),
    "nested.csv": ('input\n"{""text"": ""a""}"\n"{\'text\': \'b\'}"\n', None),
    "chat.jsonl": (lines(*({"input": turns} for turns in CHAT)), None),
    "messages.json": (json.dumps([{"messages": turns} for turns in CHAT]), None),
    "bare-chat.jsonl": (lines(*CHAT), None),
    "chat-by-pandas.csv": (pd.DataFrame({"messages": CHAT}).to_csv(), None),
    "chat-by-numpy.csv": (
        pd.DataFrame({"messages": [np.array([*turns, REPLY]) for turns in CHAT]}).to_csv(),
        None,
    ),
    "series.json": (pd.Series(["a", "b"]).to_json(), None),
    "hub.json": (
        json.dumps({"features": [{"name": "text"}], "rows": [{"row": {"text": text}} for text in "ab"]}),
        None,
    ),
    "german.csv": ("id;text\n1;a\n2;#NV\n3;b\n", "(line 3)"),
    "headed.txt": ("text\na\nb\n", None),
    "excel.txt": ("Nr\tReview\r\n1\ta\r\n2\tb\r\n".encode("utf-16"), None),
    "example.xlsx": (
        workbook(Example=[["id", "text", "label"]], Data=[["text"], ["a"], ["b"]], Notes=[["By us"]]),
        None,
    ),
}


@pytest.mark.parametrize("limit", [None, 2])
@pytest.mark.parametrize("name", GIVE_A_AND_B)
def test_what_is_skipped_or_mended_is_counted_and_placed(name, limit):
    content, warning = GIVE_A_AND_B[name]
    records, facts = load(name, content, limit=limit)
    assert [record.text for record in records] == ["a", "b"]
    assert len({record.id for record in records}) == 2
    if not limit:
        assert warning in " ".join(facts["warnings"]) if warning else not facts["warnings"]


DOUBTFUL = {
    "merged.tsv": ('text\n"It opens\nand closes"\n', "quotes around several lines"),
    "headless.txt": ("Great shop, really\tpos\nNever again\tneg\n", "Every line of headless.txt has a tab"),
    "database.csv": ("id,text\n1,a\n2,NULL\n", "NA or NULL in 'text', which is tested as a text (line 3)"),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_file_that_could_be_read_in_two_ways_gets_a_warning(name):
    content, warning = DOUBTFUL[name]
    [given] = load(name, content)[1]["warnings"]
    assert warning in given


def test_a_skipped_footer_is_not_also_said_to_be_mended():
    [warning] = load("a.csv", "id,text\n1,a\nExported in May\n")[1]["warnings"]
    assert warning.startswith("Skipped 1 row")


def test_the_index_of_pandas_does_not_hide_the_header():
    with pytest.raises(MetalError, match="it has '', 'opinion'"):
        load("a.csv", pd.DataFrame({"opinion": ["a", "b"]}).to_csv())


def test_a_lone_row_is_no_wrapper_around_its_list_of_objects():
    [record], _ = load("a.jsonl", lines({"message": "a", "tags": [{"name": "x"}, {"name": "y"}]}))
    assert record.text == "a"


def test_exports_of_rag_evaluations():
    rag = Task("rag", "{passages} {question}", ("question", "passages"), "text", lists=("passages",))
    [record], _ = load("deepeval.csv", "input,actual_output,retrieval_context\nq,x,a|b\n", rag)
    assert record.fields == {"question": "q", "passages.1": "a", "passages.2": "b"}
    [record], _ = load("ragas.csv", "question,contexts,answer,ground_truth\nq,a|b,given,right\n", rag)
    assert (record.fields["passages.1"], record.label) == ("a|b", "right")
    with pytest.raises(MetalError, match="a list within its list"):
        load("hotpot.jsonl", lines({"question": "q", "passages": [["Title", ["a", "b"]]]}), rag)


def test_the_summary_names_file_sheet_column_and_rows():
    sheets = {
        "Example": [["text"], ["x"]],
        "Data": [["Review", "label"], *[["a", "pos"]] * 50, [None, "pos"]],
    }
    assert load("a.xlsx", workbook(**sheets), sheet="Data")[1]["summary"] == (
        "a.xlsx, sheet 'Data', column 'Review', labels from 'label': 50 rows used, 1 skipped"
    )
    records, facts = load("a.xlsx", sheet="example")
    assert (records[0].text, facts["warnings"]) == ("x", [])
    with pytest.raises(MetalError, match=r"no sheet 'Dta'. Did you mean 'Data'"):
        load("a.xlsx", sheet="Dta")
    with pytest.raises(MetalError, match=r"--sheet is for an .xlsx workbook"):
        load("a.csv", "text\na\n", sheet="Data")


@pytest.mark.parametrize(
    "texts",
    [['"Great" they said', '"Fine"'], ['"Never again', "ok"], ['"It opens', "between", 'and closes"']],
)
@pytest.mark.parametrize("line", ["1\t{}", "{}\t1", "1\t{}\t2"])
def test_quotes_in_an_unquoted_tsv_are_text(texts, line):
    content = "\n".join(line.format(text) for text in ["text", *texts])
    assert [record.text for record in load("a.tsv", content)[0]] == texts


def test_a_quote_does_not_merge_a_short_row_with_the_next():
    records, _ = load("a.tsv", 'id\ttext\tlabel\n1\t"opens\n2\tcloses"\tpos\n')
    assert [record.text for record in records] == ['"opens', 'closes"']


@pytest.mark.parametrize("order", [["id", "text"], ["text", "id"]])
def test_a_quoted_tsv_keeps_its_line_breaks_and_tabs(order):
    texts = ['"Hi", I said', "if (a) {\n\treturn;\n}", "two\nlines"]
    content = pd.DataFrame({"id": [1, 2, 3], "text": texts})[order].to_csv(sep="\t", index=False)
    assert [record.text for record in load("a.tsv", content)[0]] == texts


@pytest.mark.parametrize(
    "texts",
    [
        ["Nice shop, review", "Slow, dear"],
        ["One question, one answer", "Fine, thanks"],
        ["Great", "Awful", "question, answer", "Short"],
        ["Comment", "Great"],
        ["Hello,question", "fine,thanks"],
        ["Feedback, comment", "slow, dear"],
    ],
)
def test_prose_is_no_header(texts):
    assert [record.text for record in load("a.txt", "\n".join(texts))[0]] == texts


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_one_row_is_not_a_wrapper_around_its_list(name):
    row = json.dumps({"opinion": "The fan is loud.", "tags": ["home", "noise"]})
    with pytest.raises(MetalError, match="no 'text' column; it has 'opinion'"):
        load(name, row)
    assert load(name, column=("opinion",))[0][0].text == "The fan is loud."
    [record], _ = load(name, json.dumps({"user_input": "Where?", "retrieved_contexts": ["In Oslo."]}), QA)
    assert record.fields == {"question": "Where?", "context": "In Oslo."}
    assert load(name, json.dumps({"data": {"text": "a b", "tags": ["x"]}}))[0][0].text == "a b"


def test_a_wrapper_with_a_title_still_gives_its_texts():
    assert len(load("a.json", json.dumps({"title": "My data set", "texts": ["a", "b"]}))[0]) == 2


def test_an_object_under_a_fields_own_name_is_that_field():
    task = Task("t", "{order} {note}", ("order", "note"), "text")
    records, _ = load("a.jsonl", lines(*[{"order": {"size": 2}, "note": "a"}] * 2), task)
    assert records[0].fields == {"order": '{"size": 2}', "note": "a"}


def test_an_unclear_nested_text_is_offered_by_its_path():
    content = lines(
        {"old": {"text": "a"}, "new": {"text": "b"}}, {"old": {"text": "c"}, "new": {"text": "d"}}
    )
    with pytest.raises(MetalError, match=r"--column old.text"):
        load("a.jsonl", content)
    assert [record.text for record in load("a.jsonl", column=("new.text",))[0]] == ["b", "d"]
    with pytest.raises(MetalError, match=r"such as --column text.note. With --column text, the JSON itself"):
        load("a.jsonl", lines(*[{"text": {"n": 1, "note": "a b"}}] * 2))
    assert load("a.jsonl", column=("text",))[0][0].text == '{"n": 1, "note": "a b"}'


@pytest.mark.parametrize("slot", ["{product name}", "{product-name}", "{{ product_name }}"])
def test_a_placeholder_that_a_column_could_fill_is_never_sent_unfilled(slot):
    with pytest.raises(MetalError, match=r'unfilled.*fields = \["text", "product.name"\]'):
        load("a.csv", "text,Product Name\nfine,kettle\n", Task("t", slot + ": {text}", answer="text"))
    task = Task("t", "{product name}: {text} {your answer}", ("text", "product name"), "text")
    assert task.render(load("a.csv", task=task)[0][0].fields) == "kettle: fine {your answer}"


def test_numbers_for_labels_are_mapped_as_the_warning_says():
    _, facts = load("a.csv", "text,label\na,0\nb,1.0\nc,\n")
    assert facts["warnings"][0].endswith("--label 0=negative,1=positive")
    records, facts = load("a.csv", label=("0=negative,1=positive",))
    assert ([record.label for record in records], facts["warnings"]) == (["negative", "positive", None], [])
    assert (
        "--label -1=negative,0=neutral,1=positive"
        in load("a.csv", "text,label\na,1\nb,-1\nc,0")[1]["warnings"][0]
    )


@pytest.mark.parametrize(
    ("content", "label", "message"),
    [
        ("text,label\na,0", "0=negtive", "no label 'negtive'. Did you mean 'negative'"),
        ("text,label\na,0", "stars", "--column label=NAME"),
        ("text,label\na,0", "0=pos,0=negative", "two meanings"),
        ("text,stars\na,0", "0=negative", "the data has no labels"),
    ],
)
def test_a_wrong_mapping_is_refused(content, label, message):
    with pytest.raises(MetalError, match=message):
        load("a.csv", content, label=(label,))


def test_labels_under_another_name_are_pointed_out():
    assert "label=Mood" in load("a.csv", "text,Mood\na,Positive\nb,negative\n")[1]["warnings"][0]
    assert not load("a.csv", column=("label=Mood",))[1]["warnings"]


def test_a_file_of_skipped_rows_is_refused():
    with pytest.raises(MetalError, match=r"no inputs. Skipped 2 rows .* \(lines 2, 3\)"):
        load("a.csv", "id,text\n1,\n2,\n")


def written(suffix, texts):
    rows = [{"id": number, "text": text} for number, text in enumerate(texts)]
    if suffix in (".csv", ".tsv"):
        buffer = io.StringIO()
        writer = csv.DictWriter(buffer, ["id", "text"], delimiter="," if suffix == ".csv" else "\t")
        writer.writeheader()
        writer.writerows(rows)
        return buffer.getvalue()
    return {
        ".jsonl": lambda: lines(*rows),
        ".json": lambda: json.dumps(rows, ensure_ascii=False),
        ".wrapped.json": lambda: json.dumps({"count": 1, "data": rows}, indent=1),
        ".columns.json": lambda: pd.DataFrame(rows).to_json(),
        ".txt": lambda: "\n".join(texts),
    }[suffix]()


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".json", ".wrapped.json", ".txt"])
def test_with_a_limit_memory_follows_the_rows_used(suffix):
    Path("a" + suffix).write_text(written(suffix, ["word " * 2000] * 3000), encoding="utf-8")
    tracemalloc.start()
    records, _ = load("a" + suffix, limit=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(records) == 5
    assert peak < Path("a" + suffix).stat().st_size / 2


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.sampled_from(["", "a", 'é "b"', "c,\nd", "字" * 9]), min_size=1, max_size=60),
    st.sampled_from([".csv", ".tsv", ".jsonl", ".json", ".wrapped.json", ".columns.json"]),
    st.sampled_from(["utf-8", "utf-16"]),
    st.integers(1, 8),
)
def test_a_limit_gives_the_first_inputs_of_the_whole(texts, suffix, encoding, limit):
    whole, _ = load("a" + suffix, written(suffix, ["first", *texts]).encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "_FIRST_BYTES", 32)
        assert load("a" + suffix, limit=limit)[0] == whole[:limit]


def test_what_lies_beyond_the_limit_is_not_read(monkeypatch):
    assert len(load("a.csv", 'text,label\na,pos\n"broken,\n', limit=1)[0]) == 1
    assert len(load("a.jsonl", '{"text": "a"}\n{"text": "b"}\n{"te', limit=2)[0]) == 2
    assert len(load("a.parquet", pd.DataFrame({"text": ["", *"abc"]}).to_parquet(), limit=2)[0]) == 2
    assert len(load_records((str(n) if n % 2 else "" for n in count()), SENTIMENT, Settings(limit=3))[0]) == 3
    stream = io.BytesIO(b"text\n" + b"a line\n" * 2_000_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    assert len(load("-", limit=2)[0]) == 2
    assert stream.tell() < 2**21


def test_too_many_rows_are_refused_before_the_file_is_decoded(monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 100)
    assert len(load("a.csv", "id,text\n" + '1,"a\n\nb\nc"\n' * 90)[0]) == 1
    monkeypatch.delattr(table, "decode")
    with pytest.raises(MetalError, match="more rows than the limit"):
        load("a.csv", "text\n" + "a\n" * 200)


def test_with_a_limit_the_texts_of_an_excel_workbook_are_not_loaded():
    texts = [f"{n} " + "word " * 400 for n in range(5000)]
    Path("a.xlsx").write_bytes(excel_workbook(texts))
    load("a.xlsx", limit=1)  # the imports are not counted
    tracemalloc.start()
    records, _ = load("a.xlsx", limit=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [record.text for record in records] == texts[:5]
    assert peak < Path("a.xlsx").stat().st_size / 4
    assert [record.text for record in load("a.xlsx")[0]] == texts


def test_a_typed_list_may_end_with_a_comma():
    Path("typed.json").write_text('[\n  "A lovely day.",\n  "So, ]",\n]\n')
    assert [record.text for record in read_records("typed.json", None)] == ["A lovely day.", "So, ]"]


@pytest.mark.parametrize("column", ["text", "Opinion"])
def test_two_sheets_that_could_hold_the_inputs_are_both_named(column):
    sheets = {"How to fill in": [["id", "text", "label"], [1, "An example", "pos"]]}
    sheets["Responses"] = [[column], ["a"], ["b"], ["c"]]
    with pytest.raises(MetalError, match=r"'How to fill in' or 'Responses'.*--sheet Responses"):
        load("a.xlsx", workbook(**sheets))


@pytest.mark.parametrize("word", ["feedback", "text", "question"])
def test_an_input_is_not_taken_for_the_header(word):
    with pytest.raises(MetalError, match=f"could be 'utterance' or '{word}'"):
        load("a.csv", f"utterance\nI want a refund\n{word}\nWhere is my order?\n")


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        (
            "cp1254",
            ["Ürün çok güzel, kargo hızlı geldi", "Beğenmedim, dikişleri sökülmüş", "Teşekkür ederim"],
        ),
        (
            "cp1250",
            ["Zboží přišlo včas a v pořádku", "Příliš drahé, nedoporučuji", "Děkuji za rychlé vyřízení"],
        ),
        ("mac_roman", ["L’hôtel était très agréable", "Le café n’était pas bon, désolé", "À éviter en été"]),
    ],
)
def test_a_legacy_encoding_is_read_and_named(encoding, texts):
    records, facts = load("a.csv", "\n".join(["text", *(f'"{text}"' for text in texts)]).encode(encoding))
    assert ([record.text for record in records], "read as" in facts["summary"]) == (texts, True)


def test_the_encoding_is_told_from_the_whole_file():
    content = (
        "text\n" + "An English line that is long enough to fill any sample.\n" * 5000 + "Très bon café\n"
    )
    assert load("a.csv", content.encode("cp1252"))[0][-1].text == "Très bon café"


def test_the_encoding_option_overrides_the_detected_one():
    records, facts = load("a.csv", "text\nçiğ\n".encode("cp1254"), encoding="cp1254")
    assert (records[0].text, "read as cp1254" in facts["summary"]) == ("çiğ", True)
    assert "read as" not in load("b.csv", "text\nçiğ\n".encode())[1]["summary"]
