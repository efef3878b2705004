"""Laying a run beside a success, step by step."""

from __future__ import annotations

import numpy as np

from oat._arrays import Ints, Vectors
from oat._data.diagnosis import Difference, Pairing
from oat._data.runs import Call, Step
from oat._features.arguments import flatten, is_prose
from oat._precedents.library import Excerpt, digests_of
from oat._precedents.search import restored
from oat_kernels import align

_LONGEST = 4_000
_MOST_CELLS = _LONGEST**2
"""Alignment needs memory for every pair of steps. Those beyond this are left unpaired."""


def directions_of(success: Excerpt) -> Vectors:
    return restored(np.frombuffer(success.vectors, np.int8).reshape(len(success.kinds), -1))


def pair_up(steps: list[Step], kinds: Ints, directions: Vectors, success: Excerpt) -> list[Pairing]:
    """Only steps of one kind pair. Calls come before messages, and like steps before unlike ones."""
    ours, theirs = slice(_MOST_CELLS // min(len(success.kinds), _LONGEST)), slice(_LONGEST)
    gain = directions[ours] @ directions_of(success)[theirs].T
    gain += np.array([2.0 if step.calls else 0.6 for step in steps[ours]], np.float32)[:, None]
    gain *= kinds[ours, None] == np.array(success.kinds[theirs])
    partners = align(gain).tolist() + [-1] * (len(steps) - len(gain))
    rows, taken = [], 0
    for index, partner in enumerate(partners):
        if partner < 0:
            rows.append(Pairing("extra", index, None))
            continue
        rows += [Pairing("missing", None, skipped) for skipped in range(taken, partner)]
        found = differences(steps[index], success, partner)
        rows.append(Pairing("changed" if found else "same", index, partner, found))
        taken = partner + 1
    return rows + [Pairing("missing", None, skipped) for skipped in range(taken, len(success.kinds))]


def differences(step: Step, success: Excerpt, index: int) -> list[Difference]:
    """Where the step's calls differ from the nearest calls of the same tools in a success's step."""
    found: list[Difference] = []
    theirs = list(zip(success.run.steps[index].calls, success.digests[index], strict=True))
    for call in step.calls:
        options = [_between(call, other, digests) for other, digests in theirs if other.name == call.name]
        if options:
            nearest = min(options, key=len)
            found += nearest
    return found


def _between(call: Call, other: Call, expected: dict[str, int]) -> list[Difference]:
    actual, ours, theirs = digests_of(call), _by_path(call), _by_path(other)
    paths = [path for path in {**actual, **expected} if actual.get(path) != expected.get(path)]
    # Free text comes last: it differs between any two runs.
    paths.sort(key=lambda path: any(map(is_prose, ours.get(path, ()))))
    return [Difference(path, _listed(ours.get(path)), _listed(theirs.get(path))) for path in paths]


def _by_path(call: Call) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for path, value in flatten(call.arguments):
        values.setdefault(path, []).append(value)
    return values


def _listed(values: list[str] | None) -> str | None:
    return None if values is None else ", ".join(values)
