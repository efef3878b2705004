"""From successes to a fitted model."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
from msgspec.structs import replace

from oat._data.runs import Run, Skipped
from oat._errors import OatError, OatWarning
from oat._features.batch import Batch
from oat._features.kinds import read_only_hints
from oat._features.normalising import Tools
from oat._features.settings import FeatureSettings
from oat._features.space import Space, encode
from oat._io.spool import Spool
from oat._io.text import counted
from oat._model.encoders import choose_encoder
from oat._model.fitting.corpus import Successes, successes_among
from oat._model.fitting.crossfit import group_by_task, held_out_loss
from oat._model.fitting.default_method import Sample, fit_default
from oat._model.fitting.held_out import HeldOutScorer
from oat._model.fitting.indexing import row_blocks, turn_index, with_work_words
from oat._model.fitting.options import SPACE_SIZES, FitOptions
from oat._model.fitting.outcomes import Outcomes
from oat._model.measuring import highest, paper_scores
from oat._model.parts import Corpus, DefaultMethod, ModelParts, PaperMethod, TrainingSpread, refuse_episodes
from oat._model.scorer import DEFAULT_ALPHA, Scorer
from oat._precedents.library import Library, content_key, rows_of
from oat._precedents.matching import match
from oat._precedents.run_vectors import fit_rarity
from oat._ranking.calibration import Calibration
from oat_embed import Projection, StaticEncoder

_FEWEST = 2


def fit_scorer(items: Iterable[Run | Skipped], options: FitOptions | None = None) -> Scorer:
    return fit_holding_out(items, options).whole


def fit_holding_out(items: Iterable[Run | Skipped], options: FitOptions | None = None) -> Scorer:
    """This scorer may also score the runs that it was fitted on."""
    options = options or FitOptions()
    with Spool(Run) as spool:
        outcomes = Outcomes(spool)
        items = outcomes.noted_in(items) if options.with_failures else items
        with successes_among(items, options.assume_success, content_key) as successes:
            successes.require(_FEWEST)
            is_text = next(iter(successes)).series is None
            scorer = _fit_text(successes, outcomes, options) if is_text else _fit_episodes(successes, options)
    caveats = scorer.caveats(DEFAULT_ALPHA)
    if is_text:
        caveats += _doubts(scorer.parts)
    if successes.repeated:
        caveats.append(f"left out {counted(successes.repeated, 'success')} with the same content as another.")
    for caveat in caveats:
        warnings.warn(caveat, OatWarning, stacklevel=4)
    return scorer


def _doubts(parts: ModelParts) -> list[str]:
    """With no task ids and no two successes alike, runs with precedent are not to be expected."""
    may_recur = bool(parts.library.by_task) or parts.calibration.has_precedent.any()
    doubts = {"new": parts.calibration.doubt(False), "known": parts.calibration.doubt(True) if may_recur else None}
    return [f"alpha may not hold on {tasks} tasks: {doubt}" for tasks, doubt in doubts.items() if doubt]


def _fit_episodes(successes: Successes, options: FitOptions) -> Scorer:
    from oat._model.episodes.fitting import fit_episodes

    if options.with_failures or options.cues:
        raise OatError("numeric episodes are fitted on successes alone, and have no cues. Leave that option out.")
    return fit_episodes(successes, options)


def _fit_text(successes: Successes, outcomes: Outcomes, options: FitOptions) -> HeldOutScorer:
    rows, runs = successes.sample(options.seed)
    failed = outcomes.failures(successes.keys, options.seed) if options.with_failures else []
    refuse_episodes(runs + failed)
    batch_of = _batch_maker(runs, options)
    batch = batch_of(runs)
    _warn_of_unused_stakes(options.stakes, batch)
    options.progress("Embedding", 0.0)
    encoder, encoder_name = choose_encoder(options.encoder)
    encoded = encode(encoder, batch)
    space = Space(encoder, Projection.fit(encoded, SPACE_SIZES[options.method]))
    embedded, rarity = space.project(batch, encoded), fit_rarity(batch)
    if len(runs) == len(successes):
        library = Library.of([rows_of(batch, embedded, rarity, options.masker)], rarity)
    else:
        library = Library.of(row_blocks(successes, batch_of, space, rarity, options), rarity)
    library = replace(library, content_keys=np.array(successes.keys, np.int64))
    matches = match(library, batch, embedded, rows)
    sample = Sample(batch, embedded, matches, group_by_task(rows, matches, options.seed))
    method: DefaultMethod | PaperMethod
    if options.method == "default":
        library = with_work_words(
            replace(library, turns=turn_index(batch, matches, sample.grouping.tasks, options)), rows
        )
        fitted = fit_default(sample, library, options)
        if failed:
            from oat._model.fitting.teaching import taught  # It imports scipy, which would slow every command's start.

            options.progress("Learning from failures", 0.0)
            fitted = taught(fitted, sample, library, space, failed, outcomes)
        method, calibration = fitted.method, fitted.calibration
    else:
        fitted, (method, calibration) = None, _fit_paper(sample, options)
    parts = ModelParts(
        encoder_name=encoder_name,
        table=encoder if isinstance(encoder, StaticEncoder) else None,
        projection=space.projection,
        declared=dict(batch.declared),
        stated_features=batch.features,
        method=method,
        library=library,
        calibration=replace(calibration, ungraded=options.ungraded),
        spread=TrainingSpread.of(batch, space, encoded, held_out_loss(batch, space, encoded, sample.grouping.folds)),
        corpus=Corpus(successes.steps, successes.failed + successes.unknown - len(failed), options.seed),
    )
    return HeldOutScorer(Scorer(parts, encoder), fitted, dict(zip(rows, sample.grouping.folds.tolist(), strict=True)))


def _batch_maker(runs: list[Run], options: FitOptions) -> partial[Batch]:
    declared = read_only_hints(tool for run in runs for tool in run.tools)
    declared |= {tool: float(stake) for tool, stake in options.stakes.items()}
    shipped = FeatureSettings.shipped()
    cues = shipped.cues.with_more(options.cues) if options.cues else shipped.cues
    return partial(Batch, declared=declared, features=replace(shipped, cues=cues, tools=Tools.fit(runs)))


def _fit_paper(sample: Sample, options: FitOptions) -> tuple[PaperMethod, Calibration]:
    from oat._model.paper import fit_paper

    batch, folds = sample.batch, sample.grouping.folds
    cde, errors = fit_paper(batch, sample.embedded, folds, options.seed, partial(options.progress, "Training"))
    held_out, nowhere = highest(batch, paper_scores(batch, errors)), np.zeros(len(folds), np.bool_)
    return PaperMethod(cde), Calibration(held_out, held_out, nowhere, nowhere)


def _warn_of_unused_stakes(stakes: Mapping[str, float], batch: Batch) -> None:
    used = {kind.name for kind in batch.call_kinds} | {call.name for call in batch.calls}
    if unused := sorted(stakes.keys() - used):
        message = f"stakes are set for {', '.join(unused)}, which no success uses. Check the spelling."
        warnings.warn(message, OatWarning, stacklevel=6)
