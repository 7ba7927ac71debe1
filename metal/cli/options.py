"""The options that commands share, and the decorator that gives a command its workspace."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, redirect_stdout
from typing import Any

import click
from click.core import ParameterSource

from metal.core.settings import Settings, checked_settings
from metal.support.errors import IncompleteError, MetalError

_SUGGESTS = {"task": "tasks", "perturb": "perturbations", "qa": "attributes", "strategy": "schedulers"}
_TYPES = {"N": int, "SECONDS": float, "USD": float, **dict.fromkeys(("FILE", "FILE.py", "DIR"), click.Path())}
_CONFIG_HELP = "Settings. Default: metal.toml, or [tool.metal] in pyproject.toml."
_FEW_OPTIONS = 15
_COMMON = (
    "task",
    "data",
    "llm",
    "limit",
    "dry_run",
    "max_cost",
    "qa",
    "perturb",
    "fail_above",
    "out",
    "verbose",
)
_HEADINGS = {
    "common": "Common options",
    "own": "Options of this command",
    "inputs": "Reading the inputs",
    "model": "Reaching the model",
    "plan": "What is tested",
    "judging": "Judging the answers",
    "rechecks": "Confirming and shrinking",
    "output": "Other options",
    "basics": "Other options",
}

Decorator = Callable[[Callable[..., Any]], click.Command]


def command(name: str | None = None, **attributes: Any) -> Decorator:
    """Make a subcommand that takes the options for inputs, models and output that `metal run` takes.

    The function gets a `Session` and then its own options. It may return an exit code.
    """
    build = workspace_command(
        (
            "inputs",
            "model",
            "judge",
            "judge_base_url",
            "judge_key_env",
            "encoder",
            "seed",
            "output",
            "basics",
        ),
        name,
        **attributes,
    )

    def with_session(function: Callable[..., Any]) -> click.Command:
        @functools.wraps(function)
        def call(workspace: Any, **values: Any) -> Any:
            from metal.workflows.session import DryRunFinished, session_of

            try:
                return function(session_of(workspace), **values)
            except DryRunFinished:
                return 0

        return build(call)

    return with_session


def workspace_command(
    shared: Sequence[str], name: str | None = None, ignored_in_config: Sequence[str] = (), **attributes: Any
) -> Decorator:
    """`shared` names the settings, or groups of them, that the command takes as flags."""

    def build(function: Callable[..., Any]) -> click.Command:
        @functools.wraps(function)
        def callback(**values: Any) -> None:
            from metal.inputs.config import read_config
            from metal.workflows.workspace import Workspace

            context = click.get_current_context()
            flags = {option.name: values.pop(option.name) for option in options if option.name}
            given = {
                k: v for k, v in flags.items() if context.get_parameter_source(k) != ParameterSource.DEFAULT
            }
            config = read_config(given.pop("config", None))
            # A project's `out` is for its main run; every other command would collide with that.
            unwanted = {*ignored_in_config, *(() if built.name == "run" else ("out",))}
            workspace = Workspace(
                {k: v for k, v in config.items() if k not in unwanted} | checked_settings(given)
            )
            # Whatever a user's model or plugin prints must not end up inside the JSON.
            printing = redirect_stdout(sys.stderr) if workspace.settings.json else nullcontext()
            with workspace, workspace.terminal.working(), printing:
                code = function(workspace, **values)
            if not code and workspace.left_to_retry:
                raise IncompleteError("Some calls failed on every attempt. The same command asks them again.")
            context.exit(code or 0)

        built = click.command(name, cls=_Command, **attributes)(callback)
        settings = [
            s for s in dataclasses.fields(Settings) if {s.name, s.metadata.get("group")} & set(shared)
        ]
        options = list(map(_option, settings))
        if "basics" in shared:
            options.append(click.Option(["--config"], metavar="FILE", help=_CONFIG_HELP, type=click.Path()))
        own = {parameter.name for parameter in built.params}
        options = [option for option in options if option.name not in own]
        built.params += options
        return built

    return build


def _option(setting: dataclasses.Field[Any]) -> click.Option:
    flag, default = "--" + setting.name.replace("_", "-"), setting.default
    metavar, help = setting.metadata["metavar"], setting.metadata["help"]
    if default is False:
        return click.Option([flag], is_flag=True, help=help)
    return click.Option(
        [flag],
        metavar=metavar,
        help=f"{help} Default: {default:g}." if isinstance(default, int | float) else help,
        type=_TYPES.get(metavar),
        multiple=True,
        callback=None if isinstance(default, tuple) or default is dataclasses.MISSING else _last,
        shell_complete=functools.partial(_complete, kind) if (kind := _SUGGESTS.get(setting.name)) else None,
    )


def _last(context: click.Context, option: click.Parameter, values: Sequence[Any]) -> Any:
    """The value of a flag that takes one. Scripts override a flag by repeating it, but never in silence."""
    if len(set(values)) > 1 and not context.resilient_parsing:
        if option.name == "task":
            raise MetalError("--task is given twice, and a run has one task. Run each by itself.")
        click.echo(f"Warning: {option.opts[0]} is given more than once; only the last counts.", err=True)
    return values[-1] if values else None


def _complete(kind: str, context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from metal.plugin_host.registry import Registry

    done, comma, start = typed.rpartition(",")
    names = [item.name for item in Registry(warn=lambda text: None).all(kind)]
    return [done + comma + name for name in names if name.startswith(start)]


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """A long list comes in groups, the common options first."""
        records = {p.name: record for p in self.get_params(ctx) if (record := p.get_help_record(ctx))}
        if len(records) <= _FEW_OPTIONS:
            super().format_options(ctx, formatter)
            return
        groups = {setting.name: setting.metadata.get("group") for setting in dataclasses.fields(Settings)}
        groups.update(config="basics")
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in _HEADINGS.values()}
        for name, record in records.items():
            group = "common" if name in _COMMON else groups.get(name or "") or "own"
            if record[0].endswith("--help"):
                group = "basics"
            sections[_HEADINGS[group]].append(record)
        for heading, own in sections.items():
            if own:
                with formatter.section(heading):
                    formatter.write_dl(own)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Examples keep their lines, so that they can be copied."""
        if self.epilog:
            lines = [line.strip() for line in self.epilog.replace("\b", "").splitlines()]
            lines = [line for line in lines if line and line.rstrip(":").lower() != "examples"]
            formatter.write("\nExamples:\n" + "".join(f"  {line}\n" for line in lines))
