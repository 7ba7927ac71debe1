"""Reasoning, tools and dates, on a tiny model that is made to write a given reply."""

import json
from datetime import date

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from metal import MetalError, ModelOptions, Request
from metal.answers.structured import call_notations
from metal.backends.hf import TransformersBackend, calls
from metal.backends.hf.engines.decoding import Chooser
from metal.backends.llamacpp.template import compile_template
from metal.core.messages import Message, Tool, ToolCall
from metal.support.reasoning import without_reasoning

MARKS = (
    "<|channel|> <|message|> <|start|> <|end|> [THINK] [/THINK] <|channel> <channel|> [TOOL_CALLS] [ARGS] "
    "<tool_call> </tool_call>"
).split()
TURNS = "{% for m in messages %}<|start|>{{ m.role }}: {{ m.content }}</s>{% endfor %}"
PLAIN = TURNS + "{% if add_generation_prompt %}<|start|>assistant: {% endif %}"
ALWAYS_THINKS = TURNS + "{% if add_generation_prompt %}<|start|>assistant: <think>\n{% endif %}"
CAN_THINK = (
    TURNS + "<|start|>assistant: {{ '<think>' if enable_thinking is not false else '<think></think>' }}"
)
WITH_TOOLS = (
    "{% if tools %}{{ tools | tojson }}{% endif %}"
    "{% for m in messages %}<|start|>{{ m.role }}: {{ m.content }}{% for c in m.tool_calls %}"
    "[TOOL_CALLS]{{ c.function.name }}[ARGS]{{ c.function.arguments | tojson }}{% endfor %}</s>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant: {% endif %}"
)
PROPERTIES = {"city": {"type": "string"}, "days": {"type": "integer"}}
FORECAST = Tool("forecast", "The weather </s> soon.", json.dumps({"properties": PROPERTIES}))


@pytest.fixture
def chat(tmp_path, monkeypatch, ask):
    """Gives the reply of a model with this template that writes `script`, and the prompt that it read."""

    def converse(template, script, request, **params):
        letters = sorted(pre_tokenizers.ByteLevel.alphabet())
        core = Tokenizer(models.BPE({letter: index for index, letter in enumerate(letters)}, []))
        core.pre_tokenizer, core.decoder = (
            pre_tokenizers.ByteLevel(add_prefix_space=False),
            decoders.ByteLevel(),
        )
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="</s>")
        tokenizer.add_tokens(MARKS, special_tokens=True)
        tokenizer.chat_template = template
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        config = transformers.LlamaConfig(
            vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **sizes
        )
        transformers.LlamaForCausalLM(config).save_pretrained(tmp_path / "model")
        tokenizer.save_pretrained(tmp_path / "model")
        tokens = torch.tensor(tokenizer.encode(script + "</s>"))

        def scripted(chooser, logits):
            return choose(chooser, logits.index_fill(1, tokens[len(chooser._tokens[0])], 99.0))

        monkeypatch.setattr(Chooser, "choose", scripted)
        converse.model = model = TransformersBackend(str(tmp_path / "model"), ModelOptions(params=params))
        [reply] = ask(model, [request])
        scored = bool(request.choices) and model.details()["decode"] == "score"
        converse.tokens = model._runner._prompter.encode(request, for_labels=scored)
        return reply, tokenizer.decode(converse.tokens)

    choose = Chooser.choose
    return converse


@pytest.mark.parametrize(
    ("template", "script"),
    [
        (
            PLAIN,
            "<|channel|>analysis<|message|>Lyon?<|end|><|start|>assistant<|channel|>final<|message|>Paris",
        ),
        (PLAIN, "[THINK]Lyon?[/THINK]Paris"),
        (PLAIN, "<|channel>thoughtLyon?<channel|>Paris"),
        (PLAIN, "<think>Lyon?</think>Paris"),
        (ALWAYS_THINKS, "Lyon?</think>Paris"),
    ],
)
def test_reasoning_is_never_taken_for_the_answer(template, script, chat):
    reply, _ = chat(template, script, Request("Capital?"))
    assert reply.text == "<think>Lyon?</think>Paris"
    assert without_reasoning(reply.text) == "Paris"


def test_a_thought_that_is_cut_off_is_no_answer(chat):
    reply, _ = chat(ALWAYS_THINKS, "negative, or rather</think>positive", Request("Mood?"), max_tokens=8)
    assert (reply.text, reply.finish) == ("<think>negative", "length")
    assert without_reasoning(reply.text) is None


def test_only_a_reply_that_reasons_gets_room_beyond_the_tasks_limit(chat):
    request = Request("Mood?", max_tokens=8)
    reply, _ = chat(PLAIN, "[THINK]negative, or rather[/THINK]positive", request)
    assert (without_reasoning(reply.text), reply.finish) == ("positive", "stop")
    reply, _ = chat(PLAIN, "positive, or rather not", request)
    assert (reply.text, reply.finish) == ("positive", "length")


def test_thinking_is_off_unless_it_is_asked_for(chat):
    reply, prompt = chat(CAN_THINK, "good", Request("Mood?"))
    assert (reply.text, prompt.endswith("<think></think>")) == ("good", True)
    off = chat.model.identity()["params"]
    reply, prompt = chat(
        CAN_THINK, "Hm.</think>good", Request("Mood?", choices=("good", "bad")), thinking=True
    )
    assert (reply.text, prompt.endswith("<think>")) == ("<think>Hm.</think>good", True)
    assert chat.model.identity()["params"] == off | {"thinking": True}
    assert off["prompting"] == 2


