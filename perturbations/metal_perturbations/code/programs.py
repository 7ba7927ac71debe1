"""MuCS's four code operators. A program still compiles, and returns and outputs what it did."""

from __future__ import annotations

import re
from functools import partial
from random import Random
from typing import TYPE_CHECKING

from metal import Context, Edit
from metal_perturbations.code.source import COMMENTS, Program, enclosing, parse, walk
from metal_perturbations.editing import define, insert, shuffled
from metal_perturbations.text.tokens import word_set

if TYPE_CHECKING:
    from tree_sitter import Node

_NAMES = ("temp", "marker", "unused", "spare", "extra", "note", "probe", "dummy")
_MESSAGES = ("checkpoint", "step", "trace", "debug", "reached", "marker")
_READS_OWN_VARIABLES = r"\b(?:locals|globals|vars|dir)\(\s*\)"
_OVERLOADS_OPERATORS = r"\bdef __(?!init__|repr__|str__)\w+__"
_JAVA_PURE = word_set(
    """identifier this true false null_literal character_literal string_literal string_fragment
    escape_sequence decimal_integer_literal hex_integer_literal octal_integer_literal binary_integer_literal
    decimal_floating_point_literal binary_expression unary_expression ternary_expression cast_expression
    parenthesized_expression field_access array_access integral_type floating_point_type type_identifier"""
)
_PYTHON_VALUES = word_set(
    """identifier integer float true false none string string_start string_content string_end
    escape_sequence list tuple dictionary pair parenthesized_expression"""
)
_PYTHON_OPERATORS = word_set("unary_operator binary_operator")

_PROGRAM = "Java or Python that parses"
_define = partial(define, "default", "paper", "code", suits=("code",), family="added statements")
_code_operator = _define(needs=f"{_PROGRAM}, with room for a statement")


def _statements(block: Node) -> list[Node]:
    return [child for child in block.named_children if child.type not in COMMENTS]


def _java_places(program: Program) -> list[Node]:
    """Statements to insert before, since the place after one may be unreachable, and empty blocks."""
    places: list[Node] = []
    for block in program.of_type("block", "constructor_body"):
        statements = _statements(block)
        if statements and statements[0].type == "explicit_constructor_invocation":
            places += statements[1:] or block.children[-1:]
        else:
            places += statements or block.children[-1:]
    return places


def _python_places(program: Program) -> list[Node]:
    """Statements that start a line, outside class bodies and after docstrings and future imports."""
    places: list[Node] = []
    for block in program.of_type("module", "block"):
        scope = enclosing(block, "class_definition", "function_definition")
        statements = _statements(block)
        if (scope and scope.type == "class_definition") or not statements:
            continue
        if re.match(r"""[(\s]*[rRuU]?["']""", program.source(statements[0])):
            statements = statements[1:]
        places += (
            statement
            for statement in statements
            if statement.type not in ("future_import_statement", "case_clause")
            and program.indent(statement) is not None
        )
    return places


def _places(program: Program) -> list[Node]:
    return _java_places(program) if program.language == "java" else _python_places(program)


def _before(program: Program, place: Node, lines: list[str]) -> list[Edit]:
    start, indent = program.span(place)[0], program.indent(place)
    if indent is None:
        return [insert(start, " ".join(line.strip() for line in lines) + " ")]
    return [insert(start, "".join(line + program.newline + indent for line in lines))]


def _add(text: str, rng: Random, java: list[str], python: list[str]) -> list[Edit]:
    program = parse(text)
    if program is None or not (places := _places(program)):
        return []
    return _before(program, rng.choice(places), java if program.language == "java" else python)


def _fresh_name(text: str, rng: Random) -> str:
    name = f"{rng.choice(_NAMES)}{rng.randrange(100)}"
    while name in text:
        name += str(rng.randrange(10))
    return name


@_code_operator
def add_print(text: str, rng: Random, context: Context) -> list[Edit]:
    """Print a random message to standard error."""
    message = f"{rng.choice(_MESSAGES)} {rng.randrange(1000)}"
    system = "java.lang.System" if re.search(r"\bSystem\b(?!\s*\.)", text) else "System"
    python = f'print("{message}", file=__import__("sys").stderr)'
    if re.search(r"\bprint\b(?!\()|\bdef print\b", text):
        python = f'__import__("sys").stderr.write("{message}\\n")'
    return _add(text, rng, [f'{system}.err.println("{message}");'], [python])


