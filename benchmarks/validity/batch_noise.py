"""How often another batch changes a local model's reply, and how often METAL's repeats show it.

Each prompt is asked in one batch with the others, then among other prompts as a follow-up would be,
and then as a repeat, with which a run measures noise.
"""

import argparse
from dataclasses import replace

from benchmarks.speed.local_models import FLAN, SMOL, Workload, planned_requests
from benchmarks.tables import print_table
from metal import ModelOptions
from metal.backends.hf import TransformersBackend
from metal.backends.llamacpp import LlamaCppBackend

CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TASKS = ("qa", "sentiment")
MODELS = [
    (SMOL, "bfloat16", TASKS),
    (FLAN, "bfloat16", TASKS),
    (CLASSIFIER, "bfloat16", ("sentiment",)),
    (SMOL, "float32", TASKS),
]
NEW_TOKENS = 32


def ask(backend, requests):
    return [reply for _, reply in sorted(backend.ask_batch(requests), key=lambda pair: pair[0])]


def changes(first, second):
    """The replies that differ, and the most that a label's probability moved."""
    pairs = list(zip(first, second, strict=True))
    shifts = [
        abs(p - q)
        for a, b in pairs
        for p, q in zip(a.probabilities or (), b.probabilities or (), strict=True)
    ]
    return f"{sum(a.text != b.text for a, b in pairs)}" + (f" ({max(shifts):.3f})" if shifts else "")


def measure(backend, task, inputs):
    backend.prepare()
    requests = planned_requests(Workload(backend.model, task, inputs, NEW_TOKENS, 0, 0))
    first = ask(backend, requests)
    regrouped = first.copy()
    for start in range(3):
        regrouped[start::3] = ask(backend, requests[start::3])
    repeated = ask(backend, [replace(request, repeat=1) for request in requests])
    name = backend.model.rpartition("/")[2]
    row = [name, backend.details()["dtype"], task, len(requests)]
    return [*row, changes(first, regrouped), changes(first, repeated)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gguf", help="measure llama.cpp on this file instead")
    parser.add_argument("--inputs", type=int, default=4)
    options = parser.parse_args()
    backends = (
        [(LlamaCppBackend(options.gguf, ModelOptions()), TASKS)]
        if options.gguf
        else (
            (TransformersBackend(model, ModelOptions(params={"dtype": dtype})), tasks)
            for model, dtype, tasks in MODELS
        )
    )
    rows = [measure(backend, task, options.inputs) for backend, tasks in backends for task in tasks]
    print_table(["model", "precision", "task", "prompts", "changed in another batch", "in a repeat"], rows)


if __name__ == "__main__":
    main()
