"""How each scored run stands to the model's own successes, for the warnings that `Drift` gives."""

from __future__ import annotations

from functools import partial

import numpy as np

from oat._data.diagnosis import Standing
from oat._data.runs import Run
from oat._explain.explaining import Measured
from oat._precedents.library import Library, content_key
from oat._precedents.run_vectors import IDENTITY, run_vectors, unit
from oat._precedents.search import restored

_ALMOST_NOTHING = 0.2
"""A cosine between the words and values that identify two runs' tasks."""


def standings(library: Library, measured: Measured) -> list[Standing | None]:
    runs, all_rows = measured.batch.runs, measured.matches.rows
    lengths = measured.batch.steps_besides_asides
    found = list(map(partial(_standing, library), runs, lengths, all_rows))
    if matched_by_id := [number for number, standing in enumerate(found) if standing == "known_id"]:
        identities = unit(run_vectors(measured.batch, measured.embedded, library.rarity)[:, :IDENTITY])
        for number in matched_by_id:
            theirs = unit(restored(library.rows.run_vectors[all_rows[number], :IDENTITY]))
            # A run with no words and no values says nothing either way.
            if identities[number].any() and theirs.any() and np.max(theirs @ identities[number]) < _ALMOST_NOTHING:
                found[number] = "other_task"
    return found


def _standing(library: Library, run: Run, length: int, rows: list[int]) -> Standing | None:
    # Hashing a whole run is slow, so only a run as long as one of its precedents is hashed.
    may_be_held = library.by_content and any(library.summary(row).steps == length for row in rows)
    if may_be_held and library.by_content.get(content_key(run)) in rows:
        return "fitted"
    if not run.task_id or not library.by_task:
        return None
    return "known_id" if rows else "unknown_id"
