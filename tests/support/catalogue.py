"""Short ways to draw from the catalogue."""

import metal
from metal.toolkit import apply_edits
from metal_perturbations import metal_perturbations

EVERY = {perturbation.name: perturbation for perturbation in metal_perturbations()}
BY_NAME = {name: perturbation for name, perturbation in EVERY.items() if perturbation.scope == "text"}
"""Those that edit one text."""


def task(*traits, **settings):
    return metal.Task("example", "{text}", traits=traits, **settings)


def results(name, text, *, seeds=20, **context):
    """Every distinct text that the seeds give."""
    return {
        apply_edits(text, edits)
        for seed in range(seeds)
        for edits in BY_NAME[name].variants(text, 1, seed, metal.Context(**context))
    }
