"""Fitting on some of the runs and scoring all of them, so that no run vouches for itself."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterable, Sequence
from statistics import median

import numpy as np
from msgspec.structs import replace

from oat._apps.diagnose.basis import Basis, Outcomes
from oat._apps.diagnose.findings import Diagnosed
from oat._apps.diagnose.verdicts import add_verdicts
from oat._apps.groups.blend import WITHOUT_SUCCESSES, tempered
from oat._apps.groups.group import Group
from oat._apps.groups.tasks import grouped, task_of
from oat._apps.groups.without_model import diagnose_without_model
from oat._apps.report import Origin
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._errors import OatError, OatWarning
from oat._explain.explaining import REASONS_ONLY
from oat._features.batch import Batch
from oat._model.drift import caveat_warnings, remarks_on
from oat._model.fitting import FitOptions, as_typical, fit_holding_out
from oat._model.scorer import Scorer, check_alpha, in_batches
from oat._ranking.outcomes import FEWEST_FAILURES

_TRIMMED_BY_VOTE = 0.3
_TRIMMED_BY_FIRST_FIT = 0.2


def fit_and_score(
    given: Sequence[Run | Skipped],
    earlier: Diagnosed | None,
    alpha: float,
    options: FitOptions,
    needs_model: bool,
    compares: bool,
) -> Diagnosed:
    """`earlier` is the result for the same runs with fewer verdicts. Its scores say which runs are typical."""
    check_alpha(alpha)
    runs = [item for item in given if isinstance(item, Run)]
    outcomes = Outcomes.of(runs)
    basis = outcomes.basis
    has_episodes = any(run.series is not None for run in runs)
    if basis == Basis.NOTHING and (needs_model or has_episodes or not runs):
        raise OatError(f"{outcomes.need()}. Add runs that went well." if runs else "the input holds no runs.")
    # With enough successes a vote adds nothing: the model already compares a run with those of its task.
    may_vote = basis != Basis.SUCCESSES and not has_episodes
    tasks = [members for members in grouped(map(task_of, runs)) if len(members) > 1 and may_vote]
    distances = _distances(runs, tasks)

    held_out, fitted = None, [number for number, run in enumerate(runs) if run.success]
    if basis == Basis.TYPICAL_RUNS:
        oddness = dict(enumerate(diagnosis.score for diagnosis in earlier.diagnoses)) if earlier else distances
        fitted, options = typical_runs(runs, oddness, options), dataclasses.replace(options, ungraded=True)
    if outcomes.judged and outcomes.ungraded and not has_episodes:
        options = dataclasses.replace(options, with_failures=True)
    if basis == Basis.NOTHING:
        diagnoses = _unaided(runs)
    else:
        others = [runs[number] for number in sorted(set(range(len(runs))) - set(fitted))]
        held_out = fit_on([runs[number] for number in fitted], options, others)
        options.progress("Scoring", 0.0)
        diagnoses = held_out.diagnose(runs, alpha, explain=True, explain_top=1 if compares else REASONS_ONLY)
    scorer = held_out and held_out.whole
    # Once verdicts have taught the model, its scores are better than the vote's, and its flags rest on outcomes.
    is_taught = scorer is not None and len(scorer.stored.source.failures) >= FEWEST_FAILURES
    if basis == Basis.TYPICAL_RUNS and not is_taught:
        diagnoses = list(map(_unflagged, diagnoses))
    if distances and not is_taught:
        diagnoses = _with_votes(diagnoses, tasks, distances, alpha, options.masker)
    if basis == Basis.TYPICAL_RUNS and not is_taught:
        _flag_the_highest(diagnoses, alpha)
    add_verdicts(diagnoses, options.masker)

    caveat = outcomes.caveat(len(fitted), bool(distances))
    if caveat:
        caveats = [caveat]
        diagnoses = [replace(diagnosis, calibrated=False, caveat=caveat) for diagnosis in diagnoses]
    else:
        caveats = [*caveat_warnings(remarks_on(diagnoses)), *(scorer.caveats(alpha) if scorer else ())]
    if may_vote and not (tasks or is_taught) and len(runs) > 1:
        caveats.append(
            "no two runs are of one task, so none could be compared with its peers. If tasks do repeat, name the "
            "field that tells them apart with --task-id FIELD."
        )
    scored = iter(diagnoses)
    results = [next(scored) if isinstance(item, Run) else item for item in given]
    origin = Origin(
        alpha=alpha,
        held_out_scores=scorer.held_out_scores() if scorer and basis == Basis.SUCCESSES else (),
        is_fitted_on_typical_runs=basis == Basis.TYPICAL_RUNS,
        compare_with=None if compares else held_out,
    )
    return Diagnosed(results, scorer, outcomes, origin, options.masker, caveats)


def _group(runs: Sequence[Run], members: Sequence[int]) -> Group:
    return Group(Batch([runs[number] for number in members], {}))


def _distances(runs: Sequence[Run], tasks: Sequence[Sequence[int]]) -> dict[int, float]:
    """How far each run is from the others of its task, by its place. Runs with no such others are left out."""
    return {
        number: vote.distance
        for members in tasks
        for number, vote in zip(members, _group(runs, members).votes, strict=True)
        if vote
    }


def typical_runs(runs: Sequence[Run], distances: dict[int, float], options: FitOptions) -> list[int]:
    """The places of the runs to learn from. The vote finds the odd ones, or a first fit where few runs have peers."""
    candidates = [number for number, run in enumerate(runs) if run.success is not False]
    oddness, trimmed = distances, _TRIMMED_BY_VOTE
    if 2 * sum(number in distances for number in candidates) < len(candidates):
        all_of_them = [runs[number] for number in candidates]
        first = fit_on(all_of_them, options).diagnose(all_of_them)
        oddness = {number: diagnosis.score for number, diagnosis in zip(candidates, first, strict=True)}
        trimmed = _TRIMMED_BY_FIRST_FIT
    limit = np.quantile([oddness[number] for number in candidates if number in oddness], 1 - trimmed)
    return [number for number in candidates if runs[number].success or oddness.get(number, limit) <= limit]


def fit_on(runs: Iterable[Run], options: FitOptions, others: Iterable[Run] = ()) -> Scorer:
    """Fit with `runs` as successes, whatever their outcome. The `others` keep theirs."""
    given = [*(run if run.success else as_typical(run) for run in runs), *others]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OatWarning)  # They assume the default alpha; the caller has its own.
        return fit_holding_out(given, options)


def _unaided(runs: Sequence[Run]) -> list[Diagnosis]:
    batches = (Batch([run for run in items if isinstance(run, Run)], {}) for items in in_batches(runs))
    return [diagnosis for batch in batches for diagnosis in diagnose_without_model(batch, explain=True)]


def _unflagged(diagnosis: Diagnosis) -> Diagnosis:
    """The flags were calibrated on runs that nobody knows to be successes, so one stays only if it has evidence."""
    if diagnosis.flagged and diagnosis.specific and not diagnosis.deviation:
        return diagnosis
    steps = [replace(step, flagged=False) for step in diagnosis.steps]
    return replace(diagnosis, p_value=1.0, flagged=False, steps=steps)


def _with_votes(
    diagnoses: list[Diagnosis],
    tasks: Sequence[Sequence[int]],
    distances: dict[int, float],
    alpha: float,
    masker: Masker,
) -> list[Diagnosis]:
    # A run with no voters is given the usual distance, so that its score compares with the others'.
    usual, runs = median(distances.values()), [diagnosis.run for diagnosis in diagnoses]
    voted = [
        diagnosis
        if number in distances
        else replace(diagnosis, score=WITHOUT_SUCCESSES.combined(diagnosis.score, tempered(diagnosis.score), usual))
        for number, diagnosis in enumerate(diagnoses)
    ]
    for members in tasks:
        found = _group(runs, members).with_votes(
            [voted[number] for number in members], WITHOUT_SUCCESSES, alpha, masker
        )
        for number, diagnosis in zip(members, found, strict=True):
            voted[number] = diagnosis
    return voted


def _flag_the_highest(diagnoses: Sequence[Diagnosis], alpha: float) -> None:
    """With nothing to calibrate on, a p-value is at most the share of the runs that score as high."""
    scores = np.array([diagnosis.score for diagnosis in diagnoses])
    shares = (len(scores) - np.searchsorted(np.sort(scores), scores - 1e-9)) / len(scores)
    for diagnosis, share in zip(diagnoses, shares.tolist(), strict=True):
        diagnosis.p_value = min(diagnosis.p_value, share)
        diagnosis.flagged = diagnosis.suspect.flagged = diagnosis.p_value <= alpha
