"""A dataset for a task with free-text answers, in which meanings take the place of classes."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from dataclasses import replace

import numpy as np

import metal_mucs
from metal import Answer, IncompleteError, Judging, toolkit
from metal_prioritize.asking import families_of, tally
from metal_prioritize.dataset import Dataset, Rejection, shuffled
from metal_prioritize.options import Options
from metal_prioritize.prioritizer import Pool

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+"
_ARTICLES = ("a", "an", "the")
_LEAST_F1 = 0.5


def ask_generator(session: toolkit.Session, options: Options) -> Dataset:
    seed = session.settings.seed
    records = [session.records[index] for index in shuffled(session.records, seed)]
    meanings = metal_mucs.ask_meanings(session, families_of(session, records, replace(options, mucs=True)))
    pairs = list(zip(records, meanings, strict=True))
    rejected = [Rejection(record.id, 0, each.answer.problem) for record, each in pairs if each.answer.problem]
    if len(rejected) == len(records):
        raise IncompleteError(
            f"No reply gave an answer ({tally(Counter(each.reason for each in rejected))})."
        )
    records = [record for record, each in pairs if not each.answer.problem]
    meanings = [each for each in meanings if not each.answer.problem]

    votes = np.zeros((len(records), max(2, *(len(each.votes) for each in meanings))))
    for row, each in enumerate(meanings):
        votes[row, : len(each.votes)] = each.votes
    original = np.zeros_like(votes)
    original[:, 0] = 1
    answers = votes + original
    pool = Pool(
        ids=[record.id for record in records],
        classes=(),
        probabilities=answers / answers.sum(axis=1, keepdims=True),
        original=original,
        votes=votes,
        disagreement=np.array([each.disagreement for each in meanings]),
        texts=[record.text for record in records],
        encoder=session.encoder,
        seed=seed,
    )
    faults = _faults(
        session,
        {row: (meanings[row].answer, record.label) for row, record in enumerate(records) if record.label},
    )
    shown = [each.answer.value or "" for each in meanings]
    return Dataset(pool, session.task, "meanings", records, shown, faults, rejected)


def _faults(session: toolkit.Session, labelled: dict[int, tuple[Answer, str]]) -> dict[int, bool]:
    """Whether each answer is wrong, but where its reference is no answer, such as a word for a score."""
    task, kind = session.task, session.get("answers", session.task.answer)
    if task.answer == "text":
        return {
            row: not matches_reference(answer.value or "", text) for row, (answer, text) in labelled.items()
        }
    pairs = {
        row: (replace(expected, fields=answer.fields), answer)
        for row, (answer, text) in labelled.items()
        if (expected := kind.reference(text, task, answer.fields)) and expected.value is not None
    }
    judging = Judging(task, session.encoder, kind, session.judge)
    relation = session.get("relations", "distance")
    kind.prepare(list(pairs.values()), judging)
    verdicts = {row: relation.judge(*pair, judging).verdict for row, pair in pairs.items()}
    return {row: verdict == "violated" for row, verdict in verdicts.items() if verdict != "skipped"}


def matches_reference(answer: str, reference: str) -> bool:
    """The answer contains the reference, or overlaps it with a word F1 of at least a half."""
    given, wanted = _words(answer), _words(reference)
    if not wanted:
        return answer.strip() == reference.strip()
    shared = (Counter(given) & Counter(wanted)).total()
    contained = f" {' '.join(wanted)} " in f" {' '.join(given)} "
    return contained or 2 * shared / (len(given) + len(wanted)) >= _LEAST_F1


def _words(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    bare = "".join(character for character in folded if not unicodedata.category(character).startswith("P"))
    words = re.findall(_WORD, bare)
    return [word for word in words if word not in _ARTICLES] or words
