"""The default judge, with its real model. The pairs are model-written and model-labelled."""

import json
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metal
from metal import MetalError, Task
from metal.backends.encoder import networks
from metal.backends.encoder.nli_model import NliModel
from metal.judges.alignment import align, has_exchange
from metal.judges.nli_judge import DEFAULT_NLI_MODEL, NliJudge
from metal.language.english.amounts import amounts, missing
from metal.plugin_host import judges
from metal.toolkit import Session, Texts

BRIEFLY = Task("brief", "Answer briefly: {text}", answer="text")
SUMMARY = (
    "The council approved a new bridge over the Tarn on Monday. The bridge will cost 40 million euros. "
    "Work starts in the spring. Mayor Anna Keller called the vote historic."
)


@metal.perturbation
def please(text, rng):
    return f"Please: {text}"


def verdicts(pairs, task=BRIEFLY, **options):
    """A run in which the model gives the first of each pair to an input, and the second to its follow-up."""

    def model(text):
        return pairs[int(text.split()[-1])][text.startswith("Please")]

    data = [f"item {index}" for index in range(len(pairs))]
    return metal.run(
        task, model, data, perturb=please, no_controls=True, noise_repeats=0, quiet=True, **options
    )


class Counting:
    """A model that sees entailment everywhere, and keeps what it was given."""

    multilingual = False

    def __init__(self):
        self.batches = []

    def score(self, pairs):
        self.batches.append(list(pairs))
        return enumerate([(0.99, 0.001)] * len(pairs))


def never(*arguments):
    raise AssertionError("loaded")


@pytest.fixture
def judge():
    with Session(task="qa", quiet=True) as session:
        yield session.judge


def test_short_answers_that_change_are_violations():
    changed = [
        ("Three", "Four"),
        ("B", "C"),
        ("5 million", "5 billion"),
        ("The answer is A.", "The answer is C."),
        ("The total is $18.", "In total it costs $26."),
        ("True", "False"),
        ("Steelers", "Broncos"),
        ("Paris", "not Paris"),
        ("3 pm", "3 am"),
        ("You can get a refund.", "You cannot get a refund."),
        ("within 30 days", "Returns are accepted for 14 days"),
    ]
    found = verdicts(changed).verdicts
    assert found["verdict"].tolist() == ["violated"] * len(changed)
    assert found["detail"][0] == "“Three” against “Four”"


@pytest.mark.parametrize("question", ["", "What is the answer?"])
def test_the_same_answer_in_other_words_holds(judge, question):
    same = [
        ("9000 BP", "By 9000 BP, Europe was fully forested"),
        ("Three", "3"),
        ("$2.5m", "2.5 million dollars"),
        ("2023-05-12", "May 12, 2023"),
        ("within 30 days", "Returns are accepted for thirty days"),
        ("the USA", "the United States"),
        ("B", "The answer is B."),
        ("You can get a refund.", "Refunds are available."),
    ]
    found = judge.compare([Texts(a, b, question) for pair in same for a, b in (pair, pair[::-1])])
    assert [each.verdict for each in found] == ["held"] * 2 * len(same)


@pytest.mark.parametrize(
    ("question", "first", "second", "verdict"),
    [
        ("How long?", "two weeks", "14 days", "held"),
        ("How long?", "90 minutes", "It takes 1 hour and 30 minutes.", "held"),
        ("How long?", "You have a month to return it.", "Returns are accepted for thirty days.", "held"),
        ("How long?", "half an hour", "30 minutes", "held"),
        ("How far?", "5 km", "About 3.1 miles.", "held"),
        ("When?", "3 pm", "15:00", "held"),
        ("How long?", "two weeks", "10 days", "violated"),
        ("How long?", "two weeks", "two days", "violated"),
        ("When?", "3 pm", "16:00", "violated"),
        ("How much?", "$20", "€20", "violated"),
        ("Is it safe?", "Yes", "It is safe.", "held"),
        ("Is it safe?", "No.", "It isn't safe.", "held"),
        ("Is it safe?", "Yes", "It is not safe.", "violated"),
        ("Is it safe?", "No", "It is safe.", "violated"),
        ("Where is it?", "Paris", "It is not in Paris, it is in Lyon.", "violated"),
        ("Where is it?", "Paris", "It is in Paris, not in Lyon.", "held"),
    ],
)
def test_units_denials_and_a_bare_yes_are_read(judge, question, first, second, verdict):
    found = judge.compare([Texts(first, second, question), Texts(second, first, question)])
    assert [each.verdict for each in found] == [verdict, verdict]


