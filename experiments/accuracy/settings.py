"""A setting is one set under one protocol. It turns a method's verdicts into figures and their resamples."""

from __future__ import annotations

import math
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from experiments.protocols import Split, splits
from oat._apps.evaluation.bootstrap import RESAMPLES, draws
from oat._apps.evaluation.sheet import Truth, Verdict
from oat._arrays import Reals
from oat._data.runs import Run

NEW = ("retail:new", "airline:new", "hotpot:new", "terminal:new")
LABELLED = (*NEW[:3], "whowhen:foreign")
KNOWN = ("airline:known", "airline:known-no-ids", "hotpot:known", "terminal:known")
ALL = (*LABELLED, NEW[3], *KNOWN)

Drawn = dict[str, Reals]
"""By measure: the figure, then its resamples."""


@dataclass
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

    def draw(self, verdicts: Sequence[Verdict], resamples: int = RESAMPLES) -> Drawn:
        drawn = draws(self.truths, verdicts, resamples, zlib.crc32(self.set.encode()))
        if self.protocol.startswith("known"):  # These cannot be corrected for the number of precedents.
            drawn["caught@10%"][:] = drawn["run_auprc"][:] = math.nan
        return drawn
