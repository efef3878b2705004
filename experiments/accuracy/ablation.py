"""What each signal, and the CDE, is worth: the change when its terms are left out and the model is calibrated again."""

from __future__ import annotations

import numpy as np

from experiments.accuracy import methods
from experiments.accuracy.page import Page
from experiments.accuracy.settings import LABELLED, NEW
from oat._apps.evaluation.bootstrap import Estimate
from oat._arrays import Reals
from oat._signals import SIGNALS, WEIGHTS

_FED_BY_CDE = ("choice.", "content.", "ending.stop")
_COLUMNS = {
    "`root@1`, new and foreign": ("root@1", LABELLED),
    "`f1@3`, new and foreign": ("f1@3", LABELLED),
    "`run_auroc`, new": ("run_auroc", NEW[:3]),
    "`task_auroc`, known": ("task_auroc", ("airline:known", "hotpot:known")),
}


def write(page: Page) -> None:
    whole = _means(page, ())
    removals: dict[str, tuple[str, ...]] = {"the CDE": _FED_BY_CDE} | {
        signal.name: (f"{signal.name}.",) for signal in SIGNALS
    }
    rows: list[list[object]] = [["nothing", *(values[0] for values in whole)]]
    for label, prefixes in removals.items():
        changes = (Estimate.of(less - full) for less, full in zip(_means(page, prefixes), whole, strict=True))
        rows.append([label, *(f"{change:+.3f}" for change in changes)])
    page.table("ablation", ["Without", *_COLUMNS], rows)


def _means(page: Page, removed: tuple[str, ...]) -> list[Reals]:
    weights = {term: weight for term, weight in WEIGHTS.items() if not term.startswith(removed)}
    settings = {name: page.settings[name] for _, names in _COLUMNS.values() for name in names}
    drawn = {name: setting.draw(methods.default(setting, weights)) for name, setting in settings.items()}
    return [np.mean([drawn[name][measure] for name in names], axis=0) for measure, names in _COLUMNS.values()]
