import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal import MetalError
from metal.storage.csv_file import read_own_csv
from metal.support.files import remove_abandoned_drafts
from metal.toolkit import atomic_write, read_table, write_csv

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits, links and pipes")


def raw_rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def test_values_are_written_plainly():
    row = [
        None,
        1,
        1.0,
        True,
        -0.1 - 0.2,
        float("nan"),
        np.float32(0.5),
        np.int64(-3),
        np.bool_(False),
        Path("a"),
    ]
    write_csv("out.csv", "abcdefghij", [row])
    assert raw_rows("out.csv") == [["", "1", "1", "true", "-0.3", "", "0.5", "-3", "false", "a"]]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "'=1"])
def test_a_formula_is_neutralised(text):
    write_csv("out.csv", ["text"], [[text]])
    assert raw_rows("out.csv") == [["'" + text]]


def test_apostrophes_in_a_file_that_metal_did_not_write_are_text():
    Path("in.csv").write_text("id,text\n1,'=1' he typed\n2,=1\n3,'tis so\n")
    assert [row[1] for row in read_table("in.csv").rows] == ["'=1' he typed", "=1", "'tis so"]


TEXTS = st.text(st.sampled_from("'=-@\t\r\n\",; \0\ufeff#`a") | st.characters(codec="utf-8"), max_size=8)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4))
def test_every_text_comes_back_exactly(pairs):
    rows = [[str(number), *pair] for number, pair in enumerate(pairs)]
    write_csv("out.csv", ["id", "text", "output"], rows)
    assert [list(row.values()) for row in read_own_csv("out.csv")] == rows
    assert read_table("out.csv").rows == rows
    assert not any(cell.startswith(tuple("=+-@\t\r")) for row in raw_rows("out.csv") for cell in row)


def test_files_are_utf8_in_any_locale_and_take_any_string():
    script = (
        r"from metal.toolkit import write_csv; write_csv('o.csv', 'a', [['\u015a \U0001f3a7 \ud83d \0']])"
    )
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | locale, check=True)
    assert Path("o.csv").read_bytes() == "a\nŚ 🎧 \\ud83d \0\n".encode()


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else():
    def rows():
        yield ["new"]
        raise KeyboardInterrupt

    write_csv("runs/out.csv", ["text"], [["old"]])
    with pytest.raises(KeyboardInterrupt):
        write_csv("runs/out.csv", ["text"], rows())
    assert raw_rows("runs/out.csv") == [["old"]]
    assert [path.name for path in Path("runs").iterdir()] == ["out.csv"]


@posix_only
def test_a_full_disk_is_named_and_leaves_the_old_file():
    write_csv("runs/out.csv", ["text"], [["old"]])
    script = """
import resource, metal, metal.storage.csv_file as csv_file
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    csv_file.write_csv("runs/out.csv", ["text"], [["x" * 50]] * 1000)
except metal.MetalError as error:
    print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "runs/out.csv: the disk is full" in output
    assert raw_rows("runs/out.csv") == [["old"]]
    assert [path.name for path in Path("runs").iterdir()] == ["out.csv"]


@pytest.mark.parametrize(
    ("path", "message"), [("file/out.csv", "is a file, not a folder"), (".", "Cannot write")]
)
def test_a_path_that_cannot_be_written(path, message):
    Path("file").touch()
    with pytest.raises(MetalError, match=message):
        write_csv(path, ["text"], [])


@posix_only
def test_only_the_drafts_of_dead_processes_are_removed():
    script = "import os, metal.toolkit\nwith metal.toolkit.atomic_write('runs/killed.csv'): os._exit(0)"
    subprocess.run([sys.executable, "-c", script], check=True)
    with atomic_write("runs/alive.csv"):
        assert len(list(Path("runs").iterdir())) == 2
        remove_abandoned_drafts(Path("runs"))
    assert [path.name for path in Path("runs").iterdir()] == ["alive.csv"]


@posix_only
def test_a_link_and_its_targets_permissions_survive():
    Path("target").touch(mode=0o600)
    Path("link").symlink_to("target")
    with atomic_write("link", binary=True) as file:
        file.write(b"new")
    assert Path("link").is_symlink()
    assert (Path("target").read_bytes(), Path("target").stat().st_mode & 0o777) == (b"new", 0o600)


@posix_only
def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        write_csv("pipe", ["text"], [["a"]])
        assert pipe.read() == b"text\na\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n1,2\n3\n", "line 3: the file is damaged"),
        (b'a,b\n1,"2', "damaged"),
        (b"a\n\xe9\n", "no longer UTF-8"),
    ],
)
def test_a_damaged_file_of_our_own(content, message):
    Path("out.csv").write_bytes(content)
    with pytest.raises(MetalError, match=message):
        list(read_own_csv("out.csv"))
