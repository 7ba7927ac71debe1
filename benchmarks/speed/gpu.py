"""The transformers back end beside well-batched plain transformers, on a model that needs no download.

It builds a Llama of about a billion weights and trains it for a minute on a made-up language, so that its
choices are not all ties. Without a GPU the model and the workloads are scaled down.
"""

import argparse
import random
import tempfile
import time
from dataclasses import dataclass

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from benchmarks.tables import print_table
from metal import ModelOptions, Request
from metal.backends.hf import TransformersBackend
from metal.backends.hf.engines.linear import speed_up_linears
from metal.backends.hf.loading import choose_device, choose_dtype
from metal.backends.hf.quiet import quietly

LABELS = ("good", "bad", "plain")
MARKS = ("<pad>", "</s>", "<unk>", "label:", "reply:")
KNOWN_WORDS = 120
INSTRUCTION_WORDS = 30
VARIANTS = 10
NEW_TOKENS = 48


@dataclass(frozen=True)
class Scale:
    width: int
    layers: int
    vocabulary: int
    training_seconds: int
    training_steps: int
    """Training goes on until both are reached."""
    training_rows: int
    learning_rate: float
    label_inputs: int
    text_inputs: int
    plain_batches: tuple[int, ...]
    """The baseline is given the best of these batch sizes."""
    matrix: int


FULL = Scale(2048, 16, 32000, 60, 100, 64, 3e-4, 1000, 200, (64, 256, 1024), 8192)
SMALL = Scale(256, 4, 2000, 0, 100, 8, 1e-3, 40, 12, (16, 64), 1024)


class Language:
    """Most words of a text are of its label's kind. A reply counts on from the word after its mark."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def text(self):
        kind = self.rng.randrange(len(LABELS))
        words = [self._word(kind) for _ in range(self.rng.randint(10, 80))]
        return [*range(INSTRUCTION_WORDS), *words], kind

    def _word(self, kind):
        kind = kind if self.rng.random() < 0.7 else self.rng.randrange(len(LABELS))
        return self.rng.randrange(kind, KNOWN_WORDS, len(LABELS))

    def example(self):
        words, kind = self.text()
        if self.rng.random() < 0.5:
            return prompt(words, labelled=True), f"{LABELS[kind]} </s>"
        # Counting ends before a multiple of 40, so that replies have many lengths.
        counted = range(words[-1] + 1, (words[-1] + 1) // 40 * 40 + 40)
        return prompt(words, labelled=False), f"{spelt(counted)} </s>"

    def prompts(self, inputs, labelled):
        """Each input with variants that differ in one word, as a run's follow-ups do."""
        prompts = []
        for _ in range(inputs):
            words, _ = self.text()
            prompts.append(prompt(words, labelled))
            for _ in range(VARIANTS - 1):
                variant = words.copy()
                variant[self.rng.randrange(INSTRUCTION_WORDS, len(words))] = self.rng.randrange(KNOWN_WORDS)
                prompts.append(prompt(variant, labelled))
        return prompts


def prompt(words, labelled):
    return f"{spelt(words)} label:" if labelled else f"{spelt(words)} reply: {spelt(words[-1:])}"


def spelt(words):
    return " ".join(f"w{word}" for word in words)


def build(scale, device, folder):
    """Saves the trained model, and gives its number of weights and its training steps."""
    words = [*MARKS, *LABELS, *spelt(range(scale.vocabulary - len(MARKS) - len(LABELS))).split()]
    core = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    )
    config = transformers.LlamaConfig(
        vocab_size=scale.vocabulary,
        hidden_size=scale.width,
        intermediate_size=4 * scale.width,
        num_hidden_layers=scale.layers,
        num_attention_heads=scale.width // 64,
        num_key_value_heads=scale.width // 256,
        pad_token_id=0,
        eos_token_id=1,
    )
    torch.manual_seed(0)
    with device:
        model = transformers.LlamaForCausalLM(config)
    steps = train(model, tokenizer, scale)
    model.to(choose_dtype("auto", device)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.num_parameters(), steps


def train(model, tokenizer, scale):
    language, optimizer = Language(0), torch.optim.AdamW(model.parameters(), scale.learning_rate)
    half = choose_dtype("auto", model.device) == torch.bfloat16
    start, steps = time.perf_counter(), 0
    while steps < scale.training_steps or time.perf_counter() - start < scale.training_seconds:
        examples = [language.example() for _ in range(scale.training_rows)]
        batch = tokenizer([" ".join(example) for example in examples], padding=True, return_tensors="pt")
        targets = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
        for row, (text, _) in zip(targets, examples, strict=True):
            row[: len(text.split())] = -100
        targets = targets[:, 1:].to(model.device)
        wanted = targets >= 0
        steps += 1
        optimizer.param_groups[0]["lr"] = scale.learning_rate * min(1, steps / 20)
        with torch.autocast(model.device.type, torch.bfloat16, enabled=half):
            states = model.model(batch["input_ids"].to(model.device)).last_hidden_state[:, :-1]
            logits = model.lm_head(states[wanted])
        losses = torch.nn.functional.cross_entropy(logits.float(), targets[wanted], reduction="none")
        # Each example counts once, or the long replies would drown the labels.
        (losses @ (wanted / wanted.sum(1, keepdim=True))[wanted] / len(examples)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return steps


class Plain:
    """Prompts sorted by length, padded on the left, with logits only where they are needed."""

    def __init__(self, folder, device):
        self.model = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=choose_dtype("auto", device))
        self.model.to(device)
        # On a CPU both sides get the same matrix kernels, so that only the batching is compared.
        speed_up_linears(self.model)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="left")

    @torch.inference_mode()
    def answer(self, prompts, labelled, size):
        order, answers = sorted(range(len(prompts)), key=lambda index: len(prompts[index].split())), {}
        for start in range(0, len(order), size):
            part = order[start : start + size]
            batch = self.tokenizer([prompts[index] for index in part], padding=True, return_tensors="pt")
            tokens, mask = (batch[name].to(self.model.device) for name in ("input_ids", "attention_mask"))
            answers.update(zip(part, (self._labels if labelled else self._texts)(tokens, mask), strict=True))
        return [answers[index] for index in range(len(prompts))]

    def _labels(self, tokens, mask):
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        logits = self.model(tokens, mask, positions, logits_to_keep=1, use_cache=False).logits[:, 0]
        best = logits[:, self.tokenizer.convert_tokens_to_ids(list(LABELS))].argmax(1)
        return [LABELS[index] for index in best.tolist()]

    def _texts(self, tokens, mask):
        output = self.model.generate(tokens, attention_mask=mask, max_new_tokens=NEW_TOKENS, do_sample=False)
        return self.tokenizer.batch_decode(output[:, tokens.shape[1] :], skip_special_tokens=True)


