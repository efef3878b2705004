"""From successes to a fitted model."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from msgspec.structs import replace

from oat._arrays import Ints
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._dynamics.ensemble import Ensemble
from oat._errors import OatError, OatWarning
from oat._features.averages import Averages
from oat._features.batch import Batch
from oat._features.control import fit_classes, paths_of
from oat._features.kinds import read_only_hints
from oat._features.settings import FeatureSettings
from oat._features.space import AnyEncoder, Embedded, Space, encode
from oat._model.corpus import Successes, successes_among
from oat._model.crossfit import calibrate, folds_by_task, held_out_loss
from oat._model.encoders import choose_encoder
from oat._model.measuring import highest, measure, paper_scores, signal_input
from oat._model.parts import Corpus, DefaultMethod, PaperMethod, Parts, TrainingSpread
from oat._model.scorer import DEFAULT_ALPHA, Scorer, in_batches
from oat._precedents.library import Library, SuccessRows, rows_of
from oat._precedents.matching import Matches, match
from oat._precedents.run_vectors import fit_rarity
from oat._ranking.calibration import Calibration
from oat._signals import WEIGHTS, Weight
from oat._signals.terms import learn
from oat_embed import Projection, StaticEncoder

_SIZES = {"default": 32, "paper": 64}
_FEWEST = 2

Progress = Callable[[str, float], None]
"""Told the stage, and the share of it that is done."""


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    assume_success: bool = False
    encoder: str | AnyEncoder | None = None
    method: str = "default"
    seed: int = 0
    stakes: Mapping[str, float] = field(default_factory=dict)
    features: FeatureSettings = field(default_factory=lambda: FeatureSettings.shipped(1))
    masker: Masker = field(default_factory=Masker)
    progress: Progress = lambda stage, share: None
    weights: Mapping[str, Weight] = field(default_factory=lambda: WEIGHTS)
    ensemble: Ensemble | None = None
    """One that was trained on the same runs with the same seed, for experiments that vary only the weights."""

    def __post_init__(self) -> None:
        if self.method not in _SIZES:
            raise OatError(f"there is no method {self.method!r}. Choose {' or '.join(_SIZES)}.")
        if not 0 <= self.seed < 1 << 63:
            raise OatError(f"the seed must be a whole number from 0 to 2**63 - 1; got {self.seed}.")
        for tool, stake in self.stakes.items():
            if not 0 <= stake <= 1:
                raise OatError(
                    f"the stakes of {tool} must lie from 0 (only reads) to 1 (changes something); got {stake}."
                )


def fit_scorer(items: Iterable[Run | Skipped], options: FitOptions | None = None) -> Scorer:
    options = options or FitOptions()
    with successes_among(items, options.assume_success) as successes:
        successes.require(_FEWEST)
        rows, sample = successes.sample(options.seed)
        declared = read_only_hints(tool for run in sample for tool in run.tools)
        declared |= {tool: float(stake) for tool, stake in options.stakes.items()}
        batch = Batch(sample, declared, options.features)
        _warn_of_unused_stakes(options.stakes, batch)
        options.progress("Embedding", 0.0)
        encoder, encoder_name = choose_encoder(options.encoder)
        encoded = encode(encoder, batch)
        space = Space(encoder, Projection.fit(encoded, _SIZES[options.method]))
        embedded, rarity = space.project(batch, encoded), fit_rarity(batch)
        if len(sample) == len(successes):
            library = Library.of([rows_of(batch, embedded, rarity, options.masker)], rarity)
        else:
            library = Library.of(list(_row_blocks(successes, space, declared, batch.features, rarity, options)), rarity)
    matches = match(library, batch, embedded, rows)
    fit_method = _fit_default if options.method == "default" else _fit_paper
    folds = folds_by_task(rows, matches, options.seed)
    method, calibration = fit_method(batch, embedded, library, matches, folds, options)
    projected = space.projection(encoded[encoded.any(axis=1)])[0]
    parts = Parts(
        encoder_name=encoder_name,
        table=encoder if isinstance(encoder, StaticEncoder) else None,
        projection=space.projection,
        declared=declared,
        stated_features=batch.features,
        method=method,
        library=library,
        calibration=calibration,
        spread=TrainingSpread(
            max(0.05, float(np.median(held_out_loss(batch, space, encoded, folds)))),
            np.square(projected).sum(axis=0) / np.float32(max(1, len(projected))),
            np.unique(batch.kind),
        ),
        corpus=Corpus(successes.steps, successes.failed + successes.unknown, options.seed),
    )
    for caveat in calibration.caveats(DEFAULT_ALPHA):
        warnings.warn(caveat, OatWarning, stacklevel=3)
    return Scorer(parts, encoder)


def extended(scorer: Scorer, items: Iterable[Run | Skipped], options: FitOptions) -> Scorer:
    """Add successes as precedent. Nothing was trained on them, so they also join the calibration as they are."""
    parts = scorer.parts
    if parts.offsets is not None:
        raise OatError("an adapted model cannot be extended. Fit a new model on the agent's own successes.")
    with successes_among(items, options.assume_success) as successes:
        successes.require(1)
        rows, sample = successes.sample(options.seed)
        blocks = _row_blocks(successes, scorer.space, parts.declared, parts.features, parts.library.rarity, options)
        library = Library.of([parts.library.rows, *blocks], parts.library.rarity)
    batch = parts.batch(sample)
    embedded = scorer.space.embed(batch)
    matches = match(library, batch, embedded, [len(parts.library) + row for row in rows])
    left_out = parts.corpus.left_out + successes.failed + successes.unknown
    parts = replace(
        parts, library=library, corpus=Corpus(parts.corpus.steps + successes.steps, left_out, parts.corpus.seed)
    )
    hidden, visible = (
        highest(batch, measure(parts, batch, embedded, seen).raw) for seen in (Matches.none(len(rows)), matches)
    )
    added = Calibration(hidden, visible, matches.found, matches.from_start)
    return scorer.with_parts(replace(parts, calibration=parts.calibration.joined(added)))


def _row_blocks(
    successes: Successes,
    space: Space,
    declared: Mapping[str, float],
    features: FeatureSettings,
    rarity: Averages,
    options: FitOptions,
) -> Iterator[SuccessRows]:
    done = 0
    for items in in_batches(successes):
        batch = Batch([item for item in items if isinstance(item, Run)], declared, features)
        yield rows_of(batch, space.embed(batch), rarity, options.masker)
        done += len(items)
        options.progress("Indexing", done / len(successes))


def _fit_default(
    batch: Batch, embedded: Embedded, library: Library, matches: Matches, folds: Ints, options: FitOptions
) -> tuple[DefaultMethod | PaperMethod, Calibration]:
    options.progress("Training", 0.0)
    from oat._dynamics.training import train

    classes = fit_classes(batch, folds)
    advance = partial(options.progress, "Training")
    ensemble = options.ensemble or train(paths_of(batch, embedded, classes), classes, folds, options.seed, advance)
    options.progress("Calibrating", 0.0)
    method = DefaultMethod(ensemble, {}, dict(options.weights))
    given = signal_input(method, library, batch, embedded, matches, folds=folds)
    method = replace(method, usual=learn(given, np.ones(len(folds), np.bool_)))
    return method, calibrate(given, folds, options.weights)


def _fit_paper(
    batch: Batch, embedded: Embedded, library: Library, matches: Matches, folds: Ints, options: FitOptions
) -> tuple[DefaultMethod | PaperMethod, Calibration]:
    from oat._model.paper import fit_paper

    cde, errors = fit_paper(batch, embedded, folds, options.seed, partial(options.progress, "Training"))
    held_out, nowhere = highest(batch, paper_scores(batch, errors)), np.zeros(len(folds), np.bool_)
    return PaperMethod(cde), Calibration(held_out, held_out, nowhere, nowhere)


def _warn_of_unused_stakes(stakes: Mapping[str, float], batch: Batch) -> None:
    used = {kind.name for kind in batch.call_kinds} | {call.name for step in batch.steps for call in step.calls}
    if unused := sorted(stakes.keys() - used):
        message = f"stakes are set for {', '.join(unused)}, which no success uses. Check the spelling."
        warnings.warn(message, OatWarning, stacklevel=4)
