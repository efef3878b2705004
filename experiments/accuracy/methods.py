"""Each method's verdicts on the runs that a setting scores, in order."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

import oat
from experiments.accuracy.settings import Setting
from experiments.cache import ENGINE, VECTORS, cached
from experiments.protocols import unlabelled
from experiments.step_texts import step_texts
from experiments.tune.fitting import terms_of, tuned_without
from experiments.tune.priors import CHECKS
from experiments.tune.verdicts import verdicts_of
from oat import Diagnosis, Run
from oat._apps.evaluation.sheet import Verdict
from oat._model.fitting import FitOptions, fit_scorer
from oat._ranking.weights import WEIGHTS, Weight
from oat_embed import default_encoder

ALPHA = 0.1
_HERE = "experiments/accuracy/methods.py"
_COMPONENTS = 32
_FROM_TERMS = ("new", "foreign")
"""These share their fits with the tuning. Known tasks are fitted again, since their terms do not settle a flag."""

Method = Callable[[Setting], list[Verdict]]


def shipped(setting: Setting) -> list[Verdict]:
    """oat as it is installed. Its weights were tuned on these sets."""
    if setting.protocol in _FROM_TERMS:
        return _from_terms(setting, WEIGHTS)

    def diagnose() -> Iterator[Diagnosis]:
        if setting.protocol == "ungraded":
            yield from oat.diagnose(unlabelled(setting.tested), alpha=ALPHA).diagnoses
        else:
            yield from _fitted_and_scored(setting, with_failures=setting.protocol == "taught")

    sources = (*ENGINE, "oat/_apps/diagnose", "oat/_apps/groups") if setting.protocol == "ungraded" else ENGINE
    return _verdicts("oat", setting, sources, diagnose)


def left_out(setting: Setting) -> list[Verdict]:
    """oat with weights that were tuned without this set."""
    weights = tuned_without(setting.set, setting.folder)
    if setting.protocol in _FROM_TERMS:
        return _from_terms(setting, weights)

    def diagnose() -> Iterator[Diagnosis]:
        for train, test in setting.splits:
            model = oat.Model(fit_scorer(unlabelled(train, graded=True), FitOptions(weights=weights)))
            yield from model.score(unlabelled(test), alpha=ALPHA)

    return _verdicts("oat, left out", setting, (*ENGINE, "experiments/tune"), diagnose)


def ablated(setting: Setting, without: tuple[str, ...]) -> list[Verdict]:
    """The same without some terms. The others are tuned again."""
    return _from_terms(setting, tuned_without(setting.set, setting.folder, without), CHECKS.keys().isdisjoint(without))


def _from_terms(setting: Setting, weights: Mapping[str, Weight], with_checks: bool = True) -> list[Verdict]:
    splits = zip(terms_of(setting.set, setting.protocol, setting.folder), setting.splits, strict=True)
    return [verdict for terms, (_, test) in splits for verdict in verdicts_of(terms, test, weights, ALPHA, with_checks)]


def paper(setting: Setting) -> list[Verdict]:
    return _verdicts("the paper's method", setting, ENGINE, lambda: _fitted_and_scored(setting, method="paper"))


def _fitted_and_scored(setting: Setting, **options: Any) -> Iterator[Diagnosis]:
    for train, test in setting.splits:
        model = oat.fit(unlabelled(train, graded=True), **options)
        yield from setting.ready(model, test).score(unlabelled(test), alpha=ALPHA)


def _verdicts(
    method: str, setting: Setting, sources: tuple[str, ...], diagnose: Callable[[], Iterable[Diagnosis]]
) -> list[Verdict]:
    def score() -> list[Verdict]:
        started = time.process_time()
        verdicts = list(map(Verdict.of, diagnose()))
        print(f"{setting.name}, {method}: {time.process_time() - started:.0f} s of CPU", file=sys.stderr)
        return verdicts

    return cached(list[Verdict], [method, setting.name, setting.splits], (*sources, _HERE), score)


def detectors(setting: Setting) -> dict[str, list[Verdict]]:
    """PyOD, with its own defaults, on the vectors of oat's default encoder. A run scores as its highest step."""

    def detect() -> dict[str, list[Verdict]]:
        from pyod.models import ecod, iforest, knn, lof
        from sklearn.decomposition import PCA

        encoder = default_encoder()
        verdicts: dict[str, list[Verdict]] = {}
        for train, test in setting.splits:
            usual, scored = (encoder.encode(step_texts(runs)) for runs in (train, test))
            reducer = PCA(_COMPONENTS, random_state=0).fit(usual)
            usual, scored = (reducer.transform(vectors).reshape(-1, 2 * _COMPONENTS) for vectors in (usual, scored))
            ends = np.cumsum([len(run.steps) for run in test])
            for detector in (knn.KNN(), lof.LOF(), iforest.IForest(random_state=0), ecod.ECOD()):
                scores = np.split(detector.fit(usual).decision_function(scored), ends[:-1])
                own = verdicts.setdefault(f"PyOD {type(detector).__name__}", [])
                own += [Verdict(steps.tolist(), float(steps.max())) for steps in scores]
        return verdicts

    sources = (*VECTORS, _HERE, "experiments/step_texts.py")
    return cached(dict[str, list[Verdict]], ["detectors", setting.splits], sources, detect)


def judges(setting: Setting) -> dict[str, list[Verdict]]:
    """The verdicts that a set's publishers recorded. A judge's first wrong step is its root cause."""
    verdicts = {}
    for path in sorted((setting.folder / setting.set / "judges").glob("*.jsonl")):
        rows = map(json.loads, path.read_bytes().splitlines())
        by_run = {f"{setting.set}/{row['query_index']}/{row['sample_index']}": row for row in rows}
        verdicts[f"{path.stem} as judge"] = [_judged(run, by_run[run.id]) for run in setting.tested]
    return verdicts


def _judged(run: Run, row: dict[str, Any]) -> Verdict:
    """A label is 1 for right, 0 for neutral and -1 for wrong."""
    labels = [row["step_labels"].get(str(step.source)) or 0 for step in run.steps]
    steps = [1 + 1 / (1 + index) if label < 0 else -label for index, label in enumerate(labels)]
    return Verdict(steps, -row["final_label"], row["final_label"] < 0)