def timed(device, function, *arguments):
    """On a CPU this is the process's own time for each thread, which other programs disturb less."""
    if device.type == "cpu":
        start = time.process_time()
        return function(*arguments), (time.process_time() - start) / torch.get_num_threads()
    torch.accelerator.synchronize()
    start = time.perf_counter()
    result = function(*arguments)
    torch.accelerator.synchronize()
    return result, time.perf_counter() - start


def matrix_rate(device, size):
    """The best floating-point operations a second of one large product, in the model's precision."""
    dtype = choose_dtype("auto", device)
    layer = torch.nn.Linear(size, size, bias=False, device=device, dtype=dtype)
    speed_up_linears(layer)
    rows = torch.randn(size, size, device=device, dtype=dtype)
    return max(2 * size**3 / timed(device, layer, rows)[1] for _ in range(10))


def linear_operations(backend, requests):
    """Counted in a run of its own, which also warms the device up."""
    counts = []
    hooks = [
        layer.register_forward_hook(
            lambda own, _, output: counts.append(2 * own.in_features * output.numel())
        )
        for layer in backend._runner.engine.model.modules()
        if isinstance(layer, torch.nn.Linear)
    ]
    list(backend.ask_batch(requests))
    for hook in hooks:
        hook.remove()
    return sum(counts)


def measure(backend, plain, prompts, labelled, scale, rate):
    device = plain.model.device
    requests = [Request(prompt, None, NEW_TOKENS, LABELS if labelled else ()) for prompt in prompts]
    operations = linear_operations(backend, requests)
    replies, ours = timed(device, lambda: dict(backend.ask_batch(requests)))
    plain.answer(prompts[: scale.plain_batches[0]], labelled, scale.plain_batches[0])
    trials = {size: timed(device, plain.answer, prompts, labelled, size) for size in scale.plain_batches}
    size = min(trials, key=lambda size: trials[size][1])
    answers, theirs = trials[size]
    return [
        "labels" if labelled else "text",
        len(prompts),
        f"{sum(reply.output_tokens for reply in replies.values()) / len(prompts):.0f}",
        len(set(answers)),
        f"{ours:.2f}",
        f"{theirs:.2f} ({size})",
        f"{theirs / ours:.1f}x ({2 if labelled else 1}x)",
        f"{operations / ours / rate:.0%} (40%)",
        f"{sum(replies[index].text == answer for index, answer in enumerate(answers))}/{len(prompts)}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--small", action="store_true", help="the CPU's scale, for a GPU of under 40 GB")
    options = parser.parse_args()
    device = choose_device(options.device)
    scale = FULL if device.type == "cuda" and not options.small else SMALL
    with tempfile.TemporaryDirectory() as folder, quietly():
        weights, steps = build(scale, device, folder)
        torch.cuda.empty_cache()
        backend = TransformersBackend(folder, ModelOptions(params={"device": str(device)}))
        backend.prepare()
        plain, rate, language = Plain(folder, device), matrix_rate(device, scale.matrix), Language(1)
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        details = backend.details()
        print(
            f"{name}, {details['dtype']}, engine {details['engine']}, matrix rate {rate / 1e9:,.0f} GFLOP/s"
        )
        print(f"{weights / 1e6:,.0f} million weights, trained for {steps} steps\n")
        rows = [
            measure(backend, plain, language.prompts(inputs, labelled), labelled, scale, rate)
            for inputs, labelled in ((scale.label_inputs, True), (scale.text_inputs, False))
        ]
    header = ["answer", "prompts", "tokens out", "distinct answers", "METAL, s", "plain, s (batch)"]
    print_table([*header, "speed-up (aim)", "share of matrix rate (aim)", "same as plain"], rows)


if __name__ == "__main__":
    main()
