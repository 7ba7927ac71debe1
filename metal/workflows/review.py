"""`metal review`: a person's view of a run's violations, one by one or from a filled-in file."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from metal.core.case import Case, Pair
from metal.core.extension.backend import reply_text
from metal.core.reviews import OPINIONS, Review, Reviews
from metal.core.run_info import RunInfo
from metal.evaluation.severity import severity
from metal.inputs.formats.grid import Table, Wanted, shown
from metal.inputs.formats.table import read_tables
from metal.reporting.legend import VIOLATIONS_SHEET
from metal.storage.case_file import CASES, read_cases
from metal.support.errors import MetalError, suggest

_NAMES = ("input_id", "attribute", "perturbation", "variant")
_TEXTS = ("perturbed_input", "answer", "perturbed_answer")
# A spreadsheet cuts a long cell.
_COMPARED_CHARACTERS = 20_000


def review_of(case: Case, pair: Pair, opinion: str) -> Review:
    source = case.source_of(pair)
    answers = (source.answer or reply_text(source.reply), pair.answer or reply_text(pair.reply))
    [known] = [each for each in OPINIONS if each == opinion]
    return Review(known, dict(source.fields), dict(pair.fields), *answers, pair.perturbation)


def unreviewed(folder: Path, info: RunInfo, reviews: Reviews) -> list[tuple[Case, Pair]]:
    """The violations that did not turn out flaky and that nobody has reviewed, the gravest first."""
    found = []
    for case, pair in _violations(folder, info):
        asked = review_of(case, pair, "real")
        inputs = (asked.input, asked.edited_input)
        is_known = reviews.of(*inputs, asked.answer, asked.edited_answer) or reviews.is_bad_edit(*inputs)
        if pair.confirmation != "flaky" and not is_known:
            found.append((case, pair))
    return sorted(found, key=lambda each: -severity(each[0], each[1], info))


def reviews_in(file: Path, folder: Path, info: RunInfo) -> list[Review]:
    """The filled-in rows of `violations.csv` or of the workbook. One that is not this run's refuses all."""
    sheet = VIOLATIONS_SHEET if file.suffix.lower() == ".xlsx" else None
    [table] = read_tables(file, Wanted((*_NAMES, *_TEXTS, "review"), sheet=sheet))
    if missing := [name for name in ("review", "perturbation", *_TEXTS) if table.find(name) is None]:
        raise MetalError(
            f"{table.name} has no column '{missing[0]}'. Fill in 'review' in a run's violations.csv."
        )
    by_text: dict[tuple[str, ...], list[tuple[Case, Pair]]] = defaultdict(list)
    for case, pair in _violations(folder, info):
        by_text[_plain(pair.perturbation), _plain(pair.perturbed_input)].append((case, pair))
    reviews = []
    for index in range(len(table.rows)):
        if opinion := _opinion(table, index):
            perturbation, text, *answers = (_plain(_cell(table, index, n)) for n in ("perturbation", *_TEXTS))
            matches = [
                review_of(case, pair, opinion)
                for case, pair in by_text[perturbation, text]
                if answers == [_plain(each or "") for each in (case.source_of(pair).answer, pair.answer)]
            ]
            if not matches:
                raise MetalError(
                    f"{table.where(index)}: the run in {folder} has no violation with this edited input and "
                    "these answers. The file is another run's, or its texts were changed. Nothing was "
                    "recorded."
                )
            reviews += matches
    if not reviews:
        raise MetalError(f"No row of {table.name} has a review. Write one of {', '.join(OPINIONS)} there.")
    return reviews


def _violations(folder: Path, info: RunInfo) -> Iterator[tuple[Case, Pair]]:
    for case in read_cases(folder / CASES, info):
        for pair in case.pairs:
            if pair.verdict == "violated" and pair.perturbation != info.attributes[pair.attribute].control:
                yield case, pair


def _cell(table: Table, index: int, name: str) -> str:
    return table.rows[index][table.find(name) or 0]


def _opinion(table: Table, index: int) -> str:
    typed = _cell(table, index, "review")
    opinion = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", typed).casefold()))
    if opinion and opinion not in OPINIONS:
        raise MetalError(
            f"{table.where(index)}: {shown(typed)} is no review. {suggest(opinion, OPINIONS)} "
            "Nothing was recorded."
        )
    return opinion


def _plain(text: str) -> str:
    """Without what a spreadsheet or an editor changes: spacing, the form of accents, `7.0` for `7`."""
    text = " ".join(unicodedata.normalize("NFC", text[:_COMPARED_CHARACTERS]).split())
    if re.fullmatch(r"-?\d+[.,]\d+", text):
        return text.replace(",", ".").rstrip("0").rstrip(".")
    return text.casefold() if text.casefold() in ("true", "false") else text
