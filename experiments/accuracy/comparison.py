"""The default method beside the paper's, PyOD, the rules and the recorded judges, in every setting."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from experiments.accuracy import methods
from experiments.accuracy.page import Page
from experiments.accuracy.settings import ALL, LABELLED, NEW, Drawn, Setting
from oat._apps.evaluation.bootstrap import Estimate, best_of
from oat._apps.evaluation.rules import RULES
from oat._apps.evaluation.sheet import OF_RUNS, OF_STEPS
from oat._arrays import Reals

OAT, PAPER, RULE, DETECTOR = "oat", "paper's method", "best rule", "best of PyOD"
_MAIN = ("root@1", "f1@3", "run_auroc", "task_auroc", "caught@10%")
_MEANS = (("root@1", LABELLED), ("f1@3", LABELLED), *product(("run_auroc", "caught@10%"), (NEW[:3], NEW)))

Results = dict[str, dict[str, Drawn]]
"""By setting and method."""


def write(page: Page) -> None:
    results = {name: _measure(setting) for name, setting in page.settings.items()}
    sizes = [[name, *_sizes(setting)] for name, setting in page.settings.items()]
    page.table("settings", ["Setting", "Fitted on", "Successes scored", "Failures scored", "With step labels"], sizes)
    page.table("summary", ["Mean of", OAT, PAPER, DETECTOR, RULE, "Gain over best rule"], _summary(results))
    page.table("standing", ["Setting", "Ahead", "No clear difference", "Behind"], _standing(results))
    for measure in (*_MAIN, "agent@1"):
        names = _having(measure, results)
        page.table(measure, [f"`{measure}`", *names], _by_method(measure, names, results))
    page.table("others", ["oat / paper's / best rule", *ALL], _others(results))
    _plot(page, results)


def _measure(setting: Setting) -> dict[str, Drawn]:
    """Only the gain over a rule gets an interval. terminal's long runs would double the time that the peers take."""
    peers = {} if setting.set == "terminal" else {PAPER: methods.paper(setting), **methods.detectors(setting)}
    return {
        OAT: setting.draw(methods.default(setting)),
        **{method: setting.draw(own, resamples=0) for method, own in (peers | methods.judges(setting)).items()},
        **{rule: setting.draw(own) for rule, own in methods.rules(setting).items()},
    }


def _sizes(setting: Setting) -> list[int]:
    truths, fitted_on = setting.truths, round(np.mean([len(train) for train, _ in setting.splits]))
    successes = sum(bool(truth.success) for truth in truths)
    return [fitted_on, successes, len(truths) - successes, sum(bool(truth.errors) for truth in truths)]


def _of(method: str, measure: str, drawn: dict[str, Drawn]) -> Reals:
    """The best rule and the best detector are picked afresh for each setting and measure."""
    rivals = {RULE: RULES, DETECTOR: [name for name in drawn if name.startswith("PyOD")]}.get(method, [method])
    best = best_of(filter(drawn.__contains__, rivals), measure, drawn)
    return drawn[best][measure] if best else np.array([math.nan])


def _gain(measure: str, names: Sequence[str], results: Results) -> Estimate:
    gains = [_of(OAT, measure, results[name]) - _of(RULE, measure, results[name]) for name in names]
    return Estimate.of(np.mean(gains, axis=0))


def _having(measure: str, results: Results) -> list[str]:
    return [name for name, drawn in results.items() if not math.isnan(drawn[OAT][measure][0])]


def _summary(results: Results) -> Iterator[list[object]]:
    for measure, names in _MEANS:
        means = [np.mean([_of(m, measure, results[n])[0] for n in names]) for m in (OAT, PAPER, DETECTOR, RULE)]
        yield [f"`{measure}` on {', '.join(names)}", *means, f"{_gain(measure, names, results):+.2f}"]


def _standing(results: Results) -> Iterator[list[object]]:
    for name in results:
        columns: list[list[str]] = [[], [], []]
        for measure in (*_MAIN, "agent@1"):
            if not math.isnan((gain := _gain(measure, [name], results)).value):
                columns[0 if gain.low > 0 else 2 if gain.high < 0 else 1].append(f"`{measure}`")
        yield [name, *(", ".join(column) or None for column in columns)]


def _by_method(measure: str, names: list[str], results: Results) -> Iterator[list[object]]:
    for method in max(results.values(), key=len):
        figures = [_of(method, measure, results[name])[0] for name in names]
        if not np.isnan(figures).all():
            yield [method, *figures]
    yield ["**Gain over best rule**", *(f"{_gain(measure, [name], results):+.2f}" for name in names)]


def _others(results: Results) -> Iterator[list[object]]:
    def cell(measure: str, drawn: dict[str, Drawn]) -> str | None:
        figures = [_of(method, measure, drawn)[0] for method in (OAT, PAPER, RULE)]
        return None if math.isnan(figures[0]) else " / ".join(f"{f:.2f}".replace("nan", "-") for f in figures)

    for measure in (*OF_STEPS, *OF_RUNS):
        if measure not in (*_MAIN, "agent@1"):
            yield [f"`{measure}`", *(cell(measure, drawn) for drawn in results.values())]


def _plot(page: Page, results: Results) -> None:
    with page.plot("gains", 3, 3.6, sharey=True) as axes:
        axes[0].set_yticks(range(len(results)), list(results))
        axes[0].invert_yaxis()
        for panel, measure in zip(axes, _MAIN, strict=False):
            panel.axvline(0, color="grey", linewidth=1)
            panel.set_xlabel(f"{measure}: oat less the best rule")
            for row, name in enumerate(results):
                gain = _gain(measure, [name], results)
                colour = "tab:blue" if gain.low > 0 else "tab:red" if gain.high < 0 else "grey"
                panel.plot([gain.low, gain.high], [row, row], color=colour)
                panel.plot(gain.value, row, "o", color=colour)