def test_labels_are_scored_after_the_reasoning_and_a_model_that_would_write_none_is_named(chat):
    _, prompt = chat(ALWAYS_THINKS, "", Request("Mood?", choices=("good", "bad")))
    assert prompt.endswith("<think>\n</think>\n\n")
    assert chat.model.details()["label_mass"] < 0.05
    assert "decode=generate" in chat.model.details()["warnings"][0]


def test_a_model_that_begins_with_a_label_gets_no_warning(backend, ask):
    model = backend("t5")
    ask(
        model, [Request("soup", choices=tuple("the soup was cold and nobody came good bad very not".split()))]
    )
    assert model.details()["label_mass"] > 0.05
    assert "warnings" not in model.details()


def test_a_template_gets_a_fixed_date(chat):
    _, prompt = chat("{{ strftime_now('%Y-%m-%d') }}" + PLAIN, "Hi", Request("Hello"))
    assert prompt.startswith("2024-07-26")
    assert date.today().isoformat() not in prompt
    assert chat.model.identity()["params"]["prompting"] == 2


def test_tools_reach_the_template_and_calls_are_read(chat):
    past = (
        Message("assistant", "", (ToolCall("forecast", '{"city": "Oslo"}', "x"),)),
        Message("tool", "Rain", (), "x"),
    )
    script = (
        '[THINK]Hm.[/THINK]One moment.[TOOL_CALLS]forecast[ARGS]{"city": "Århus"}[TOOL_CALLS]sum[ARGS]{"a": '
    )
    reply, prompt = chat(WITH_TOOLS, script, Request("Rain?", tools=(FORECAST,), continuation=past))
    assert reply.text == "<think>Hm.</think>One moment."
    assert reply.tool_calls == (ToolCall("forecast", '{"city": "Århus"}'), ToolCall("sum", '{"a":'))
    assert FORECAST.description in prompt
    assert '[TOOL_CALLS]forecast[ARGS]{"city": "Oslo"}</s><|start|>tool: Rain' in prompt
    assert chat.tokens.count(chat.model._runner._prompter._tokenizer.eos_token_id) == 3


def test_a_reply_without_a_call_has_none(chat):
    reply, _ = chat(WITH_TOOLS, 'Try {"city": "Oslo"}', Request("Rain?", tools=(FORECAST,)))
    assert (reply.text, reply.tool_calls) == ('Try {"city": "Oslo"}', ())


def test_past_calls_are_written_out_for_a_template_that_would_drop_them(chat):
    past = (Message("assistant", "", (ToolCall("forecast", "{}", "x"),)), Message("tool", "Rain", (), "x"))
    _, prompt = chat(PLAIN, "Hi", Request("Rain?", continuation=past))
    assert "assistant: forecast({})</s><|start|>user: Tool result: Rain" in prompt


def test_a_turn_that_the_template_would_drop_joins_the_users(chat):
    template = PLAIN.replace("in messages", "in messages if m.role != 'system'")
    history = (Message("user", "Hello"), Message("assistant", "Hi"), Message("system", "Be brief."))
    assert "user: Be brief.\n\nRain?" in chat(template, "No", Request("Rain?", history=history))[1]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (None, "no chat template"),
        (PLAIN, "no place for tools"),
        (WITH_TOOLS.replace("[TOOL_CALLS]", "please run "), "cannot read the notation"),
    ],
)
def test_tools_are_refused_where_calls_could_not_be_seen(template, message, chat):
    with pytest.raises(MetalError, match=message):
        chat(template, "Hi", Request("Rain?", tools=(FORECAST,)))


@pytest.mark.parametrize(
    ("reader", "call"),
    [
        (
            call_notations.json_objects,
            '<tool_call>\n{"name": "forecast", "arguments": {"city": "12", "days": 3}}\n</tool_call>',
        ),
        (
            call_notations.names_before_json,
            '<|channel|>commentary to=functions.forecast json<|message|>{"city":"12","days":3}',
        ),
        (
            call_notations.tags,
            "<tool_call><function=forecast><parameter=city>\n12\n</parameter><parameter=days>3</parameter>",
        ),
        (call_notations.gemma, '<|tool_call>call:forecast{city:<|"|>12<|"|>,days:3}<tool_call|>'),
    ],
)
def test_each_notation_gives_the_same_calls(reader, call):
    expected = ToolCall("forecast", '{"city": "12", "days": 3}')
    assert calls.split_calls(reader, f"Let me see. {call}\n{call}", [FORECAST]) == (
        "Let me see.",
        (expected,) * 2,
    )


def test_a_damaged_call_is_still_a_call_and_other_json_is_not():
    said, [call] = calls.split_calls(
        call_notations.json_objects, '{"name": "f", "arguments": {"a": 1,,}}</tool_call>', []
    )
    assert (said, call) == ("", ToolCall("f", '{"a": 1,,}}'))
    assert calls.split_calls(calls.json_or_python, '{"name": "Ada"} [see above]', [])[1] == ()
    assert calls.split_calls(calls.json_or_python, "[f(a=true), g()]", [])[1] == (
        ToolCall("f", '{"a": true}'),
        ToolCall("g"),
    )


PIECES = [*'{}[](),:="\0\\ 1', "forecast", '"name"', '"arguments"', "<function=", ">", "<parameter=days>"]
PIECES += ["</parameter>", "[TOOL_CALLS]", "<|tool_call>call:", '<|"|>', "**", "{1}"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_reply_breaks_a_reader(reply):
    for reader in calls.READERS:
        said, found = calls.split_calls(reader, reply, [FORECAST])
        assert reply.startswith(said)
        assert found or said == reply


def test_a_gguf_template_may_mark_generation_and_keeps_letters_in_json():
    template = compile_template("{% generation %}{{ messages | tojson }}{% endgeneration %}", {})
    assert template.render(messages=["<Århus>"]) == '["<Århus>"]'
