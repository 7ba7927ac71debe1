"""Several models give the table to choose one from."""

import metal
from benchmarks.simulated.classifiers import flipped, has_leet, reviews, steady
from tests.support.files import read_rows

ROWS = [{"text": text, "label": steady(text)} for text in reviews(40)]


def strong(text):
    return steady(text)


def twin(text):
    return steady(text)


def often_wrong(text):
    return flipped(steady(text)) if " number 1" in text else steady(text)


def brittle(text):
    return flipped(steady(text)) if has_leet(text) else steady(text)


def constant(text):
    return "positive"


def test_the_table_ranks_by_accuracy_then_by_rate_and_a_constant_model_comes_last():
    result = metal.run("sentiment", [constant, often_wrong, brittle, strong], ROWS, perturb="leet")
    rows = read_rows(result.folder / "models.csv")
    assert list(rows[0])[:7] == ["model", "prompt", "accuracy", "faults", "rate", "cost", "latency"]
    assert [row["model"][7:] for row in rows] == ["strong", "brittle", "often_wrong", "constant"]
    assert list(result.models.accuracy) == [1, 1, 29 / 40, 0.5]
    assert [int(row["faults"]) > 20 for row in rows[:2]] == [False, True]
    assert [bool(row["note"]) for row in rows] == [False, False, False, True]
    assert not (result.folder / "matrix.csv").exists()


def test_the_advice_names_a_difference_only_if_chance_cannot_explain_it(cli):
    def advice(*models):
        result = metal.run("sentiment", list(models), ROWS, perturb="leet")
        return (result.folder / "report.html").read_text(encoding="utf-8")

    assert "python:strong is right more often than python:often_wrong" in advice(often_wrong, strong)
    assert "python:strong is steadier" in advice(brittle, strong)
    assert "Neither python:strong nor python:twin is clearly steadier" in advice(strong, twin)


def test_each_prompt_gets_a_row(server):
    task = metal.Task("mood", prompt="Positive or negative?\nText: {text}", labels=("positive", "negative"))
    server.respond = lambda prompt, body: steady(prompt) if "Text: " in prompt else flipped(steady(prompt))
    models = ["openai:a", "openai:b"]
    result = metal.run(task, models, ROWS[:8], qa="prompt", base_url=server.url, price="1,1")
    table = result.models[result.models.model == "openai:a"].set_index("prompt")
    assert table.accuracy["original"] == 1
    assert table.accuracy.min() == 0
    assert table.cost.min() > 0