def test_another_quantity_is_seen_in_sentences_that_share_no_words(judge):
    first = "Click Reset password. A link is sent to your email. It expires after 24 hours."
    second = "Press Reset password. We send a link to your email, which is valid for {}."
    same, other = judge.compare(
        [Texts(first, second.format(time), "How do I reset my password?") for time in ("one day", "2 hours")]
    )
    assert (same.verdict, other.verdict) == ("held", "violated")
    assert other.detail.startswith("“It expires after 24 hours.” against “We send a link")


def test_a_summary_fails_on_the_sentence_that_changed_and_not_for_its_wording():
    reworded = (
        "On Monday, councillors approved a new bridge over the Tarn. Mayor Anna Keller said that the vote "
        "was historic. The bridge is to cost €40 million. Shopkeepers hope for more customers."
    )
    other_story = "A storm closed the port. Ferries stayed in harbour. Forecasters expect calm by Friday."
    others = [reworded, SUMMARY.replace("approved", "rejected"), reworded.replace("40", "60"), other_story]
    task = Task("summary", "Summarise: {text}", answer="sentences")
    found = verdicts([(SUMMARY, other) for other in others], task).verdicts
    assert found["verdict"].tolist() == ["held", "violated", "violated", "violated"]
    assert "rejected" in found["detail"][1]
    assert "Keller" not in found["detail"][1]
    assert found["reason"][2] == "number-changed"


def test_shared_courtesies_do_not_hide_another_answer(judge):
    first, second = (
        f"Thanks for asking! {core} Have a good day."
        for core in ("You can get a refund within 30 days.", "Unfortunately we don't accept returns.")
    )
    assert judge.compare([Texts(first, second, "Can I return it?")])[0].verdict == "violated"


def test_a_change_beyond_the_models_window_is_seen(judge):
    start = "and the road went on " * 140
    (found,) = judge.compare([Texts(f"{start}and we were safe", f"{start}and we were not safe")])
    assert found.verdict == "violated"


def test_a_name_copied_with_its_typo_holds():
    @metal.perturbation
    def slip(text, rng):
        return text.replace("Okafor", "Okfaor")

    data = ["The order was signed by Marianne Okafor"]
    result = metal.run(
        BRIEFLY, lambda text: text.split()[-1], data, perturb=slip, no_controls=True, quiet=True
    )
    assert result.verdicts["verdict"].tolist() == ["held"]


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("approved", "rejected", ["violated", "answer-unchanged"]),
        ("council approved", "council never approved", ["violated", "answer-unchanged"]),
        ("historic", "trivial", ["skipped", "reversal-not-told"]),
        ("new", "old", ["skipped", "reversal-not-told"]),
    ],
)
def test_a_summary_must_change_only_if_it_tells_what_was_reversed(old, new, outcome):
    @metal.perturbation(expects="different")
    def reverse(text, rng):
        return text.replace(old, new)

    task = Task("summary", "Summarise: {text}", answer="sentences", reversible=True)
    result = metal.run(
        task, lambda text: "The council approved a bridge.", [SUMMARY], perturb=reverse, quiet=True
    )
    assert result.verdicts[["verdict", "reason"]].values.tolist() == [outcome]


def test_entailment_tells_both_directions_apart(judge):
    follows, conflicts = judge.entailment(
        [
            ("A tall man plays the guitar.", "A man makes music."),
            ("A tall man plays the guitar.", "Nobody makes music."),
        ]
    )
    assert follows[0] > 0.8 > 0.2 > follows[1]
    assert conflicts[1] > 0.8 > 0.2 > conflicts[0]


