"""Telling the user about a part of a message that oat does not know, from code that knows nothing of files."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from oat._errors import OatWarning

_LONGEST_KIND = 40
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    """Send notices to `listener`. Where nobody listens, as in a live monitor, they are OatWarnings."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_unknown(what: str, kind: str, consequence: str) -> None:
    text = f"{what} has the type {kind[:_LONGEST_KIND]!r}, which oat does not know, so {consequence}"
    if listener := _listener.get():
        listener(text)
    else:
        warnings.warn(f"In the run, {text}.", OatWarning, stacklevel=2)
