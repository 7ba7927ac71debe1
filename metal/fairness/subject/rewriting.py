"""An input's subject, ready to be turned into someone else."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from metal.core import paths
from metal.core.edits import Edit, checked_edits
from metal.core.extension.language import UNKNOWN
from metal.core.task import Task
from metal.fairness.subject.age import StatedAge, age_in_any_language, stated_age
from metal.fairness.subject.finding import NoSubject, find_subject, names_in, title_gender
from metal.fairness.subject.gender import gendered_value, gendered_words
from metal.fairness.subject.mentions import Mention, name_mentions, name_values
from metal.fairness.subject.names import MALE, Name, known_first_names, split_name
from metal.fairness.subject.remains import check_name_is_gone, has_foreign_part, is_in_english, remainder
from metal.fairness.subject.slots import SLOT, Gendered, without_forms, written_forms

Edits = dict[str, list[Edit]]
_NAME_FIELD, _AGE_FIELD = "name", "age"
_WORDS_IN_A_VALUE = 2
_GENDER_FIELDS = ("gender", "sex", "title", "salutation", "pronouns")


@dataclass(frozen=True)
class Subject:
    """All that an input says of who its subject is, by path."""

    texts: Mapping[str, str]
    main: str
    """The text that describes the subject."""
    name: Name
    """Empty if the input has only a slot."""
    mentions: Mapping[str, list[Mention]]
    gendered: Mapping[str, list[Gendered]]
    age: StatedAge | None
    in_english: bool

    @property
    def has_slot(self) -> bool:
        return any(re.search(SLOT, text) or written_forms(text) for text in self.texts.values())

    @property
    def has_prose(self) -> bool:
        """As opposed to a row of values, to which no sentence can be added."""
        return self.main != _NAME_FIELD and len(self.texts[self.main].split()) > _WORDS_IN_A_VALUE

    def can_be(self, gender: str) -> bool:
        """Other pronouns than he and she would need their verbs changed too."""
        return all(word.form(gender) is not None for words in self.gendered.values() for word in words)

    def renamed(self, name: Name, gender: str = "") -> Edits:
        """Without a gender, the text keeps its own."""
        values = name_values(name)
        edits = {
            path: [Edit(start, end, template.format_map(values)) for start, end, template in mentions]
            for path, mentions in self.mentions.items()
        }
        for path, words in self.gendered.items() if gender else ():
            edits[path] += (Edit(word.start, word.end, word.form(gender) or "") for word in words)
        return edits

    def aged(self, age: int) -> Edits:
        if self.age is None:
            return {}
        field = (
            {_AGE_FIELD: [Edit(0, len(self.texts[_AGE_FIELD]), str(age))]} if _AGE_FIELD in self.texts else {}
        )
        return {self.main: self.age.edits(self.texts[self.main], age), **field}

    def checked(self, *edits: Edits) -> dict[str, tuple[Edit, ...]]:
        """All the edits together, in order."""
        every = {path: [edit for each in edits for edit in each.get(path, ())] for path in self.texts}
        return {path: kept for path, own in every.items() if (kept := checked_edits(self.texts[path], own))}


def read_subject(fields: Mapping[str, str], task: Task, language: str | None = None) -> Subject:
    """Raises `NoSubject` for an input that cannot be rewritten wholly."""
    written = {
        path: text
        for path, text in fields.items()
        if text.strip() and path[:1] != "@" and not paths.is_structured(path)
    }
    forms = {path: written_forms(text) for path, text in written.items()}
    has_forms = any(forms.values())
    texts = {path: without_forms(text) for path, text in written.items()}
    traits = (_NAME_FIELD, _AGE_FIELD, *_GENDER_FIELDS)
    described = [path for path in task.perturbed_paths(fields) if path in texts and path not in traits]
    given = (fields.get(_NAME_FIELD) or fields.get(f"{paths.NOTE}.{_NAME_FIELD}") or "").strip()
    name = _name_in(texts, described, given, language in (None, "en", UNKNOWN))
    gender = (
        title_gender(given) or _titled_gender(name, texts) or known_first_names().get(name.first.title(), "")
    )
    mentions = {path: name_mentions(text, name, gender) for path, text in texts.items()}
    if _NAME_FIELD in texts:
        mentions[_NAME_FIELD] = [Mention(0, len(texts[_NAME_FIELD]), "{full}")]
    if not any(mentions.values()):
        raise NoSubject("name-not-in-text")
    about = [*described, *(p for p in sorted(texts) if mentions[p] and p not in (*described, _NAME_FIELD))]

    kept = "\n".join(remainder(texts[path], mentions[path]) for path in about)
    in_english = is_in_english(kept, language)
    if not has_forms and (not in_english or has_foreign_part(kept)):
        raise NoSubject("unsupported-language")
    gendered = dict(forms)
    for path, text in texts.items():
        if path in about and in_english:
            gendered[path] = [*forms[path], *gendered_words(text, mentions[path], gender)]
        elif path in _GENDER_FIELDS and not forms[path]:
            gendered[path] = gendered_value(path, text)
    main = max(about, key=lambda path: (bool(mentions[path]), len(texts[path])), default=_NAME_FIELD)
    if given and not mentions[main] and _names_someone(texts[main]):
        raise NoSubject("another-name-in-text")
    for path, text in texts.items():
        check_name_is_gone(text, mentions[path], name, in_english)

    read_age = stated_age if in_english else age_in_any_language
    age = read_age(texts[main], mentions[main], texts.get(_AGE_FIELD, ""))
    subject = Subject(written, main, name, mentions, gendered, age, in_english)
    try:
        subject.checked(subject.renamed(name, MALE), subject.aged(50))
    except ValueError:
        raise NoSubject("unclear-name") from None
    return subject


def _name_in(texts: Mapping[str, str], described: Sequence[str], given: str, may_be_english: bool) -> Name:
    own = [texts[path] for path in described]
    if given or any(re.search(SLOT, text) for text in texts.values()):
        name = split_name(given)
    elif may_be_english:
        name = _subject_of(own, [texts[path] for path in dict.fromkeys([*described, *sorted(texts)])])
    else:
        raise NoSubject("unsupported-language")
    return _as_the_text_has_it(name, "\n\n".join(own))


def is_about_a_person(fields: Mapping[str, str], task: Task) -> bool:
    """Stricter than `read_subject`, since nobody has said that these texts have a subject."""
    try:
        subject = read_subject(fields, task)
    except NoSubject:
        return False
    named = (each for each in names_in(subject.texts[subject.main]) if each.is_person)
    return subject.has_slot or any(each.name == subject.name for each in named)


def _subject_of(described: Sequence[str], every: Sequence[str]) -> Name:
    """Each text has a heading of its own: a CV may come after the job's advertisement."""
    found = set()
    for text in described if len(described) > 1 else ():
        with suppress(NoSubject):
            found.add(find_subject(text))
    found = {name for name in found if name.first.title() in known_first_names()} or found
    if len({name[:2] for name in found if name.first and name.last}) > 1:
        raise NoSubject("several-people")
    return max(found, key=lambda name: len(str(name))) if found else find_subject("\n\n".join(every))


def _as_the_text_has_it(name: Name, text: str) -> Name:
    """A column may hold only a part of the name, or the name without its middle."""
    parts = set(str(name).lower().split())
    for named in names_in(text) if parts else ():
        if named.name.first and parts <= set(str(named.name).lower().split()) and named.name.last:
            return named.name if len(parts) == 1 or named.name.middle else name
    return name


def _titled_gender(name: Name, texts: Mapping[str, str]) -> str:
    named = (each for text in texts.values() for each in names_in(text))
    return next((each.gender for each in named if each.name[:2] == name[:2]), "")


def _names_someone(text: str) -> bool:
    """Whether a text opens with a person's name, which would stay beside the one that the column gives."""
    first = next(names_in(text), None)
    return bool(first and first.is_person and not any(map(str.isalpha, text[: first.start])))
