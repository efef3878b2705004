"""The `oat` command. Each subcommand is one function in one file."""

from __future__ import annotations

import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from oat._apps.collector import collect_seldom
from oat._cli.console import errors, fail, warn
from oat._errors import OatError, OatWarning

_COMMANDS = (
    "demo", "diagnose", "fit", "score", "explain", "report", "evaluate", "compare", "filter", "judge", "watch", "serve",
    "annotate", "convert", "info",
)  # fmt: skip


class _Commands(Mapping[str, Any]):
    """Imports a command's file only when the command is asked for, since imports are most of a short job."""

    def __getitem__(self, name: str) -> Any:
        if name not in _COMMANDS:
            raise KeyError(name)
        module, alone = import_module(f"oat._cli.{name}"), typer.Typer(add_completion=False, rich_markup_mode=None)
        function = getattr(module, "filter_runs" if name == "filter" else name)
        alone.command(name, cls=getattr(module, "ScoreCommand", None))(function)
        return typer.main.get_command(alone)

    def __iter__(self) -> Iterator[str]:
        return iter(_COMMANDS)

    def __len__(self) -> int:
        return len(_COMMANDS)


class _Group(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Commands()  # type: ignore[assignment]


app = typer.Typer(
    cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"oat {version('oat-trace')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Learn from an agent's successful runs, then find the steps where other runs went wrong."""


def _drop_pending_output() -> None:
    # Python flushes standard output once more on exit, and would report the same fault again.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _prepare(arguments: list[str]) -> None:
    """Imports the chosen command with the cycle collector off, since imports leave no garbage."""
    gc.disable()
    if arguments and arguments[0] in _COMMANDS:
        import_module(f"oat._cli.{arguments[0]}")
    gc.enable()
    collect_seldom()
    if "numba" in sys.modules and errors.is_terminal:
        import_module("oat._cli.compiling").show_compiling()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack characters that a trace has.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.simplefilter("ignore")
    warnings.simplefilter("default", OatWarning)
    warnings.showwarning = lambda message, *_, **__: warn(str(message))
    _prepare(sys.argv[1:])
    try:
        app(prog_name="oat")
    except OatError as error:
        fail(str(error))
    except MemoryError:
        fail("out of memory. Use fewer workers, or split the input.")
    except OSError as error:
        _drop_pending_output()
        fail(f"{error.filename or 'standard output'}: {error.strerror or error}")
    finally:
        gc.freeze()  # The process is ending, so Python need not look for cycles among all that was imported.
