"""What a run has shown so far: a hash table that can take back its latest step."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oat_kernels._compile import Ints, helper
from oat_kernels._hashing import slot_of, table_of
from oat_kernels._trace import STEP, Records

_USED, _CHANGES, _POSITION = range(3)
_FIRST_SLOTS = 4096


class Memory(NamedTuple):
    table: Ints
    journal: Ints
    """The slots that the latest step changed, each with the number that it had before."""
    sizes: Ints
    """The slots in use, the length of the journal, and the latest step's position."""
    steps: Records
    """The two latest steps, each at its position modulo 2."""

    @classmethod
    def empty(cls) -> Memory:
        table = np.full((_FIRST_SLOTS, 2), -1, np.int64)
        return cls(table, np.empty_like(table), np.zeros(3, np.int64), np.zeros(2, STEP))

    def copy(self) -> Memory:
        journal, changes = np.empty_like(self.journal), self.sizes[_CHANGES]
        journal[:changes] = self.journal[:changes]
        return Memory(self.table.copy(), journal, self.sizes.copy(), self.steps.copy())

    def grown(self) -> Memory:
        """Only between steps, when the journal is empty."""
        keys, numbers = self.table[self.table[:, 1] >= 0].T
        table = table_of(keys, numbers, room=len(self.table))
        return self._replace(table=table, journal=np.empty_like(table))


@helper
def open_step(memory: Memory, position: int, entries: int) -> bool:
    """Forget the run before a first step, and the latest step where it comes again. Say if `entries` more will fit."""
    table, journal, sizes = memory.table, memory.journal, memory.sizes
    if position == 0:
        for slot in range(len(table) if sizes[_USED] else 0):
            table[slot, 1] = -1
        sizes[_USED] = 0
    elif position == sizes[_POSITION]:
        for change in range(sizes[_CHANGES] - 1, -1, -1):
            table[journal[change, 0], 1] = journal[change, 1]
            sizes[_USED] -= journal[change, 1] < 0
    sizes[_CHANGES], sizes[_POSITION] = 0, position
    return 2 * sizes[_USED] + entries < len(table)  # type: ignore[no-any-return]


@helper
def put(memory: Memory, slot: int, key: int, number: int) -> None:
    table, sizes = memory.table, memory.sizes
    memory.journal[sizes[_CHANGES], 0], memory.journal[sizes[_CHANGES], 1] = slot, table[slot, 1]
    sizes[_CHANGES] += 1
    sizes[_USED] += table[slot, 1] < 0
    table[slot, 0], table[slot, 1] = key, number


@helper
def tally(memory: Memory, key: int, counts: bool) -> int:
    """How often the key has been counted so far. If it `counts`, it then is once more."""
    slot = slot_of(memory.table, key)
    earlier = max(memory.table[slot, 1], 0)
    if counts:
        put(memory, slot, key, earlier + 1)
    return earlier
