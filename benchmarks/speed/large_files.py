"""The memory of `metal run --limit 5` on 94 MB of rows in each format, and of refusing a file past a limit.

python -m benchmarks.speed.large_files
"""

import io
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd

from benchmarks.tables import print_table
from metal.inputs.formats import limits

ROWS = 295_000
# A child's ru_maxrss starts at its parent's, so the child reports its own peak.
RUN = """
import atexit
from metal.cli.main import start

atexit.register(lambda: print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]))
start()
"""


def excel_workbook(texts):
    """A column of texts as Excel saves it: cells that refer to a table of shared strings."""
    texts = ["text", *texts]
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    rows = "".join(f'<row r="{n + 1}"><c r="A{n + 1}" t="s"><v>{n}</v></c></row>' for n in range(len(texts)))
    openpyxl.Workbook().save(empty := io.BytesIO())
    with zipfile.ZipFile(empty) as source:
        parts = {name: source.read(name).decode() for name in source.namelist()}
    parts["xl/worksheets/sheet1.xml"] = (
        f'<worksheet {main}><dimension ref="A1:A{len(texts)}"/><sheetData>{rows}</sheetData></worksheet>'
    )
    parts["xl/sharedStrings.xml"] = f"<sst {main}>{''.join(f'<si><t>{t}</t></si>' for t in texts)}</sst>"
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
        "</Types>", f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    )
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return saved.getvalue()


def otlp_export(conversations=9_000, calls=4):
    """Each call of a conversation repeats the turns before it."""
    spans = []
    for number in range(conversations):
        turns = []
        for call in range(calls):
            for role in ("user", "assistant"):
                text = f"Turn {len(turns)} of chat {number} in the café. " + "It was quite good. " * 19
                turns.append({"role": role, "parts": [{"type": "text", "content": text}]})
            attributes = {
                "gen_ai.operation.name": "chat",
                "gen_ai.input.messages": json.dumps(turns[:-1]),
                "gen_ai.output.messages": json.dumps(turns[-1:]),
            }
            pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
            spans.append({"name": "chat", "traceId": f"t{number}", "spanId": f"s{call}", "attributes": pairs})
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def files():
    """Each file's name and content, without compression, and whether to read it with `--limit 5`."""
    texts = [f"Review {n} of the café. " + "It was quite good. " * 15 for n in range(ROWS)]
    frame = pd.DataFrame({"id": range(ROWS), "text": texts})
    yield "one-row.csv", b"text\nIt was quite good.\n", True
    yield (
        "rows.csv",
        (as_csv := "".join(["id,text\n", *map("{},{}\n".format, frame.id, texts)])).encode(),
        True,
    )
    yield "rows.tsv", as_csv.replace(",", "\t").encode(), True
    yield "lines.txt", "\n".join(texts).encode(), True
    yield "rows.jsonl", frame.to_json(orient="records", lines=True).encode(), True
    yield "rows.json", frame.to_json(orient="records").encode(), True
    yield "wrapped.json", json.dumps({"data": frame.to_dict("records")}).encode(), True
    yield "columns.json", frame.to_json().encode(), True
    yield "rows.parquet", frame.to_parquet(compression=None), True
    yield "rows.xlsx", excel_workbook(texts), True
    yield "traces.json", (export := otlp_export()), True
    yield "traces-without-a-limit.json", export, False
    yield "too-many-rows.csv", b"text\n" + b"It was very good.\n" * (limits.ROWS + 200_000), False


def measured(path, limited):
    task = ["chat", "--perturb", "uppercase"] if path.name.startswith("traces") else ["sentiment"]
    command = ["run", "--task", *task, "--llm", "python:builtins:repr", "--data", path, "--dry-run"]
    done = subprocess.run(
        [sys.executable, "-c", RUN, *command, *(["--limit", "5"] if limited else [])],
        capture_output=True,
        text=True,
    )
    outcome = {0: "read", 2: "refused"}[done.returncode]
    return [path.name, round(path.stat().st_size / 1e6), outcome, round(int(done.stdout.split()[-1]) / 1024)]


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, content, limited in files():
            (path := Path(folder, name)).write_bytes(content)
            rows.append(measured(path, limited))
            path.unlink()
        with (path := Path(folder, "too-large.csv")).open("wb") as file:
            file.truncate(limits.FILE_BYTES + 1)
        rows.append(measured(path, limited=False))
    print_table(["file", "MB", "outcome", "peak MB"], rows)


if __name__ == "__main__":
    main()
