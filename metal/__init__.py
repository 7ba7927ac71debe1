"""Metamorphic testing for language models.

The public API is the names in `__all__` here, in `metal.toolkit` and in `metal.testing`. Every other
module is private and may change in any release.
"""

from typing import TYPE_CHECKING

from metal.edits import Edit
from metal.errors import IncompleteError, MetalError
from metal.hookspecs import hookimpl
from metal.lazy import lazy_attributes

# Never lazy: the decorator must take the place of the submodule that has its name.
from metal.perturbation import Context, Persona, Perturbation, perturbation

if TYPE_CHECKING:
    from metal.api import Result, run
    from metal.attribute import FollowUp, Planning, QualityAttribute
    from metal.backend import Backend, BatchBackend, CallError, ModelOptions, Reply, Request
    from metal.relation import Answer, Judgement, Judging, MetamorphicRelation
    from metal.task import Record, Task
else:
    __getattr__ = lazy_attributes(
        globals(),
        {
            "metal.api": ("Result", "run"),
            "metal.attribute": ("FollowUp", "Planning", "QualityAttribute"),
            "metal.backend": ("Backend", "BatchBackend", "CallError", "ModelOptions", "Reply", "Request"),
            "metal.relation": ("Answer", "Judgement", "Judging", "MetamorphicRelation"),
            "metal.task": ("Record", "Task"),
        },
    )

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "Backend",
    "BatchBackend",
    "CallError",
    "Context",
    "Edit",
    "FollowUp",
    "IncompleteError",
    "Judgement",
    "Judging",
    "MetalError",
    "MetamorphicRelation",
    "ModelOptions",
    "Persona",
    "Perturbation",
    "Planning",
    "QualityAttribute",
    "Record",
    "Reply",
    "Request",
    "Result",
    "Task",
    "hookimpl",
    "perturbation",
    "run",
]
