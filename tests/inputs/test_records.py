from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metal import MetalError, Record, Task
from metal.toolkit import read_records

QA = Task("qa", "{context} {question}", ("question", "context"), "text", optional=("context",))
CLONE = Task("clone", "{code_a} {code_b}", ("code_a", "code_b"), "text")
GRADING = Task("grading", "{question} {answer}", ("question", "answer"), "text")


def read(content, task=None, *column):
    Path("data.csv").write_text(content, encoding="utf-8")
    return read_records("data.csv", task, column)


@pytest.mark.parametrize(
    ("content", "task", "column", "record"),
    [
        ("\ufefftext,label\r\nLovely,positive\r\n", None, (), Record("1", {"text": "Lovely"}, "positive")),
        ("ID,Review,Expected\n 007 , NA ,\n", None, (), Record("007", {"text": " NA "})),
        (
            "inputID,input,task,source\nq1,Why?,qa,web\n",
            QA,
            (),
            Record("q1", {"question": "Why?", "context": ""}),
        ),
        (
            "question,passage,answer\nWhy?,So.,x\n",
            QA,
            (),
            Record("1", {"question": "Why?", "context": "So."}, "x"),
        ),
        ("question,answer\nWhy?,So.\n", GRADING, (), Record("1", {"question": "Why?", "answer": "So."})),
        ("func2,func1\nb,a\n", CLONE, (), Record("1", {"code_a": "a", "code_b": "b"})),
        ("x,y\na,b\n", CLONE, ("y", "x"), Record("1", {"code_a": "b", "code_b": "a"})),
        ("x,y\na,b\n", CLONE, ("y", "code_a=x"), Record("1", {"code_a": "a", "code_b": "b"})),
        (
            "Export\nNr,Satz,Note,text\n5,gut,1,x\n",
            None,
            ("satz", "id=nr", "label=Note"),
            Record("5", {"text": "gut"}, "1"),
        ),
        ("id,text,label\n5,a,x\n", None, ("id=", "label="), Record("1", {"text": "a"})),
        ("text,answer\na,b\n", None, ("answer",), Record("1", {"text": "b"})),
    ],
)
def test_columns_are_matched_to_fields(content, task, column, record):
    assert read(content, task, *column) == [record]


def test_missing_ids_become_row_numbers_that_clash_with_none():
    assert [record.id for record in read("id,text\n,a\n,b\n2,c\n")] == ["1", "row-2", "2"]


@pytest.mark.parametrize(
    ("content", "task", "column", "message"),
    [
        ("id,text\n", None, (), "no inputs, only a header"),
        ("id,opinion\n1,a\n", None, (), "no 'text' column; it has 'id', 'opinion'.*--column NAME"),
        ("I loved this place\nNever again\n", None, (), "put a header line above it"),
        ("review,comment\na,b\n", None, (), "'review' and 'comment' could each be the text"),
        ("id,opinion\n1,a\n", None, ("opinon",), "no column 'opinon'. Did you mean 'opinion'"),
        ("code_a,text\na,b\n", CLONE, (), "no 'code_b' column.*--column code_b=NAME"),
        ("context,id\na,1\n", QA, (), "no 'question' column"),
        ("q,c\na,b\n", QA, ("q", "contxt=c"), "no field 'contxt'. Did you mean 'context'"),
        ("a,b\n1,2\n", None, ("a", "b"), "gives 'text' twice"),
        ("text\na\n", None, ("text=",), "no 'text' column"),
    ],
)
def test_mistakes_name_their_cause(content, task, column, message):
    with pytest.raises(MetalError, match=message):
        read(content, task, *column)


@pytest.mark.parametrize(
    "source",
    [
        ["a", "b"],
        iter(["a", "b"]),
        np.array(["a", "b"]),
        pd.Series(["a", "b"]),
        pd.DataFrame(["a", "b"]),
        pd.DataFrame({"id": [1.0, 2.0], "Text": ["a", "b"], "label": [pd.NA, np.nan]}),
        pd.DataFrame({"id": [1, 2], "input": ["a", "b"]}).set_index("id"),
        [{"question": "a"}, {"Question": "b", "id": np.int64(2)}],
        {"text": ["a", "b"]},
        [Record("1", {"text": "a"}), Record("2", {"text": "b"})],
    ],
    ids=lambda source: type(source).__name__,
)
def test_python_objects(source):
    assert read_records(source, QA) == [
        Record("1", {"question": "a", "context": ""}),
        Record("2", {"question": "b", "context": ""}),
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "has no inputs"),
        (7, "must be a path, a DataFrame or a list, not int"),
        ([("a", "positive")], "item 1: expected a text or named fields"),
        ([{"label": "x"}], "no 'text' column"),
    ],
)
def test_python_objects_that_hold_no_inputs(source, message):
    with pytest.raises(MetalError, match=message):
        read_records(source, None)


def test_half_an_emoji_is_replaced_so_that_it_can_be_sent_and_saved():
    assert read_records(["good \ud83d"], None)[0].text == "good \ufffd"


def test_braces_in_data_reach_the_prompt_literally():
    task = Task("t", 'Reply as {"label": "x"}: {text}', answer="text")
    (record,) = read("text\nPaid $5 for {size} {text} {# meh\n", task)
    assert task.render(record.fields) == 'Reply as {"label": "x"}: Paid $5 for {size} {text} {# meh'


def test_a_value_that_is_a_columns_name_does_not_become_the_header_below_pandas_index():
    with pytest.raises(MetalError, match="it has '', 'kind', 'words'"):
        read(",kind,words\n0,review,Lovely\n1,tweet,Awful\n")
