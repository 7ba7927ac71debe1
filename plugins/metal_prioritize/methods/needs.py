"""What several methods need of a pool, each as the reason to give when it is missing."""

from __future__ import annotations

from metal_prioritize.prioritizer import Pool


def lacks_classes(pool: Pool) -> str | None:
    return None if pool.classes else "it needs class probabilities, and this task's answers are free text"


def lacks_texts(pool: Pool) -> str | None:
    return "it needs each input's text, in a 'text' column" if pool.texts is None else None
