"""Adapting a model to the runs of another agent."""

from __future__ import annotations

import hashlib
import heapq
from collections.abc import Iterable

import msgspec
import numpy as np
from msgspec.structs import replace

from oat._checks.rates import Rates, Record, subjects_of
from oat._data.held import Held, HeldRuns, Origin
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._explain.explaining import Measured
from oat._features.batch import Batch
from oat._features.space import AnyEncoder, Embedded, Space, encode, lost_per_step
from oat._model.fitting.holding import Holder
from oat._model.measuring import highest, measure
from oat._model.parts import DefaultMethod, ModelParts, Offsets, refuse_episodes
from oat._model.scorer import Scorer
from oat._model.source import OldAdaptation, Source
from oat._model.spread import LEAST_LOST
from oat._precedents.library import content_key
from oat._precedents.matching import Matches
from oat._ranking.observing import Observer

FEWEST_TO_ADAPT = 20
_MOST_TO_ADAPT = 500


def sample_to_adapt_to(source: Source, items: Iterable[Run | Skipped], masker: Masker) -> Source:
    """Sampled by content, so that the order of the input does not matter."""
    holder = Holder(source, masker)
    runs = (replace(holder.to_hold(item), success=None) for item in items if isinstance(item, Run))
    sample = heapq.nsmallest(_MOST_TO_ADAPT, runs, key=_content_hash)
    if len(sample) < FEWEST_TO_ADAPT:
        raise OatError(
            f"adapting needs at least {FEWEST_TO_ADAPT} runs, and got {len(sample)}. Add runs, or do not adapt."
        )
    refuse_episodes(sample)
    held = HeldRuns.of(Held(run, content_key(run), Origin.FILE) for run in sample)
    return replace(holder.source(), adapted_to=held)


def adapted_as_held(scorer: Scorer) -> Scorer:
    """The model, adapted if its source says so."""
    parts, source = scorer.parts, scorer.parts.source
    if source.adapted_to:
        return scorer.with_parts(_to_runs(parts, scorer.space.encoder, list(source.adapted_to)))
    if source.carried and source.carried.adaptation:
        return scorer.with_parts(_as_before(parts, source.carried.adaptation))
    return scorer


def _to_runs(parts: ModelParts, encoder: AnyEncoder, runs: list[Run]) -> ModelParts:
    """Align the runs' vectors with the training runs' (CORAL), and centre their scores on the successes'."""
    batch = Batch(runs, parts.declared, parts.features)
    encoded = encode(encoder, batch)
    projection = parts.projection.aligned(encoded, parts.spread.variances)
    embedded = Space(encoder, projection).project(batch, encoded)
    lost = max(LEAST_LOST, float(np.median(lost_per_step(batch, embedded))))
    parts = replace(parts, projection=projection, spread=replace(parts.spread, lost=lost, kinds=np.unique(batch.kind)))
    parts = _with_their_rates(parts, batch, embedded)
    return replace(parts, offsets=_offsets(parts, measure(parts, batch, embedded)))


def _with_their_rates(parts: ModelParts, batch: Batch, embedded: Embedded) -> ModelParts:
    """What most of an agent's runs do is its habit, whatever the first agent did."""
    if not isinstance(method := parts.method, DefaultMethod):
        return parts
    observer = Observer(method.learned, parts.library, batch, embedded)
    findings = observer.observe(Matches.none(len(batch.runs))).findings
    records = [Record(1.0, subjects_of(batch.steps_of(run)), own.final) for run, own in enumerate(findings)]
    return replace(parts, method=replace(method, usual=replace(method.usual, rates=Rates.fit(records))))


def _as_before(parts: ModelParts, old: OldAdaptation) -> ModelParts:
    return replace(
        parts,
        projection=parts.projection.whitened(old.centre, old.whitening, parts.spread.variances),
        spread=replace(parts.spread, lost=old.lost, kinds=old.kinds),
        offsets=Offsets(*(np.std(parts.calibration.hidden, axis=1) * old.offsets).tolist()),
    )


def _offsets(parts: ModelParts, measured: Measured) -> Offsets:
    """Each run is set against the successes that it will be calibrated on."""
    theirs, calibration = highest(measured.batch, measured.raw), parts.calibration
    medians = np.array([[np.median(scale.held_out) for scale in scales] for scales in calibration.by_precedents])
    groups = np.minimum(measured.matches.counts, 2)
    usual = np.column_stack([medians[groups, :2], medians[groups * measured.matches.from_start, 2]])
    return Offsets(*np.median(usual - np.column_stack(theirs), axis=0).tolist())


def _content_hash(run: Run) -> bytes:
    return hashlib.blake2b(msgspec.json.encode([run.task, run.steps]), digest_size=8).digest()
