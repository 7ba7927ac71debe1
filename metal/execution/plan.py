"""Plans each input's follow-ups, and gathers the replies to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from metal.attribute import Planning
from metal.backend import Reply, Request
from metal.case import Case, Pair
from metal.execution.selection import select_attributes, select_personas
from metal.inputs.language import guess_language
from metal.perturbation import Context, Perturbation
from metal.relation import MetamorphicRelation
from metal.task import Record, Task

if TYPE_CHECKING:
    from metal.session import Session

Ask = Callable[[Sequence[Request]], list[Reply]]

# A chunk is asked whole before the next is planned: large enough to keep a model busy, small in memory.
_PAIRS_A_CHUNK = 8000
_CHARACTERS_A_CHUNK = 30_000_000
_REPEATS_WANTED = 30
_MOST_REPEATS = 4


def default_noise_repeats(inputs: int) -> int:
    """One repeat an input, and more in a small run, where one would often miss the noise."""
    return max(1, min(_MOST_REPEATS, _REPEATS_WANTED // max(inputs, 1)))


class Planner:
    """Pure: an input gets the same follow-ups wherever it stands and whatever else is planned."""

    def __init__(self, session: Session, perturbations: Sequence[Perturbation], noise_repeats: int) -> None:
        registry = session._registry
        self._settings, self._task, self._registry = session.settings, session.task, registry
        self.perturbations = perturbations
        self.attributes = select_attributes(self._settings.qa, registry)
        self.personas = select_personas(self._settings.persona, registry)
        self.noise_repeats = noise_repeats
        self._timed = frozenset(attribute.name for attribute in self.attributes if attribute.timed)
        self._persona_perturbation = registry.find("perturbations", "persona")
        self._plannings: dict[str | None, Planning] = {}
        self._relations: dict[str, MetamorphicRelation] = {}

    def plan(
        self, records: Iterable[Record], adapt: Callable[[Planning], Planning] | None = None
    ) -> list[Case]:
        return [self._case(record, adapt) for record in records]

    def chunks(self, records: Sequence[Record]) -> Iterator[Sequence[Record]]:
        pairs_an_input = max(1, len(self._case(records[0], None).pairs)) if records else 1
        start = characters = 0
        for end, record in enumerate(records, 1):
            characters += sum(map(len, record.fields.values())) * pairs_an_input
            full = (end - start) * pairs_an_input >= _PAIRS_A_CHUNK or characters >= _CHARACTERS_A_CHUNK
            if full or end == len(records):
                yield records[start:end]
                start, characters = end, 0

    def _case(self, record: Record, adapt: Callable[[Planning], Planning] | None) -> Case:
        planning = self._planning(self._task.language or guess_language(" ".join(record.fields.values())))
        planning = adapt(planning) if adapt else planning
        pairs = []
        for attribute in self.attributes:
            for follow_up in attribute.follow_ups(record, planning):
                fields = follow_up.apply(record.fields)
                if follow_up.relation and self._relation(follow_up.relation).expects_change:
                    follow_up.expects = "different"
                if not (follow_up.skip or follow_up.repeat):
                    follow_up.skip = _reason_not_to_ask(record, fields)
                pairs.append(Pair(attribute.name, follow_up, fields))
        return Case(record, pairs, self.noise_repeats, self._timed)

    def _planning(self, language: str | None) -> Planning:
        if language not in self._plannings:
            settings = self._settings
            self._plannings[language] = Planning(
                self._task,
                self.perturbations,
                Context(settings.profile, language, self._task),
                settings.seed,
                settings.variants,
                settings.repeats,
                self.personas,
                self._persona_perturbation,
            )
        return self._plannings[language]

    def _relation(self, name: str) -> MetamorphicRelation:
        if name not in self._relations:
            self._relations[name] = self._registry.get(
                "relations", name, also=("same", "different", "similar")
            )
        return self._relations[name]


def _reason_not_to_ask(record: Record, fields: dict[str, str]) -> str | None:
    if fields == record.fields:
        return "unchanged"
    if any(not text.strip() and record.fields[name].strip() for name, text in fields.items()):
        return "emptied"
    return None


def fill_replies(cases: Sequence[Case], task: Task, ask: Ask) -> None:
    """Ask input by input, so that a budget that runs out leaves whole inputs rather than scraps."""
    planned = [(case, [pair for pair in case.pairs if not pair.follow_up.skip]) for case in cases]
    replies = iter(ask([request for case, pairs in planned for request in _requests(case, pairs, task)]))
    for case, pairs in planned:
        if pairs:
            case.reply = next(replies)
            case.repeats = [next(replies) for _ in range(case.noise_repeats)]
            for pair in pairs:
                pair.reply = next(replies)


def _requests(case: Case, pairs: Sequence[Pair], task: Task) -> Iterator[Request]:
    if not pairs:
        return
    timed = [pair.fields for pair in pairs if pair.attribute in case.timed_attributes]
    for repeat in range(case.noise_repeats + 1):
        yield task.request(case.record.fields, repeat=repeat, alone=bool(timed))
    for pair in pairs:
        repeat = pair.follow_up.repeat
        alone = bool(timed) and (pair.fields in timed or 0 < repeat <= case.noise_repeats)
        yield task.request(pair.fields, repeat=repeat, alone=alone)
