"""What added successes have shown to be harmless: for each term, how much of it some rare steps may have."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from oat._arrays import Ints, Reals, stir
from oat._features.averages import Averages
from oat._features.batch import Batch
from oat._features.kinds import key_of

Allowances = Mapping[str, Averages]
"""By the terms' full names. Each likeness has a count of 1."""
_ERROR_OPENING = 80
_VALUES = re.compile(r"\S*\d\S*")


def likenesses(batch: Batch) -> tuple[Ints, Ints]:
    """A key for each step that its like share: before its calls run, and after, when their errors count too."""
    errors = np.zeros(len(batch.calls), np.int64)
    for call in np.flatnonzero(batch.call_failed).tolist():
        errors[call] = key_of(_VALUES.sub("", (batch.calls[call].result or "")[:_ERROR_OPENING]))
    before, after = np.zeros((2, len(batch)), np.int64)
    np.add.at(before, batch.call_step, stir(batch.call_kind))
    np.add.at(after, batch.call_step, stir(batch.call_kind + errors))
    return before, after


def beyond(allowance: Averages, keys: Ints, values: Reals) -> Reals:
    return values - np.clip(values, 0, allowance.totals(keys)[0])
