"""Showing on a terminal that numba is compiling, which makes the first use of a command slow."""

from __future__ import annotations

from typing import Any

from numba.core import event

from oat._cli.console import errors


class _Spinner(event.Listener):  # type: ignore[misc]
    """A kernel's helpers are compiled while it is, so the events nest."""

    def __init__(self) -> None:
        self._status, self._depth, self._done = errors.status(""), 0, 0

    def on_start(self, _: Any) -> None:
        self._status.update(f"Compiling, on first use only ({self._done} functions so far)")
        self._status.start()
        self._depth += 1

    def on_end(self, _: Any) -> None:
        self._depth, self._done = self._depth - 1, self._done + 1
        if not self._depth:
            self._status.stop()


def show_compiling() -> None:
    event.register("numba:compile", _Spinner())
