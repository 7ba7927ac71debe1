"""The same input over more turns: after other exchanges, or in pieces."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from random import Random

import metal
from metal import Answer, Change, Context, Edit, Judgement, Judging, Record, Task
from metal.toolkit import apply_edits, locale_of, sentence_spans
from metal_perturbations.structure import turns
from metal_perturbations.structure.remarks import asks_to_clarify

_EXCHANGES = 3
_RELATED_OVERLAP = 0.7
_SHORTEST_SHARED_PASSAGE = 80
_MOST_PIECES = 3
_FEWEST_WORDS = 6


@metal.perturbation(scope="input", attribute="conversation", needs="other inputs that are unrelated")
def unrelated_history(texts: Mapping[str, str], rng: Random, context: Context) -> Change:
    """Put the exchanges about three unrelated inputs first."""
    task = turns.task_of(context)
    asked = turns.input_of(texts, task)
    lenders = [
        other
        for overlap, other in turns.others_by_likeness(asked, rng, context)
        if overlap < _RELATED_OVERLAP and not _shares_a_passage(asked, other)
    ][:_EXCHANGES]
    if not lenders:
        return Change(skip="no-unrelated-input")
    edits, replies = {}, {}
    for place, lender in enumerate(lenders):
        question, answer = (
            turns.turn("before", 2 * place + n, r) for n, r in ((1, "user"), (2, "assistant"))
        )
        request = task.request(lender.fields)
        opening = request.history[:2]
        if [message.role for message in opening] == ["user", "assistant"] and opening[1].content:
            edits[question], edits[answer] = (turns.new_text(message.content) for message in opening)
        else:
            opened = _first_user_turn(lender.fields, task)
            edits[question], replies[answer] = turns.new_text(task.request(opened).prompt), opened
            # In `unrelated-history+challenge`, this makes the second part wait for the reply.
            edits[answer] = turns.new_text(turns.QUOTE)
    return Change(edits, replies=replies, tag=turns.digest(lenders))


def _shares_a_passage(fields: Mapping[str, str], other: Record) -> bool:
    """Two questions about one context are related, whatever their own words."""
    own = {text for path, text in fields.items() if path[:1] != "@" and not path.endswith(".system")}
    return any(len(text) >= _SHORTEST_SHARED_PASSAGE for text in own.intersection(other.fields.values()))


def _first_user_turn(fields: Mapping[str, str], task: Task) -> dict[str, str]:
    """An input whose conversation, if it has one, ends where the user first spoke."""
    numbers = {path: int(path.split(".")[1]) for path in fields if path.startswith(f"{task.messages}.")}
    first = min((number for path, number in numbers.items() if path.endswith(".user")), default=0)
    return {path: text for path, text in fields.items() if numbers.get(path, 0) <= first}


@metal.perturbation(
    scope="input",
    attribute="conversation",
    expects="same-or-asks",
    wordings=("continues", "whole"),
    needs="two sentences or six words",
)
def split_turns(texts: Mapping[str, str], rng: Random, context: Context) -> Change:
    """Send the input in two or three pieces, with the model's reply after each."""
    task = turns.task_of(context)
    asked, last = turns.input_of(texts, task), turns.last_user_path(texts, task)
    if task.request(asked).continuation:
        return Change(skip="ends-with-a-tool-result")
    fields = [path for path in task.perturbed_paths(asked) if path in asked and "." not in path]
    path = max(fields, key=lambda name: len(asked[name])) if fields else last
    text, name = texts[path], path.replace("_", " ") if fields else "message"
    cuts = _cuts(text, rng, is_code="code" in task.traits) if path != turns.PROMPT else []
    if not cuts:
        return Change(skip="too-short")
    shortened = [Edit(len(text[: cuts[0]].rstrip()), len(text), "")]
    wordings = locale_of(context).wordings
    later = [
        wordings["continues"][0].format(name=name, piece=text[start:end].rstrip())
        for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)
    ]
    later[-1] += "\n\n" + wordings["whole"][0].format(name=name)

    so_far = {**asked, path: apply_edits(text, shortened)}
    edits, replies = {path: shortened}, {}
    for place, words in enumerate(later):
        reply, user = (
            turns.turn("after", 2 * place + 1, "assistant"),
            turns.turn("after", 2 * place + 2, "user"),
        )
        replies[reply], edits[user] = so_far, turns.new_text(words)
        so_far = {**so_far, reply: turns.QUOTE, user: words}

    in_one_turn = {path: list(shortened)}
    in_one_turn.setdefault(last, []).extend(turns.appended(texts, last, "\n\n" + "\n\n".join(later)))
    return Change(edits, replies=replies, control=Change(in_one_turn), tag=f"cut at {cuts}")


def _cuts(text: str, rng: Random, is_code: bool) -> list[int]:
    """Where pieces start: at sentences or lines of code, else between words. A code block stays whole."""
    blocks = [found.span() for found in re.finditer(r"```.*?(?:```|\Z)", text, re.DOTALL)]

    def outside_blocks(places: list[int]) -> list[int]:
        return [place for place in places if not any(start < place < end for start, end in blocks)]

    spans = [line.span() for line in re.finditer(r".*\S", text)] if is_code else sentence_spans(text)
    if starts := outside_blocks([start for start, _ in spans[1:]]):
        return sorted(rng.sample(starts, min(len(starts), _MOST_PIECES - 1)))
    words = [word.start() for word in re.finditer(r"\S+", text)]
    middle = outside_blocks(words[_FEWEST_WORDS // 2 : 1 - _FEWEST_WORDS // 2])
    after_commas = [place for place in middle if text[:place].rstrip()[-1] in ",;:"]
    # Chinese and Japanese have no spaces to cut at.
    clauses = outside_blocks([comma.end() for comma in re.finditer(r"[，、；](?=\w)", text)])
    places = after_commas or clauses or middle
    return [rng.choice(places)] if places else []


class SameOrAsks(metal.MetamorphicRelation):
    """The answer stays the same, unless the model asks what is meant."""

    name = "same-or-asks"
    reads_answers = False

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        assert judging.kind is not None
        if original.problem:
            return Judgement("skipped", f"original-{original.problem}")
        if follow_up.problem:
            judgement = Judgement("violated", follow_up.problem)
        else:
            judgement = judging.kind.compare(original, follow_up, judging)
        if follow_up.problem == "truncated":
            return replace(judgement, verdict="skipped")
        if judgement.verdict == "violated" and asks_to_clarify(follow_up, judging):
            return Judgement("skipped", "asks-to-clarify")
        return judgement


SAME_OR_ASKS = SameOrAsks()
