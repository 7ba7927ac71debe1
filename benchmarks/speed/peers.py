"""The tools that benchmarks compare with, each in a virtual environment of its own."""

import subprocess
import sys
from pathlib import Path

TOOLS = Path(__file__).parents[2] / ".tools"


def peer(package, *companions):
    """The Python that has this package, installed on first use, and the package's name and version."""
    folder = TOOLS / package
    python, ready = folder / "bin" / "python", folder / ".ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", package, *companions]
        subprocess.run(install, check=True, stdout=sys.stderr)
        ready.touch()
    ask_version = f"from importlib.metadata import version; print(version({package!r}))"
    return python, f"{package} {subprocess.check_output([python, '-c', ask_version], text=True).strip()}"
