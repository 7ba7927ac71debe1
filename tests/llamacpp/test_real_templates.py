"""The chat templates of real models, as llama.cpp's source collects them."""

import re

import pytest

from benchmarks.validity.chat_templates import Tokenizer, survey
from metal import Request
from metal.backends.hf.template import ChatTemplate

pytestmark = pytest.mark.llamacpp


def test_real_templates_take_conversations_and_their_calls_are_read(tools):
    found = survey(tools / "templates")
    assert not {"conversation loses a part", "label prompt left inside reasoning"} & set(found)
    assert len(found["conversation whole"]) >= 75
    assert len(found["call read back"]) >= 56
    # This template writes a quotation mark without escaping it, so its call is not valid.
    assert found["call misread"] == ["LFM2.5-VL"]


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("openai-gpt-oss-120b", "assistant<|channel|>final<|message|>"),
        ("deepseek-ai-DeepSeek-R1-Distill-Llama-8B", "<think>\n</think>\n\n"),
        ("MiniMax-M2", "<think>\n</think>\n\n"),
        ("NVIDIA-Nemotron-Nano-v2", "<think>\n</think>\n\n"),
        ("StepFun3.5-Flash", "<think>\n</think>\n\n"),
        ("muse-spark", "assistant to=user<|message|>"),
        ("Qwen-Qwen3-0.6B", "assistant\n<think>\n\n</think>\n\n"),
        ("Qwen-Qwen2.5-7B-Instruct", "assistant\n"),
    ],
)
def test_labels_are_scored_where_the_answer_begins(name, ending, tools):
    template = ChatTemplate(Tokenizer(tools / "templates" / f"{name}.jinja"), str)
    assert template.prompt_for_labels(Request("Is it fine?")).endswith(ending)


def test_real_templates_get_the_fixed_date(tools):
    dated = [
        path for path in (tools / "templates").glob("*.jinja") if "strftime_now" in path.read_text("utf-8")
    ]
    prompts = [ChatTemplate(Tokenizer(path), str).prompt(Request("Hi"), thinking=False) for path in dated]
    assert sum("2024" in prompt for prompt in prompts) >= 5
    assert not any(re.search("%[A-Za-z-]", prompt) for prompt in prompts)
