"""The memory that `--limit 5` takes on files of about 94 MB, beside reading each whole.

python -m benchmarks.large_files
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.tables import print_table

ROWS = 300_000
READ = """
import sys
from metal.toolkit import Session

with Session(task="sentiment", data=sys.argv[1], limit=int(sys.argv[2]) or None) as session:
    session.records
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def write_files(folder):
    rows = [{"id": n, "text": f"Review {n} of the café. " + "It was quite good. " * 15} for n in range(ROWS)]
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["id", "text"])
        writer.writeheader()
        writer.writerows(rows)
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "a.json").write_text(json.dumps({"data": rows}))
    (folder / "small.csv").write_text("text\nIt was quite good.\n")


def peak_mb(path, limit):
    return round(int(subprocess.check_output([sys.executable, "-c", READ, path, str(limit)])) / 1024)


def main():
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name))
        rows = [
            [path.name, round(path.stat().st_size / 1e6), peak_mb(path, 5), peak_mb(path, 0)]
            for path in sorted(Path(name).iterdir())
        ]
    print_table(["file", "MB", "peak MB with --limit 5", "peak MB without"], rows)


if __name__ == "__main__":
    main()
