"""The `metal` command: finds the subcommands, and turns errors into one line and an exit code."""

from __future__ import annotations

import atexit
import gc
import importlib
import io
import os
import signal
import sys
import threading
from typing import Any, NoReturn

import click

from metal.agents import guard
from metal.support.errors import IncompleteError, MetalError, suggest
from metal.support.version import __version__

_SECONDS_FOR_THREADS = 5
_BUILT_IN = (
    "run",
    "review",
    "report",
    "evaluate",
    "compare",
    "suite",
    "replay",
    "perturb",
    "generate",
    "list",
    "new",
    "cache",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys([*_BUILT_IN, *_plugin_commands(ctx)]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _BUILT_IN:
            return _plugin_commands(ctx).get(cmd_name)
        command: click.Command = importlib.import_module(f"metal.cli.{cmd_name}").command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if not (ctx.resilient_parsing or args[0].startswith("-") or self.get_command(ctx, args[0])):
            ctx.fail(f"No such command '{args[0]}'. {suggest(args[0], self.list_commands(ctx))}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort):
            _fail(ctx, IncompleteError("Interrupted. Replies are saved; the same command resumes."))
        except MetalError as error:
            _fail(ctx, error)
        except BrokenPipeError:
            raise
        except OSError as error:
            _fail(ctx, MetalError(str(error)))


def _fail(ctx: click.Context, error: MetalError) -> NoReturn:
    from metal.reporting.console import visible
    from metal.support.secrets import redact

    if os.environ.get("METAL_DEBUG"):
        raise error
    click.echo(f"Error: {visible(redact(str(error)))}", err=True)
    ctx.exit(error.exit_code)


def _plugin_commands(ctx: click.Context) -> dict[str, click.Command]:
    from metal.plugin_host.registry import Registry

    if "metal.commands" not in ctx.meta:
        registry = Registry(warn=lambda text: click.echo(f"Warning: {text}", err=True))
        ctx.meta["metal.commands"] = {command.name: command for command in registry.all("commands")}
    return dict(ctx.meta["metal.commands"])


@click.group(
    "metal",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="\b\nExamples:\n  metal run --task sentiment\n  metal run --task qa --llm gpt --data mine.csv",
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def main() -> None:
    """Find where a language model changes its answer when it should not, without labelled data.

    Exit codes: 0 done, 1 a gate failed, 2 bad usage or input, 3 incomplete or undecided.
    """


def start() -> None:
    """The program's entry. It owns the process, so it may tune the garbage collector."""
    # A run makes few cycles, and scanning the SDKs' objects for them costs a tenth of a short one.
    gc.set_threshold(100_000)
    # For good, since a thread or an exit handler of the user's agent may write after the run.
    guard.hold()
    # A cancelled CI job then ends as Ctrl-C does, with the calls in flight saved.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    try:
        main(prog_name="metal")
    except SystemExit as ending:
        watchdog = threading.Timer(_SECONDS_FOR_THREADS, _leave_hung_threads, [ending.code])
        watchdog.daemon = True
        watchdog.start()
        # Exit handlers run once the threads have ended, and may take their time.
        atexit.register(watchdog.cancel)
        raise
    finally:
        gc.freeze()


def _leave_hung_threads(code: object) -> None:
    """Python waits for every thread at exit, and a function that was given up may have left one hung."""
    sys.stdout.flush()
    os._exit(code if isinstance(code, int) else 1)
