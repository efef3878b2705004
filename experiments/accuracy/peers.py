"""oat beside the paper's method, PyOD and the recorded judges, on the sets whose steps are labelled and few."""

from __future__ import annotations

import math
from collections.abc import Iterable

from experiments.accuracy import methods
from experiments.accuracy.page import Page
from experiments.accuracy.settings import Setting
from oat._apps.evaluation.sheet import Verdict

SETTINGS = ("retail:new", "airline:new", "hotpot:new", "whowhen:foreign")


def write(page: Page) -> None:
    settings = page.named(*SETTINGS)
    rows = [
        ["The paper's method", *(_best(setting, [methods.paper(setting)]) for setting in settings)],
        ["Best PyOD detector", *(_best(setting, methods.detectors(setting).values()) for setting in settings)],
        ["Best LLM judge", *(_best(setting, methods.judges(setting).values()) for setting in settings)],
    ]
    page.table("peers", ["Method", *(setting.set for setting in settings)], rows)


def _best(setting: Setting, rivals: Iterable[list[Verdict]]) -> str | None:
    """`run_auroc` and `root@1`, each of the rival that is best at it."""
    drawn = [setting.draw(verdicts, resamples=0) for verdicts in rivals]
    if not drawn:
        return None
    figures = (max(float(own[measure][0]) for own in drawn) for measure in ("run_auroc", "root@1"))
    return " / ".join("-" if math.isnan(figure) else f"{figure:.2f}" for figure in figures)
