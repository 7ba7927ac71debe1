"""One command's resources, which the workflows take apart and hand to the stages."""

from __future__ import annotations

import heapq
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self

from metal.core.case import AttributeInfo
from metal.core.extension.answer import AnswerKind, Encoder, Judging
from metal.core.extension.attribute import Planning, QualityAttribute
from metal.core.extension.backend import Ask
from metal.core.extension.judge import Judge
from metal.core.extension.perturbation import Context, Perturbation
from metal.core.extension.rule import RULES
from metal.core.reviews import REVIEWS, Reviews
from metal.core.run_info import KindInfo, ModelInfo, RunInfo
from metal.core.settings import Settings
from metal.core.task import Record, Task
from metal.evaluation.evaluator import Evaluator
from metal.evaluation.gates import check_gate_names
from metal.execution.executor import Executor
from metal.execution.responder import Responder
from metal.execution.usage import model_facts, public_settings, total_usage
from metal.inputs.records import load_records
from metal.language.identify import guess_language
from metal.planning.planner import Planner
from metal.plugin_host.judges import open_judge
from metal.plugin_host.models import ModelPool
from metal.plugin_host.personas import select_personas
from metal.plugin_host.registry import Registry
from metal.plugin_host.selection import select_attributes, select_task
from metal.plugin_host.tools import announce_tools, tools_in_use
from metal.reporting.console import Terminal
from metal.reporting.estimate import show_estimate
from metal.storage.review_file import read_reviews
from metal.storage.run_folder import RunFolder, default_folder, fingerprint, slug
from metal.support.errors import MetalError

_DISTRACTOR_POOL = 200
_INPUTS_SAMPLED = 200


