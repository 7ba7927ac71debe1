"""What must be known of a run, besides its cases, to weigh and report it. Stored in `run.json`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from metal.case import Traits
from metal.errors import MetalError
from metal.inputs.task_file import task_from_data, task_to_data
from metal.reporting.run_folder import MANIFEST, read_manifest
from metal.task import Task

KIND = "run"


@dataclass
class RunInfo:
    task: Task
    attributes: Mapping[str, Traits]
    collective_relations: frozenset[str]
    sampling: Literal["planned", "adaptive", "replayed"] = "planned"
    stopped: str | None = None
    """Why the run is incomplete, if it is."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """The first message for each kind of failed call."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The rest of `run.json`: settings, model, counts, tokens and cost."""

    @property
    def model(self) -> str:
        return str(self.facts["model"]["name"])

    @property
    def deterministic(self) -> bool:
        return bool(self.facts["model"]["deterministic"])

    @property
    def settings(self) -> Mapping[str, Any]:
        return dict(self.facts["settings"])

    def to_data(self) -> dict[str, Any]:
        return {
            **self.facts,
            "task": task_to_data(self.task),
            "attributes": {name: traits._asdict() for name, traits in self.attributes.items()},
            "collective_relations": sorted(self.collective_relations),
            "sampling": self.sampling,
            "stopped": self.stopped,
            "failures": self.failures,
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any], where: str) -> RunInfo:
        facts = {name: value for name, value in data.items() if name not in _ENVELOPE}
        try:
            info = cls(
                task_from_data(facts.pop("task"), where),
                {name: Traits(**traits) for name, traits in facts.pop("attributes").items()},
                frozenset(facts.pop("collective_relations")),
                facts.pop("sampling"),
                facts.pop("stopped"),
                facts.pop("failures"),
                facts,
            )
            _ = info.model, info.deterministic, info.settings
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise MetalError(f"{where} is damaged ({error!r}).") from error
        return info


_ENVELOPE = ("format_version", "kind", "identity", "status", "files")


def read_run_info(folder: Path) -> RunInfo:
    manifest = read_manifest(folder)
    if manifest.get("kind") == "matrix":
        raise MetalError(f"{folder} holds several runs. Name one of its subfolders.")
    if manifest.get("kind") != KIND:
        raise MetalError(f"{folder} was written by 'metal {manifest.get('kind')}', not by 'metal run'.")
    if manifest.get("status") == "running":
        raise MetalError(f"The run in {folder} has not finished. Its command resumes it.")
    return RunInfo.from_data(manifest, str(folder / MANIFEST))
