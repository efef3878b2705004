"""Each method's verdicts on the runs that a setting scores, in order."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from experiments.accuracy.settings import Setting
from experiments.cache import ENGINE, VECTORS, cached
from experiments.protocols import fitted, trained
from oat._apps.evaluation.rules import RULES, guesses
from oat._apps.evaluation.sheet import Verdict
from oat._data.runs import Run
from oat._features.batch import Batch
from oat._features.space import texts_of
from oat._model.adapting import adapted
from oat._model.fitting import FitOptions, fit_scorer
from oat._model.scorer import Scorer
from oat._signals import WEIGHTS, Weight

_HERE = "experiments/accuracy/methods.py"
_PAPER = (
    "embed",
    "oat/_features/space.py",
    "oat/_model/paper",
    "oat/_ranking",
    "oat/_model/adapting.py",
)


def default(
    setting: Setting, weights: Mapping[str, Weight] = WEIGHTS, encoder: str | None = None, most: int | None = None
) -> list[Verdict]:
    """With `most`, only that many successes are fitted on."""

    def fit(train: list[Run]) -> Scorer:
        chosen = train[:most]  # A split is in the order of a hash, so this is a random sample.
        if weights == WEIGHTS and encoder is None:
            return fitted(chosen)._scorer
        return fit_scorer(chosen, FitOptions(weights=weights, encoder=encoder, ensemble=trained(chosen, encoder)))

    return _verdicts(setting, ["default", dict(weights), encoder, most], ENGINE, fit)


def paper(setting: Setting, encoder: str | None = None) -> list[Verdict]:
    options = FitOptions(method="paper", encoder=encoder)
    # Of all the features it reads only these texts, so its scores outlast a change to the others.
    key = ["paper", encoder, texts_of(Batch(setting.tested, {}))]
    return _verdicts(setting, key, _PAPER, lambda train: fit_scorer(train, options))


def rules(setting: Setting) -> dict[str, list[Verdict]]:
    guessed = [guesses(run) for run in setting.tested]
    return {rule: [verdicts[rule] for verdicts in guessed] for rule in RULES}


def detectors(setting: Setting) -> dict[str, list[Verdict]]:
    """PyOD on the default method's step vectors, with its own defaults. A run scores as its highest step."""

    def detect() -> dict[str, list[Verdict]]:
        from pyod.models import ecod, iforest, knn, lof

        verdicts: dict[str, list[Verdict]] = {}
        for train, test in setting.splits:
            scorer, batch = fitted(train)._scorer, Batch(test, {})
            usual = scorer.space.embed(Batch(train, {})).steps
            steps = _ready(scorer, setting, test).space.embed(batch).steps
            for detector in (knn.KNN(), lof.LOF(), iforest.IForest(random_state=0), ecod.ECOD()):
                scores = np.split(detector.fit(usual).decision_function(steps), batch.run_bounds[1:-1])
                own = verdicts.setdefault(f"PyOD {type(detector).__name__}", [])
                own += [Verdict(run.tolist(), float(run.max())) for run in scores]
        return verdicts

    sources = (*VECTORS, "oat/_model/fitting.py", "oat/_model/adapting.py", _HERE)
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


def _verdicts(
    setting: Setting, key: Sequence[object], sources: tuple[str, ...], fit: Callable[[list[Run]], Scorer]
) -> list[Verdict]:
    def score() -> list[Verdict]:
        print(f"  {setting.name}: {key[0]}", file=sys.stderr)
        scored = (_ready(fit(train), setting, test).diagnose(test) for train, test in setting.splits)
        return [Verdict.of(diagnosis) for diagnoses in scored for diagnosis in diagnoses]

    return cached(list[Verdict], [key, setting.splits], (*sources, _HERE), score)


def _ready(scorer: Scorer, setting: Setting, test: list[Run]) -> Scorer:
    return adapted(scorer, test) if setting.protocol == "foreign" else scorer
