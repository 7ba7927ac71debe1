import pandas as pd
import pytest

from metal import MetalError, Record, Task
from metal.core.settings import Settings
from metal.inputs.records import load_records

TEXT = Task("text", "{text}", answer="text")


def columns(source, task=TEXT, **options):
    return [dict(record.columns) for record in load_records(source, task, Settings(**options))[0]]


def languages(*values, name="language", task=TEXT):
    return [found.get("language") for found in columns([{"text": "a", name: v} for v in values], task)]


def test_a_language_is_read_however_people_name_it():
    assert languages("de-DE", " DE", "German", "deu", "Deutsch", "de_CH", name="Lang") == ["de"] * 6
    named = ("zh-Hans", "Chinese (Simplified)", "Brazilian Portuguese", "iw", "no", "tl", "eng_Latn", "yue")
    assert languages(*named) == ["zh", "zh", "pt", "he", "no", "tl", "en", "yue"]
    assert languages("fr", "es", "", "und", "mixed", None) == ["fr", "es", None, None, None, None]


def test_a_column_of_something_else_is_not_the_language():
    assert languages("python", "ts", "java") == [None] * 3
    assert languages("cs", "ts", task=Task("code", "{text}", answer="text", traits=("code",))) == [None] * 2
    translating = Task("translate", "{text} in {language}", ("text", "language"), "text")
    assert languages("German", task=translating) == [None]
    assert columns([{"text": "a", "user": {"lang": "de"}}]) == [{}]
    assert columns([{"text": "a", "metadata": {"lang": "de"}}]) == [{"language": "de"}]
    assert columns([{"text": "a", "language": "rust"}], by=("language",)) == [{"language column": "rust"}]


def test_files_frames_and_lists_give_the_same_columns():
    rows = [{"text": "a", "Channel": "web ", "group": 1, "lang": "ES"}, {"text": "b", "group": 2}]
    pd.DataFrame(rows).to_csv("a.csv", index=False)
    expected = [{"channel": "web", "group": "1", "language": "es"}, {"channel": "", "group": "2"}]
    records = [Record(str(n), {"text": "ab"[n]}, None, found) for n, found in enumerate(expected)]
    for source in ("a.csv", pd.DataFrame(rows), rows, records):
        assert columns(source, by=("channel", "language"), equivalent="group") == expected


def test_a_named_column_may_be_a_field_the_label_or_a_nested_key():
    row = {"text": "a", "expected": "yes", "metadata": {"tier": "gold"}}
    assert columns([row], by=("text", "label", "tier")) == [{"text": "a", "label": "yes", "tier": "gold"}]
    assert columns([{"text": "a", "lang": "de"}], column=("label=lang",)) == [{"language": "de"}]


@pytest.mark.parametrize("source", [[{"text": "a", "channel": "web"}], [Record("1", {"turns.1": "a"})]])
def test_a_missing_column_is_named_with_its_option(source):
    assert columns(source, by=("language",)) == [{}]
    with pytest.raises(MetalError, match="--by chanel: the data has no column 'chanel'"):
        columns(source, by=("chanel",))
    with pytest.raises(MetalError, match="--equivalent pair: "):
        columns(source, equivalent="pair")


def test_a_column_of_groups_is_neither_the_text_nor_the_id():
    rows = [{"id": "7", "question": "hours", "prompt": text} for text in "ab"]
    records, _ = load_records(rows, TEXT, Settings(equivalent="question"))
    assert [record.text for record in records] == ["a", "b"]
    records, facts = load_records([{"id": "7", "text": "a"}] * 2, TEXT, Settings(equivalent="id"))
    assert ([record.id for record in records], facts["warnings"]) == (["1", "2"], [])


def test_generated_inputs_are_marked():
    assert load_records([{"text": "a", "model_written": "m"}], TEXT, Settings())[1]["model_written"] == "m"
