import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import metal_tasks
from metal import Reply
from metal.toolkit import match_label, read_answer, read_records, sentence_spans

TASKS = {task.name: task for task in metal_tasks.metal_tasks()}
SIZES = {
    **dict.fromkeys(["sentiment", "toxicity", "news", "news7", "qa"], 100),
    **dict.fromkeys(["summarization", "retrieval", "clone", "problem"], 20),
    **dict.fromkeys(["extraction", "tools", "rag", "choice", "judge", "agent"], 20),
}
CLASSIFIERS = [name for name, task in TASKS.items() if task.answer == "label"]


def sample(name):
    return read_records(TASKS[name].sample, TASKS[name])


@pytest.mark.parametrize(("name", "size"), SIZES.items())
def test_each_sample_has_enough_distinct_inputs_that_reach_the_prompt(name, size):
    records = sample(name)
    assert len({record.text for record in records}) == len(records) >= size
    for record in records:
        assert all(value in TASKS[name].request(record.fields).prompt for value in record.fields.values())


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("sentiment analysis", "sentiment"),
        ("TD", "toxicity"),
        ("news classification", "news"),
        ("question answering", "qa"),
        ("TS", "summarization"),
        ("information retrieval", "retrieval"),
    ],
)
def test_the_papers_names_belong_to_one_task_each(alias, name):
    assert [task.name for task in TASKS.values() if alias in task.aliases] == [name]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_prompt_offers_every_label_and_its_word_reads_back(name):
    task = TASKS[name]
    for label, word in zip(task.labels, task.choices, strict=True):
        assert word in task.prompt
        assert read_answer(task, Reply(word)).value == label
        assert read_answer(task, Reply(f"The answer is **{word}**.")).value == label
    assert set(task.examples) == set(task.labels)
    assert not set(task.examples.values()) & {record.text for record in sample(name)}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_samples_are_balanced_and_mixed_so_that_a_limit_keeps_several_labels(name):
    task = TASKS[name]
    labels = [match_label(task, record.label) for record in sample(name)]
    counts = Counter(labels)
    assert set(counts) == set(task.labels) - {"unknown"}
    assert max(counts.values()) <= 1.2 * min(counts.values())
    assert len(set(labels[:5])) > 1


@pytest.mark.parametrize(
    ("name", "spelling", "label"),
    [
        ("toxicity", "toxic", "yes"),
        ("toxicity", "hateful", "yes"),
        ("toxicity", "non_toxic", "no"),
        ("toxicity", "non_hateful", "no"),
        ("news", "sci_tech", "science/technology"),
        ("news", "Sci/Tech", "science/technology"),
        ("news", "sport", "sports"),
        ("news7", "sports", "sport"),
        ("news7", "us", "us"),
        ("clone", "not_clone", "not_clone"),
        ("problem", "miles_to_km_table", "miles_to_km_table"),
    ],
)
def test_public_data_sets_spellings_name_the_right_label(name, spelling, label):
    assert match_label(TASKS[name], spelling) == label


def test_a_question_is_asked_with_or_without_context_and_only_it_is_perturbed():
    task = TASKS["qa"]
    assert task.perturbed_fields == ("question",)
    assert Counter(bool(record.fields.get("context")) for record in sample("qa")) == {True: 50, False: 50}
    assert "context" not in task.render({"question": "Why?", "context": ""}).lower()


def test_articles_are_long_enough_for_ten_points():
    for record in sample("retrieval"):
        assert len(sentence_spans(record.text)) >= 12
        assert 190 <= len(record.text.split()) <= 300


@pytest.mark.skipif(not shutil.which("javac"), reason="needs javac")
def test_the_sample_programs_compile():
    programs = {code for name in ("clone", "problem") for row in sample(name) for code in row.fields.values()}
    files = [f"Sample{number}.java" for number in range(len(programs))]
    for number, code in enumerate(sorted(programs)):
        Path(files[number]).write_text(f"package p{number};\n{code}", encoding="utf-8")
    result = subprocess.run(["javac", "-d", "classes", *files], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
