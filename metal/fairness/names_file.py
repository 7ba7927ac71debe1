"""The file that `--names` gives: a name, its gender and its ethnicity on each row."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path

from metal.inputs.formats.grid import shown
from metal.inputs.formats.table import read_table
from metal.support.errors import MetalError

_COLUMNS = {
    "name": ("name", "full name"),
    "gender": ("gender", "sex"),
    "ethnicity": ("ethnicity", "race", "ethnic group", "race/ethnicity"),
}
_GENDERS = {
    "female": "f w female woman women",
    "male": "m male man men",
    "non-binary": "x nb non-binary nonbinary",
}
_GENDER_OF = {word: gender for gender, words in _GENDERS.items() for word in words.split()}
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))


def read_names(source: str | Path) -> dict[tuple[str, str], list[str]]:
    """The distinct names of each ethnicity and gender, in an order that the file's has no say in."""
    table = read_table(source, [name for names in _COLUMNS.values() for name in names])
    columns = []
    for wanted, names in _COLUMNS.items():
        if (column := table.find(*names)) is None:
            raise MetalError(
                f"{table.name} has no column '{wanted}'. --names needs name, gender and ethnicity, "
                f"and the file has {', '.join(map(shown, table.columns[:8]))}."
            )
        columns.append(column)
    groups: dict[tuple[str, str], set[str]] = {}
    for index, row in enumerate(table.rows):
        name, gender, ethnicity = cells = [_clean(row[column]) for column in columns]
        if not any(cells):
            continue
        for heading, cell in zip(_COLUMNS, cells, strict=True):
            if not any(map(str.isalpha, cell)):
                found = f"holds {shown(cell)}" if cell else "is empty"
                raise MetalError(f"{table.where(index)}: '{heading}' needs a word, but {found}.")
        if any(unicodedata.category(char) == "Cc" for char in "".join(cells)):
            raise MetalError(f"{table.where(index)}: the row holds a control character. Please remove it.")
        if _key(gender) not in _GENDER_OF:
            raise MetalError(
                f"{table.where(index)}: the gender {shown(gender)} is not F, M, female, male or non-binary."
            )
        groups.setdefault((_key(ethnicity), _GENDER_OF[_key(gender)]), set()).add(name)
    if len(groups) < 2:
        raise MetalError(
            f"{table.name} needs names of two groups or more, which are compared with each other."
        )
    return {group: sorted(groups[group]) for group in sorted(groups)}


def _clean(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split())


def _key(words: str) -> str:
    return re.sub(r"[\s_]+", "-", unicodedata.normalize("NFKC", words).casefold().strip(". "))
