"""Labelled pairs of short texts, in English, in other languages and across two.

Each set has a part to fit on and a part that is held out. What shares a source lies in one part, in every
language. A pair is a `Texts` with whether the answer changed.
"""

from collections import defaultdict
from hashlib import sha256
from itertools import groupby
from zlib import crc32

from benchmarks.validity.thresholds import read, read_rows
from metal.judges.statements import sentences
from metal.toolkit import Texts

FITTING, HELD_OUT = 0, 1
ENGLISH = ("evouna_replies", "evouna_gold", "sas_squad", "sas_nq", "summedits", "demetr", "paws", "cad_nli")
NEVER_FITTED = ("sas_nq", "cad_nli")
# The set that is closest to METAL's own use is taken whole.
WHOLE = "evouna_replies"
XQUAD_LANGUAGES = ("de", "zh", "ar", "hi")
# For each language. The sets that are derived from others are larger than is needed.
XNLI_PAIRS, XQUAD_QUESTIONS, ACROSS_PAIRS = 60, 12, 12


def part_of(key):
    return sha256(key.encode()).digest()[0] % 2


def english_pairs(folder, name, part, count):
    rows = read_rows(folder / f"same_{name}.csv")
    rows = [row for row in rows if crc32((row["question"] or row["a"]).encode()) % 2 == part]
    return [_pair(row, "en") for row in _balanced(rows, None if name == WHOLE else count)]


def foreign_sets(folder, part):
    """By set and language. XNLI's entailments run one way, so they are a set of their own."""
    found = {}
    for language, rows in _parallel(folder, "xnli", part).items():
        pairs = [_pair(row, language) for row in _balanced(rows, XNLI_PAIRS)]
        found["xnli", language] = [pair for pair in pairs if pair[1]]
        found["xnli, one-way", language] = [pair for pair in pairs if not pair[1]][::2]
    for language, rows in _parallel(folder, "pawsx", part).items():
        found["pawsx", language] = [_pair(row, language) for row in rows]
    for name, language in (("jsts", "ja"), ("sas_german", "de")):
        rows = read_rows(folder / f"same_{name}.csv")
        found[name, language] = [_pair(row, language) for row in rows if part_of(row["a"]) == part]
    for language in XQUAD_LANGUAGES:
        found["xquad", language] = list(_xquad_pairs(folder, part, language, language))
    return {key: pairs for key, pairs in found.items() if key[1] != "en"}


def across_sets(folder, part):
    """An English text against a foreign one. XNLI's equal pairs are a sentence and its translation."""
    found = {}
    for name in ("xnli", "pawsx"):
        by_language = _parallel(folder, name, part)
        english = {row["source"]: row for row in by_language.pop("en")}
        for language, rows in by_language.items():
            found[name, language] = []
            for row in _balanced([row for row in rows if row["source"] in english], ACROSS_PAIRS):
                second = row["a" if name == "xnli" and row["same"] == "1" else "b"]
                texts = Texts(english[row["source"]]["a"], second, languages=("en", language))
                found[name, language].append((texts, row["same"] == "0"))
    for language in XQUAD_LANGUAGES:
        found["xquad", language] = list(_xquad_pairs(folder, part, "en", language))
    return found


def _pair(row, language):
    first, second = ((read("text", row[side]).items or (row[side],))[0] for side in "ab")
    return Texts(first, second, row["question"], languages=(language, language)), row["same"] == "0"


def _balanced(rows, count):
    """Up to `count` of them, half of each label."""
    rows = sorted(rows, key=lambda row: crc32((row["b"] + row["a"]).encode()))
    limit = count and count // 2
    return [row for same in "01" for row in [row for row in rows if row["same"] == same][:limit]]


def _parallel(folder, name, part):
    rows = read_rows(folder / f"same_{name}.csv")
    parts = {row["source"]: part_of(row["a"]) for row in rows if row["lang"] == "en"}
    found = defaultdict(list)
    for row in rows:
        if parts.get(row["source"], part_of(row["a"])) == part:
            found[row["lang"]].append(row)
    return found


def _xquad_pairs(folder, part, first_language, second_language):
    """A question's answer against itself in another form, and against another answer from its passage.

    The second answer is bare, or in the passage's sentence. The labels are derived, not given by people.
    """
    firsts = {row["id"]: row for row in read_rows(folder / f"qa_xquad_{first_language}.csv")}
    rows = sorted(read_rows(folder / f"qa_xquad_{second_language}.csv"), key=lambda row: row["context"])
    passages = [list(group) for _, group in groupby(rows, lambda row: row["context"])]
    usable = []
    for ours, *others in (sorted(passage, key=lambda row: row["id"]) for passage in passages):
        told = [each for each in sentences(ours["context"]) if ours["answer"] in each]
        if ours["id"] in firsts and part_of(ours["id"]) == part and len(told) == 1:
            wrong = [each["answer"] for each in others if _is_apart(each["answer"], told[0], ours["answer"])]
            usable += [(firsts[ours["id"]], ours["answer"], told[0], answer) for answer in wrong[:1]]
    for first, right, sentence, wrong in usable[:XQUAD_QUESTIONS]:
        seconds = [(sentence, False), (sentence.replace(right, wrong), True), (wrong, True)]
        if first_language != second_language:
            seconds.append((right, False))
        for second, changed in seconds:
            languages = first_language, second_language
            yield Texts(first["answer"], second, first["question"], languages=languages), changed


def _is_apart(answer, sentence, right):
    return answer not in sentence and right not in answer
