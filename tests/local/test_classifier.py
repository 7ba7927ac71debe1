"""Sequence classifiers, beside transformers' own answer to one input at a time."""

import csv
import json
from pathlib import Path

import pytest
import torch
import transformers

from metal import MetalError, ModelOptions, Request
from metal.backends.hf import TransformersBackend
from metal.backends.hf.classifier import label_of_each_class
from metal.core.messages import Message
from tests.local.conftest import WORDS

SENTIMENT = ("positive", "negative", "neutral")
TEXTS = ["the soup was cold", "a fine film", "nobody came", "long dull scenes and very cold soup", "not bad"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.5}


@pytest.fixture
def classifier(tmp_path):
    def build(model_type="bert", classes=("NEGATIVE", "POSITIVE"), **config):
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *dict.fromkeys(WORDS.lower().split())]
        tokenizer = transformers.BertTokenizer(
            vocab={word: n for n, word in enumerate(words)}, model_max_length=32
        )
        if model_type != "bert":
            tokenizer.model_input_names = ["input_ids", "attention_mask"]
        tokenizer.save_pretrained(tmp_path / "model")
        config = transformers.AutoConfig.for_model(
            model_type, vocab_size=len(words), id2label=dict(enumerate(classes)), **SIZES, **config
        )
        torch.manual_seed(0)
        transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(
            tmp_path / "model"
        )
        return str(tmp_path / "model")

    return build


def about(*texts, choices=SENTIMENT):
    return Request(
        "A prompt that it never sees", choices=choices, fields=tuple(zip("abc", texts, strict=False))
    )


@pytest.mark.parametrize("model_type", ["bert", "gpt2"])
def test_probabilities_are_the_models_own_for_texts_and_pairs(model_type, classifier, ask):
    folder = classifier(model_type)
    model = TransformersBackend(folder, ModelOptions())
    inputs = [*((text,) for text in TEXTS), (TEXTS[0], TEXTS[1])]
    replies = ask(model, [about(*texts) for texts in inputs])
    reference = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for texts, reply in zip(inputs, replies, strict=True):
        negative, positive = (
            reference(**tokenizer(*texts, return_tensors="pt")).logits.softmax(-1)[0].tolist()
        )
        assert reply.probabilities == pytest.approx((positive, negative, 0), abs=1e-5)
        assert reply.text == ("positive" if positive > negative else "negative")
    assert max(reply.batch_size for reply in replies) > 1
    assert model.ignores == {"@prompt", "@system"}
    assert model.details()["warnings"] == [
        "The classifier has no class for 'neutral', so it never gives that answer."
    ]


def test_a_model_that_writes_ignores_nothing(backend):
    assert not backend("t5").ignores


def test_an_input_is_never_cut_and_its_control_tokens_stay_text(classifier, ask):
    model = TransformersBackend(classifier(), ModelOptions())
    fits, error, marked = ask(model, [about("soup " * 30), about("soup " * 31), about("[SEP]")])
    assert (fits.input_tokens, error.reason, marked.input_tokens) == (32, "too-long", 5)


@pytest.mark.parametrize(
    ("classes", "given", "choices", "expected"),
    [
        (("NEG", "NEU", "POS"), (), SENTIMENT, [1, 2, 0]),
        (("not_toxic", "toxic"), (), ("Toxic", "Non-toxic"), [1, 0]),
        (("LABEL_0", "LABEL_1", "LABEL_2"), ("negative", "negative", "Positive"), SENTIMENT, [1, 1, 0]),
    ],
)
def test_classes_are_matched_to_labels(classes, given, choices, expected):
    assert label_of_each_class(classes, given, choices) == expected


@pytest.mark.parametrize(
    ("classes", "given", "choices", "message"),
    [
        (
            ("LABEL_0", "LABEL_1"),
            (),
            SENTIMENT,
            r"LABEL_0, LABEL_1.*positive, negative, neutral.*--param labels=LABEL,LABEL$",
        ),
        (("no", "yes"), (), ("Toxic", "Non-toxic"), "'no' is not one of those"),
        (("non", "toxic"), (), ("Toxic", "Non-toxic", "Nonsense"), "'non' is not one of those"),
        (("a", "b"), ("positive",), SENTIMENT, "names 1 classes, and the model has 2"),
        (("a", "b"), ("positive", "positive"), SENTIMENT, "could never change"),
        (("a", "b"), (), (), "needs a task whose answer is a label"),
    ],
)
def test_a_mismatch_is_explained(classes, given, choices, message):
    with pytest.raises(MetalError, match=message):
        label_of_each_class(classes, given, choices)


def test_classes_with_one_label_share_it(classifier, ask):
    folder = classifier(classes=("1 star", "2 stars", "3 stars"))
    apart, merged = (
        ask(TransformersBackend(folder, ModelOptions(params={"labels": labels})), [about(TEXTS[0])])[0]
        for labels in ("negative,neutral,positive", ["negative", "negative", "positive"])
    )
    assert merged.probabilities == pytest.approx((apart.probabilities[0], sum(apart.probabilities[1:]), 0))


@pytest.mark.parametrize(
    ("config", "params", "request_", "message"),
    [
        ({"problem_type": "multi_label_classification"}, {}, about("soup"), "gives scores"),
        ({}, {"temperature": 1}, about("soup"), "takes no temperature"),
        ({}, {}, Request("Which?", choices=("A", "B"), lists=("options",)), "tools or lists"),
        ({}, {}, about("the", "soup", "came"), "this input has more: a, b, c"),
        (
            {},
            {},
            Request("Sure?", choices=SENTIMENT, history=(Message("user", "soup"),)),
            "cannot take turns",
        ),
    ],
)
def test_what_a_classifier_cannot_do_is_refused(config, params, request_, message, classifier, ask):
    with pytest.raises(MetalError, match=message):
        ask(TransformersBackend(classifier(**config), ModelOptions(params=params)), [request_])


@pytest.mark.model
def test_a_real_classifier_is_tested_and_prioritized(cli):
    flags = ["--task", "sentiment", "--llm", "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"]
    Path("d.csv").write_text(
        "text\nA wonderful and moving film.\nAn awful waste of time.\nIt is a film of sorts.\n"
    )
    flags += ["--data", "d.csv", "--param", "device=cpu"]
    result = cli("run", *flags, "--perturb", "typo", "--out", "run")
    assert result.exit_code == 0, result.output
    assert json.loads(Path("run/run.json").read_text())["model"]["engine"] == "classifier"
    result = cli("prioritize", *flags, "--mutants", 2, "--out", "ranked")
    assert result.exit_code == 0, result.output
    with Path("ranked/ranking.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["id"] == "3"
