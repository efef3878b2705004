"""What a user teaches by adding a flagged run as a success: that the rare tool in it is no fault."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from oat._data.held import HeldRuns
from oat._features.batch import Batch
from oat_kernels import LIKELY

_RARE_AT_FIRST, _RARE = 0.05, 0.15
"""Shares of the first successes, and of all. The forecast learns a commoner tool as it does any other."""


def excused_tools(batch: Batch, successes: HeldRuns, rows: list[int]) -> list[str]:
    """A write that some first successes make is for some tasks and wrong in the others, so it is never excused."""
    users, is_vouched_for = defaultdict[str, set[int]](set), successes.are_vouched_for[rows]
    for step, run in zip(batch.steps, batch.run.tolist(), strict=True):
        for action in step.actions:
            users[action.tool].add(run)

    def is_excused(tool: str) -> bool:
        vouched = is_vouched_for[list(users[tool])]
        allowed = 0 if batch.features.changes_of(tool) > LIKELY else _RARE_AT_FIRST * len(rows)
        return bool(vouched.any() and np.sum(~vouched) <= allowed and len(vouched) <= _RARE * len(rows))

    return sorted(filter(is_excused, users))
