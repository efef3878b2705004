"""A setting is one set under one protocol. It turns a method's verdicts into figures and their resamples."""

from __future__ import annotations

import math
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

import oat
from experiments.protocols import Split, fitted, splits, unlabelled
from oat import Run
from oat._apps.evaluation.bootstrap import RESAMPLES, draws
from oat._apps.evaluation.sheet import Truth, Verdict
from oat._arrays import Reals

Drawn = dict[str, Reals]
"""By measure: the figure, then its resamples."""


@dataclass(frozen=True)
class Setting:
    name: str
    folder: Path

    @property
    def set(self) -> str:
        return self.name.partition(":")[0]

    @property
    def protocol(self) -> str:
        return self.name.partition(":")[2]

    @cached_property
    def splits(self) -> list[Split]:
        return splits(self.set, self.protocol, self.folder)

    @cached_property
    def tested(self) -> list[Run]:
        return [run for _, test in self.splits for run in test]

    @cached_property
    def truths(self) -> list[Truth]:
        """Easy tasks have more successes to fit on, so only runs with equally many are ranked against each other."""
        return [
            replace(Truth.of(run), task=run.metadata["task"], stratum=precedents[run.metadata["task"]])
            for train, test in self.splits
            for precedents in [Counter(run.metadata["task"] for run in train)]
            for run in test
        ]

    def models(self) -> Iterator[tuple[oat.Model, list[Run]]]:
        """The default method's model for each split, with the runs that it is to score."""
        for train, test in self.splits:
            yield self.ready(fitted(train), test), test

    def ready(self, model: oat.Model, test: list[Run]) -> oat.Model:
        return model.adapt(unlabelled(test)) if self.protocol == "foreign" else model

    def draw(self, verdicts: Sequence[Verdict], resamples: int = RESAMPLES) -> Drawn:
        drawn = draws(self.truths, verdicts, resamples, zlib.crc32(self.set.encode()))
        if self.protocol.startswith("known"):  # These cannot be corrected for the number of precedents.
            drawn["caught@10%"][:] = drawn["run_auprc"][:] = math.nan
        return drawn
