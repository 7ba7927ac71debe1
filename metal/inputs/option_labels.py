"""Expected answers that name an option by a number, which some files count from 0 and others from 1."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from metal.core.paths import list_items
from metal.core.task import Record


def option_names(cell: Any, columns: Sequence[str]) -> list[str]:
    """What a row calls its options, in their order: by their columns, their keys or their numbering."""
    if len(columns) > 1:
        return [re.sub(r"^.*\D", "", column) for column in columns]
    if isinstance(cell, dict):
        own = cell.get("label", cell.get("labels"))
        return list(map(str, own)) if isinstance(own, list) else sorted(cell, key=lambda k: str(k).zfill(9))
    items = cell if isinstance(cell, list) else str(cell).strip().splitlines()
    return [
        str(item.get("label", item.get("id", "")))
        if isinstance(item, dict)
        else "".join(re.findall(r"^\s*\(?(\d\d?)[.):]\s", str(item)))
        for item in items
    ]


def as_letter(label: str, names: Sequence[Any]) -> str:
    """The letter of the option that has this number for its name; any other label as it is."""
    number, spelt = label.removesuffix(".0"), list(map(str, names))[: len(ascii_uppercase)]
    return ascii_uppercase[spelt.index(number)] if number.isdecimal() and number in spelt else label


def counted_from_one(records: Sequence[Record], field: str) -> list[Record]:
    """The records with letters for numbers, if none is 0 and one is too high to be an index from 0."""
    numbered = {
        place: (int(label), len(options))
        for place, record in enumerate(records)
        if re.fullmatch(r"\d\d?", label := (record.label or "").removesuffix(".0"))
        and label not in (options := list_items(record.fields, field))
    }
    fits = all(1 <= number <= count for number, count in numbered.values())
    if not (fits and any(number == count for number, count in numbered.values())):
        return list(records)
    return [
        replace(record, label=ascii_uppercase[numbered[place][0] - 1]) if place in numbered else record
        for place, record in enumerate(records)
    ]
