"""Model-written perturbations: `--perturb-with` has a model make the change that a rule would."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from metal.answers.reading import read_answer
from metal.answers.replies import without_reasoning
from metal.core.attribute import FollowUp, Planning
from metal.core.backend import Ask, Reply, Request
from metal.core.edits import derive_edits
from metal.core.perturbation import Perturbation
from metal.core.task import Record, Task
from metal.support.errors import MetalError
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
_LENGTH_RATIOS = (0.25, 4.0)
_ECHOED_WORDS = 5

Key = tuple[str, str, int]
"""A perturbation's name, a text and a variant."""


@dataclass(frozen=True)
class _RewrittenPlanning(Planning):
    written: Mapping[Key, Reply] = field(default_factory=dict)

    def perturb(self, record: Record, perturbation: Perturbation) -> Iterator[FollowUp]:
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
    """Those of the chosen perturbations that a model can write. One that the user has named must be."""
    able = [perturbation for perturbation in chosen if perturbation.instruction]
    refused = [p.name for p in chosen if not p.instruction and (p.name in named or p in named or not able)]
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
    requests = {
        (perturbation.name, text, variant): _request(perturbation.instruction or "", text, variant)
        for record in records
        for text in filter(None, map(record.fields.get, task.perturbed_paths(record.fields)))
        for perturbation in perturbations
        for variant in range(1, variants + 1)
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


def accept_rewrite(original: str, instruction: str, reply: Reply) -> tuple[str, str | None]:
    """The changed text, or the original and why the generator's reply is rejected."""
    problem = read_answer(_FREE_TEXT, reply).problem
    # An input may itself sound like a refusal, and then so does a faithful rewrite of it.
    if problem == "refusal" and reply.finish == "stop" and read_answer(_FREE_TEXT, Reply(original)).problem:
        problem = None
    text = _unwrapped(reply.text, original)
    if not problem:
        if text.strip() == original.strip() or _echoes(text, original, f"{instruction} {_CLOSING}"):
            problem = "echo"
        elif _PREAMBLE.search(text) and not _PREAMBLE.search(original):
            problem = "preamble"
        elif not _LENGTH_RATIOS[0] <= (len(text) + 1) / (len(original) + 1) <= _LENGTH_RATIOS[1]:
            problem = "wrong-length"
    return (original, problem) if problem else (text, None)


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
