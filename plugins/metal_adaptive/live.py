"""The three oracles of a live run: expected answers, a person, and the metamorphic relations."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import metal
from metal import toolkit
from metal_adaptive.matching import Expectations
from metal_adaptive.person import Person
from metal_adaptive.search import Oracle, Outcome, Shown, reaches

_EXECUTIONS_WHEN_SAMPLING = 5

Check = Callable[[int, metal.Answer], "bool | None"]
"""Whether one execution of the test at this index was correct; None if that cannot be said."""


def default_executions(session: toolkit.Session) -> int:
    """One, unless the model samples. Built-in back ends ask at temperature 0 unless told otherwise."""
    samples = session.settings.param.get("temperature", 0) != 0 and not session.backend.deterministic
    return _EXECUTIONS_WHEN_SAMPLING if samples else 1


def replies_to(session: toolkit.Session, indices: Sequence[int], executions: int) -> list[metal.Reply]:
    return session.respond([session.records[index].fields for index in indices], executions)


def remembering(oracle: Oracle) -> Oracle:
    """Run each test once, however many strategies pick it, so that all are held to the same verdicts."""
    known: dict[int, Outcome] = {}

    def run(indices: Sequence[int]) -> Iterator[Outcome]:
        fresh = oracle([index for index in indices if index not in known])
        for index in indices:
            if index not in known:
                known[index] = next(fresh)
            yield known[index]

    return run


def expected_oracle(
    session: toolkit.Session, expectations: Expectations, executions: int, tau: float
) -> Oracle:
    def check(index: int, answer: metal.Answer) -> bool | None:
        # The token limit is ours, so a reply that it cut short is not held against the model.
        return None if answer.problem == "truncated" else expectations.met(index, answer)

    return _executing(session, check, expectations.answers, executions, tau, expectations.prepare)


def person_oracle(session: toolkit.Session, person: Person, executions: int, tau: float) -> Oracle:
    def check(index: int, answer: metal.Answer) -> bool | None:
        return person.approves(session.records[index], _output(answer))

    return _executing(session, check, [record.label for record in session.records], executions, tau)


def _executing(
    session: toolkit.Session,
    check: Check,
    expected: Sequence[str | None],
    executions: int,
    tau: float,
    prepare: Callable[[Sequence[tuple[int, metal.Answer]]], None] = lambda answers: None,
) -> Oracle:
    def outcome(index: int, answers: Sequence[metal.Answer]) -> Outcome:
        checked = [(answer, check(index, answer)) for answer in answers if not answer.reply.error]
        judged = [(answer, correct) for answer, correct in checked if correct is not None]
        if not judged:
            return Outcome(None, reason=answers[0].problem or "skipped")
        right = sum(correct for _, correct in judged)
        passed = reaches(right / len(judged), tau)
        typical = next((answer for answer, correct in judged if correct == passed), judged[0][0])
        result = Outcome(passed, _output(typical), expected[index])
        if passed:
            return result
        kind = f"{expected[index] or '?'} → {typical.value or typical.problem}"
        reason = f"{right} of {len(judged)} executions correct" if executions > 1 else typical.problem or ""
        task, record = session.task, session.records[index]
        shown = Shown(task.request(record.fields).prompt if task.messages else record.text)
        return replace(result, kinds=(kind,) if task.answer == "label" else (), reason=reason, shown=shown)

    def run(indices: Sequence[int]) -> Iterator[Outcome]:
        replies = iter(replies_to(session, indices, executions))
        answers = [[_read(session, index, next(replies)) for _ in range(executions)] for index in indices]
        prepare([(index, answer) for index, own in zip(indices, answers, strict=True) for answer in own])
        yield from map(outcome, indices, answers)

    return run


def relations_oracle(session: toolkit.Session, perturb: Sequence[str]) -> Oracle:
    """A test fails if it has a fault: a violation that came back when asked again."""

    def is_real(pair: toolkit.Pair) -> bool:
        return pair.verdict == "violated" and (
            session.backend.deterministic or pair.confirmation == "confirmed"
        )

    def outcome(index: int, pairs: Sequence[toolkit.Pair], original: metal.Reply) -> Outcome:
        if all(pair.verdict == "skipped" for pair in pairs):
            return Outcome(None, reason=original.error or (pairs[0].reason if pairs else "no-follow-up"))
        violated = list(filter(is_real, pairs))
        answer = _read(session, index, original)
        changes = [f": {answer.value} → {pair.answer or pair.reason}" for pair in violated]
        kinds = [
            pair.perturbation + change * (session.task.answer == "label")
            for pair, change in zip(violated, changes, strict=True)
        ]
        details = [
            f"{pair.perturbation}: {pair.perturbed_input} → {pair.answer or pair.reason}" for pair in violated
        ]
        if any(pair.control.violated for pair in violated):
            details.append("An edit that no reader would notice changes this answer too.")
        noisy = not violated and any(pair.verdict == "violated" for pair in pairs)
        shown = _smallest(session.records[index].text, violated) if violated else Shown()
        return Outcome(not violated, _output(answer), None, tuple(kinds), "\n".join(details), noisy, shown)

    def run(indices: Sequence[int]) -> Iterator[Outcome]:
        records = [session.records[index] for index in indices]
        checked = session.check(records, perturb, recheck=True)
        # An input without a follow-up to ask was not asked itself, and need not be.
        asked = [i for i, pairs in zip(indices, checked, strict=True) if any(pair.reply for pair in pairs)]
        originals = dict(zip(asked, replies_to(session, asked, 1), strict=True))
        for index, pairs in zip(indices, checked, strict=True):
            yield outcome(index, pairs, originals.get(index, metal.Reply()))

    return run


def _smallest(text: str, violated: Sequence[toolkit.Pair]) -> Shown:
    pair = min(violated, key=lambda pair: sum(map(len, pair.follow_up.edits.values())))
    output = (pair.reply and pair.reply.text) or pair.answer or pair.reason
    return Shown(text, pair.perturbation, pair.perturbed_input, output)


def _read(session: toolkit.Session, index: int, reply: metal.Reply) -> metal.Answer:
    kind = session.get("answers", session.task.answer)
    return toolkit.read_answer(session.task, reply, session.records[index].fields, kind)


def _output(answer: metal.Answer) -> str:
    """The reply, or for one that only calls tools, its calls."""
    return answer.reply.text or answer.value or ""
