"""Fitting the parts of a model of text runs, from its source alone."""

from __future__ import annotations

from functools import partial

import numpy as np
from msgspec.structs import replace

from oat._data.runs import Run
from oat._features.batch import Batch
from oat._features.cues import shipped_cues
from oat._features.effects import with_effects
from oat._features.kinds import read_only_hints
from oat._features.normalising import Tools
from oat._features.settings import FeatureSettings
from oat._features.space import AnyEncoder, Space, encode
from oat._model.encoders import pinned
from oat._model.fitting.crossfit import group_by_task, held_out_loss
from oat._model.fitting.default_method import FittedMethod, Sample, fit_default
from oat._model.fitting.excusing import excused_tools
from oat._model.fitting.held_out import HeldOutScorer
from oat._model.fitting.holding import sample_of
from oat._model.fitting.indexing import row_blocks, turn_index, with_work_words
from oat._model.fitting.old_classifier import with_old_classifier
from oat._model.fitting.options import SPACE_SIZES, FitOptions
from oat._model.fitting.teaching import taught
from oat._model.measuring import highest, paper_scores
from oat._model.parts import DefaultMethod, ModelParts, PaperMethod, refuse_episodes
from oat._model.scorer import Scorer
from oat._model.source import Source
from oat._model.spread import TrainingSpread
from oat._precedents.library import Library, rows_of
from oat._precedents.matching import match
from oat._precedents.run_vectors import fit_rarity
from oat._ranking.calibration import Calibration
from oat._ranking.outcomes import FEWEST_FAILURES
from oat_embed import Projection


def fit_text(source: Source, encoder: AnyEncoder, options: FitOptions) -> HeldOutScorer:
    """Whoever changes what this gives, or how it is used, raises `METHOD_STAMP`."""
    recipe, successes = source.recipe, source.successes
    rows, runs = sample_of(successes, recipe.seed)
    batch = _first_batch(source, rows, runs)
    batch_of = partial(Batch, declared=batch.declared, features=batch.features)
    options.progress("Embedding", 0.0)
    encoded = encode(encoder, batch)
    space = Space(encoder, Projection.fit(encoded, SPACE_SIZES[recipe.method]))
    embedded, rarity = space.project(batch, encoded), fit_rarity(batch)
    if len(runs) == len(successes):
        library = Library.of(successes, [rows_of(batch, embedded, rarity)], rarity)
    else:
        library = Library.of(successes, row_blocks(successes, batch_of, space, rarity, options.progress), rarity)
    matches = match(library, batch, embedded, rows)
    sample = Sample(batch, embedded, matches, group_by_task(rows, matches, recipe.seed))
    method: DefaultMethod | PaperMethod
    if recipe.method == "default":
        library = with_work_words(replace(library, turns=turn_index(batch, matches, sample.grouping.tasks)), rows)
        fitted = _fit_default(source, sample, library, space, options)
        method, calibration = fitted.method, fitted.calibration
    else:
        fitted, (method, calibration) = None, _fit_paper(sample, recipe.seed, options)
    parts = ModelParts(
        source=pinned(source),
        projection=space.projection,
        declared=dict(batch.declared),
        features=batch.features,
        method=method,
        library=library,
        calibration=replace(calibration, ungraded=recipe.ungraded),
        spread=TrainingSpread.of(batch, space, encoded, held_out_loss(batch, space, encoded, sample.grouping.folds)),
    )
    return HeldOutScorer(Scorer(parts, encoder), fitted, dict(zip(rows, sample.grouping.folds.tolist(), strict=True)))


def _first_batch(source: Source, rows: list[int], runs: list[Run]) -> Batch:
    refuse_episodes(runs)
    declared = read_only_hints(tool for run in runs for tool in run.tools) | source.recipe.stakes
    cues = shipped_cues().with_more(source.recipe.cues)
    tools = Tools.fit(runs)
    if source.carried:
        tools = replace(tools, defaults=source.carried.argument_defaults | tools.defaults)
    batch = Batch(runs, declared, FeatureSettings(cues, tools))
    batch.features = with_effects(batch)
    return Batch(runs, declared, replace(batch.features, excused=excused_tools(batch, source.successes, rows)))


def _fit_default(source: Source, sample: Sample, library: Library, space: Space, options: FitOptions) -> FittedMethod:
    fitted = fit_default(sample, library, source.recipe.seed, options)
    if source.carried and source.carried.classifier:
        fitted = with_old_classifier(fitted, sample, library, source.carried.classifier)
    if len(source.failures) >= FEWEST_FAILURES:
        options.progress("Learning from failures", 0.0)
        fitted = taught(fitted, sample, library, space, source)
    return fitted


def _fit_paper(sample: Sample, seed: int, options: FitOptions) -> tuple[PaperMethod, Calibration]:
    from oat._model.paper import fit_paper

    batch, folds = sample.batch, sample.grouping.folds
    cde, errors = fit_paper(batch, sample.embedded, folds, seed, partial(options.progress, "Training"))
    held_out, nowhere = highest(batch, paper_scores(batch, errors)), np.zeros(len(folds), np.bool_)
    return PaperMethod(cde), Calibration(held_out, held_out, nowhere, nowhere)
