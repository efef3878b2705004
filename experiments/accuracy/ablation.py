"""What each part of the method is worth."""

from __future__ import annotations

from statistics import fmean

import numpy as np

from experiments.accuracy import methods
from experiments.accuracy.page import Page
from experiments.tables import markdown
from experiments.tune.fitting import terms_of
from experiments.tune.priors import CHECKS, DIFF

_PARTS = {
    "The forecast": ("kind", "startling", "observation", "stop"),
    "Novelty": ("novelty", "new_task", "new_words"),
    "The checks and the diff": (*CHECKS, *DIFF),
}
_ROOT_CAUSES = ("retail:new", "airline:new", "hotpot:new", "whowhen:foreign")
_HEADER = ("Without", "AUROC, new", "AUROC, known", "`root@1`")


def write(page: Page) -> None:
    whole = _means(page, ())
    print(markdown(_HEADER, [["Nothing", *(f"{figure:.3f}" for figure in whole)]]))
    rows = (
        [part, *(f"{own - before:+.3f}" for own, before in zip(_means(page, terms), whole, strict=True))]
        for part, terms in _PARTS.items()
    )
    page.table("ablation", _HEADER, rows)
    losses = [
        np.vstack([split.losses for split in terms_of(setting.set, "new", page.data)]).mean(axis=0)
        for setting in page.under("new")
    ]
    page.table("log-loss", ["Neighbours alone", "CDE alone", "Both"], [np.mean(losses, axis=0).tolist()])


def _means(page: Page, without: tuple[str, ...]) -> list[float]:
    columns = (
        (page.under("new"), "run_auroc"),
        (page.under("known"), "run_auroc"),
        (page.named(*_ROOT_CAUSES), "root@1"),
    )
    return [
        fmean(setting.draw(methods.ablated(setting, without), resamples=0)[measure][0] for setting in settings)
        for settings, measure in columns
    ]
