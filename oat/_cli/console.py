"""Where commands write: results to standard output or a file, all else to standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NoReturn

from rich.console import Console
from rich.text import Text

from oat._errors import OatError
from oat._io.files import replacing
from oat._io.kinds import Kind
from oat._io.text import printable

# Markup is off, so that brackets in a trace stay brackets.
errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
output = Console(markup=False, highlight=False, emoji=False)


def note(text: str) -> None:
    errors.print(printable(text))


def warn(text: str) -> None:
    errors.print(Text.assemble(("warning: ", "yellow"), printable(text)))


def fail(text: str) -> NoReturn:
    errors.print(Text.assemble(("error: ", "bold red"), printable(text)))
    sys.exit(1)


def refuse_overwriting(path: Path | None, inputs: Iterable[Path]) -> None:
    if path is not None and path.is_file() and any(given.exists() and path.samefile(given) for given in inputs):
        raise OatError(f"{path} is both an input and the output. Choose another path for the output.")


def is_standard_output(path: Path) -> bool:
    """/dev/stdout may lead to a file that the shell has opened to append to."""
    return str(path) in ("-", "/dev/stdout")


@contextmanager
def open_output(path: Path | None, inputs: Iterable[Path], kind: Kind) -> Iterator[BinaryIO]:
    """Standard output, or a file that appears only once it is whole."""
    if path is None or is_standard_output(path):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    refuse_overwriting(path, inputs)
    with replacing(path, kind) as stream:
        yield stream
