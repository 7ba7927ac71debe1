"""How often the default word-level perturbations keep the meaning, by two-way entailment.

python -m benchmarks.meaning --data DIR [--sample 150] [--show-failures]
"""

import argparse
from pathlib import Path
from random import Random

import torch
from scipy.stats import binomtest
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import metal
from benchmarks.tables import print_table
from metal.toolkit import apply_edits, read_records
from metal_perturbations import metal_perturbations

MODEL = "facebook/bart-large-mnli"
BATCH = 16


class Entailment:
    def __init__(self):
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.model = AutoModelForSequenceClassification.from_pretrained(MODEL, dtype=torch.float32).eval()

    @torch.inference_mode()
    def holding(self, pairs):
        """The (premise, hypothesis) pairs whose likeliest label is entailment."""
        pairs = sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1]))
        entailment = self.model.config.label2id["entailment"]
        kept = []
        for start in range(0, len(pairs), BATCH):
            batch = pairs[start : start + BATCH]
            premises, hypotheses = map(list, zip(*batch, strict=True))
            inputs = self.tokenizer(premises, hypotheses, padding=True, return_tensors="pt")
            labels = self.model(**inputs).logits.argmax(-1).tolist()
            kept += [pair for pair, label in zip(batch, labels, strict=True) if label == entailment]
        return kept

    def both_ways(self, pairs):
        return {pair[::-1] for pair in self.holding([pair[::-1] for pair in self.holding(pairs)])}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--file", default="sentiment2_reviews.csv")
    parser.add_argument("--sample", type=int, default=150, help="pairs judged for each row")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--profile", nargs="+", default=["gentle", "paper"])
    parser.add_argument("--show-failures", action="store_true")
    arguments = parser.parse_args()

    texts = sorted({record.text for record in read_records(arguments.data / arguments.file, None)})
    Random(arguments.seed).shuffle(texts)
    chosen = [p for p in metal_perturbations() if {"default", "word"} <= {*p.groups} and p.expects == "same"]
    judge = Entailment()
    rows = []
    for profile in arguments.profile:
        for perturbation in chosen:
            pairs = [
                (text, apply_edits(text, edits))
                for text in texts
                for edits in perturbation.variants(text, 1, arguments.seed, metal.Context(profile, "en"))
            ]
            sample = pairs[: arguments.sample]
            kept = judge.both_ways(sample)
            low, high = binomtest(len(kept), len(sample)).proportion_ci(method="wilson")
            share = f"{len(kept) / len(sample):.0%} ({low:.0%} to {high:.0%})"
            rows.append([perturbation.name, profile, f"{len(pairs) / len(texts):.0%}", len(sample), share])
            if arguments.show_failures:
                for before, after in sorted(set(sample) - kept):
                    print(f"{perturbation.name}, {profile}:\n  {before}\n  {after}", flush=True)
    print_table(["Perturbation", "Profile", "Applies to", "Pairs", "Meaning kept (95% interval)"], rows)


if __name__ == "__main__":
    main()
