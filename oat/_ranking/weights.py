"""The weight of each term of the forecast, and of each check."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple

import msgspec
import numpy as np

from oat._arrays import Reals
from oat_kernels import Term


class Weight(NamedTuple):
    step: float
    """For where a run went wrong."""
    new: float
    """For whether a run with no precedent did."""
    known: float


# `python -m experiments.tune` fits these on public labels. A model keeps its own, scaled for its agent.
WEIGHTS = msgspec.json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=dict[str, Weight])

COLUMNS = {name: column for column, name in enumerate(dict.fromkeys([*map(str.lower, Term._fields), *WEIGHTS]))}
"""Of a step's terms. Those that the kernel fills come first."""


class StepWeights(NamedTuple):
    final: Reals
    """For each of COLUMNS."""
    live: Reals
    """(2, live terms): for those known before a step's calls, and for those that its results add."""

    @classmethod
    def of(cls, weights: Mapping[str, Weight]) -> StepWeights:
        final, live = np.array([weights[name].step for name in COLUMNS]), np.arange(Term.CRASHED + 1)
        return cls(final, final[live] * [live <= Term.WRITE_SIZE, live > Term.WRITE_SIZE])
