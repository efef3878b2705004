"""What the parts of the benchmark share: the inputs, the models, and the shape of a result."""

from __future__ import annotations

import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from experiments.sets import NAMES, load
from experiments.speed import corpus
from oat._data.readers import read
from oat._data.runs import Run
from oat._model.fitting import fit_scorer
from oat._model.storage import save


class Table(NamedTuple):
    header: tuple[str, ...]
    rows: Sequence[tuple[object, ...]]


COMPARISON = ("Measure", "oat", "Against", "Ratio", "Target", "Met")


def compared(
    measure: str, own: float, other: float, unit: str, side: Literal["at least", "at most"], target: float | None
) -> tuple[object, ...]:
    ratio = own / other
    met = None if target is None else "yes" if (ratio >= target if side == "at least" else ratio <= target) else "no"
    wanted = None if target is None else f"{side} {target:g}x"
    return measure, f"{figure(own)} {unit}", f"{figure(other)} {unit}", f"{figure(ratio)}x", wanted, met


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Bench:
    data: Path
    folder: Path
    """For scratch files."""
    quick: bool

    def sized(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def runs(self, name: str) -> list[Run]:
        return load(name, self.data)

    def successes(self, name: str) -> list[Run]:
        return [run for run in self.runs(name) if run.success]

    def file(self, name: str) -> Path:
        """The publisher's file, decompressed."""
        if name == "airline":
            return self.data / name / "gpt-4o-airline.json"
        path = self.folder / f"{name}.jsonl"
        if not path.exists():
            path.write_bytes(gzip.decompress((self.data / name / "runs.jsonl.gz").read_bytes()))
        return path

    def model(self, name: str) -> Path:
        path = self.folder / f"{name}.oat"
        if not path.exists():
            # With the ids of the publisher's file, so that its runs find their precedents.
            successes = [run for run in read(self.file(name)) if run.success]
            save(fit_scorer(successes[: self.sized(len(successes), 20)]), path)
        return path

    def short_runs(self, count: int, seed: int = 0) -> Path:
        path = self.folder / f"short-{seed}-{count}.jsonl"
        real = [run for name in NAMES for run in self.runs(name)]
        return path if path.exists() else corpus.write(path, corpus.short_runs(real, count, seed))
