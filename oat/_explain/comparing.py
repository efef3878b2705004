"""Laying a run beside a success, step by step and call by call."""

from __future__ import annotations

import numpy as np

from oat._arrays import Ints, Vectors
from oat._data.diagnosis import Pairing
from oat._data.runs import Step
from oat._explain.calls import CallIndex, Digested, differences, one_to_one
from oat._precedents.library import Excerpt, digests_of
from oat._precedents.search import restored
from oat_kernels import align

_LONGEST = 4_000
_MOST_CELLS = _LONGEST**2
"""Alignment needs memory for every pair of steps. Those beyond this are left unpaired."""
_CALL_GAIN, _MESSAGE_GAIN = 2.0, 0.6
"""What pairing two steps is worth, before their similarity is added."""


def directions_of(success: Excerpt) -> Vectors:
    return restored(np.frombuffer(success.vectors, np.int8).reshape(len(success.kinds), -1))


def pair_up(steps: list[Step], kinds: Ints, directions: Vectors, success: Excerpt) -> list[Pairing]:
    """A row for each step of the run, and for each step of the success that is paired with none of them."""
    calls = _SuccessCalls(success)
    rows, passed = [], 0
    for index, partner in enumerate(_aligned(steps, kinds, directions, success)):
        if partner is not None:
            rows += [Pairing("missing", None, skipped) for skipped in range(passed, partner)]
            passed = partner + 1
        rows.append(calls.row(steps[index], index, int(kinds[index]), partner))
    return rows + [Pairing("missing", None, skipped) for skipped in range(passed, len(success.kinds))]


def _aligned(steps: list[Step], kinds: Ints, directions: Vectors, success: Excerpt) -> list[int | None]:
    """Each step's partner. Only steps of one kind pair; calls come before messages, and like steps before unlike."""
    ours, theirs = slice(_MOST_CELLS // min(len(success.kinds), _LONGEST)), slice(_LONGEST)
    gain = directions[ours] @ directions_of(success)[theirs].T
    gain += np.array([_CALL_GAIN if step.calls else _MESSAGE_GAIN for step in steps[ours]], np.float32)[:, None]
    gain *= kinds[ours, None] == np.array(success.kinds[theirs])
    partners = [partner if partner >= 0 else None for partner in align(gain).tolist()]
    return partners + [None] * (len(steps) - len(gain))


class _SuccessCalls:
    def __init__(self, success: Excerpt) -> None:
        self._kinds = success.kinds
        self._by_step = [
            list(map(Digested, step.calls, digests))
            for step, digests in zip(success.run.steps, success.digests, strict=True)
        ]
        self._places = [(index, number) for index, calls in enumerate(self._by_step) for number in range(len(calls))]
        self._index = CallIndex([call for calls in self._by_step for call in calls])

    def row(self, step: Step, index: int, kind: int, partner: int | None) -> Pairing:
        ours = [Digested(call, digests_of(call)) for call in step.calls]
        theirs = [] if partner is None else self._by_step[partner]
        paired = one_to_one(ours, theirs) if ours and theirs else {}
        row = Pairing("extra", index, partner)
        for number, call in enumerate(ours):
            place = (partner, paired[number]) if partner is not None and number in paired else self._closest(call, kind)
            row.counterparts.append(place)
            if place:
                row.differences += differences(call, self._by_step[place[0]][place[1]], number)
        if partner is not None:
            is_same = not row.differences and len(paired) == len(ours) == len(theirs)
            row.status = "same" if is_same else "changed"
        return row

    def _closest(self, call: Digested, kind: int) -> tuple[int, int] | None:
        """Of the calls that differ least, one in a step of the same kind comes first, as one tool may do anything."""
        options = [(distance, self._places[place]) for distance, place in self._index.like(call)]
        ranked = ((distance, self._kinds[place[0]] != kind, place) for distance, place in options)
        return min(ranked)[-1] if options else None
