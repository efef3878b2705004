"""Adding successes to a fitted model, with no training."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace as changed
from itertools import chain

import numpy as np
from msgspec.structs import replace

from oat._arrays import Flags, Ints, Reals
from oat._data.runs import Run, Skipped
from oat._errors import OatError, OatWarning
from oat._features.batch import Batch
from oat._features.space import Embedded
from oat._io.text import counted
from oat._model.fitting.allowing import allowances_for
from oat._model.fitting.corpus import successes_among
from oat._model.fitting.crossfit import Views, group_by_task
from oat._model.fitting.indexing import row_blocks, turn_index
from oat._model.fitting.options import FitOptions
from oat._model.measuring import highest, measure, signal_input
from oat._model.parts import Corpus, DefaultMethod, ModelParts
from oat._model.scorer import DEFAULT_ALPHA, Scorer, in_batches
from oat._precedents.library import Library, content_key, task_key
from oat._precedents.matching import Matches, match
from oat._precedents.run_vectors import run_vectors
from oat._precedents.search import shrunk
from oat._ranking.calibration import Calibration
from oat._signals.terms import compute_terms, learn, pooled


def extended(scorer: Scorer, items: Iterable[Run | Skipped], options: FitOptions) -> Scorer:
    """Nothing was trained on the new successes, so they join the calibration as they are. Held ones are left out."""
    parts, held = scorer.parts, scorer.parts.library
    if parts.offsets is not None:
        raise OatError("an adapted model cannot be extended. Fit a new model on the agent's own successes.")
    held_keys = set(held.by_content)
    with successes_among(
        _noting_held(scorer, items, held_keys), options.assume_success, content_key, held_keys
    ) as successes:
        if successes.repeated:
            message = f"left out {counted(successes.repeated, 'success')} that the model holds, or that came twice."
            warnings.warn(message, OatWarning, stacklevel=3)
            if not len(successes):
                return scorer
        successes.require(1)
        sampled, sample = successes.sample(options.seed)
        blocks = row_blocks(successes, parts.batch, scorer.space, held.rarity, options)
        library = Library.of(chain([held.rows], blocks), held.rarity)
    keys = None if held.content_keys is None else np.append(held.content_keys, successes.keys)
    library = replace(library, content_keys=keys, turns=held.turns, work_words=held.work_words)
    left_out = parts.corpus.left_out + successes.failed + successes.unknown
    parts = replace(
        parts, library=library, corpus=Corpus(parts.corpus.steps + successes.steps, left_out, parts.corpus.seed)
    )
    batch, rows = parts.batch(sample), [len(held) + row for row in sampled]
    embedded = scorer.space.embed(batch)
    matches = match(library, batch, embedded, rows)
    # A run whose task the model was trained on would pass for an easy new task.
    is_new_task = np.array([all(row >= len(held) for row in own) for own in matches.rows])
    if held.turns is None or not isinstance(parts.method, DefaultMethod):
        views = (Matches.none(len(rows)), matches)
        hidden, visible = (highest(batch, measure(parts, batch, embedded, seen).raw) for seen in views)
        added = Calibration(hidden, visible, matches.found, matches.from_start)
    else:
        parts, added = _learned(
            parts, batch, embedded, matches, group_by_task(rows, matches, options.seed).tasks, options
        )
    added = replace(added, is_new_task=is_new_task)
    return scorer.with_parts(replace(parts, calibration=parts.calibration.joined(added)))


def _learned(
    parts: ModelParts, batch: Batch, embedded: Embedded, matches: Matches, tasks: Ints, options: FitOptions
) -> tuple[ModelParts, Calibration]:
    """Score the new successes, and then let the signals count them as usual."""
    method, held_turns = parts.method, parts.library.turns
    assert isinstance(method, DefaultMethod) and held_turns is not None and method.known_weights is not None
    library = replace(parts.library, turns=held_turns.joined(turn_index(batch, matches, tasks, options)))
    given = signal_input(method, library, batch, embedded, matches)
    terms = compute_terms(given, method.weights)
    flagged = _flagged(parts.calibration, matches, measure(parts, batch, embedded, matches).raw.runs)
    allowances = allowances_for(given, terms, flagged, held_turns, fewest_runs=1)
    # For the calibration, a run may not excuse itself.
    shared = allowances_for(given, terms, flagged, held_turns, fewest_runs=2)
    hidden, visible, single = Views.of(changed(given, allowances=shared), tasks, method.weights)
    (new, known), taught_new, taught_known = method.run_weights(), np.zeros(len(tasks)), np.zeros(len(tasks))
    if method.lessons:
        folds = method.lessons.folds_of(batch, matches)
        taught_new, taught_known = (
            method.lessons.corrections(batch, folds, np.full(len(tasks), has_precedent))
            for has_precedent in (False, True)
        )
    added = Calibration(
        hidden.scored(hidden.totals @ new + taught_new),
        visible.scored(visible.totals @ known + taught_known),
        matches.found,
        matches.from_start,
        single=single.scored(single.totals @ known + taught_known),
        tasks=int((np.unique(tasks) > held_turns.tasks.max()).sum()),
    )
    usual = pooled([method.usual, *learn([given])])
    return replace(parts, library=library, method=replace(method, usual=usual, allowances=allowances)), added


def _flagged(calibration: Calibration, matches: Matches, raw: Reals) -> Flags:
    p_values = np.array([scales.runs.p_values(raw) for scales in calibration.by_precedents])
    is_flagged: Flags = p_values[np.minimum(matches.counts, 2), np.arange(len(raw))] <= DEFAULT_ALPHA
    return is_flagged


def _noting_held(scorer: Scorer, items: Iterable[Run | Skipped], held_keys: set[int]) -> Iterator[Run | Skipped]:
    """A model of format 1 has no content keys. Its successes are told by their tasks and their vectors instead."""
    library = scorer.parts.library
    if library.content_keys is not None:
        yield from items
        return
    held = set(zip(library.rows.task_keys.tolist(), map(np.ndarray.tobytes, library.rows.run_vectors), strict=True))
    for some in in_batches(items):
        if runs := [item for item in some if isinstance(item, Run)]:
            batch = scorer.parts.batch(runs)
            vectors = shrunk(run_vectors(batch, scorer.space.embed(batch), library.rarity))
            pairs = zip(runs, vectors, strict=True)
            held_keys.update(content_key(run) for run, vector in pairs if (task_key(run), vector.tobytes()) in held)
            yield from runs