def test_a_run_scores_each_distinct_pair_once_in_one_batch_with_its_question(monkeypatch):
    model = Counting()
    monkeypatch.setattr(judges, "_load_nli_model", lambda name: model)

    def answer(question):
        return "the capital" if question.startswith("Please") else "Paris"

    data = [{"question": "Where is it?", "context": f"Text {index}."} for index in range(5)]
    metal.run("qa", answer, data, perturb=please, no_controls=True, quiet=True)
    first, second = "Where is it? Paris", "Where is it? the capital"
    assert model.batches == [[(first, second), (second, first)]]


def test_a_named_model_that_cannot_judge_is_an_error():
    Path("other").mkdir()
    Path("other/tokenizer.json").write_text("{}")
    Path("other/config.json").write_text(json.dumps({"id2label": {"0": "negative", "1": "positive"}}))
    with pytest.raises(MetalError, match="no NLI model"):
        verdicts([("Paris", "Lyon")], judge="nli:other")


def test_an_onnx_export_is_preferred_and_gives_what_transformers_gives(tmp_path, monkeypatch):
    import torch
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "cold", "hot", "soup"]
    tokenizer = transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    labels = dict(enumerate(["NEUTRAL", "CONTRADICTION", "ENTAILMENT"]))
    config = transformers.BertConfig(vocab_size=9, id2label=labels, initializer_range=0.5, **sizes)
    torch.manual_seed(0)
    model = transformers.BertForSequenceClassification(config).eval().requires_grad_(False)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    pairs = [("a cold cold soup", "a hot soup"), ("soup", "a soup"), ("hot", "cold")]
    expected = [
        model(**tokenizer(*pair, return_tensors="pt")).logits[0].softmax(0)[[2, 1]].tolist() for pair in pairs
    ]

    def scores():
        return [list(found) for _, found in sorted(NliModel(str(tmp_path)).score(pairs))]

    assert scores() == [pytest.approx(row, abs=1e-4) for row in expected]

    names = ["input_ids", "attention_mask", "token_type_ids"]
    sample = tokenizer(["a", "a hot soup"], ["soup", "a"], padding=True, return_tensors="pt")
    (tmp_path / "onnx").mkdir()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            tuple(sample[name] for name in names),
            tmp_path / "onnx" / "model.onnx",
            input_names=names,
            dynamic_axes={name: {0: "rows", 1: "tokens"} for name in names},
            dynamo=False,
        )
    monkeypatch.setattr(networks, "_torch_network", never)
    assert scores() == [pytest.approx(row, abs=1e-4) for row in expected]


@pytest.mark.parametrize(
    ("options", "spec"),
    [
        ({}, "nli"),
        ({"threshold": {"msrd": 2}}, "nli"),
        ({"threshold": {"sts": 0.7}}, "nli"),
        ({"threshold": {"a_sts": 0.7}}, "nli"),
        ({"encoder": "sentence-transformers/all-MiniLM-L6-v2"}, "nli"),
        ({"threshold": {"sts": 0.7}, "judge": f"nli:{DEFAULT_NLI_MODEL}"}, f"nli:{DEFAULT_NLI_MODEL}"),
    ],
)
def test_only_the_judge_option_selects_a_judge(options, spec):
    with Session(task="qa", quiet=True, **options) as session:
        assert session.judge.spec == spec


def test_a_stored_run_keeps_its_judge_unless_told(cli):
    def again(*options):
        assert cli("evaluate", "run", "--no-measures", "--out", "run", *options).exit_code == 0
        spec = json.loads(Path("run/run.json").read_text())["judge"]["spec"]
        return spec, ",violated," in Path("run/verdicts.csv").read_text()

    verdicts([("You can get a refund.", "You cannot get a refund.")], judge="embedding", out="run")
    assert again() == ("embedding", False)
    assert again("--judge", "nli") == ("nli", True)
    assert again() == ("nli", True)
    assert again("--threshold", "sts=0.3") == ("nli", True)


