"""What the parts of the benchmark share: the inputs, the models, and the shape of a result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from experiments import sets
from experiments.replay import as_plain_run
from experiments.speed import corpus
from experiments.speed.timing import OAT, Usage, usage
from oat import Run

SETS = ("airline", "terminal")
"""Short conversations, and long runs in a shell."""
COMPARISON = ("Measure", "oat", "Against", "Ratio")
_MOST_FITTED = 100


class Table(NamedTuple):
    header: tuple[str, ...]
    rows: Sequence[tuple[object, ...]]


def compared(measure: str, own: float, other: float, unit: str) -> tuple[object, ...]:
    return measure, f"{figure(own)} {unit}", f"{figure(other)} {unit}", f"{figure(own / other)}x"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Bench:
    data: Path
    folder: Path
    """For scratch files."""
    quick: bool
    most_successes: int = 100_000
    _fits: dict[str, Usage] = field(default_factory=dict)

    def sized(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def runs(self, name: str) -> list[Run]:
        return sets.load(name, self.data)[:: self.sized(1, 5)]

    def steps(self, name: str) -> int:
        return sum(len(run.steps) for run in self.runs(name))

    def file(self, name: str) -> Path:
        """A set as plain chat runs, which oat and its peers read alike."""
        return self._plain(name, self.runs(name))

    def successes(self, name: str) -> Path:
        chosen = [run for run in self.runs(name) if run.success][: self.sized(_MOST_FITTED, 10)]
        return self._plain(f"{name}-successes", chosen)

    def _plain(self, name: str, runs: list[Run]) -> Path:
        path = self.folder / f"{name}.jsonl"
        return path if path.exists() else corpus.write(path, map(as_plain_run, runs))

    def fit(self, name: str) -> Usage:
        if name not in self._fits:
            self._fits[name] = usage(OAT, "fit", self.successes(name), "-o", self.folder / f"{name}.oat")
        return self._fits[name]

    def model(self, name: str) -> Path:
        self.fit(name)
        return self.folder / f"{name}.oat"

    def short_runs(self, count: int, seed: int = 0) -> Path:
        path = self.folder / f"short-{seed}-{count}.jsonl"
        real = [run for name in sets.NAMES if name not in sets.CONVERTED for run in self.runs(name)]
        return path if path.exists() else corpus.write(path, corpus.short_runs(real, count, seed))

    def start_up(self, command: str, model: Path) -> Usage:
        """Of a process that scores one short run."""
        tries = (usage(command, "score", model, self.short_runs(1)) for _ in range(self.sized(2, 1)))
        return min(tries, key=lambda used: used.cpu_seconds)
