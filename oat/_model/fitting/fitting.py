"""From runs to a model: hold them, and fit what is held. A new model, a larger one and an old one are fitted alike."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import asdict, replace

from oat._data.diagnosis import Diagnosis
from oat._data.held import HeldRuns
from oat._data.runs import Run, Skipped
from oat._errors import OatError, OatWarning
from oat._features.kinds import kind_of_call
from oat._io.text import counted
from oat._model.encoders import choose_encoder, encoder_of
from oat._model.fitting.adapting import adapted_as_held, sample_to_adapt_to
from oat._model.fitting.holding import as_typical, gathered
from oat._model.fitting.options import FitOptions
from oat._model.fitting.repeatable import repeatable
from oat._model.fitting.text import fit_text
from oat._model.parts import ModelParts
from oat._model.scorer import DEFAULT_ALPHA, Scorer
from oat._model.source import Recipe, Source
from oat._ranking.outcomes import FEWEST_FAILURES
from oat_embed import StaticEncoder

FEWEST_SUCCESSES = 2
_LEAST_TYPICAL = 0.2
"""A p-value."""


def refitted(source: Source, options: FitOptions) -> Scorer:
    """The model that the source gives by today's method. Of the options, only those that no recipe holds count."""
    with repeatable():
        if source.recipe.method == "episodes":
            from oat._model.episodes.fitting import fit_episodes

            return fit_episodes(source, options.progress)
        encoder = encoder_of(source, None if isinstance(options.encoder, str) else options.encoder)
        return adapted_as_held(fit_text(source, encoder, options))


def fit_scorer(items: Iterable[Run | Skipped], options: FitOptions | None = None) -> Scorer:
    return fit_holding_out(items, options).whole


def fit_holding_out(items: Iterable[Run | Skipped], options: FitOptions | None = None) -> Scorer:
    """This scorer may also score the runs that it was fitted on."""
    options = options or FitOptions()
    recipe = Recipe(
        method=options.method,
        seed=options.seed,
        with_failures=options.with_failures,
        ungraded=options.ungraded,
        stakes={tool: float(stake) for tool, stake in options.stakes.items()},
        cues={name: list(cues) for name, cues in asdict(options.cues).items() if cues} if options.cues else {},
    )
    found = gathered(Source(recipe=recipe), items, options)
    found.require(FEWEST_SUCCESSES)
    is_text = found.source.successes[0].series is None
    scorer = refitted((_of_text if is_text else _of_episodes)(found.source, options), options)
    caveats = scorer.caveats(DEFAULT_ALPHA) + _too_few_failures(found.source, options.with_failures)
    if is_text:
        caveats += _doubts(scorer.parts) + _unused_stakes(scorer.parts)
    if found.repeated:
        caveats.append(f"left out {counted(found.repeated, 'success')} with the same content as another.")
    for caveat in caveats:
        warnings.warn(caveat, OatWarning, stacklevel=4)
    return scorer


def extended(scorer: Scorer, items: Iterable[Run | Skipped], options: FitOptions) -> Scorer:
    """Add the runs, and fit again by the model's own recipe.

    Failures and runs with no outcome are added if it has learnt from any, on request, or if labels come with the runs.
    """
    parts, source = scorer.stored, scorer.stored.source
    if options.with_failures:
        if source.recipe.method != "default":
            raise OatError("this kind of model learns from successes alone. Leave out --with-failures.")
        source = replace(source, recipe=replace(source.recipe, with_failures=True))
    if source.recipe.ungraded and source.recipe.method == "default" and not options.assume_success:
        items = _with_stand_ins(scorer, items)
    found = gathered(source, items, options)
    if not found.is_changed and not found.source.recipe.with_failures:
        found.require(1)
    caveats = _too_few_failures(found.source, options.with_failures or found.outcomes[False] > 0)
    if found.repeated:
        caveats.append(f"left out {counted(found.repeated, 'success')} that the model holds, or that came twice.")
    for caveat in caveats:
        warnings.warn(caveat, OatWarning, stacklevel=3)
    if not found.is_changed:
        return scorer
    if not isinstance(parts, ModelParts) and not np.isin(parts.digests, found.source.successes.keys).all():
        from oat._model.episodes.extending import with_more_successes

        return with_more_successes(parts, found.source)
    if len(found.source.successes) < FEWEST_SUCCESSES:
        raise OatError(f"these outcomes leave fewer than {FEWEST_SUCCESSES} successes. Add runs that went well.")
    return refitted(found.source, changed(options, encoder=scorer.own_encoder)).whole


def adapted(scorer: Scorer, items: Iterable[Run | Skipped], options: FitOptions | None = None) -> Scorer:
    """A model for the runs of another agent. It holds a sample of them, in place of any that it was adapted to."""
    before, options = scorer.parts, options or FitOptions()
    carried = before.source.carried and replace(before.source.carried, adaptation=None)
    source = replace(before.source, adapted_to=HeldRuns.of(), carried=carried)
    if any(pattern not in source.recipe.masks for pattern in options.masker.patterns):
        source = gathered(source, [], options).source
    source = sample_to_adapt_to(source, items, options.masker)
    if before.offsets or source.successes is not before.source.successes:
        return refitted(source, changed(options, encoder=scorer.own_encoder))
    with repeatable():
        return adapted_as_held(scorer.with_parts(replace(before, source=source)))


def _of_text(source: Source, options: FitOptions) -> Source:
    options.progress("Embedding", 0.0)
    with repeatable():
        encoder, name = choose_encoder(options.encoder, options.progress)
    table = encoder if isinstance(encoder, StaticEncoder) else None
    return replace(source, recipe=replace(source.recipe, encoder=name), table=table)


def _of_episodes(source: Source, options: FitOptions) -> Source:
    if options.with_failures or options.cues:
        raise OatError("numeric episodes are fitted on successes alone, and have no cues. Leave that option out.")
    if options.encoder is not None or options.method != "default" or options.stakes:
        raise OatError("--encoder, --method, --stakes and --cues are for text runs, not for episodes. Leave them out.")
    return replace(source, recipe=replace(source.recipe, method="episodes"))


def _with_stand_ins(scorer: Scorer, items: Iterable[Run | Skipped]) -> Iterator[Run]:
    """A model that began with no outcomes goes on taking the typical runs for successes."""
    for result in scorer.stream(items):
        if isinstance(result, Diagnosis):
            is_typical = result.run.success is None and result.p_value > _LEAST_TYPICAL
            yield as_typical(result.run) if is_typical else result.run


def _too_few_failures(source: Source, were_meant: bool) -> list[str]:
    if not (were_meant and source.recipe.with_failures) or len(source.failures) >= FEWEST_FAILURES:
        return []
    return [
        f"learning from failures needs at least {FEWEST_FAILURES}, and the model has "
        f"{len(source.failures)}. The model holds them until --extend brings more, and scores by its successes alone."
    ]


def _doubts(parts: ModelParts) -> list[str]:
    doubt = parts.calibration.doubt(has_precedent=False)
    return [f"alpha may not hold: {doubt}"] if doubt else []


def _unused_stakes(parts: ModelParts) -> list[str]:
    unused = set(parts.source.recipe.stakes)
    for run in parts.source.successes:
        if not unused:
            return []
        for call in (call for step in run.steps for call in step.calls):
            unused -= {call.name, kind_of_call(call, parts.declared, parts.features.cues).name}
    names = ", ".join(sorted(unused))
    return [f"stakes are set for {names}, which no success uses. Check the spelling."] if unused else []