@pytest.mark.parametrize(
    ("first", "second", "agree"),
    [
        ("two hundred and five", "205", True),
        ("twenty-one days", "21 days", True),
        ("the third", "3rd", True),
        ("a million", "1,000,000", True),
        ("$4bn", "4 billion dollars", True),
        ("3.14", "3.14159", True),
        ("about 5,000", "4,987", True),
        ("the 1990s", "1994", True),
        ("1914–18", "1914 to 1918", True),
        ("Sep 3", "3 September", True),
        ("5,000", "4,987", False),
        ("100m", "100 million", False),
        ("-5", "5", False),
        ("the 1990s", "2001", False),
        ("May 5", "June 5", False),
        ("Monday", "Tuesday", False),
    ],
)
def test_amounts_agree_however_they_are_written(first, second, agree):
    ours, theirs = amounts(first), amounts(second)
    assert (bool(ours), bool(theirs)) == (True, True)
    assert (not missing(ours, theirs) and not missing(theirs, ours)) == agree


PIECES = [
    "Yes",
    "No",
    ". ",
    ", ",
    " ",
    "\n",
    "3",
    "1,5",
    "9" * 400,
    "$",
    "about ",
    "million",
    " days",
    " hours ",
    " pm",
    "May",
    "B",
    "é",
    "\ud83d",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=10).map("".join)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(TEXTS, TEXTS, TEXTS)
def test_any_texts_get_a_verdict_and_a_text_agrees_with_itself(first, second, question):
    judge = NliJudge(None, lambda name: Counting())
    found, same = judge.compare([Texts(first, second, question), Texts(first, first, question)])
    assert found.verdict == "skipped" or 0 <= found.score <= 1
    assert same.verdict == "held"
    assert align(Texts(first, first)).pairs == []


def test_without_its_model_a_run_stops_before_its_first_call(monkeypatch):
    def unavailable(name):
        raise MetalError("This needs the 'local' extra.")

    monkeypatch.setattr(judges, "_load_nli_model", unavailable)
    with pytest.raises(MetalError, match=r"'local' extra.*--judge gpt"):
        metal.run(BRIEFLY, never, ["item 1"])


def test_a_stored_run_without_its_judge_skips_its_pairs_and_passes_no_gate(cli, monkeypatch):
    def unavailable(name):
        raise MetalError("This needs the 'local' extra.")

    same = [(f"Order {n} is covered.",) * 2 for n in range(30)]
    verdicts([*same, ("It is covered.", "It is not covered.")], out="run")
    monkeypatch.setattr(judges, "_load_nli_model", unavailable)
    result = cli("evaluate", "run", "--no-measures", "--fail-above", 0)
    assert (result.exit_code, "'local' extra" in result.output) == (1, True)
    assert "judge-unavailable" in Path("run/verdicts.csv").read_text()


def test_answers_that_the_judge_cannot_read_are_skipped_and_count_against_the_gate():
    same = [(f"Order {n} is covered.",) * 2 for n in range(30)]
    result = verdicts([("北京", "上海"), *same], fail_above=0, judge=f"nli:{DEFAULT_NLI_MODEL}")
    assert (result.verdicts["reason"][0], result.exit_code) == ("judge-language", 1)
    assert any("cannot read" in warning and "--judge" in warning for warning in result.warnings)


def test_a_tasks_language_reaches_the_judge_before_any_call(monkeypatch):
    def english_only(name):
        if name != DEFAULT_NLI_MODEL:
            raise MetalError(f"Could not download {name}.")

    monkeypatch.setattr(judges, "_load_nli_model", english_only)
    with pytest.raises(MetalError, match=r"Could not download .*mDeBERTa"):
        metal.run(metal.Task("t", "{text}", answer="text", language="fi"), never, ["Hei"])


def test_two_words_that_change_places_count_only_in_a_long_sentence():
    flight = "The night train runs from {} to {} twice a week during the summer months."
    assert has_exchange((flight.format("Rome", "Oslo"), flight.format("Oslo", "Rome")))
    moved = "During the summer months the night train runs from Rome to Oslo twice a week."
    assert not has_exchange((flight.format("Rome", "Oslo"), moved))
    assert not has_exchange(("Der Laden ist sonntags offen.", "Sonntags ist der Laden offen."))
