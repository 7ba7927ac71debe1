"""The options that commands share, and the decorator that gives a command its session."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, redirect_stdout
from typing import Any

import click
from click.core import ParameterSource

from metal.errors import IncompleteError

_SUGGESTS = {"task": "tasks", "perturb": "perturbations", "qa": "attributes", "strategy": "schedulers"}


def _flag(help: str) -> dict[str, Any]:
    return {"is_flag": True, "help": help}


def _value(metavar: str, help: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, **more}


def _many(metavar: str, help: str, **more: Any) -> dict[str, Any]:
    return _value(metavar, help, multiple=True, **more)


_OPTIONS: dict[str, dict[str, Any]] = {
    "task": _value("NAME|FILE.toml", "What the model is asked; see metal list tasks."),
    "data": _value(
        "FILE", "Your inputs: CSV, TSV, JSON, JSONL, xlsx, Parquet, text, or - for stdin.", type=click.Path()
    ),
    "column": _many("[FIELD=]NAME", "The column that holds the text, or one field of the task."),
    "limit": _value("N", "Use only the first N inputs.", type=int),
    "language": _value("CODE", "The inputs' language, such as de. Default: guessed for each input."),
    "llm": _many(
        "SPEC",
        "local (default), gpt, gemini, llama, or openai:, gemini:, hf:, llamacpp:, python: and a name.",
    ),
    "base_url": _value("URL", "The address of a compatible server."),
    "param": _many("KEY=VALUE", "A model parameter, such as temperature=0.7. KEY= leaves one out."),
    "price": _value("IN,OUT", "Dollars for a million input and a million output tokens."),
    "timeout": _value("SECONDS", "The time limit for one attempt. Default: 120.", type=float),
    "retries": _value(
        "N", "Retries for a failed call, twice as many for a rate limit. Default: 8.", type=int
    ),
    "concurrency": _value("N", "Calls at once. Default: what the endpoint proves to take.", type=int),
    "cluster": _value("ADDRESS", "Spread the calls over a dask cluster; 'local' starts one."),
    "no_cache": _flag("Ask afresh, and leave the shared reply cache alone."),
    "dry_run": _flag("Show calls, tokens and cost without sending anything."),
    "max_calls": _value("N", "Send at most N calls, retries included.", type=int),
    "max_cost": _value("USD", "Spend at most this much.", type=float),
    "qa": _many("A,B", "robustness (default), fairness, non-determinism, efficiency, or all."),
    "perturb": _many("A,B", "Perturbations, groups of them, or all; see metal list perturbations."),
    "perturb_with": _many("SPEC", "Have this model write the perturbations; 'self' is the model under test."),
    "persona": _many("A,B|AXIS=PHRASE", "Fairness groups or axes, or your own: 'religion=a Buddhist'."),
    "profile": _value("gentle|paper", "gentle (default) keeps texts readable; paper uses METAL's rates."),
    "variants": _value("N", "Follow-ups for each input and perturbation. Default: 1.", type=int),
    "repeats": _value("N", "Times each input is asked for non-determinism. Default: 5.", type=int),
    "noise_repeats": _value(
        "N", "Repeats of each input for the noise floor. Default: 1, more in a small run.", type=int
    ),
    "seed": _value("N", "Seeds every random choice. Default: 0.", type=int),
    "strategy": _value("NAME", "Spend --max-calls on the pairs likeliest to violate: auto."),
    "encoder": _value("MODEL", "The sentence encoder for free text: a hub name or a folder."),
    "threshold": _many("NAME=VALUE", "Override a relation's threshold, or bound latency or tokens."),
    "confirm": _flag("Ask each violation again, and mark it confirmed or flaky."),
    "shrink": _flag("Reduce each violation to the fewest edits that cause it."),
    "shrink_calls": _value("N", "The calls that shrinking may use. Default: 2000.", type=int),
    "fail_above": _value("RATE", "Exit 1 if a rate above the noise exceeds this, such as 0.05 or 5%."),
    "out": _value("DIR", "Where the results go. Default: a folder under outputs/.", type=click.Path()),
    "overwrite": _flag("Replace a different run that --out holds."),
    "plugin": _many("FILE.py", "Load a plugin from a file.", type=click.Path()),
    "config": _value(
        "FILE", "Settings. Default: metal.toml, or [tool.metal] in pyproject.toml.", type=click.Path()
    ),
    "json": _flag("Print the result as JSON."),
    "quiet": _flag("Print only warnings and errors."),
}

INPUTS = ("task", "data", "column", "limit")
MODEL = (
    *("llm", "base_url", "param", "price", "timeout", "retries", "concurrency", "cluster", "no_cache"),
    *("dry_run", "max_calls", "max_cost"),
)
OUTPUT = ("out", "overwrite")
BASICS = ("plugin", "config", "json", "quiet")

Decorator = Callable[[Callable[..., Any]], click.Command]


def command(name: str | None = None, **attributes: Any) -> Decorator:
    """Make a subcommand that takes the options for inputs, models and output that `metal run` takes.

    The function gets a `Session` and then its own options. It may return an exit code.
    """
    return session_command((*INPUTS, *MODEL, "encoder", "seed", *OUTPUT, *BASICS), name, **attributes)


def session_command(
    shared: Sequence[str], name: str | None = None, ignored_in_config: Sequence[str] = (), **attributes: Any
) -> Decorator:
    def build(function: Callable[..., Any]) -> click.Command:
        @functools.wraps(function)
        def callback(**values: Any) -> None:
            from metal.inputs.config import read_config
            from metal.session import DryRunFinished, Session

            context = click.get_current_context()
            flags = {key: values.pop(key) for key in settings}
            given = {
                k: v for k, v in flags.items() if context.get_parameter_source(k) != ParameterSource.DEFAULT
            }
            config = read_config(given.pop("config", None))
            # A project's `out` is for its main run; every other command would collide with that.
            unwanted = {*ignored_in_config, *(() if built.name == "run" else ("out",))}
            try:
                session = Session(**{**{k: v for k, v in config.items() if k not in unwanted}, **given})
                # Whatever a user's model or plugin prints must not end up inside the JSON.
                with session, redirect_stdout(sys.stderr) if session.settings.json else nullcontext():
                    code = function(session, **values)
            except DryRunFinished:
                code = 0
            if not code and session._left_to_retry:
                raise IncompleteError("Some calls failed on every attempt. The same command asks them again.")
            context.exit(code or 0)

        built = click.command(name, cls=_Command, **attributes)(callback)
        own = {parameter.name for parameter in built.params}
        settings = [key for key in shared if key not in own]
        built.params += [_option(key) for key in settings]
        return built

    return build


def _option(key: str) -> click.Option:
    completer = functools.partial(_complete, _SUGGESTS[key]) if key in _SUGGESTS else None
    return click.Option(["--" + key.replace("_", "-")], shell_complete=completer, **_OPTIONS[key])


def _complete(kind: str, context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from metal.registry import Registry

    done, comma, start = typed.rpartition(",")
    names = [item.name for item in Registry(warn=lambda text: None).all(kind)]
    return [done + comma + name for name in names if name.startswith(start)]


class _Command(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Examples keep their lines, so that they can be copied."""
        if self.epilog:
            lines = [line.strip() for line in self.epilog.replace("\b", "").splitlines()]
            lines = [line for line in lines if line and line.rstrip(":").lower() != "examples"]
            formatter.write("\nExamples:\n" + "".join(f"  {line}\n" for line in lines))
