"""Which successes had the same task as a run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oat._arrays import Flags
from oat._data.runs import Run
from oat._features.batch import Batch
from oat._features.space import Embedded
from oat._precedents.library import NONE, Library, task_key, text_key
from oat._precedents.run_vectors import IDENTITY, run_vectors, unit
from oat._precedents.search import restored

MOST_PRECEDENTS = 16
_SAME_TASK = 0.5
"""The least cosine between the identities of two runs of one task."""


class Matches(NamedTuple):
    rows: list[list[int]]
    """For each run, the library's successes of its task."""
    from_start: Flags
    """They were known before the first step, so live scores may use them."""

    @classmethod
    def none(cls, runs: int) -> Matches:
        return cls([[] for _ in range(runs)], np.zeros(runs, np.bool_))

    @property
    def found(self) -> Flags:
        return np.array([bool(rows) for rows in self.rows])


def match_from_start(library: Library, run: Run, own_row: int = -1) -> list[int]:
    """By task id; where one side has none, by a long task text that is the same to the letter."""
    key = task_key(run)
    rows = library.by_task.get(key, [])[-MOST_PRECEDENTS - 1 :]
    if not _ids_decide(library, run):
        alike = library.by_text.get(text_key(run), [])[-MOST_PRECEDENTS - 1 :]
        rows = [*(row for row in alike if NONE in (key, library.rows.task_keys[row])), *rows]
    return [row for row in rows if row != own_row][-MOST_PRECEDENTS:]


def match(library: Library, batch: Batch, embedded: Embedded, own_rows: Sequence[int] | None = None) -> Matches:
    """With hindsight, a run that nothing matched from its start is matched by the values it used.

    `own_rows` gives each run's row where the runs are in the library themselves.
    """
    own = own_rows or [-1] * len(batch.runs)
    rows = [match_from_start(library, run, row) for run, row in zip(batch.runs, own, strict=True)]
    matches = Matches(rows, np.array([bool(found) for found in rows]))
    if unsure := [number for number, run in enumerate(batch.runs) if not (rows[number] or _ids_decide(library, run))]:
        queries = run_vectors(batch, embedded, library.rarity)[unsure]
        for number, query, (near, _) in zip(
            unsure, queries, library.index.nearest(queries, MOST_PRECEDENTS), strict=True
        ):
            alike = (unit(restored(library.rows.run_vectors[near, :IDENTITY])) * unit(query[:IDENTITY])).sum(axis=1)
            open_to = (library.rows.task_keys[near] == NONE) | (task_key(batch.runs[number]) == NONE)
            rows[number] = near[(alike >= _SAME_TASK) & open_to & (near != own[number])].tolist()
    return matches


def _ids_decide(library: Library, run: Run) -> bool:
    return bool(run.task_id) and library.all_have_ids
