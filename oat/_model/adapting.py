"""Runs of another agent: telling that they are far from the training runs, and adapting a model to them."""

from __future__ import annotations

import hashlib
import heapq
from collections.abc import Iterable

import msgspec
import numpy as np
from msgspec.structs import replace

from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._features.space import Space, encode, lost_per_step
from oat._model.measuring import highest, measure
from oat._model.parts import LEAST_LOST, Offsets
from oat._model.scorer import Scorer

FEWEST_TO_ADAPT = 20
_MOST_TO_ADAPT = 500
_FAR = 1.5
_FEWEST_TO_WARN = 5
_BINS, _BIN_WIDTH = 1_000, 0.01


class Drift:
    """The median of `Diagnosis.distance` over a batch, in bounded memory."""

    def __init__(self) -> None:
        self._counts = np.zeros(_BINS, np.int64)

    def add(self, distance: float) -> None:
        self._counts[min(_BINS - 1, max(0, round(distance / _BIN_WIDTH)))] += 1

    @property
    def median(self) -> float:
        running = self._counts.cumsum()
        return round(float(np.searchsorted(running, running[-1] / 2)) * _BIN_WIDTH, 2)

    @property
    def far(self) -> bool:
        return bool(self._counts.sum() >= _FEWEST_TO_WARN and self.median >= _FAR)

    def warning(self) -> str | None:
        if not self.far:
            return None
        return (
            f"these runs lie {self.median:.1f} times as far from the model's space as its own successes, so alpha may "
            "not hold. Fit on this agent's successes, or adapt a model of text (--adapt)."
        )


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
    theirs = highest(batch, measure(parts, batch, embedded).raw)
    gaps = (
        float(np.median(own) - np.median(other)) for own, other in zip(parts.calibration.hidden, theirs, strict=True)
    )
    return scorer.with_parts(replace(parts, offsets=Offsets(*gaps)))


def _content_hash(run: Run) -> bytes:
    return hashlib.blake2b(msgspec.json.encode([run.task, run.steps]), digest_size=8).digest()
