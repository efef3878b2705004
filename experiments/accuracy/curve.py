"""Accuracy against the number of successes fitted on."""

from __future__ import annotations

import math

from experiments.accuracy import methods
from experiments.accuracy.page import Page
from experiments.accuracy.settings import NEW, Setting

_SIZES = (10, 25, 50, 100)
_MEASURES = ("root@1", "run_auroc", "false_alarm")


def write(page: Page) -> None:
    curves = {name: [_figures(page.settings[name], size) for size in _SIZES] for name in NEW[:3]}
    rows = [
        [f"`{measure}`", name, *(point[measure] for point in curve)]
        for measure in _MEASURES
        for name, curve in curves.items()
    ]
    page.table("curve", ["Measure", "Setting", *(f"{size} successes" for size in _SIZES)], rows)
    with page.plot("curve", len(_MEASURES), 3.0) as axes:
        for panel, measure in zip(axes, _MEASURES, strict=True):
            for name, curve in curves.items():
                panel.plot(_SIZES, [point[measure] for point in curve], "o-", label=name)
            panel.set(xlabel="successes fitted on", ylabel=measure, xticks=_SIZES, ylim=(0, 1))
        axes[-1].set_ylim(0, 0.3)
        axes[-1].axhline(0.1, color="grey", linestyle=":", label="alpha")
        axes[-1].legend(frameon=False)


def _figures(setting: Setting, size: int) -> dict[str, float]:
    if size > min(len(train) for train, _ in setting.splits):
        return dict.fromkeys(_MEASURES, math.nan)
    drawn = setting.draw(methods.default(setting, most=size), resamples=0)
    return {measure: drawn[measure][0] for measure in _MEASURES}
