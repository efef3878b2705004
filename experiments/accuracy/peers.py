"""oat beside the paper's method, PyOD and the recorded judges, on the sets whose steps are labelled and few."""

from __future__ import annotations

import math

from experiments.accuracy import methods
from experiments.accuracy.comparison import Contest
from experiments.accuracy.page import Page
from experiments.accuracy.settings import Drawn, Setting

SETTINGS = ("retail:new", "airline:new", "hotpot:new", "whowhen:foreign")
_MEASURES = ("run_auroc", "root@1", "f1@3")


def write(page: Page) -> None:
    settings = page.named(*SETTINGS)
    figures = [_figures(setting) for setting in settings]
    rows = [
        [method, *(_cell(of_setting.get(method)) for of_setting in figures)]
        for method in max(figures, key=len, default={})
    ]
    title = " / ".join(f"`{measure}`" for measure in _MEASURES)
    page.table("peers", [title, *(setting.name for setting in settings)], rows)


def _figures(setting: Setting) -> dict[str, Drawn]:
    contests = {measure: Contest.over([setting], measure) for measure in _MEASURES}
    peers = {"The paper's method": methods.paper(setting), **methods.detectors(setting), **methods.judges(setting)}
    return {
        "oat": {measure: contest.own for measure, contest in contests.items()},
        "Best rule": {measure: contest.rival for measure, contest in contests.items()},
        **{method: setting.draw(verdicts, resamples=0) for method, verdicts in peers.items()},
    }


def _cell(drawn: Drawn | None) -> str | None:
    if drawn is None:
        return None
    figures = (float(drawn[measure][0]) for measure in _MEASURES)
    return " / ".join("-" if math.isnan(figure) else f"{figure:.2f}" for figure in figures)
