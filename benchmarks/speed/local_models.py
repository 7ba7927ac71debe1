"""Local models on the CPU, beside one `generate` call a prompt and lm-eval's transformers back end.

The prompts are those that `metal run` plans for the bundled samples: originals with their perturbations.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import torch
import transformers

from benchmarks.speed.peers import peer
from benchmarks.tables import print_table
from metal import ModelOptions
from metal.backends.hf import TransformersBackend
from metal.backends.hf.engines.linear import speed_up_linears
from metal.backends.hf.hub import ModelFiles
from metal.backends.hf.quiet import quietly
from metal.plugin_host.selection import select_perturbations
from metal.workflows.workspace import Workspace

FLAN, SMOL = "google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"
LM_EVAL_BATCH = 16


@dataclass(frozen=True)
class Workload:
    model: str
    task: str
    inputs: int
    new_tokens: int
    baseline_prompts: int
    """The baseline is timed on this many, spread evenly over the prompts."""
    target: int
    instruction_last: bool = False
    """After the text, where a causal model must read it anew for each input."""


WORKLOADS = [
    Workload(FLAN, "sentiment", 12, 8, 32, 3),
    Workload(SMOL, "sentiment", 12, 8, 16, 15),
    Workload(SMOL, "sentiment", 12, 8, 16, 15, instruction_last=True),
    Workload(FLAN, "qa", 12, 64, 32, 4),
    Workload(SMOL, "qa", 12, 64, 16, 4),
    Workload(FLAN, "summarization", 3, 64, 8, 4),
]


def planned_requests(workload):
    with Workspace({"task": workload.task, "quiet": True}) as workspace:
        task = workspace.task
        if workload.instruction_last:
            task = replace(task, prompt="\n\n".join(reversed(task.prompt.split("\n\n"))))
        records = workspace.records[:: len(workspace.records) // workload.inputs][: workload.inputs]
        cases = workspace.planner(select_perturbations((), task, workspace.registry)).plan(records)
        inputs = [
            fields
            for case in cases
            for fields in [
                case.record.fields,
                *(pair.fields for pair in case.pairs if not pair.follow_up.skip),
            ]
        ]
        requests = [replace(task.request(fields), max_tokens=workload.new_tokens) for fields in inputs]
    return list(dict.fromkeys(requests))


def matrix_rate(*, one_dnn):
    """The best floating-point operations a second of one large float32 product."""
    layer, rows = torch.nn.Linear(2048, 2048, bias=False).requires_grad_(False), torch.randn(2048, 2048)
    if one_dnn:
        speed_up_linears(layer)
    return max(2 * 2048**3 / timed(layer, rows)[1] for _ in range(8))


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def run_metal(workload, requests):
    """The replies, the seconds that they took, and the operations spent in linear layers."""
    backend = TransformersBackend(
        workload.model, ModelOptions(params={"device": "cpu", "max_input_tokens": 4096})
    )
    backend.prepare()
    operations = []
    for layer in backend._runner.engine.model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(
                lambda own, _, output: operations.append(2 * own.in_features * output.numel())
            )
    replies, seconds = timed(lambda: dict(backend.ask_batch(requests)))
    return backend, replies, seconds, sum(operations)


def run_baseline(folder, requests):
    """The replies' texts and the seconds that they took, in float32 like ours."""
    seq2seq = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def generate(request):
        if tokenizer.chat_template:
            messages = [{"role": "user", "content": request.prompt}]
            inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        else:
            inputs = tokenizer(request.prompt, return_tensors="pt")
        output = model.generate(**inputs, max_new_tokens=request.max_tokens, do_sample=False)[0]
        reply = output if seq2seq else output[inputs["input_ids"].shape[1] :]
        return tokenizer.decode(reply, skip_special_tokens=True).strip()

    generate(replace(requests[0], max_tokens=2))
    return timed(lambda: [generate(request) for request in requests])


def run_lm_eval(python, folder, requests):
    job = {
        "folder": str(folder),
        "batch_size": LM_EVAL_BATCH,
        "prompts": [request.prompt for request in requests],
        "labels": requests[0].choices,
    }
    done = subprocess.run(
        [python, Path(__file__).with_name("lm_eval_worker.py")],
        input=json.dumps(job),
        env={**os.environ, "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"lm-eval failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def measure(workload, lm_eval, peak):
    requests = planned_requests(workload)
    folder = ModelFiles(workload.model).fetch_for_transformers()
    sample = [len(requests) * step // workload.baseline_prompts for step in range(workload.baseline_prompts)]
    backend, replies, seconds, operations = run_metal(workload, requests)
    texts, baseline_seconds = run_baseline(folder, [requests[index] for index in sample])
    labelled = bool(requests[0].choices)
    if labelled:  # A model may write no label, so labels are compared with our own single ones.
        single = dict(backend.ask_batch([replace(requests[index], alone=True) for index in sample]))
        texts = [single[place].text for place in range(len(sample))]
    same = sum(replies[index].text == text for index, text in zip(sample, texts, strict=True))
    ours, baseline = seconds / len(requests), baseline_seconds / len(sample)
    theirs = (
        run_lm_eval(lm_eval, folder, requests) / len(requests)
        if lm_eval and labelled and not workload.instruction_last
        else None
    )
    return [
        workload.model.partition("/")[2],
        workload.task + (", instruction last" if workload.instruction_last else ""),
        len(requests),
        " / ".join(
            f"{sum(getattr(reply, kind) for reply in replies.values()) / len(replies):.0f}"
            for kind in ("input_tokens", "output_tokens")
        ),
        f"{ours * 1000:.1f}",
        f"{baseline * 1000:.0f}",
        f"{baseline / ours:.1f}x ({workload.target}x)",
        f"{theirs * 1000:.0f} ({theirs / ours:.1f}x)" if theirs else "-",
        f"{operations / seconds / peak:.0%}",
        f"{same}/{len(sample)}",
    ]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--skip-lm-eval", action="store_true")
    parser.add_argument("--task", action="append", help="only this task's workloads")
    options = parser.parse_args()
    same_libraries = [f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "transformers")]
    lm_eval, peer_name = (
        (None, "lm-eval") if options.skip_lm_eval else peer("lm-eval", "accelerate", *same_libraries)
    )

    usual, one_dnn = matrix_rate(one_dnn=False), matrix_rate(one_dnn=True)
    print_table(
        ["float32 matrix product", "GFLOP/s"],
        [["PyTorch's default", round(usual / 1e9)], ["oneDNN", round(one_dnn / 1e9)]],
    )
    header = [
        "model",
        "task",
        "prompts",
        "tokens in / out",
        "METAL, ms a prompt",
        "generate, ms",
        "speed-up (target)",
    ]
    header += [f"{peer_name}, ms", "share of matrix rate", "same as single"]
    chosen = [workload for workload in WORKLOADS if not options.task or workload.task in options.task]
    rows = []
    with quietly():
        for workload in chosen:
            rows.append(measure(workload, lm_eval, max(usual, one_dnn)))
            print("done:", *rows[-1], file=sys.stderr)
    print_table(header, rows)


if __name__ == "__main__":
    main()
