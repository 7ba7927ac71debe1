"""Folders of formats 1 and 2, whose run.json has no examples."""

from __future__ import annotations

import html
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from metal import toolkit

_FIRST_PAGE = "report-before-upgrade.html"
_EXAMPLES = 25


def with_examples(folder: Path, facts: Mapping[str, Any]) -> dict[str, Any]:
    texts = {row["id"]: row.get("text", "") for row in _rows(folder / "probabilities.csv")[::-1]}
    texts = _texts_on_the_page(folder) | texts
    unlabelled = _rows(folder / "ranking.csv")[facts["handed_back"]["labels"] : facts["inputs"]]
    suspects = [
        {**row, "score": float(row["score"]), "text": texts.get(row["id"], ""), "label": ""}
        for row in unlabelled[:_EXAMPLES]
    ]
    wrong = [{"rank": None, "score": None, **row} for row in _rows(folder / "faults.csv")[:_EXAMPLES]]
    return {
        **facts,
        "suspects": suspects,
        "wrong": wrong,
        "task": facts["settings"]["task"],
        "sheet_rows": min(facts["options"]["budget"] or 0, len(unlabelled)),
        "sheet_labels": facts["classes"] or ["right", "wrong"],
        "all_alike": False,
        "histograms": [],
    }


def _rows(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        return []
    table = toolkit.read_table(path, ["predicted"])
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def _texts_on_the_page(folder: Path) -> dict[str, str]:
    """The page may be the only record of the texts, and is that of the histograms, so a copy is kept."""
    page, kept = folder / "report.html", folder / _FIRST_PAGE
    if not kept.is_file():
        if not (page.is_file() and b"<h2>Label these first" in page.read_bytes()):
            return {}
        shutil.copy2(page, kept)
    table = (
        kept.read_text("utf-8", "replace").partition("<h2>Label these first")[2].partition("</section>")[0]
    )
    rows = (re.findall(r"(?s)<td.*?>(.*?)</td>", row) for row in table.split("</tr>"))
    cells = ([html.unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in rows if len(row) == 5)
    return {id: text for _, id, _, _, text in cells}
