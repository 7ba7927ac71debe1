"""The same prompts through inspect-ai, in its own environment. Arguments: PORT CONCURRENCY PROMPTS.json."""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate

if __name__ == "__main__":
    prompts = json.loads(Path(sys.argv[3]).read_text(encoding="utf-8"))
    [log] = inspect_ai.eval(
        inspect_ai.Task(
            [Sample(prompt, target="positive") for prompt in prompts], solver=generate(), scorer=includes()
        ),
        model="openai-api/loopback/mock",
        model_base_url=f"http://127.0.0.1:{sys.argv[1]}/open/v1",
        model_args={"api_key": "none"},
        max_connections=int(sys.argv[2]),
        display="none",
    )
    assert log.status == "success", log.error
