"""Which successes had the same task as a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oat._arrays import Flags, Ints
from oat._data.runs import Run
from oat._features.batch import Batch
from oat._features.kinds import key_of
from oat._features.space import Embedded
from oat._precedents.library import NONE, Library, task_key, text_key
from oat._precedents.run_vectors import IDENTITY, run_vectors, unit
from oat._precedents.search import restored
from oat._precedents.summary import set_up_of
from oat_kernels import NOBODY, Hidden

MOST_PRECEDENTS = 16
_SAME_TASK = 0.5
"""The least cosine between the identities of two runs of one task."""


@dataclass(frozen=True)
class Matches:
    rows: list[list[int]]
    """For each run, the library's successes of its task."""
    from_start: Flags
    """They were known before the first step, so live scores may use them."""
    own_rows: Ints | None = None
    """Where the runs are in the library themselves: each one's row, or -1. No run is its own precedent."""
    hidden_tasks: Ints | None = None
    """For calibration: each run's task, none of whose successes it may see."""

    @classmethod
    def none(cls, runs: int) -> Matches:
        return cls([[] for _ in range(runs)], np.zeros(runs, np.bool_))

    def left_out(self, rows: Ints, tasks: Ints) -> Hidden:
        """Given the rows and the tasks of some successes: an owner for each, and the one that each run may not see."""
        if self.hidden_tasks is not None:
            return Hidden(tasks, self.hidden_tasks)
        return Hidden(rows, self._nobody if self.own_rows is None else self.own_rows)

    @cached_property
    def _nobody(self) -> Ints:
        return np.full(len(self.rows), NOBODY)

    def chosen(self, runs: Ints) -> Matches:
        own_rows = None if self.own_rows is None else self.own_rows[runs]
        return Matches([self.rows[run] for run in runs], self.from_start[runs], own_rows)

    @cached_property
    def counts(self) -> Ints:
        return np.array([len(rows) for rows in self.rows], np.int64)

    @cached_property
    def found(self) -> Flags:
        return self.counts > 0


def match_from_start(library: Library, run: Run, own_row: int = -1) -> list[int]:
    """By task id; where one side has none, by a long task text that is the same to the letter."""
    key = task_key(run)
    if key not in library.by_task and run.task_alias:
        key = key_of(run.task_alias)
    rows = library.by_task.get(key, [])[-MOST_PRECEDENTS - 1 :]
    if not _ids_decide(library, run):
        alike = library.by_text.get(text_key(run), [])[-MOST_PRECEDENTS - 1 :]
        rows = [*(row for row in alike if NONE in (key, library.rows.task_keys[row])), *rows]
    return _set_up_alike(library, run, [row for row in rows if row != own_row])[-MOST_PRECEDENTS:]


def _set_up_alike(library: Library, run: Run, rows: list[int]) -> list[int]:
    """Two set-ups may share task ids. Instructions change from version to version, so other ones rule a success out
    only where another success has the very same."""
    rows = [row for row in rows if library.summary(row).has_request == bool(run.task.strip())]
    set_up = set_up_of(run) if len(rows) > 1 else 0
    return [row for row in rows if library.summary(row).set_up == set_up] or rows


def match(library: Library, batch: Batch, embedded: Embedded, own_rows: Sequence[int] | None = None) -> Matches:
    """With hindsight, a run that nothing matched from its start is matched by the values it used.

    `own_rows` gives each run's row where the runs are in the library themselves.
    """
    own = own_rows or [-1] * len(batch.runs)
    rows = [match_from_start(library, run, row) for run, row in zip(batch.runs, own, strict=True)]
    from_start = np.array([bool(found) for found in rows])
    if unsure := [number for number, run in enumerate(batch.runs) if not (rows[number] or _ids_decide(library, run))]:
        queries = run_vectors(batch, embedded, library.rarity)[unsure]
        for number, query, (near, _) in zip(
            unsure, queries, library.index.nearest(queries, MOST_PRECEDENTS), strict=True
        ):
            alike = (unit(restored(library.rows.run_vectors[near, :IDENTITY])) * unit(query[:IDENTITY])).sum(axis=1)
            open_to = (library.rows.task_keys[near] == NONE) | (task_key(batch.runs[number]) == NONE)
            rows[number] = near[(alike >= _SAME_TASK) & open_to & (near != own[number])].tolist()
    return Matches(rows, from_start, np.array(own_rows, np.int64) if own_rows else None)


def _ids_decide(library: Library, run: Run) -> bool:
    return bool(run.task_id) and library.all_have_ids
