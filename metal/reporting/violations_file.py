"""`violations.csv`: every violation, the gravest first and the flaky last."""

from __future__ import annotations

import pickle
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from metal.core.case import Case
from metal.core.extension.backend import reply_text
from metal.core.run_info import RunInfo
from metal.evaluation.severity import severity
from metal.storage.csv_file import write_csv

VIOLATION_COLUMNS = (
    "input_id attribute perturbation variant severity fragile input perturbed_input answer perturbed_answer "
    "output perturbed_output reason changed_fields detail confirmation review"
).split()


@contextmanager
def violation_writer(folder: Path, info: RunInfo) -> Iterator[Callable[[Case], None]]:
    """The rows wait in a temporary file until all are known, so only their places are held in memory."""
    places: dict[float, array[int]] = defaultdict(lambda: array("q"))
    with tempfile.TemporaryFile() as spool:

        def write(case: Case) -> None:
            for pair in case.pairs:
                if (
                    pair.verdict == "violated"
                    and pair.perturbation != info.attributes[pair.attribute].control
                ):
                    gravity, first = severity(case, pair, info), case.source_of(pair)
                    names = (case.record.id, pair.attribute, pair.perturbation, pair.follow_up.variant)
                    texts = (first.perturbed_input, pair.perturbed_input, first.answer, pair.answer)
                    outputs = (reply_text(first.reply), reply_text(pair.reply))
                    remarks = (
                        pair.reason,
                        ";".join(pair.changed_fields),
                        pair.detail,
                        pair.confirmation,
                        pair.review,
                    )
                    places[gravity - (pair.confirmation == "flaky")].append(spool.tell())
                    pickle.dump((*names, gravity, case.is_fragile, *texts, *outputs, *remarks), spool)

        def rows() -> Iterator[tuple[object, ...]]:
            for gravity in sorted(places, reverse=True):
                for place in places[gravity]:
                    spool.seek(place)
                    yield pickle.load(spool)

        yield write
        write_csv(folder / "violations.csv", VIOLATION_COLUMNS, rows())
