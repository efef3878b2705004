"""Adapting a model to the runs of another agent."""

from __future__ import annotations

import hashlib
import heapq
from collections.abc import Iterable

import msgspec
import numpy as np
from msgspec.structs import replace

from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._explain.explaining import Measured
from oat._features.space import Space, encode, lost_per_step
from oat._model.measuring import highest, measure
from oat._model.parts import LEAST_LOST, ModelParts, Offsets
from oat._model.scorer import Scorer

FEWEST_TO_ADAPT = 20
_MOST_TO_ADAPT = 500


def adapted(scorer: Scorer, items: Iterable[Run | Skipped]) -> Scorer:
    """Align the runs' vectors with the training runs' (CORAL), and centre their scores on the successes'."""
    parts = scorer.parts
    # Sampled by content, so that the order of the input does not matter.
    sample = heapq.nsmallest(_MOST_TO_ADAPT, (item for item in items if isinstance(item, Run)), key=_content_hash)
    if len(sample) < FEWEST_TO_ADAPT:
        raise OatError(
            f"adapting needs at least {FEWEST_TO_ADAPT} runs, and got {len(sample)}. Add runs, or do not adapt."
        )
    batch = parts.batch(sample)
    encoded = encode(scorer.space.encoder, batch)
    projection = parts.projection.aligned(encoded, parts.spread.variances)
    embedded = Space(scorer.space.encoder, projection).project(batch, encoded)
    spread = replace(
        parts.spread,
        lost=max(LEAST_LOST, float(np.median(lost_per_step(batch, embedded)))),
        kinds=np.unique(batch.kind),
    )
    parts = replace(parts, projection=projection, spread=spread, offsets=None)
    return scorer.with_parts(replace(parts, offsets=_offsets(parts, measure(parts, batch, embedded))))


def _offsets(parts: ModelParts, measured: Measured) -> Offsets:
    """Each run is set against the successes that it will be calibrated on. A model of format 1 takes all as new."""
    theirs, calibration = highest(measured.batch, measured.raw), parts.calibration
    usual = np.median(calibration.hidden, axis=1)
    if not parts.features.is_legacy:
        medians = np.array([[np.median(scale.held_out) for scale in scales] for scales in calibration.by_precedents])
        groups = np.minimum(measured.matches.counts, 2)
        usual = np.column_stack([medians[groups, :2], medians[groups * measured.matches.from_start, 2]])
    return Offsets(*np.median(usual - np.column_stack(theirs), axis=0).tolist())


def _content_hash(run: Run) -> bytes:
    return hashlib.blake2b(msgspec.json.encode([run.task, run.steps]), digest_size=8).digest()
