"""The static table against the contextual model that it was distilled from."""

from __future__ import annotations

from experiments.accuracy import methods
from experiments.accuracy.page import Page
from oat._apps.evaluation.bootstrap import Estimate
from oat_embed import DEFAULT_TEACHER

_SETTINGS = ("retail:new", "hotpot:new")
_MEASURES = ("root@1", "f1@3", "run_auroc")


def write(page: Page) -> None:
    rows = []
    for name in _SETTINGS:
        setting = page.settings[name]
        pairs = {
            "oat": (methods.default(setting), methods.default(setting, encoder=DEFAULT_TEACHER)),
            "paper's method": (methods.paper(setting), methods.paper(setting, DEFAULT_TEACHER)),
        }
        for method, verdicts in pairs.items():
            static, full = map(setting.draw, verdicts)
            cells = (f"{full[m][0]:.2f}, {Estimate.of(full[m] - static[m]):+.2f}" for m in _MEASURES)
            rows.append([name, method, *cells])
    page.table("encoders", ["Setting", "Method", *(f"`{measure}`" for measure in _MEASURES)], rows)