class Workspace:
    """Settings that never change, and what is made from them on first use."""

    def __init__(self, given: Mapping[str, Any], parent: Workspace | None = None) -> None:
        """`given` holds the checked settings that the user has set."""
        self.given = given
        self.settings = Settings(**given)
        self._parent = parent
        self.terminal: Terminal = (
            parent.terminal
            if parent
            else Terminal(self.settings.quiet, self.settings.json, self.settings.verbose)
        )
        self._stack: ExitStack = parent._stack if parent else ExitStack()
        self.folder: RunFolder | None = None
        self._announced: list[Any] = []
        self.reading: dict[str, Any] = parent.reading if parent else {}
        """What `records` came from, for `run.json`."""
        self.relation = cache(
            lambda name: self.registry.get("relations", name, ("same", "different", "similar"))
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.terminal.progress.pause()
        self._stack.close()

    def with_settings(self, **settings: Any) -> Workspace:
        """The same command under further settings, such as a stored run's task."""
        return Workspace({**self.given, **settings}, self)

    @cached_property
    def registry(self) -> Registry:
        return self._parent.registry if self._parent else Registry(self.settings.plugin, self.terminal.warn)

    @cached_property
    def models(self) -> ModelPool:
        if self._parent:
            return self._parent.models
        return ModelPool(self.settings, self.registry, self.terminal.progress, self._stack)

    @cached_property
    def task(self) -> Task:
        return select_task(self.settings, self.registry)

    @cached_property
    def kind(self) -> AnswerKind:
        kind: AnswerKind = self.registry.get("answers", self.task.answer)
        return kind

    @cached_property
    def records(self) -> list[Record]:
        source = self.task.sample if self.settings.data is None else self.settings.data
        if source is None:
            raise MetalError(
                f"The task '{self.task.name}' has no sample inputs. Give yours with --data, "
                "or have a model write some with metal generate."
            )
        records, reading = load_records(source, self.task, self.settings)
        self.reading.update(reading)
        for warning in reading.get("warnings", ()):
            self.terminal.warn(warning)
        return records

    @cached_property
    def judge(self) -> Judge:
        def executor(spec: Any) -> Executor:
            return self.models.judge(spec, self.folder.journal if self.folder else None)

        return open_judge(self.settings, self.task, self.encoder, executor, self.terminal)

    @cached_property
    def judging(self) -> Judging:
        languages, rules = self.registry.all("languages"), self.registry.all("rules")
        return Judging(self.task, self.encoder, self.kind, self.judge, languages, rules)

    @cached_property
    def encoder(self) -> Encoder:
        from metal.backends.encoder import load_encoder

        loaded = cache(partial(load_encoder, self.settings.encoder))
        return lambda texts: loaded()(texts)

    @property
    def reviews_path(self) -> Path:
        return Path(self.settings.reviews or REVIEWS)

    @cached_property
    def reviews(self) -> Reviews:
        return self._parent.reviews if self._parent else Reviews(read_reviews(self.reviews_path))

    @property
    def only_model(self) -> Any:
        if len(self.settings.llm) != 1:
            raise MetalError("This command takes one --llm.")
        return self.settings.llm[0]

    @property
    def left_to_retry(self) -> bool:
        return any(each.policy.left_to_retry for each in self.models.executors)

    def executor(self, spec: Any) -> Executor:
        journal = self.folder.journal if self.folder else None
        if self.settings.task is not None and spec in self.settings.llm and spec not in self._announced:
            self._announced.append(spec)
            self._stack.enter_context(tools_in_use(self.task, journal))
            if tools := announce_tools(self.models.backend(spec), self.task, self.settings.dry_run):
                self.terminal.say(tools)
        return self.models.executor(spec, journal, self.is_gated)

    @property
    def is_gated(self) -> bool:
        return self.settings.fail_above is not None or bool(self.settings.gates)

    def planner(
        self,
        perturbations: Sequence[Perturbation],
        noise_repeats: int = 0,
        attributes: Sequence[QualityAttribute] = (),
        records: Sequence[Record] = (),
        ignored: Collection[str] = (),
    ) -> Planner:
        """`records` are those that perturbations may borrow from."""
        borrows = any(perturbation.scope == "input" for perturbation in perturbations)
        others = heapq.nsmallest(_DISTRACTOR_POOL, records, key=_draw) if borrows else ()
        settings, registry = self.settings, self.registry
        planning = Planning(
            self.task,
            perturbations,
            Context(settings.profile, task=self.task, others=others, kind=self.kind),
            settings.seed,
            settings.variants,
            settings.repeats,
            select_personas(settings, self.task, registry),
            registry.find("perturbations", "persona"),
            self.kind,
        )
        return Planner(
            planning,
            attributes or select_attributes(settings.qa, registry),
            self.relation,
            noise_repeats,
            ignored,
            registry.all("languages"),
            records,
        )

    def evaluator(self, attributes: Mapping[str, AttributeInfo] | None = None) -> Evaluator:
        known = {attribute.name: AttributeInfo.of(attribute) for attribute in self.registry.all("attributes")}
        return Evaluator(self.judging, self.relation, {**known, **(attributes or {})}, self.reviews)

    def responder(self, ask: Ask) -> Responder:
        return Responder(self.task, self.kind, ask)

    def run_info(self, attributes: Mapping[str, AttributeInfo], model: ModelInfo) -> RunInfo:
        collective = frozenset(item.name for item in self.registry.all("relations") if item.collective)
        kind = KindInfo.of(self.kind)
        info = RunInfo(self.task, attributes, collective, kind, model, public_settings(self.settings))
        info.by = self._slices()
        return info

    def _slices(self) -> list[str]:
        """Inputs in several languages get results by language without being asked."""
        if self.settings.by and self.settings.until_sure:
            raise MetalError(
                "--until-sure could stop before it has seen each value, so it does not go with --by."
            )
        languages = {record.columns.get("language") for record in vars(self).get("records", ())} - {None, ""}
        by_language = len(languages) > 1 or self._translated_into() or self.settings.equivalent
        return list(dict.fromkeys([*self.settings.by, *(["language"] if by_language else [])]))

    def check_gate_names(self, also: Iterable[str] = ()) -> None:
        attributes = self.registry.all("attributes")
        named = (*attributes, *self.registry.all("perturbations"), *self.registry.all("rules"))
        names = [*(item.name for item in named), RULES]
        # A gate on `A+B` is known if its parts are.
        parts = [part for name in self.settings.gates for part in name.split("+")]
        check_gate_names(parts, [*names, *(row for each in attributes for row in each.rows), *also])

    def check_judge(self, records: Sequence[Record]) -> None:
        """A run that nobody could judge should cost nothing."""
        if self.settings.dry_run or not (self.kind.needs_judge and records):
            return
        languages = Counter(
            record.columns.get("language") or self.task.language or guess_language(record.text)
            for record in records[:_INPUTS_SAMPLED]
        )
        # A stray input is no reason to stop: its language's model is fetched if it is ever needed.
        usual = [
            language for language, count in languages.items() if language and 10 * count >= languages.total()
        ]
        languages_met: list[str | None] = [*usual, *self._translated_into()]
        for language in languages_met or [None]:
            self.judge.check(language)

    def _translated_into(self) -> list[str]:
        return re.findall(r"translate:([\w-]+)", " ".join(map(str, self.settings.perturb)))

    def claim(
        self, kind: str, name: str, identity: Any, files: Sequence[str], asks: bool = False
    ) -> RunFolder:
        """Hold `--out`, or a folder under `outputs/` whose name starts with `name`.

        `asks` says that the folder will be the only record of replies that a new run asks afresh.
        """
        settings = self.settings
        digest = fingerprint(identity)
        keep_finished = settings.no_cache or any(map(callable, settings.llm))
        if asks:
            keep_finished = any(self.models.asks_afresh(spec, self.is_gated) for spec in settings.llm)
        path = Path(settings.out) if settings.out else default_folder(slug(name), digest, keep_finished)
        return self.hold(RunFolder(path, kind, digest, files, settings.overwrite, self.terminal.warn))

    def hold(self, folder: RunFolder) -> RunFolder:
        self.folder = folder
        self._stack.callback(folder.release)
        return folder

    def finish(self, facts: Mapping[str, Any], complete: bool = True) -> None:
        if self.folder is None:
            raise RuntimeError("call folder() before finish()")
        used = [model_facts(executor) for executor in self.models.executors]
        manifest = {"settings": public_settings(self.settings), **(used[0] if used else {}), **facts}
        if self.reading:
            manifest = {"data": self.reading, **manifest}
        self.show_reading()
        self.folder.finish(manifest, complete and not self.left_to_retry)

    def show_reading(self) -> None:
        if self.reading:
            self.terminal.say(self.reading["summary"])

    def show_estimate(self, rechecks: bool = True) -> None:
        self.show_reading()
        executors = self.models.executors
        models = {executor.label: total_usage([executor]) for executor in executors}
        noisy = not all(executor.backend.deterministic for executor in executors)
        show_estimate(self.terminal, models, total_usage(executors), self.settings, rechecks and noisy)


def _draw(record: Record) -> tuple[int, str]:
    return zlib.crc32(record.text.encode(errors="replace")), record.text
