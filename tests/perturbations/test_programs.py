"""The code operators, checked by compiling and running what they make."""

import io
import shutil
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from tests.support.catalogue import results

OPERATORS = ["add-print", "add-variable", "add-dead-branch", "repeat-assignment"]
JAVA = """import java.util.function.IntSupplier;
public class Main {
    final int fixed;
    int calls;
    Main() { this(2); }
    Main(int fixed) { super(); this.fixed = fixed; }
    int next() { return ++calls; }
    static int sign(int x) { if (x < 0) return -1; else return 1; }
    static void nothing() {}
    public static void main(String[] args) {
        String word = "größe"; // Not ASCII.
        final int limit = 3;
        int captured = 4, total = 0;
        int late;
        late = 5;
        IntSupplier sum = () -> captured + late;
        int[] a = {1, 0, 2}, alias = a;
        Main main = new Main();
        outer:
        for (int i = 0; i < limit; i++) {
            total = total + i;
            total += 2;
            int drawn = main.next();
            a[a[0]] = i;
            a[2] = alias[2] + 1;
            int step = total++;
            switch (i) { case 0: continue outer; default: total = total * 2 + drawn + step; }
            while (true) { break; }
        }
        int copy = total;
        System.out.println(word.length() + " " + copy + " " + a[2] + sum.getAsInt() + sign(main.fixed));
    }
}
"""
PYTHON = '''#!/usr/bin/env python
"""Größe."""
from __future__ import annotations
import enum

class Colour(enum.Enum):
    RED = 1
    if True:
        BLUE = 2

def count(items):
    """Doc."""
    total = 0
    for item in items:
        total = total + item
        total += 1
        if item: continue
    else:
        done = True
    match total:
        case 0:
            pass
        case _:
            last = items.pop()
    return total, done, last, items

numbers = iter([1, 2, 3, 4])
first = next(numbers)
found = 2 in numbers
shown = f"{next(numbers)}"
a, b = 1, 2
a, b = b, a
text = """one
two"""
c = 1; \\
d = 2
print(count([1, 2]), list(Colour), count.__doc__, __doc__, first, found, shown, a, text, c, d)
'''


def output_of(source):
    with redirect_stdout(io.StringIO()) as output:
        exec(compile(source, "mutant", "exec"), {"__name__": __name__})
    return output.getvalue()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", OPERATORS)
def test_python_prints_the_same(name, newline):
    mutants = results(name, PYTHON.replace("\n", newline), seeds=120)
    assert len(mutants) > 2
    assert {output_of(mutant) for mutant in mutants} == {output_of(PYTHON)}


def test_a_shadowed_print_is_not_called():
    source = "import sys\ndef f(print):\n    return print\nsys.stdout.write(f('x'))\n"
    assert {output_of(mutant) for mutant in results("add-print", source)} == {"x"}


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_java_compiles_and_prints_the_same():
    sources = [JAVA]
    for name in OPERATORS:
        mutants = sorted(results(name, JAVA, seeds=60))
        assert len(mutants) > 1
        sources += mutants
    for number, source in enumerate(sources):
        Path(f"Main{number}.java").write_text(source.replace("Main", f"Main{number}"), encoding="utf-8")
    calls = "".join(f"Main{number}.main(args);" for number in range(len(sources)))
    Path("All.java").write_text(f"class All {{ public static void main(String[] args) {{ {calls} }} }}")
    subprocess.run(["javac", "-encoding", "UTF-8", "All.java"], check=True)
    run = subprocess.run(["java", "-cp", ".", "All"], check=True, capture_output=True, text=True)
    lines = run.stdout.splitlines()
    assert lines == lines[:1] * len(sources)


@pytest.mark.parametrize(
    "member",
    ["    public int f(int x) {\n        return x;\n    }", "public Box(int x) {\n  this.x = x;\n}"],
)
def test_bare_java_members_are_recognised(member):
    found = results("add-print", member)
    assert found
    assert all("System.err.println" in changed for changed in found)


@pytest.mark.parametrize("name", OPERATORS)
def test_what_does_not_parse_is_left_alone(name):
    assert results(name, "This isn't { a program") == set()
