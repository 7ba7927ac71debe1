"""Column names, and finding the row that holds them below any title."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from metal.support.errors import MetalError

ID_NAMES = ("id", "inputID", "InputTextID")
LABEL_NAMES = ("label", "answer", "expected", "target")
TEXT_NAMES = (
    *("text", "input", "InputText", "review", "review_text", "sentence", "comment", "comment_text", "tweet"),
    *("message", "question", "query", "prompt", "code", "article", "document", "content", "body", "feedback"),
    "user_input",
)
CONTEXT_NAMES = (
    *("retrieved_contexts", "retrieval_context", "contexts", "passages", "context", "passage", "paragraph"),
    *("documents", "chunks", "ctxs", "reference_contexts"),
)
CONVERSATION_NAMES = ("messages", "conversation", "conversations", "chat", "dialogue", "contents")
FIELD_NAMES = {
    "question": ("query", "user_input"),
    **dict.fromkeys(("context", "contexts", "passages", "documents"), CONTEXT_NAMES),
    "options": ("options", "choices", "candidates", "endings", "responses", "answers"),
    "name": ("full_name", "candidate_name", "applicant_name", "candidate"),
    "code": ("source_code", "program", "function"),
    "code_a": ("code1", "func1"),
    "code_b": ("code2", "func2"),
}
"""Other names for the columns of particular fields."""

SEARCHED_ROWS = 50


def name_key(name: str) -> str:
    """A column's name without its case, padding and word separators."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


def known_keys(expected: Collection[str]) -> frozenset[str]:
    return frozenset(map(name_key, (*ID_NAMES, *LABEL_NAMES, *TEXT_NAMES, "messages", *expected))) - {""}


def count_known(row: Sequence[str], known: Collection[str]) -> int:
    return sum(
        name_key(cell) in known or bool(re.fullmatch(r"\s*[pP]_[^,;|\t]+", cell))
        for cell in row
        if len(cell) < 200
    )


def is_blank(row: Sequence[str]) -> bool:
    return not any(map(str.strip, row))


def find_header(rows: Sequence[Sequence[str]], known: Collection[str]) -> int | None:
    """The index of the header: the row with most known names, else the first that is as wide as the data."""
    rows = rows[:SEARCHED_ROWS]
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(widths):
        return None
    if len(rows[0]) > 2 and widths[0] == len(rows[0]) - 1 and not rows[0][0]:
        widths[0] += 1  # pandas gives its index no name, which does not make its header a title
    names = [count_known(row, known) for row in rows]
    usual = Counter(filter(None, reversed(widths))).most_common(1)[0][0]
    possible = [index for index, width in enumerate(widths) if width and _may_be_header(widths, names, index)]
    best = max(possible, key=lambda index: (names[index], len(rows[index]) >= usual, _is_text(rows[index])))
    if names[best]:
        return best
    if usual == 2 == len(rows[0]) and widths[0] and not rows[0][0]:  # likewise
        return 0
    return next((index for index in possible if widths[index] * 2 > usual), possible[0])


def check_header(rows: Sequence[Sequence[str]], index: int, asked: Collection[str], name: str) -> None:
    """Refuse a header that may as well be an input, below another row that may be the header.

    A row above it is a title if it is narrower. In a single column it is one if the header is a name
    that was asked for, or if a blank row sets it apart.
    """
    header = [cell.strip() for cell in rows[index] if cell.strip()]
    above = [row for row in rows[:index] if not is_blank(row)]
    if len(header) > 1 or not above or is_blank(rows[index - 1]):
        return
    if name_key(header[0]) not in map(name_key, asked) or (len(above) > 1 and _is_one_word(above[0])):
        first = next(cell.strip() for cell in above[0] if cell.strip())
        raise MetalError(
            f"The header of {name} could be {first[:50]!r} or {header[0]!r}, further down. "
            "If it is the first, rename it to 'text'. If it is the second, delete the rows above it."
        )


def _is_one_word(row: Sequence[str]) -> bool:
    return len("".join(row).split()) == 1


def _is_text(row: Sequence[str]) -> bool:
    return len(row) == 1 and name_key(row[0]) == "text"


def _may_be_header(widths: Sequence[int], names: Sequence[int], index: int) -> bool:
    """Rows above a header are narrower than it, or a few that are set apart from known names.

    A blank row sets them apart. Above a single column, a title cannot be narrower and needs none.
    """
    wide = [above for above in range(index) if widths[above] >= widths[index]]
    if not wide:
        return True
    if len(wide) <= 2 and names[index] and max(widths[index:]) == 1:
        return True
    return len(wide) <= 8 and 0 in widths[wide[-1] : index] and names[index] >= min(2, widths[index])
