"""Fuzzes the readers of replies: none may raise, take long, or find that a reply differs from itself.

    python -m benchmarks.validity.fuzz_readers [--seconds 120] [--seed 0]

The texts are the replies of the tests, cut, spliced, and with a piece of them repeated thousands of times.
"""

import argparse
import re
import signal
import time
from collections import Counter
from dataclasses import replace
from random import Random

import metal
from benchmarks.tables import print_table
from metal import Judging, Reply, Task
from metal.answers.kinds import built_in_kind
from metal.toolkit import apply_edits, read_answer
from tests.reading.test_labels import SENTIMENT, SENTIMENT_CASES
from tests.structured import test_choices as choices
from tests.structured import test_data_edits as data
from tests.structured import test_whole_replies as whole
from tests.structured.test_calls_and_choices import CHOICE, listed
from tests.support.catalogue import BY_NAME

LONGEST_SECONDS = 1.0
SIGNS = [
    *"{}[]()<>\"'`\\/:,.=*#^|- \t\n0Aa，。“²٣ßİ\x00\u200b\u0301",
    "1e999",
    "9" * 400,
    "```",
    "\\u12",
    "null",
]
REPORTED = [text for case in whole.CASES for text in case.get("replies", ()) if isinstance(text, str)]
CITED = [f"It opens at seven {form.format(n=2)}." for form in whole.FURTHER_CITATIONS]
SCORES = [
    "Score: 4/5",
    "\\boxed{12,500}",
    "I rate it minus 1.2 million.",
    '{"score": 3}',
    "Es sind 70.000 Euro.",
]


def reading(task, fields, moved=None):
    kind = built_in_kind(task)
    judging = Judging(task, None, kind, whole.SameWords())

    def check(text, other):
        first = read_answer(task, Reply(text), fields)
        second = read_answer(task, Reply(other), moved or fields)
        kind.prepare([(first, second)], judging)
        assert (first.value is None) != (first.problem is None), "no answer and no reason"
        if first.value:
            assert kind.compare(first, replace(first), judging).verdict != "violated", "differs from itself"
        if first.value and second.value:
            kind.compare(first, second, judging)

    return check


def editing(text, _):
    for edits in BY_NAME["typo"].variants(text, 1, 0, metal.Context()):
        apply_edits(text, edits)


READERS = {
    "JSON": (reading(whole.TASKS["json"], {}), REPORTED),
    "calls": (reading(whole.TASKS["tools"], {}), REPORTED + whole.CALL_FORMS),
    "choices": (
        reading(CHOICE, listed("options", *choices.CITIES)),
        [reply for reply, _ in choices.PLAIN] + choices.OPEN,
    ),
    "citations": (
        reading(whole.RAG, listed("p", *whole.PASSAGES), listed("p", *whole.PASSAGES[::-1])),
        CITED,
    ),
    "labels": (reading(SENTIMENT, {}), [case.values[1] for case in SENTIMENT_CASES]),
    "scores": (reading(Task("t", "{text}", answer="score"), {}), SCORES),
    "data in inputs": (editing, list(data.RESULTS.values())),
}


def mutated(rng, texts):
    text = rng.choice(texts)
    for _ in range(rng.randint(1, 4)):
        start = rng.randint(0, len(text))
        end = start + rng.choice((0, 0, 1, 2, 8))
        other = rng.choice(texts)
        text = (
            text[:start]
            + rng.choice(("", rng.choice(SIGNS), other[rng.randint(0, len(other)) :]))
            + text[end:]
        )
    if rng.random() < 0.03:
        start = rng.randint(0, len(text))
        piece = text[start : start + rng.choice((1, 2, 5, 20, 80))] or " "
        text = text[:start] + piece * (30_000 // len(piece)) + text[start:]
    return text


def too_slow(*_):
    raise TimeoutError("too slow")


def fuzz(check, texts, seconds, rng):
    failures, count = Counter(), 0
    check(texts[0], texts[1])
    end = time.process_time() + seconds
    while time.process_time() < end:
        text, other, count = mutated(rng, texts), mutated(rng, texts), count + 1
        signal.setitimer(signal.ITIMER_VIRTUAL, LONGEST_SECONDS)
        try:
            check(text, other)
        except Exception as error:
            failures[type(error).__name__] += 1
            shown = (re.sub(r"(?s)(.{1,80}?)\1{50,}", r"<<\1>>", each)[:300] for each in (text, other))
            print(repr(error), *map(repr, shown))
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return count, failures.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=120, help="of CPU time for each reader")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--readers", nargs="+", choices=READERS, default=list(READERS))
    arguments = parser.parse_args()
    signal.signal(signal.SIGVTALRM, too_slow)
    rng = Random(arguments.seed)
    rows = [(name, *fuzz(*READERS[name], arguments.seconds, rng)) for name in arguments.readers]
    print_table(("reader", "pairs of texts", "failures"), rows)


if __name__ == "__main__":
    main()
