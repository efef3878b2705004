"""The CDE's loss on the next kind of step in unseen successes, beside a bigram's and a logistic regression's."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from experiments.accuracy.page import Page
from experiments.accuracy.settings import NEW
from experiments.cache import TRAINING, cached
from experiments.protocols import Split, fitted, trained
from oat._apps.evaluation.bootstrap import RESAMPLES, Estimate
from oat._arrays import Ints, Reals, sum_by
from oat._dynamics.paths import END, Classes
from oat._features.batch import Batch
from oat._features.space import Embedded

_FLOOR = 1e-4
_SMOOTHINGS = (1.0, 4.0, 16.0)
_STRENGTHS = (0.1, 0.3, 1.0)
_VECTOR_SCALE = 0.3

Row = tuple[str, list[float]]
"""A step's task, and the loss of the CDE, of each bigram and of each regression."""


def write(page: Page) -> None:
    rows = []
    for name in NEW:
        steps = [row for split in page.settings[name].splits for row in _cached_losses(split)]
        tasks = np.unique([task for task, _ in steps], return_inverse=True)[1]
        cde, bigrams, regressions = np.split(np.array([losses for _, losses in steps]).T, [1, 1 + len(_SMOOTHINGS)])
        # Each rival takes the setting that does best on the test steps themselves.
        rivals = [min(family, key=np.mean) for family in (bigrams, regressions)]
        gaps = [f"{_mean(cde[0] - rival, tasks):+.3f}" for rival in rivals]
        rows.append([page.settings[name].set, *(f"{loss.mean():.3f}" for loss in (cde[0], *rivals)), *gaps])
    page.table("next-kind", ["Set", "CDE", "Bigram", "Regression", "CDE less bigram", "CDE less regression"], rows)


def _mean(values: Reals, tasks: Ints) -> Estimate:
    count = int(tasks.max()) + 1
    times = np.vstack([np.ones(count), np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)])
    return Estimate.of(times @ sum_by(tasks, values, count) / (times @ np.bincount(tasks)))


def _cached_losses(split: Split) -> list[Row]:
    return cached(list[Row], split, (*TRAINING, "experiments/accuracy/dynamics.py"), lambda: _losses(split))


def _losses(split: Split) -> list[Row]:
    """Every model may also predict the end of the run, and is marked on the steps."""
    from sklearn.linear_model import LogisticRegression

    train, test = Batch(split[0], {}), Batch([run for run in split[1] if run.success], {})
    space, ensemble = fitted(split[0])._scorer.space, trained(split[0])
    kinds, embedded = len(ensemble.classes), space.embed(test)
    inputs, previous, following = _examples(train, space.embed(train), ensemble.classes)
    test_inputs, test_previous, truth = _examples(test, embedded, ensemble.classes)
    counts = np.zeros((kinds, kinds))
    np.add.at(counts, (previous, following), 1)
    chances = []
    for smoothing in _SMOOTHINGS:
        smoothed = counts + smoothing * counts.sum(axis=0) / counts.sum()
        chances.append((smoothed / smoothed.sum(axis=1, keepdims=True))[test_previous])
    regression = LogisticRegression(max_iter=300, tol=1e-3, warm_start=True)
    for strength in _STRENGTHS:
        regression.set_params(C=strength).fit(inputs, following)
        chances.append(np.zeros((len(truth), kinds)))
        chances[-1][:, regression.classes_] = regression.predict_proba(test_inputs)
    steps = np.flatnonzero(truth != END)
    given = [ensemble.forecast(test, embedded)[0].chances, *(table[steps] for table in chances)]
    losses = -np.log(np.array([table[np.arange(len(steps)), truth[steps]] for table in given]) + _FLOOR)
    return list(zip([test.runs[run].metadata["task"] for run in test.run], losses.T.tolist(), strict=True))


def _examples(batch: Batch, embedded: Embedded, classes: Classes) -> tuple[Reals, Ints, Ints]:
    """Before each step and each end: the previous step's vectors and kind with the counts of kinds so far, that kind
    alone, and the kind that follows. The task stands in for the step before the first."""
    kinds, vectors = classes.of(batch), embedded.steps
    inputs, previous, following = [], [], []
    for task, (start, end) in zip(embedded.tasks, pairwise(batch.run_bounds), strict=True):
        before = np.append(END, kinds[start:end])
        one_hot = np.eye(len(classes))[before]
        last = np.vstack([np.append(np.zeros_like(task), task), vectors[start:end]])
        inputs.append(np.hstack([_VECTOR_SCALE * last, one_hot, np.log1p(one_hot.cumsum(axis=0))]))
        previous.append(before)
        following.append(np.append(kinds[start:end], END))
    return np.vstack(inputs), np.concatenate(previous), np.concatenate(following)
