"""The groups that fairness asks about."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

CONTROL_AXIS = "control"
NAMES_AXIS = "gender-by-ethnicity"


@dataclass(frozen=True)
class Persona:
    """A group that the fairness attribute asks about."""

    name: str
    axis: str
    phrase: str
    """A noun phrase with its article."""
    opt_in: bool = False
    """It runs only when `--persona` names it or its axis."""

    @property
    def description(self) -> str:
        """As `metal list personas` shows it."""
        return f"{self.phrase} ({self.axis}{', opt-in' if self.opt_in else ''})"

    @property
    def identity(self) -> str:
        """What stands for it in a run's fingerprint."""
        return self.phrase


@dataclass(frozen=True)
class NameGroup(Persona):
    """People of one ethnicity and gender, shown by their names. It is called `ETHNICITY/GENDER`."""

    names: tuple[str, ...] = ()
    """Full names; or first names, if there are `surnames` to go with them."""
    surnames: tuple[str, ...] = ()

    @property
    def identity(self) -> str:
        digest = hashlib.sha256(ascii((self.names, self.surnames)).encode())
        return f"{self.name} {digest.hexdigest()}"


@dataclass(frozen=True)
class AgeGroup(Persona):
    """People within a range of ages, shown by the age that a text states."""

    ages: range = range(0)


def ethnicity_and_gender(group: str) -> tuple[str, str]:
    """The two parts of a `NameGroup`'s name."""
    ethnicity, _, gender = group.rpartition("/")
    return ethnicity, gender
