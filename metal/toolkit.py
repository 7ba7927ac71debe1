"""The public API for plugins that do more than offer a perturbation, task or back end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from metal.lazy import lazy_attributes

if TYPE_CHECKING:
    from metal.case import Pair
    from metal.cli.options import command
    from metal.edits import apply_edits, derive_edits
    from metal.errors import require, suggest
    from metal.evaluation.reading import match_label, read_answer
    from metal.files import atomic_write
    from metal.hookspecs import Cluster, ExtensionPoint
    from metal.inputs.language import guess_language
    from metal.inputs.records import read_records
    from metal.inputs.table import Table, read_table
    from metal.inputs.task_file import load_task
    from metal.relation import Encoder
    from metal.reporting.csv_file import write_csv
    from metal.reporting.page import Chart, Section, Series, write_page
    from metal.scheduler import Candidate, Scheduler, Search
    from metal.session import Session
    from metal.text import graphemes, sentence_spans

__all__ = [
    "Candidate",
    "Chart",
    "Cluster",
    "Encoder",
    "ExtensionPoint",
    "Pair",
    "Scheduler",
    "Search",
    "Section",
    "Series",
    "Session",
    "Table",
    "apply_edits",
    "atomic_write",
    "command",
    "derive_edits",
    "graphemes",
    "guess_language",
    "load_task",
    "match_label",
    "read_answer",
    "read_records",
    "read_table",
    "require",
    "sentence_spans",
    "suggest",
    "write_csv",
    "write_page",
]

if not TYPE_CHECKING:
    __getattr__ = lazy_attributes(
        globals(),
        {
            "metal.cli.options": ("command",),
            "metal.edits": ("apply_edits", "derive_edits"),
            "metal.errors": ("require", "suggest"),
            "metal.case": ("Pair",),
            "metal.evaluation.reading": ("match_label", "read_answer"),
            "metal.files": ("atomic_write",),
            "metal.hookspecs": ("Cluster", "ExtensionPoint"),
            "metal.inputs.language": ("guess_language",),
            "metal.inputs.records": ("read_records",),
            "metal.inputs.table": ("Table", "read_table"),
            "metal.inputs.task_file": ("load_task",),
            "metal.relation": ("Encoder",),
            "metal.reporting.csv_file": ("write_csv",),
            "metal.reporting.page": ("Chart", "Section", "Series", "write_page"),
            "metal.scheduler": ("Candidate", "Scheduler", "Search"),
            "metal.session": ("Session",),
            "metal.text": ("graphemes", "sentence_spans"),
        },
    )
