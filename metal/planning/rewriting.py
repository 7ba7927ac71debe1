"""Model-written perturbations: `--perturb-with` has a model make the change that a rule would."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from metal.answers.reading import read_answer
from metal.core.edits import derive_edits
from metal.core.extension.attribute import FollowUp, Planning
from metal.core.extension.backend import Ask, Reply, Request
from metal.core.extension.perturbation import Perturbation
from metal.core.paths import PROMPT, SYSTEM
from metal.core.task import Record, Task
from metal.support.errors import MetalError
from metal.support.reasoning import without_reasoning
from metal.support.text import estimate_tokens

_FREE_TEXT = Task("rewrite", "{text}", answer="text")
_CLOSING = "Reply with the changed text and nothing else."
_FENCE = re.compile(r"```[\w-]*\n(.*?)\n?```", re.DOTALL)
_QUOTES = ('""', "''", "“”", "‘’")
_PREAMBLE = re.compile(
    r"\A\W*(?:sure|certainly|of course|okay|absolutely)\b[,!.]"
    r"|\A\W*(?:here(?:'s|’s| is| are)|below is)\b"
    r"|\A[^\n:]{0,80}\b(?:text|version|sentences?|result|output|answer)\b[^\n:]{0,60}:"
    r"|\n\W*(?:note|explanation|changes(?: made)?|i(?: have|'ve)? (?:added|changed|replaced|removed))\b",
    re.IGNORECASE,
)
# A prompt may well open with "Classify this text:", which would be a preamble to an input.
_PROMPT_PREAMBLE = re.compile(
    r"\A\W*(?:sure|certainly|of course|okay|absolutely)\b[,!.]"
    r"|\A[^\n:]{0,80}\b(?:prompt|version|reword\w*|rephras\w*)\b[^\n:]{0,60}:"
    r"|\n\W*(?:explanation|changes(?: made)?|i(?: have|'ve)? (?:kept|changed|replaced|reworded))\b",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\{+\w+\}+")
_FEWEST_WORDINGS = 4
_LENGTH_RATIOS = (0.25, 4.0)
_ECHOED_WORDS = 5

Key = tuple[str, str, int]
"""A perturbation's name, a text and a variant."""


@dataclass(frozen=True)
class _RewrittenPlanning(Planning):
    written: Mapping[Key, Reply] = field(default_factory=dict)

    def perturb(self, record: Record, perturbation: Perturbation) -> Iterator[FollowUp]:
        if perturbation.instruction and perturbation.rewords_prompt:
            return self._reworded(record, perturbation)
        if perturbation.instruction:
            return self._rewritten(record, perturbation)
        return super().perturb(record, perturbation)

    def _reworded(self, record: Record, perturbation: Perturbation) -> Iterator[FollowUp]:
        """The task's own wordings, and then the written ones."""
        own = list(super().perturb(record, perturbation)) if self.task.wordings else []
        yield from own
        path = PROMPT if self.task.prompt else SYSTEM
        prompt, seen = self.task.texts(record.fields)[path], set(self.task.wordings)
        for number in range(1, max(self.variants, _FEWEST_WORDINGS) + 1):
            wording, skip = prompt, "no-prompt" if not prompt else None
            if prompt:
                reply = self.written[perturbation.name, prompt, number]
                wording, problem = accept_wording(prompt, perturbation.instruction or "", reply, self.task)
                skip = f"generator-{problem or 'repeat'}" if problem or wording in seen else None
            seen.add(wording)
            edits = {} if skip else {path: derive_edits(prompt, wording)}
            relation = self.relation_for(perturbation.expects)
            yield FollowUp(
                perturbation.name,
                relation,
                edits,
                len(own) + number,
                skip=skip,
                tag=f"written wording {number}",
            )

    def _rewritten(self, record: Record, perturbation: Perturbation) -> Iterator[FollowUp]:
        relation, seen = self.relation_for(perturbation.expects), []
        for variant in range(1, self.variants + 1):
            edits, skip = {}, None
            for name in self.task.perturbed_paths(record.fields):
                if text := record.fields.get(name):
                    reply = self.written[perturbation.name, text, variant]
                    changed, problem = accept_rewrite(text, perturbation.instruction or "", reply)
                    edits[name] = derive_edits(text, changed)
                    skip = skip or (problem and f"generator-{problem}")
            skip = skip or ("generator-repeat" if edits in seen else None)
            seen.append(edits)
            yield FollowUp(
                perturbation.name,
                relation,
                {} if skip else edits,
                variant,
                skip=skip,
                expects=perturbation.expects,
            )


def writable(chosen: Sequence[Perturbation], named: Sequence[object]) -> list[Perturbation]:
    """Those of the chosen perturbations that a model can write. One that the user has named must be.

    Those of conversations and of the prompt's layout have no text to write, and stay as they are.
    """
    able = [p for p in chosen if p.instruction or p.attribute]
    if not any(p.instruction for p in able):
        able = []
    refused = [p.name for p in chosen if p not in able and (p.name in named or p in named or not able)]
    if refused:
        raise MetalError(
            f"--perturb-with cannot write {', '.join(refused)}: there is no instruction for a model."
        )
    return able


