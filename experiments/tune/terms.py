"""The value of every term on every scored run of a set, so that weights can be tried without scoring again."""

from __future__ import annotations

import pickle
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.cache import ENGINE, cached_file
from experiments.protocols import splits, unlabelled
from experiments.tune.priors import PRIORS
from oat._arrays import Flags, Ints, Reals
from oat._data.runs import Run
from oat._forecast.forecast import Blend, log_loss
from oat._model.fitting import FitOptions, adapted, fit_holding_out
from oat._model.fitting.held_out import HeldOutScorer
from oat._precedents.matching import match
from oat._ranking.calibration import Calibration
from oat._ranking.held_out import Views
from oat._ranking.observing import Observer
from oat._ranking.scores import cause_of, final_terms, run_totals, sure_strengths
from oat._ranking.weights import COLUMNS


class Labelled(NamedTuple):
    terms: Reals
    """(steps, terms)"""
    cause: int | None
    """The step of the finding that comes first whatever the terms weigh."""
    errors: list[int]
    """The root cause first."""


class Split(NamedTuple):
    """One model's held-out successes, and the runs that it scored."""

    views: Views
    calibration: Calibration
    totals: Reals
    """(runs, terms)"""
    sure: Reals
    matched: Ints
    """How many successes each run is compared with."""
    failed: Flags
    tasks: list[str]
    precedents: Ints
    """How many successes of its task were fitted on."""
    labelled: list[Labelled]
    losses: Reals
    """(choices of unseen successes, 3): the log-loss of the neighbours alone, of the CDE alone, and of the forecast."""


def collect(name: str, protocol: str, folder: Path) -> list[Split]:
    def write(path: Path) -> None:
        path.write_bytes(pickle.dumps([_of_split(*pair, protocol) for pair in pairs]))

    pairs, sources = (
        splits(name, protocol, folder),
        (*ENGINE, "experiments/tune/terms.py", "experiments/tune/priors.py"),
    )
    found: list[Split] = pickle.loads(cached_file("terms.pickle", pairs, sources, write).read_bytes())
    return found


def _of_split(train: list[Run], test: list[Run], protocol: str) -> Split:
    with warnings.catch_warnings(action="ignore"):
        fitted = fit_holding_out(unlabelled(train, graded=True), FitOptions(weights=PRIORS))
    assert isinstance(fitted, HeldOutScorer) and fitted.fitted
    scorer = adapted(fitted.whole, unlabelled(test)) if protocol == "foreign" else fitted.whole
    method, library, batch = fitted.fitted.method, scorer.parts.library, scorer.parts.batch(unlabelled(test))
    embedded = scorer.space.embed(batch)
    matches, observer = match(library, batch, embedded), Observer(method.learned, library, batch, embedded)
    observed = observer.observe(matches)
    weighed = method.usual.weigh(observed, protocol == "foreign")
    terms = final_terms(observed, weighed)
    steps = terms[:, [COLUMNS[name] for name in PRIORS]]
    causes = (
        cause_of(run, PRIORS, method.least_telling[found])
        for run, found in zip(weighed, matches.found.tolist(), strict=True)
    )
    tasks, fitted_tasks = ([run.metadata["task"] for run in runs] for runs in (test, train))
    failed = np.array([not run.success for run in test])
    votes = observer.forecast(matches).choices(~failed[batch.run])
    # The neighbours get the smoothing that suits these very runs best, which favours them.
    losses = Blend.fit(votes, [0.0]).losses(votes), log_loss(votes[:, 3]), method.learned.blend.losses(votes)
    return Split(
        fitted.fitted.views,
        fitted.fitted.calibration,
        run_totals(observed, terms, PRIORS),
        sure_strengths(weighed),
        matches.counts,
        failed,
        tasks,
        np.array([fitted_tasks.count(task) for task in tasks]),
        [
            Labelled(own, cause.finding.step if cause else None, run.error_steps)
            for run, own, cause in zip(test, np.split(steps, batch.run_bounds[1:-1]), causes, strict=True)
            if run.error_steps
        ],
        np.column_stack(losses),
    )
