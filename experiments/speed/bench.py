"""What the parts of the benchmark share: the inputs, the models, and the shape of a result."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from experiments import sets
from experiments.replay import as_plain_run
from experiments.speed import corpus
from experiments.speed.checkout import Checkout
from experiments.speed.timing import usage
from oat import Run
from oat._apps.demo import simulate

ROOT = Path(__file__).resolve().parents[2]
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


class Bench:
    def __init__(self, data: Path, folder: Path, quick: bool, other: Path | None = None) -> None:
        """`folder` is for scratch files, and `other` is a checkout to compare this one with."""
        self.data, self.folder, self.quick = data, folder, quick
        self.own, self.other = Checkout(ROOT, folder), Checkout(other, folder) if other else None

    def sized(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def runs(self, name: str) -> list[Run]:
        return sets.load(name, self.data)[:: self.sized(1, 5)]

    def steps(self, name: str, every: int = 1) -> int:
        return sum(len(run.steps) for run in self.runs(name)[::every])

    def file(self, name: str, every: int = 1) -> Path:
        """A set as plain chat runs, which oat and its peers read alike."""
        return self._plain(f"{name}-{every}", self.runs(name)[::every])

    @cached_property
    def warm_up(self) -> Path:
        """Runs of another agent, whose scoring loads the kernels and leaves nothing of a set in any cache."""
        return corpus.write(self.folder / "warm-up.jsonl", simulate(15, 2))

    def successes(self, name: str) -> Path:
        chosen = [run for run in self.runs(name) if run.success][: self.sized(_MOST_FITTED, 10)]
        return self._plain(f"{name}-successes", chosen)

    def _plain(self, name: str, runs: list[Run]) -> Path:
        path = self.folder / f"{name}.jsonl"
        return path if path.exists() else corpus.write(path, map(as_plain_run, runs))

    def model(self, name: str) -> Path:
        if not (path := self.own.model(name)).exists():
            usage(self.own.command, "fit", self.successes(name), "-o", path)
        return path

    def file_to_result(self, name: str, file: Path) -> float:
        """Gives the CPU time in which this checkout's model of a set scores the file."""
        return self.own.seconds("file_to_result", self.model(name), self.warm_up, file)

    def short_runs(self, count: int) -> Path:
        if not (path := self.folder / f"short-{count}.jsonl").exists():
            real = [run for name in sets.NAMES if name not in sets.CONVERTED for run in self.runs(name)]
            corpus.write(path, corpus.short_runs(real, count))
        return path

    def start_up(self, command: str, model: Path) -> float:
        """Gives the CPU time of a process that scores one short run."""
        return usage(command, "score", model, self.short_runs(1)).cpu_seconds
