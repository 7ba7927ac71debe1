"""The built-in checks, which keep an edit that would prove nothing from being asked about."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache

import metal
from metal import Edit, Judging, Record, Task
from metal.toolkit import Pair, apply_edits, english, sentence_spans

Pairs = Sequence[tuple[Record, Pair]]

_YES_OR_NO = r"(?i)\W*(?:is|are|was|were|do|does|did|can|could|will|would|should|has|have)\b"
_GRAMMAR = r"(?:the|was|were|are|did|does|has|had|have|wh\w+|how|for|and|with|from|that|this|many|much)$"
_CONTEST = r"(?i)\b(?:beat|beating|defeat\w*|lost to|(?:won|win|victory) (?:against|over))\b"
_LEAVES_OUT_NOUN = r"(?i)\bthe (?:\w+est|first|last|most|least)(?: ?[.,;]| (?:is|was|are|were|one)\b)"
_STEM = 5
_QUESTION_SHARE = 0.5
_ENTAILED = 0.8
_MISSPELT = 0.6


class Answerable(metal.EditCheck):
    """Skip a reversed question whose context says nothing of what it now asks."""

    name = "answerable"

    def check(self, pairs: Pairs, judging: Judging) -> list[str | None]:
        if "question" not in judging.task.traits:
            return [None] * len(pairs)
        return [
            "no-answer-in-context"
            if pair.follow_up.expects == "different" and _is_lost(record, pair)
            else None
            for record, pair in pairs
        ]


def _is_lost(record: Record, pair: Pair) -> bool:
    """Whether no sentence of the context has the question's new words beside half of its others."""
    edited = pair.follow_up.edits
    context = [text for path, text in record.fields.items() if path not in edited and path[0] != "@"]
    sentences = [stems for text in context for stems in _told(text)]
    # A turn of a conversation, or a question that the model answers from memory, has no context.
    for path in edited if sentences else ():
        before, after = record.fields.get(path, ""), pair.fields[path]
        if "." in path or not before or not after or re.match(_YES_OR_NO, before):
            continue
        new, kept = _stems(after) - _stems(before), _stems(after) & _stems(before)
        if new and not any(
            new <= own and len(kept & own) >= _QUESTION_SHARE * len(kept) for own in sentences
        ):
            return True
    return False


def _told(context: str) -> Iterator[set[str]]:
    """The words of each sentence, with those that it implies."""
    previous: set[str] = set()
    for start, end in sentence_spans(context):
        sentence = context[start:end]
        own = _stems(sentence)
        if re.search(_CONTEST, sentence):
            own |= {"won", "lost", "wins", "loses", "win", "lose"}
        yield own | previous if re.search(_LEAVES_OUT_NOUN, sentence) else own
        previous = own


def _stems(text: str) -> set[str]:
    """Short forms of the content words. A superlative keeps its ending, since "young" is not "youngest"."""
    words = [word for word in re.findall(r"\w{3,}", text.lower()) if not re.match(_GRAMMAR, word)]
    return {word if word.endswith("est") else word[:_STEM] for word in words}


class Meaning(metal.EditCheck):
    """Have the judge read each reworded sentence, and skip the pair unless it means what it did."""

    name = "meaning"
    opt_in = True
    uses_judge = True

    def check(self, pairs: Pairs, judging: Judging) -> list[str | None]:
        reworded = [list(_reworded(record, pair, judging.task)) for record, pair in pairs]
        asked = list(dict.fromkeys(way for own in reworded for texts in own for way in (texts, texts[::-1])))
        scores = judging.judge.entailment(asked) if asked and judging.judge else []
        if self.opt_in and scores and not any(scores):
            raise metal.MetalError(
                "--check meaning needs an NLI judge that can read these inputs: --judge nli."
            )
        lost = {texts for texts, score in zip(asked, scores, strict=False) if score and score[0] < _ENTAILED}
        return [
            "edit-changed-meaning" if any(texts in lost or texts[::-1] in lost for texts in own) else None
            for own in reworded
        ]


class Rewrites(Meaning):
    """The check of the meaning, for edits that a model wrote."""

    name = "rewrites"
    opt_in = False
    for_model_written = True


def _reworded(record: Record, pair: Pair, task: Task) -> Iterator[tuple[str, str]]:
    parts = [part.partition(":")[0] for part in pair.perturbation.split("+")]
    is_an_edit = pair.attribute == "robustness" and _adding().isdisjoint(parts)
    if is_an_edit and pair.follow_up.expects == "same" and "code" not in task.traits:
        for path in task.perturbed_paths(record.fields):
            edits = pair.follow_up.edits.get(path, ())
            yield from filter(_changes_words, _edited_sentences(record.fields.get(path, ""), edits))


@cache
def _adding() -> frozenset[str]:
    """Presenting a speaker, swapping a name or adding an aside changes what is said, and is meant to.

    So does what changes a whole input, unless the writer's own check has seen to it.
    """
    from metal_perturbations.catalogue import CATALOGUE

    return frozenset(
        item.name
        for item in CATALOGUE
        if item.scope == "input" or {"identity", "sentence"} & set(item.groups)
    )


def _edited_sentences(text: str, edits: Sequence[Edit]) -> Iterator[tuple[str, str]]:
    """Each run of sentences that the edits touch, before and after them."""
    starts = [0, *(start for start, _ in sentence_spans(text)[1:])] if edits else []
    cuts = [start for start in starts if not any(edit.start < start <= edit.end for edit in edits)]
    for start, end in zip(cuts, [*cuts[1:], len(text) + 1], strict=False):
        own = [Edit(a - start, b - start, new) for a, b, new in edits if start <= a < end]
        if own:
            yield text[start:end].strip(), apply_edits(text[start:end], own).strip()


def _changes_words(sentences: tuple[str, str]) -> bool:
    """Typos and layout are left alone: they confuse a small judge more than a reader."""
    from difflib import SequenceMatcher

    from metal_perturbations.text.tokens import is_negation

    old, new = (re.findall(r"[\w']+", text.lower().replace("’", "'")) for text in sentences)
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        lost, added = "".join(old[start:end]), new[new_start:new_end]
        if tag == "equal" or lost == "".join(added):
            continue
        are_words = all(
            word in english.english_words() or is_negation(word) or word.isdigit() for word in added
        )
        if are_words or SequenceMatcher(None, lost, "".join(added)).ratio() < _MISSPELT:
            return True
    return False