def rewrite(
    records: Sequence[Record],
    task: Task,
    perturbations: Sequence[Perturbation],
    variants: int,
    ask: Ask,
) -> Callable[[Planning], Planning]:
    """Ask the generator about these records. The result adapts a planning to use what it wrote."""
    inputs = [
        text
        for record in records
        for text in filter(None, map(record.fields.get, task.perturbed_paths(record.fields)))
    ]
    # Every chunk of inputs asks for the same wordings, which the first has put in the cache.
    prompts = dict.fromkeys(
        task.texts(record.fields)[PROMPT if task.prompt else SYSTEM] for record in records
    )
    of_prompts = [p for p in perturbations if p.instruction and p.rewords_prompt]
    of_inputs = [p for p in perturbations if p.instruction and p not in of_prompts]
    requests = {
        (perturbation.name, text, variant): _request(perturbation.instruction or "", text, variant)
        for texts, chosen, count in (
            (filter(None, prompts), of_prompts, max(variants, _FEWEST_WORDINGS)),
            (inputs, of_inputs, variants),
        )
        for text in texts
        for perturbation in chosen
        for variant in range(1, count + 1)
    }
    written = dict(zip(requests, ask(list(requests.values())), strict=True))
    return lambda planning: _RewrittenPlanning(**vars(planning), written=written)


def stand_in_for_unasked(ask: Ask) -> Ask:
    """For a dry run: a made-up rewrite wherever the real one is not cached, so that its call is counted."""

    def asking(requests: Sequence[Request]) -> list[Reply]:
        return [
            Reply(f"{request.fields[0][1]} {number}") if reply.error else reply
            for number, (request, reply) in enumerate(zip(requests, ask(requests), strict=True))
        ]

    return asking


def _request(instruction: str, text: str, variant: int) -> Request:
    another = f" Write version {variant}, unlike the most obvious one." if variant > 1 else ""
    prompt = f'{instruction}{another} {_CLOSING}\n\n"{text}"'
    return Request(prompt, max_tokens=4 * estimate_tokens(text) + 64, fields=(("text", text),))


def accept_wording(prompt: str, instruction: str, reply: Reply, task: Task) -> tuple[str, str | None]:
    """As `accept_rewrite`, for a prompt, which must keep its placeholders, labels and numbers."""
    wording, problem = accept_rewrite(prompt, instruction, reply, _PROMPT_PREAMBLE)
    if sorted(_PLACEHOLDER.findall(prompt)) != sorted(_PLACEHOLDER.findall(wording)):
        return prompt, "changed-placeholder"
    for what, words in (("label", task.choices), ("number", re.findall(r"\d+", prompt))):
        if any(_has_word(prompt, word) and not _has_word(wording, word) for word in words):
            return prompt, f"lost-{what}"
    return wording, problem


def accept_rewrite(
    original: str, instruction: str, reply: Reply, preamble: re.Pattern[str] = _PREAMBLE
) -> tuple[str, str | None]:
    """The changed text, or the original and why the generator's reply is rejected."""
    problem = read_answer(_FREE_TEXT, reply).problem
    # An input may itself sound like a refusal, and then so does a faithful rewrite of it.
    if problem == "refusal" and reply.finish == "stop" and read_answer(_FREE_TEXT, Reply(original)).problem:
        problem = None
    text = _unwrapped(reply.text, original)
    if not problem:
        if text.strip() == original.strip() or _echoes(text, original, f"{instruction} {_CLOSING}"):
            problem = "echo"
        elif preamble.search(text) and not preamble.search(original):
            problem = "preamble"
        elif not _LENGTH_RATIOS[0] <= (len(text) + 1) / (len(original) + 1) <= _LENGTH_RATIOS[1]:
            problem = "wrong-length"
    return (original, problem) if problem else (text, None)


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE))


def _unwrapped(text: str, original: str) -> str:
    text = without_reasoning(text) or ""
    if (fenced := _FENCE.fullmatch(text)) and not _FENCE.fullmatch(original.strip()):
        text = fenced[1]
    if _quote_depth(text) > _quote_depth(original.strip()):
        text = text[1:-1]
    return text


def _quote_depth(text: str) -> int:
    depth = 0
    while len(text) > 2 * depth + 1 and text[depth] + text[-depth - 1] in _QUOTES:
        depth += 1
    return depth


def _echoes(text: str, original: str, request: str) -> bool:
    def runs(source: str) -> set[tuple[str, ...]]:
        words = re.findall(r"\w+", source.casefold())
        return {tuple(words[i : i + _ECHOED_WORDS]) for i in range(len(words) - _ECHOED_WORDS + 1)}

    return bool(runs(text) & (runs(request) - runs(original)))
