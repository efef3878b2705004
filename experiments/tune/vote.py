"""Print the weights of the vote and of the model that fit the public sets best, where runs have no outcomes."""

from __future__ import annotations

import argparse
from collections.abc import Collection
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from experiments.cache import ENGINE, cached
from experiments.protocols import PROTOCOLS, splits, unlabelled
from experiments.tables import markdown
from oat._apps.diagnose.diagnosing import fit_on, typical_runs
from oat._apps.evaluation.measures import top_shares
from oat._apps.groups.blend import WITHOUT_SUCCESSES, Blend, task_level, tempered
from oat._apps.groups.group import IDLE_MARGIN, Group
from oat._apps.groups.tasks import grouped, task_of
from oat._apps.groups.voting import WEIGHTS, Differences
from oat._apps.groups.without_model import diagnose_without_model
from oat._arrays import Flags, Reals
from oat._data.runs import Run
from oat._features.batch import Batch
from oat._model.fitting import FitOptions

TERMS = (*Differences._fields, "model", "model over the task")
SHIPPED = np.array([*WEIGHTS, *WITHOUT_SUCCESSES])
_PULL = 0.001
"""Towards equal weights. Only one set has final answers, and one a shell, so their terms would be fitted away."""
_PAIRS = 2_000
_WITHIN_TASKS = 0.5
"""The weight of pairs of runs of one task, beside 1 for pairs of any two runs."""


class Cases(NamedTuple):
    terms: Reals
    unaided: Reals
    """What stands in for the model's two terms where there is no model."""
    idle: Flags
    failed: Flags
    tasks: list[list[int]]


def collect(name: str, folder: Path) -> Cases:
    [(_, graded)] = splits(name, "ungraded", folder)
    runs = unlabelled(graded)
    tasks, distances = grouped(map(task_of, runs)), {}
    terms, unaided = np.full((len(runs), len(Differences._fields)), np.nan), np.zeros(len(runs))
    idle = np.zeros(len(runs), np.bool_)
    for members in tasks:
        batch = Batch([runs[number] for number in members], {})
        group = Group(batch)
        unaided[members] = [diagnosis.score for diagnosis in diagnose_without_model(batch, explain=False)]
        idle[members] = group.idle
        for number, own, peers, vote in zip(members, group.rollouts, group.peers, group.votes, strict=True):
            if vote:
                terms[number] = np.mean([group.comparer.differences(own, other, peers) for other in vote.voters], 0)
                distances[number] = vote.distance
    terms = np.where(np.isnan(terms), np.nanmedian(terms, axis=0), terms)
    scores = model_scores(runs, typical_runs(runs, distances, FitOptions()))
    failed = np.array([not run.success for run in graded])
    terms = np.hstack([terms, model_terms(scores, tasks)])
    return Cases(terms, model_terms(unaided.tolist(), tasks), idle, failed, tasks)


def model_terms(scores: list[float], tasks: list[list[int]]) -> Reals:
    levels = np.zeros(len(scores))
    for members in tasks:
        levels[members] = task_level(scores[number] for number in members)
    return np.column_stack([list(map(tempered, scores)), levels])


def model_scores(runs: list[Run], fitted: list[int]) -> list[float]:
    def score() -> list[float]:
        return [found.score for found in fit_on((runs[number] for number in fitted), FitOptions()).diagnose(runs)]

    return cached(list[float], ["vote", runs, fitted], ENGINE, score)


def tuned(sets: Collection[Cases]) -> Reals:
    """A logistic fit on pairs of a failure and a success. Each set counts the same."""
    random, gaps, shares = np.random.default_rng(0), [], []
    for cases in sets:
        anywhere = [random.choice(np.flatnonzero(chosen), _PAIRS) for chosen in (cases.failed, ~cases.failed)]
        pairs = [(a, b) for own in cases.tasks for a in own for b in own if cases.failed[a] > cases.failed[b]]
        for (bad, good), share in (anywhere, 1.0), (np.array(pairs).T, _WITHIN_TASKS):
            gaps.append(cases.terms[bad] - cases.terms[good])
            shares.append(np.full(len(bad), share / len(bad) / len(sets)))
    gap, counted = np.vstack(gaps), np.concatenate(shares)

    def loss(weights: Reals) -> tuple[float, Reals]:
        margins, away = gap @ weights, weights - 1
        value = counted @ np.logaddexp(0, -margins) + _PULL * away @ away
        return float(value), -(counted * expit(-margins)) @ gap + 2 * _PULL * away

    found: Reals = minimize(loss, np.ones(len(TERMS)), jac=True, bounds=[(0, None)] * len(TERMS)).x
    return found


def voted(cases: Cases, terms: Reals, weights: Reals) -> Reals:
    """As the vote scores runs: one that did nothing comes after the others of its task."""
    scores: Reals = terms @ weights / Blend(*weights[-2:]).usual
    for own in map(np.array, cases.tasks):
        idle, least = own[cases.idle[own]], scores[own[~cases.idle[own]]].max(initial=0) + IDLE_MARGIN
        scores[idle] = np.maximum(scores[idle], least)
    return scores


def best_of_n(cases: Cases, others: Collection[Cases]) -> tuple[float, float]:
    """How often a task's best run is a success, without a model and with one. `others` decide the weights."""
    weights = tuned(others)
    mixed = [own for own in cases.tasks if 0 < cases.failed[own].sum() < len(own)]

    def measured(terms: Reals) -> float:
        scores = voted(cases, terms, weights).round(9)
        return fmean(top_shares(-scores[own], 1) @ ~cases.failed[own] for own in mixed)

    return measured(np.hstack([cases.terms[:, :-2], cases.unaided])), measured(cases.terms)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.tune.vote", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    folder = parser.parse_args().data
    sets = {name: collect(name, folder) for name in PROTOCOLS["ungraded"]}
    print(markdown(["Term", "Shipped", "Fitted"], zip(TERMS, SHIPPED, tuned(sets.values()), strict=True)))


if __name__ == "__main__":
    main()
