"""Raw scores of a batch, by either method."""

from __future__ import annotations

from functools import partial
from itertools import islice

import numpy as np

from oat._arrays import Flags, Reals
from oat._data.diagnosis import CallStatus, Evidence
from oat._data.runs import Run
from oat._explain.evidence import Reasons
from oat._explain.explaining import Measured
from oat._explain.similar_failures import like_failures, like_old_failures
from oat._features.batch import Batch
from oat._features.kinds import kind_of_call, read_only_hints
from oat._features.space import Embedded
from oat._model.parts import DefaultMethod, ModelParts, Offsets
from oat._precedents.library import content_key
from oat._precedents.matching import Matches, match
from oat._ranking.calibration import HeldOut
from oat._ranking.observing import Observed, Observer
from oat._ranking.outcomes import Predicted, covariates_of
from oat._ranking.scores import (
    RawScores,
    cause_of,
    final_scores,
    final_terms,
    live_scores,
    run_scores,
    run_totals,
    sure_strengths,
)
from oat_kernels import LIKELY


def measure(parts: ModelParts, batch: Batch, embedded: Embedded, matches: Matches | None = None) -> Measured:
    matches = matches or match(parts.library, batch, embedded)
    method, statuses = parts.method, partial(call_statuses, parts)
    if not isinstance(method, DefaultMethod):
        raw = paper_scores(batch, method.cde.errors(batch, embedded))
        return Measured(batch, embedded, matches, shifted(raw, parts.offsets), statuses, _paper_evidence)
    observed = Observer(method.learned, parts.library, batch, embedded).observe(matches)
    weighed, weights = method.usual.weigh(observed, parts.offsets is not None), method.weights
    terms, least = final_terms(observed, weighed), np.take(method.least_telling, matches.found).tolist()
    causes = [cause_of(run, weights, own) for run, own in zip(weighed, least, strict=True)]
    of_steps = (
        live_scores(observed, weighed, method.step_weights),
        final_scores(observed, terms, method.step_weights, causes),
    )
    totals = run_totals(observed, terms, weights)
    reasons = Reasons(weights, None if parts.offsets else method.usual.rates)

    def scored(has_precedent: Flags) -> RawScores:
        runs = _run_scores(method, batch, matches, totals, has_precedent)
        return shifted(RawScores(*of_steps, runs, sure_strengths(weighed, bool(has_precedent.any()))), parts.offsets)

    raw, is_uncalibrated = scored(matches.found), matches.found.any() and not method.usual.knows_departures
    as_new = scored(np.zeros_like(matches.found)) if is_uncalibrated else None
    taught = _taught(parts, method, batch, matches, totals, as_new or raw)
    if taught:
        raw = raw._replace(taught=(taught.scores, taught.p_values))

    def like_earlier(run: int) -> list[Evidence]:
        if method.outcome_model and taught:
            return like_failures(method.outcome_model, taught, run, batch.runs[run].id, parts.source.failures)
        if not method.carried:
            return []
        return like_old_failures(
            method.carried.corrections(batch, matches, matches.found)[run], method.carried.failures
        )

    def evidence(run: int, step: int, is_flagged: bool) -> list[Evidence]:
        return reasons.against(step, weighed[run].final, 0.0 if is_flagged else least[run])

    return Measured(batch, embedded, matches, raw, statuses, evidence, like_earlier, as_new)


def run_terms(method: DefaultMethod, batch: Batch, observed: Observed) -> tuple[Reals, Reals, Reals]:
    """For each run: the totals of its terms, its raw score, and its surest finding."""
    weighed, matches = method.usual.weigh(observed), observed.matches
    totals = run_totals(observed, final_terms(observed, weighed), method.weights)
    return totals, _run_scores(method, batch, matches, totals, matches.found), sure_strengths(weighed)


def _run_scores(method: DefaultMethod, batch: Batch, matches: Matches, totals: Reals, has_precedent: Flags) -> Reals:
    scores = run_scores(totals, method.weights, has_precedent)
    return scores + method.carried.corrections(batch, matches, has_precedent) if method.carried else scores


def _taught(
    parts: ModelParts, method: DefaultMethod, batch: Batch, matches: Matches, totals: Reals, raw: RawScores
) -> Predicted | None:
    if not (outcome_model := method.outcome_model):
        return None
    is_familiar = outcome_model.is_familiar(batch.runs, matches.found)
    covariates = covariates_of(
        parts.calibration, matches.counts * method.usual.knows_departures, raw.runs, raw.sure, is_familiar
    )
    own_keys = [] if matches.own_rows is None else list(map(content_key, batch.runs))
    similarity = outcome_model.similarity(batch.runs, method.learned.novelty.sketched(batch), own_keys)
    return outcome_model.applied(covariates, totals, similarity, is_familiar)


def call_statuses(parts: ModelParts, run: Run) -> list[list[CallStatus]]:
    """For each step and call of a run, whether the model takes it for a write, and for a failure."""
    cues, declared = parts.features.cues, read_only_hints(run.tools) | parts.declared
    calls = [call for step in run.steps for call in parts.features.normalised(step.calls)]
    kinds = [kind_of_call(call, declared, cues) for call in calls]
    writes = [parts.features.changes_of(kind.name, kind.changes) > LIKELY for kind in kinds]
    failed = (call.error or cues.reports_failure(call.result or "") for call in calls)
    statuses = map(CallStatus, [kind.name for kind in kinds], writes, failed)
    return [list(islice(statuses, len(step.calls))) for step in run.steps]


def paper_scores(batch: Batch, errors: Reals) -> RawScores:
    return RawScores(errors, errors, np.maximum.reduceat(errors, batch.run_bounds[:-1]), np.zeros(len(batch.runs)))


def _paper_evidence(run: int, step: int, is_flagged: bool) -> list[Evidence]:
    reason = "The step lies far from what the CDE predicted."
    return [Evidence("content", "A step far from the CDE's prediction", reason, 1.0)]


def shifted(raw: RawScores, by: Offsets | None) -> RawScores:
    if by is None:
        return raw
    return RawScores(raw.live + by.live, raw.final + by.steps, raw.runs + by.runs, raw.sure)


def highest(batch: Batch, raw: RawScores) -> HeldOut:
    return HeldOut(raw.runs, *(np.maximum.reduceat(steps, batch.run_bounds[:-1]) for steps in (raw.final, raw.live)))