@_code_operator
def add_variable(text: str, rng: Random, context: Context) -> list[Edit]:
    """Declare a variable that nothing reads."""
    if re.search(_READS_OWN_VARIABLES, text):
        return []
    assignment = f"{_fresh_name(text, rng)} = {rng.randrange(100)}"
    return _add(text, rng, [f"int {assignment};"], [assignment])


@_code_operator
def add_dead_branch(text: str, rng: Random, context: Context) -> list[Edit]:
    """Add a conditional whose body never runs."""
    step = "\t" if "\n\t" in text else "    "
    assignment = f"{_fresh_name(text, rng)} = {rng.randrange(100)}"
    return _add(
        text, rng, ["if (false) {", f"{step}int {assignment};", "}"], ["if False:", step + assignment]
    )


def _names(program: Program, root: Node) -> set[str]:
    return {program.source(node) for node in walk(root) if node.type == "identifier"}


def _assigned_once(program: Program) -> set[str]:
    """Java names that are final, or that a lambda, inner class or `try` needs to be as good as final."""
    names: set[str] = set()
    for node in program.nodes:
        if node.type in ("lambda_expression", "resource_specification", "guard") or (
            node.type == "class_body" and enclosing(node, "block", "constructor_body")
        ):
            names |= _names(program, node)
        elif node.type == "modifiers" and "final" in program.source(node).split() and node.parent:
            for declarator in node.parent.children_by_field_name("declarator"):
                names |= _names(program, declarator.named_children[0])
    return names


def _java_repeat(program: Program, statement: Node, fixed: set[str]) -> str | None:
    """The assignment in a statement, if a second run of it compiles and changes nothing."""
    if statement.type == "local_variable_declaration":
        parts = statement.children_by_field_name("declarator")
        target, value = parts[-1].child_by_field_name("name"), parts[-1].child_by_field_name("value")
    elif statement.type == "expression_statement":
        assignment = statement.named_children[0]
        operator = assignment.child_by_field_name("operator")
        if operator is None or operator.type != "=":
            return None
        target, value = assignment.child_by_field_name("left"), assignment.child_by_field_name("right")
        # A constructor without its class may be setting a final field.
        if program.offset and enclosing(statement, "constructor_body"):
            return None
    else:
        return None
    if target is None or value is None:
        return None
    nodes = [*walk(target), *walk(value)]
    if any(node.type not in _JAVA_PURE for node in nodes):
        return None
    left, right = program.source(target), program.source(value)
    if target.type == "array_access":
        # Another array may be the same one under another name.
        safe = sum(node.type == "array_access" for node in nodes) == 1
    else:
        name = left.rpartition(".")[2].strip()
        uses = sum(program.source(node) == name for node in nodes if node.type == "identifier")
        safe = name not in fixed and (uses == 1 or left == f"this.{right}")
    return f"{left} = {right};" if safe else None


def _python_repeats(program: Program, statement: Node) -> bool:
    parts = statement.named_children
    if statement.type != "expression_statement" or parts[0].type != "assignment":
        return False
    target, value = parts[0].child_by_field_name("left"), parts[0].child_by_field_name("right")
    if target is None or value is None or target.type != "identifier" or parts[0].child_by_field_name("type"):
        return False
    allowed = _PYTHON_VALUES
    if not re.search(_OVERLOADS_OPERATORS, program.text):
        allowed |= _PYTHON_OPERATORS
    pure = all(node.type in allowed for node in walk(value))
    return pure and program.source(target) not in _names(program, value)


@_define(needs=f"{_PROGRAM}, with an assignment that is safe to repeat")
def repeat_assignment(text: str, rng: Random, context: Context) -> list[Edit]:
    """Repeat an assignment that is safe to run twice."""
    program = parse(text)
    if program is None:
        return []
    fixed = _assigned_once(program)
    for statement in shuffled(_places(program), rng):
        if program.language == "python":
            if _python_repeats(program, statement):
                return _before(program, statement, [program.source(statement)])
        elif again := _java_repeat(program, statement, fixed):
            indent = program.indent(statement)
            gap = " " if indent is None else program.newline + indent
            return [insert(program.span(statement)[1], gap + again)]
    return []
