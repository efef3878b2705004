"""How far a job has come: a bar on a terminal, and elsewhere a line now and then."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from rich.console import Console

from oat._apps.bulk.job import Scored
from oat._io.text import counted
from oat._model.drift import Drift

_SECONDS_BETWEEN_LINES = 30


@dataclass
class Totals:
    expected: int | None
    """Bytes of input, where that is known."""
    clock: Callable[[], float] = time.monotonic
    runs: int = 0
    flagged: int = 0
    size: int = 0
    resumed: int = 0
    drift: Drift = field(default_factory=Drift)

    def __post_init__(self) -> None:
        self._start, self._resumed_size = self.clock(), 0

    def add(self, scored: Scored, *, resumed: bool = False) -> None:
        self.runs += len(scored.distances)
        self.flagged += scored.flagged
        self.size += scored.size
        self.drift.add_many(scored.distances, scored.remarks)
        if resumed:
            self.resumed, self._resumed_size, self._start = self.runs, self.size, self.clock()

    @property
    def seconds(self) -> float:
        return max(self.clock() - self._start, 1e-9)

    def status(self) -> str:
        parts = [counted(self.runs, "run")]
        if self.runs > self.resumed:
            parts.append(f"{(self.runs - self.resumed) / self.seconds:,.0f} runs/s")
        if self.expected and self.size > self._resumed_size:
            left = max(self.expected - self.size, 0) * self.seconds / (self.size - self._resumed_size)
            parts.append(f"{min(self.size / self.expected, 1):.0%}, {timedelta(seconds=round(left))} left")
        return ", ".join(parts)


@contextmanager
def shown(totals: Totals, console: Console, *, bar: bool) -> Iterator[Callable[[], None]]:
    """Gives the function to call when `totals` has changed."""
    if not bar:
        due = totals.clock() + _SECONDS_BETWEEN_LINES

        def print_if_due() -> None:
            nonlocal due
            if totals.clock() >= due:
                console.print(f"Scoring: {totals.status()}")
                due = totals.clock() + _SECONDS_BETWEEN_LINES

        yield print_if_due
        return
    from rich.progress import BarColumn, Progress

    columns = "Scoring", BarColumn(), "{task.description}"
    with Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False) as progress:
        task = progress.add_task("", total=totals.expected)
        yield lambda: progress.update(task, completed=totals.size, description=totals.status())
