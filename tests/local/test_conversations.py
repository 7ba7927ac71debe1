"""Conversations and lettered options reach a local model whole."""

import json
import shutil
from dataclasses import replace

import pytest

from metal import CallError, ModelOptions, Request
from metal.backends.hf import TransformersBackend
from metal.backends.hf.labels import spellings
from metal.backends.hf.turns import transcript
from metal.core.messages import Message, ToolCall

LABELS = ("good", "bad")
HISTORY = (Message("user", "the soup"), Message("assistant", "cold"))
STRICT = (
    "{% for m in messages %}{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}"
    "{{ raise_exception('roles must alternate') }}{% endif %}"
    "<s> {{ m.role }} {{ m.content }} </s> {% endfor %}<s> assistant "
)


def seen(model, request):
    model.prepare()
    prompter = model._runner._prompter
    return prompter._tokenizer.decode(prompter.encode(request, for_labels=False))


def test_history_goes_through_the_template_as_turns(backend, ask):
    model, request = backend("llama"), Request("a film", "very good", choices=LABELS, history=HISTORY)
    assert "history" in model.supports
    assert seen(model, request) == (
        "<s> system very good </s> <s> user the soup </s> <s> assistant cold </s> "
        "<s> user a film </s> <s> assistant"
    )
    with_history, without = ask(model, [request, replace(request, history=())])
    assert with_history.probabilities != pytest.approx(without.probabilities, abs=1e-3)


def test_a_template_that_wants_alternating_turns_still_gets_every_word(tiny):
    model = TransformersBackend(str(tiny("llama", STRICT)), ModelOptions())
    request = Request("a film", "very good", history=(*HISTORY, Message("user", "nobody came")))
    assert seen(model, request) == (
        "<s> user very good the soup </s> <s> assistant cold </s> "
        "<s> user nobody came a film </s> <s> assistant"
    )


def test_a_template_for_images_gets_the_text_as_parts_wherever_it_is_kept(tiny, tmp_path):
    folder = shutil.copytree(tiny("mistral3"), tmp_path / "model")
    template = (
        "{% for m in messages %}<s> {{ m.role }} {% for part in m.content if part.type == 'text' %}"
        "{{ part.text }}{% endfor %} </s> {% endfor %}<s> assistant "
    )
    (folder / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    model = TransformersBackend(str(folder), ModelOptions())
    assert seen(model, Request("a film")) == "<s> user a film </s> <s> assistant"


def test_a_template_that_drops_the_prompt_stops_the_run(tiny):
    model = TransformersBackend(str(tiny("llama", "<s> assistant ")), ModelOptions())
    with pytest.raises(CallError, match="leaves out a turn") as raised:
        seen(model, Request("a film"))
    assert raised.value.action == "stop"


def test_a_model_without_a_template_gets_a_transcript(backend, ask):
    calls = (
        Message("assistant", "", (ToolCall("taste", '{"dish": 1}', "x"),)),
        Message("tool", "hot", (), "x"),
    )
    request = Request("a film", "Be brief.", history=HISTORY, continuation=calls)
    assert transcript(request.messages) == (
        'Be brief.\n\nUser: the soup\nAssistant: cold\nUser: a film\nAssistant: taste({"dish": 1})\n'
        "Tool: hot\nAssistant:"
    )
    assert transcript(Request("a film", "Be brief.").messages) == "Be brief.\n\na film"
    turns = Request("a film", choices=LABELS, history=HISTORY)
    first, second = ask(backend("t5"), [turns, Request(transcript(turns.messages), choices=LABELS)])
    assert first.probabilities == pytest.approx(second.probabilities, abs=1e-5)


def test_an_options_letter_is_not_the_article():
    assert spellings(["A", "B", "tie"], lettered=True) == {"A": 0, "B": 1, "tie": 2, "Tie": 2}


def test_each_request_is_scored_on_its_own_choices(backend, ask):
    words = ("good", "bad", "cold", "fine")
    two, four = ask(backend("t5"), [Request("soup", choices=words[:count]) for count in (2, 4)])
    share = sum(four.probabilities[:2])
    assert two.probabilities == pytest.approx([p / share for p in four.probabilities[:2]], abs=1e-5)
