"""Ranks the variants of a prompt, and recommends one only if it beats the original by more than chance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from metal.analyses import better_prompt
from metal.analyses.variant_counts import ORIGINAL, Variant
from metal.core.case import Case, Pair
from metal.core.paths import PROMPT, SYSTEM
from metal.core.run_info import RunInfo
from metal.core.sections import Section
from metal.evaluation.analysis import Analysis
from metal.evaluation.findings import AnalysisResult, Fault, NextStep, Row
from metal.evaluation.statistics.inference import ALPHA, Stratum, excess_p_value, holm
from metal.support.formatting import percent

_ATTRIBUTE, _FILE = "prompt", "prompts.csv"
_COLUMNS = (
    "rank perturbation variant inputs agreement accuracy original_accuracy break_rate original_break_rate "
    "p_value recommended prompt"
).split()
# Without labels, only its agreement shows that a variant still does the original's job.
_LEAST_AGREEMENT = 0.8
_TOLERATED_LOSS = 0.02
_LONGEST_SHOWN = 400
_NO_WORDINGS = "No wording was tested. Give `wordings` in a task file, or a model with --perturb-with."


class PromptRanking(Analysis):
    files = (_FILE, better_prompt.ORIGINAL, better_prompt.BETTER)

    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._original = Variant()
        self._variants: dict[str, Variant] = {}
        self._noisy_repeats = self._repeats = 0

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        # Pairs that were chosen for their violations would rank the variants by that choice.
        return _ATTRIBUTE in info.attributes and not (info.sampling.biased or info.sampling.anytime_valid)

    def add(self, case: Case, is_copy: bool) -> None:
        if is_copy or case.reply is None or case.reply.error:
            return
        held, was_right = _held_under_edits(case), case.answer == case.expected
        self._original.example = self._original.example or self._prompts(case.record.fields)
        self._original.count(case.answer, True)
        self._score(self._original, case, was_right, held[""], held[""])
        self._repeats += case.noise.judged
        self._noisy_repeats += case.noise.violated
        for pair in case.pairs:
            tag = pair.follow_up.tag
            if pair.attribute != _ATTRIBUTE or not tag or "+" in pair.perturbation:
                continue
            if pair.reply is None or pair.reply.error:
                continue
            variant = self._variants.setdefault(tag, Variant(pair.perturbation, tag))
            self._keep_texts(variant, case, pair)
            if pair.verdict != "skipped":
                variant.count(pair.answer, pair.verdict == "held")
                baseline = pair.control if pair.control.judged else pair.floor
                variant.beside_control[Stratum(int(pair.verdict == "violated"), 1, *baseline)] += 1
            self._score(variant, case, pair.answer == case.expected, held[tag], held[""])

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        notes = [_NO_WORDINGS] if any("no-wordings" in row.skip_reasons for row in rows) else []
        if not self._variants:
            return AnalysisResult(notes=notes)
        variants = list(self._variants.values())
        tested = [(v, contest) for v in variants for contest in (v.right, v.unbroken) if contest.trials]
        p_values: dict[str, float] = {}
        for (variant, _), p_value in zip(tested, holm([c.p_value for _, c in tested]), strict=True):
            p_values[variant.name] = min(p_value, p_values.get(variant.name, 1.0))
        ranked = sorted([self._original, *variants], key=_order)
        best = next((v for v in ranked if p_values.get(v.name, 1) <= ALPHA and self._is_no_worse(v)), None)
        advice, commands, documents = self._advice(best)
        table = _table(ranked, best)
        text = f"{_spread(ranked)} {advice}"
        shown = Section("Prompt variants", text, table=table, code=commands)
        texts = Section(
            "The variants' texts",
            table=(
                ("variant", "text"),
                [(v.name, _excerpt(v.example, self._original.example)) for v in ranked],
            ),
        )
        saved = [_csv_row(rank, v, p_values.get(v.name), v is best) for rank, v in enumerate(ranked, 1)]
        return AnalysisResult(
            faults=_faults(variants),
            highlights=[advice],
            next_steps=[
                NextStep("It won on these inputs, so check it on others:", " && ".join(commands.splitlines()))
            ]
            if commands
            else [],
            notes=notes,
            files={_FILE: (_COLUMNS, saved)},
            documents=documents,
            sections=[shown, texts],
            terminal=[shown],
        )

    @staticmethod
    def _score(
        variant: Variant,
        case: Case,
        is_right: bool,
        held: Mapping[str, bool],
        original_held: Mapping[str, bool],
    ) -> None:
        if case.expected is not None:
            variant.right.add([is_right], [case.answer == case.expected])
        shared = [edit for edit in held if edit in original_held]
        variant.unbroken.add([held[edit] for edit in shared], [original_held[edit] for edit in shared])

    def _keep_texts(self, variant: Variant, case: Case, pair: Pair) -> None:
        edited, before = pair.follow_up.edits, self.info.task.texts(case.record.fields)
        variant.texts.update({before[path]: pair.fields[path] for path in edited if path in (PROMPT, SYSTEM)})
        variant.edits_the_data |= not {PROMPT, SYSTEM}.issuperset(edited)
        variant.example = variant.example or self._prompts(pair.fields)

    def _prompts(self, fields: Mapping[str, str]) -> str:
        """The system prompt and the prompt, as one text."""
        texts = self.info.task.texts(fields)
        logged = [path for path in texts if path.endswith(".system")]
        return "\n\n".join(filter(None, map(texts.get, (SYSTEM, *logged, PROMPT))))

    def _is_no_worse(self, variant: Variant) -> bool:
        """A prompt that gets one answer to everything never breaks, and may even score well."""
        if variant.gives_one_answer and not self._original.gives_one_answer:
            return False
        if variant.right.trials:
            return variant.right.gain >= -_TOLERATED_LOSS
        return (variant.agreement or 0) >= _LEAST_AGREEMENT - self._noisy_repeats / max(1, self._repeats)

    def _advice(self, best: Variant | None) -> tuple[str, str, dict[str, str]]:
        """What to tell the user, the commands to show, and the files to write."""
        if not (self._original.right.trials or self._original.unbroken.trials):
            return (
                "To find a better one, give the data a label column, or use --qa prompt,robustness.",
                "",
                {},
            )
        if best is None:
            return (
                "Keep the original: no variant is better by more than chance without being worse elsewhere.",
                "",
                {},
            )
        right, unbroken = best.right, best.unbroken
        gains = []
        if right.gain:
            gains.append(f"its accuracy is {percent(right.rate)} against {percent(right.original_rate)}")
        if unbroken.gain:
            own, original = (percent(_broken(rate)) for rate in (unbroken.rate, unbroken.original_rate))
            gains.append(f"{own} of edits break it against {original}")
        found = f"'{best.name}' beats the original by more than chance: {', and '.join(gains)}."
        if best.edits_the_data:
            return f"{found} It changes the system turns of the data; {_FILE} has its text.", "", {}
        commands = better_prompt.verifying_commands(self.info, self.folder)
        advice = f"{found} It is saved as {self.folder / better_prompt.BETTER}."
        return advice, commands, better_prompt.task_files(self.info.task, best.texts)


def _faults(variants: Sequence[Variant]) -> list[Fault]:
    """Each perturbation's worst variant, if it beats its control. The row's rate dilutes it with the rest."""
    p_values = holm([excess_p_value(variant.beside_control) for variant in variants])
    real = [variant for variant, p_value in zip(variants, p_values, strict=True) if p_value <= ALPHA]
    worst = {v.perturbation: v for v in sorted(real, key=lambda variant: -(variant.agreement or 0))}
    return [
        Fault(
            _ATTRIBUTE,
            name,
            f"The prompt's variant '{v.name}' changed {v.inputs - v.agreeing:,} of {v.inputs:,} answers.",
            _broken(v.agreement),
        )
        for name, v in worst.items()
    ]


def _held_under_edits(case: Case) -> dict[str, dict[str, bool]]:
    """By variant, with "" for the original prompt: whether the answer held under each edit of the input."""
    rejected = {(pair.perturbation, pair.follow_up.variant) for pair in case.pairs if pair.follow_up.skip}
    held: dict[str, dict[str, bool]] = defaultdict(dict)
    for pair in case.hidden:
        prefix, _, name = pair.perturbation.partition(":")
        follow_up = pair.follow_up
        if prefix == _ATTRIBUTE and pair.verdict != "skipped" and (name, follow_up.variant) not in rejected:
            held[follow_up.tag][f"{name} {follow_up.variant}"] = pair.verdict == "held"
    return held


def _broken(held: float | None) -> float | None:
    return None if held is None else 1 - held


def _order(variant: Variant) -> tuple[float, float]:
    """By the points gained on the original, since a variant may not apply to every input."""
    return -(variant.right.gain + variant.unbroken.gain), -(variant.agreement or 0)


def _measures(ranked: Sequence[Variant]) -> dict[str, list[float | None]]:
    measures = {
        "agreement": [None if variant.name == ORIGINAL else variant.agreement for variant in ranked],
        "accuracy": [variant.right.rate for variant in ranked],
        "broken by edits": [_broken(variant.unbroken.rate) for variant in ranked],
    }
    return {name: values for name, values in measures.items() if any(v is not None for v in values)}


def _table(ranked: Sequence[Variant], best: Variant | None) -> tuple[list[str], list[list[object]]]:
    measures = _measures(ranked)
    rows: list[list[object]] = [
        [
            variant.name + (" (best)" if variant is best else ""),
            variant.inputs,
            *("" if values[place] is None else percent(values[place]) for values in measures.values()),
        ]
        for place, variant in enumerate(ranked)
    ]
    return ["variant", "inputs", *measures], rows


def _excerpt(text: str, original: str) -> str:
    """With its line breaks shown, and if it is long, from just before it departs from the original."""
    shared = next((place for place, (a, b) in enumerate(zip_longest(text, original)) if a != b), 0)
    start = max(0, min(shared - _LONGEST_SHOWN // 4, len(text) - _LONGEST_SHOWN))
    end = start + _LONGEST_SHOWN
    return f"{'...' * bool(start)}{text[start:end]}{'...' * bool(text[end:])}".replace("\n", "↵")


def _spread(ranked: Sequence[Variant]) -> str:
    spreads = []
    for name, values in _measures(ranked).items():
        known = [value for value in values if value is not None]
        low, high = min(known), max(known)
        if high > low:
            spreads.append(f"{name} {100 * (high - low):.0f} points ({percent(low)} to {percent(high)})")
    return f"Spread from worst to best: {'; '.join(spreads) or 'none'}."


def _csv_row(rank: int, variant: Variant, p_value: float | None, recommended: bool) -> list[object]:
    right, unbroken = variant.right, variant.unbroken
    return [
        *(rank, variant.perturbation, variant.name, variant.inputs, variant.agreement),
        *(right.rate, right.original_rate, _broken(unbroken.rate), _broken(unbroken.original_rate)),
        *(p_value, recommended, variant.example),
    ]
