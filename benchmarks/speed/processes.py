"""Time and peak memory of a whole Python process."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

# ru_maxrss counts bytes on macOS, and kilobytes elsewhere.
RSS_UNITS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


class Finished(NamedTuple):
    seconds: float
    megabytes: float
    printed: bytes


def run_python(*arguments, cwd=None, env=None):
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, cwd=cwd, env=env) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"This command failed: python {' '.join(map(str, arguments))}")
    return Finished(seconds, usage.ru_maxrss / RSS_UNITS_PER_MEGABYTE, printed)
