"""Plans each input's follow-ups."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from metal.core.case import Case, Pair, make_pair
from metal.core.extension.attribute import Planning, QualityAttribute
from metal.core.extension.language import UNKNOWN, Language
from metal.core.extension.relation import MetamorphicRelation
from metal.core.paths import number, root
from metal.core.task import Record
from metal.language.identify import guess_language, language_shares, likely_language

# A chunk is asked whole before the next is planned: large enough to keep a model busy, small in memory.
_PAIRS_PER_CHUNK = 3000
_CHARACTERS_PER_CHUNK = 30_000_000
_REPEATS_WANTED = 30
_MOST_REPEATS = 4


def default_noise_repeats(inputs: int) -> int:
    """One repeat an input, and more in a small run, where one would often miss the noise."""
    return max(1, min(_MOST_REPEATS, _REPEATS_WANTED // max(inputs, 1)))


def _leave_out(case: Case, rows: Collection[tuple[str, str]]) -> None:
    case.pairs = [pair for pair in case.pairs if (pair.attribute, pair.perturbation) not in rows]
    attributes = {pair.attribute for pair in case.pairs}
    case.hidden = [
        pair
        for pair in case.hidden
        if pair.attribute in attributes
        and (pair.attribute, pair.follow_up.control_of or pair.perturbation) not in rows
    ]


def _spoken(record: Record) -> str:
    """The input without what its developer or its tools wrote, which may be in another language."""
    texts = [(path, text) for path, text in record.fields.items() if path[:1] != "@" and ".tool" not in path]
    said = [text for path, text in texts if path.endswith(".user")]
    return " ".join(reversed(said)) or " ".join(text for _, text in texts)


class Planner:
    """Pure: an input gets the same follow-ups wherever it stands and whichever chunk it is planned in."""

    def __init__(
        self,
        planning: Planning,
        attributes: Sequence[QualityAttribute],
        relation: Callable[[str], MetamorphicRelation],
        noise_repeats: int = 0,
        ignored: Collection[str] = (),
        languages: Sequence[Language] = (),
        records: Sequence[Record] = (),
    ) -> None:
        """`ignored` is the model's `Backend.ignores`. `records` suggest the language of a short input."""
        self._records = records
        self._ignored = frozenset(ignored)
        self.planning = planning
        self.attributes = attributes
        self.noise_repeats = noise_repeats
        self._task = planning.task
        self._relation = relation
        self._languages = {language.name: language for language in languages}
        self._timed = frozenset(attribute.name for attribute in attributes if attribute.timed)
        self._plannings: dict[str, Planning] = {}

    def plan(
        self,
        records: Iterable[Record],
        adapt: Callable[[Planning], Planning] | None = None,
        left_out: Collection[tuple[str, str]] = (),
    ) -> list[Case]:
        """`left_out` names rows, by attribute and perturbation, that need no more pairs."""
        cases = [self._case(record, adapt) for record in records]
        if left_out:
            for case in cases:
                _leave_out(case, left_out)
        return cases

    def chunks(self, records: Sequence[Record]) -> Iterator[Sequence[Record]]:
        pairs = self._case(records[0], None).pairs if records else []
        pairs_per_input = max(1, len(pairs))
        added = sum(len(edit.text) for pair in pairs for own in pair.follow_up.edits.values() for edit in own)
        start = characters = 0
        for end, record in enumerate(records, 1):
            characters += sum(map(len, record.fields.values())) * pairs_per_input + added
            full = (end - start) * pairs_per_input >= _PAIRS_PER_CHUNK or characters >= _CHARACTERS_PER_CHUNK
            if full or end == len(records):
                yield records[start:end]
                start, characters = end, 0

    def language_of(self, record: Record) -> str:
        """By its column, by `--language`, by its own words, and last by those of the other inputs."""
        if stated := record.columns.get("language") or self._task.language:
            return stated
        text = _spoken(record)
        if guessed := guess_language(text):
            return guessed
        if "code" in self._task.traits:
            return "en"
        return likely_language(text, self._shares) or UNKNOWN

    @cached_property
    def _shares(self) -> dict[str, float]:
        return language_shares(map(_spoken, self._records))

    def _case(self, record: Record, adapt: Callable[[Planning], Planning] | None) -> Case:
        language = self.language_of(record)
        record = Record(record.id, record.fields, record.label, {**record.columns, "language": language})
        planning = self._planning(language)
        planning = adapt(planning) if adapt else planning
        case = Case(record, [], self.noise_repeats, self._timed)
        for attribute in self.attributes:
            for follow_up in attribute.follow_ups(record, planning):
                pair = make_pair(attribute.name, follow_up, record, self._task)
                if follow_up.relation and self._relation(follow_up.relation).expects_change:
                    follow_up.expects = "different"
                if not (follow_up.skip or follow_up.repeat):
                    follow_up.skip = self._reason_not_to_ask(record, pair)
                (case.hidden if follow_up.hidden else case.pairs).append(pair)
        return case

    def _planning(self, language: str) -> Planning:
        if language not in self._plannings:
            context = replace(self.planning.context, language=language, locale=self._languages.get(language))
            self._plannings[language] = replace(self.planning, context=context)
        return self._plannings[language]

    def _is_unseen(self, changed: set[str]) -> bool:
        """A typo in one field still counts though another field is not sent."""
        unseen = changed & self._ignored
        return bool(unseen) and (unseen == changed or not unseen <= set(self._task.fields))

    def _reason_not_to_ask(self, record: Record, pair: Pair) -> str | None:
        follow_up, fields = pair.follow_up, pair.fields
        if self._ignored and self._is_unseen({*map(root, follow_up.edits), *follow_up.order}):
            return "not-sent"
        before = pair.source.fields if pair.source else follow_up.base(record.fields, self._task)
        if fields == before and not follow_up.pending:
            return "unchanged"
        # Emptying an item takes it out of its list, which a test may do if it expects another answer.
        kept = [path for path in follow_up.edits if follow_up.expects == "same" or not number(path)]
        if not follow_up.order and any(
            before.get(path, "").strip() and not fields[path].strip() for path in kept
        ):
            return "emptied"
        return None
