"""The runs of two sides, or as many of them as fit in memory."""

from __future__ import annotations

import heapq
from collections import Counter

import msgspec

from oat._data.runs import Run
from oat._features.kinds import key_of

MOST_RUNS_A_SIDE = 1_500
_MOST_BYTES_A_SIDE = 40 << 20
_LARGEST_RUN = _MOST_BYTES_A_SIDE // 10
_RUNS_A_ROUND = 4
"""Every task gets this many runs into the sample before any gets more."""


class Sample:
    """The cases are the runs to be described, such as failures, and the controls are what they are compared with.

    Both sides prefer the same tasks, so that a sampled case still finds the controls of its task.
    """

    def __init__(self) -> None:
        self._heaps: dict[bool, list[tuple[int, int, int, int, Run]]] = {True: [], False: []}
        self._bytes, self._seen = Counter[bool](), Counter[tuple[bool, int]]()
        self._dropped: dict[bool, tuple[int, int, int]] = {}
        """The highest priority that a side had no room for. To admit a lower one would favour short runs."""
        self._added = 0

    def add(self, run: Run, is_case: bool) -> None:
        if not any(step.calls or step.text or step.reply for step in run.steps):
            return  # A numeric episode has nothing to put into words.
        self._added += 1
        task, heap = key_of(run.task_id or str(self._added)), self._heaps[is_case]
        priority = -(self._seen[is_case, task] // _RUNS_A_ROUND), task, -self._added
        if run.task_id:
            self._seen[is_case, task] += 1
        if is_case in self._dropped and priority < self._dropped[is_case]:
            return
        run = msgspec.structs.replace(run, metadata={}, tools=[])
        size = len(msgspec.json.encode(run))
        if size > _LARGEST_RUN:
            return
        heapq.heappush(heap, (*priority, size, run))
        self._bytes[is_case] += size
        while len(heap) > MOST_RUNS_A_SIDE or self._bytes[is_case] > _MOST_BYTES_A_SIDE:
            dropped = heapq.heappop(heap)
            self._dropped[is_case] = dropped[:3]
            self._bytes[is_case] -= dropped[3]

    def side(self, is_case: bool) -> list[Run]:
        """The runs of one side, in the order in which they came."""
        return [entry[-1] for entry in sorted(self._heaps[is_case], key=lambda entry: -entry[2])]

    @property
    def is_whole(self) -> bool:
        return self._added == sum(map(len, self._heaps.values()))
