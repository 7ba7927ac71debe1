"""The task `agent` on SmolLM2-1.7B-Instruct, with a chat template that has a place for tools."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from huggingface_hub import snapshot_download

import metal
from metal_tasks import metal_tasks

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TEMPLATE = """<|im_start|>system
You serve the customers of a shop. You have access to the following tools:
<tools>{{ (tools or []) | map(attribute="function") | list | tojson }}</tools>

To use one, reply only with <tool_call>[{"name": "tool", "arguments": {"argument": "value"}}]</tool_call>
Once you have its result, use another or answer the customer in one sentence.<|im_end|>
{% for turn in messages %}<|im_start|>{{ "user" if turn.role == "tool" else turn.role }}
{% if turn.tool_calls %}<tool_call>{{ turn.tool_calls | map(attribute="function") | list | tojson }}\
</tool_call>{% else %}{{ "Result: " if turn.role == "tool" }}{{ turn.content }}{% endif %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=6)
    parser.add_argument("--out", default="outputs/small-agent")
    options = parser.parse_args()
    [task] = (task for task in metal_tasks() if task.name == "agent")
    with tempfile.TemporaryDirectory() as folder:
        for file in Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])).iterdir():
            Path(folder, file.name).symlink_to(file)
        Path(folder, "chat_template.jinja").write_text(TEMPLATE, encoding="utf-8")
        result = metal.run(
            replace(task, max_tokens=64, max_steps=4),
            f"hf:{folder}",
            limit=options.limit,
            out=options.out,
            param={"dtype": "bfloat16"},
            noise_repeats=1,
            shrink_calls=0,
        )
    print(result)


if __name__ == "__main__":
    main()
