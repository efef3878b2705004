"""What the gate, the packets and the monitor achieve on the public sets."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

import oat
from experiments.accuracy import methods
from experiments.accuracy.methods import ALPHA
from experiments.accuracy.page import Page
from experiments.accuracy.rules import is_write
from experiments.accuracy.settings import Setting
from experiments.replay import messages_of, started_monitor
from oat import Diagnosis, Run
from oat._apps.judge.excerpt import SUSPECTS, excerpt_of, text_size
from oat._apps.judge.options import DEFAULT_EXCERPT_CHARS
from oat._arrays import Reals

FAILURE_RATE = 0.1
BUDGETS = (0.02, 0.05, 0.1, 0.2)
_WATCHED = ("airline:known", "airline:new", "retail:new")
_LABELLED = (*_WATCHED, "whowhen:foreign")
_JUDGED = "hotpot:new"

Row = list[object]


def write(page: Page) -> None:
    header = ["Set", *(f"{budget:.0%}" for budget in BUDGETS)]
    page.table("budget", header, map(_budget_row, page.under("new")))
    if page.path:
        plot(page.under("new"), page.path.parent / "img" / "prefilter-budget.png")
    header = ["Judge", "Budget of 2%", "Budget of 10%", "Judging every run"]
    page.table("judges", header, (row for setting in page.named(_JUDGED) for row in _judge_rows(setting)))
    header = [
        "Setting", "Root cause shown", "Marked suspect", "Shown by last / first / random steps", "Steps shown",
        "Text (no system prompt)",
    ]  # fmt: skip
    page.table("packets", header, map(_packet_row, page.named(*_LABELLED)))
    header = ["Setting", "Alarm", "By the root cause", "Before it runs", "Successes alarmed", "Steps saved a failure"]
    page.table("monitor", header, (row for setting in page.named(*_WATCHED) for row in _monitor_rows(setting)))


def caught(scores: ArrayLike, failed: ArrayLike, budgets: ArrayLike, confirmed: ArrayLike = 1.0) -> Reals:
    """The share of failures selected and `confirmed` at each budget, were a tenth of runs to fail. Ties are shared."""
    bad = np.asarray(failed, np.bool_)
    level = np.unique(-np.asarray(scores, np.float64), return_inverse=True)[1]
    cost = np.where(bad, FAILURE_RATE / bad.sum(), (1 - FAILURE_RATE) / (~bad).sum())
    spent, found = (
        np.concatenate([[0], np.bincount(level, weights).cumsum()])
        for weights in (cost, bad * np.asarray(confirmed, np.float64) / bad.sum())
    )
    return np.asarray(np.interp(np.asarray(budgets, np.float64), spent, found))


def _curves(setting: Setting, budgets: ArrayLike, confirmed: ArrayLike = 1.0) -> dict[str, Reals]:
    runs = setting.tested
    rankings = {
        "oat": np.array([verdict.score for verdict in methods.default(setting)]),
        "run length": np.array([len(run.steps) for run in runs]),
        "random": np.zeros(len(runs)),
    }
    failed = [not run.success for run in runs]
    return {name: caught(scores, failed, budgets, confirmed) for name, scores in rankings.items()}


def _side_by_side(*curves: Reals) -> list[str]:
    return [" / ".join(f"{share:.2f}" for share in shares) for shares in zip(*curves, strict=True)]


def _budget_row(setting: Setting) -> Row:
    curves = _curves(setting, BUDGETS)
    return [setting.set, *_side_by_side(curves["oat"], curves["run length"])]


def _judge_rows(setting: Setting) -> Iterator[Row]:
    for judge, verdicts in methods.judges(setting).items():
        curves = _curves(setting, [0.02, 0.1, 1.0], [bool(verdict.flagged) for verdict in verdicts])
        yield [judge.removesuffix(" as judge"), *_side_by_side(*curves.values())[:2], float(curves["oat"][-1])]


def plot(settings: Sequence[Setting], path: Path) -> None:
    from matplotlib.figure import Figure

    budgets = np.geomspace(0.02, 1, 200)
    figure = Figure(figsize=(12, 5.5), layout="constrained")
    for axes, setting in zip(figure.subplots(2, 4, sharey=True).flat, settings, strict=False):
        for (ranking, curve), style in zip(_curves(setting, budgets).items(), ("C0-", "C1--", "k:"), strict=True):
            axes.plot(budgets, curve, style, label=ranking)
        axes.set(title=setting.set, xscale="log", xlim=(0.02, 1), ylim=(0, 1))
        axes.set_xticks([*BUDGETS, 0.5, 1], [f"{budget:.0%}" for budget in (*BUDGETS, 0.5, 1)])
        axes.grid(alpha=0.25)
    figure.axes[0].legend(loc="upper left")
    figure.supxlabel("Judge calls, as a share of all runs, were 10% of runs to fail")
    figure.supylabel("Share of failures caught")
    figure.savefig(path, dpi=90)


def _packet_row(setting: Setting) -> Row:
    rng = random.Random(0)
    rankings: list[Callable[[int], float]] = [float, lambda index: -index, lambda _: rng.random()]
    held: list[list[bool]] = []
    packet_size = trace_size = prompt_size = shown_steps = all_steps = 0
    for model, test in setting.models():
        for pick in model.gate(budget=1).select([run for run in test if run.error_steps and not run.success]).picks:
            assert pick.diagnosis and pick.diagnosis.run.error_steps
            diagnosis, run, root = pick.diagnosis, pick.diagnosis.run, pick.diagnosis.run.error_steps[0]
            suspects = [step.index for step in sorted(diagnosis.steps, key=lambda step: -step.score)[:SUSPECTS]]
            others = [_shown_by(ranking, diagnosis) for ranking in rankings]
            held.append([root in chosen for chosen in (pick.packet_steps, suspects, *others)])
            packet_size += len(pick.packet)
            trace_size += text_size(run)
            prompt_size += len(run.context)
            shown_steps += len(pick.packet_steps)
            all_steps += len(run.steps)
    in_packet, marked, *baselines = zip(*held, strict=True)
    return [
        setting.name,
        _share(in_packet),
        fmean(marked),
        " / ".join(f"{fmean(baseline):.2f}" for baseline in baselines),
        shown_steps / all_steps,
        f"{packet_size / trace_size:.2f} ({packet_size / (trace_size - prompt_size):.2f})",
    ]


def _shown_by(rule: Callable[[int], float], diagnosis: Diagnosis) -> list[int]:
    """A packet of the same size whose steps are ranked by a rule. It needs no room for reasons or precedent."""
    steps = [replace(step, score=rule(step.index), evidence=None) for step in diagnosis.steps]
    return excerpt_of(replace(diagnosis, steps=steps, comparison=None), DEFAULT_EXCERPT_CHARS).steps


class Alarm(NamedTuple):
    run: Run
    step: int | None
    """None where there was no alarm."""
    before_call: bool = True


def _monitor_rows(setting: Setting) -> Iterator[Row]:
    runs = setting.tested
    step_limit = _step_limit([run for run in runs if run.success])
    alarms = {
        "oat": [_watched(model, run) for model, test in setting.models() for run in test],
        "first write": [Alarm(run, _first_write(run)) for run in runs],
        "step limit": [Alarm(run, step_limit if len(run.steps) > step_limit else None) for run in runs],
    }
    return ([setting.name, name, *_alarm_cells(own)] for name, own in alarms.items())


def _watched(model: oat.Model, run: Run) -> Alarm:
    monitor = started_monitor(model, run, ALPHA)
    for step in run.steps:
        turn, *answers = messages_of(step)
        monitor.add(turn)
        monitor.add(*answers)
    monitor.finish()
    alarm = monitor.alarm
    return Alarm(run, alarm.index, alarm.stage == "before") if alarm else Alarm(run, None)


def _alarm_cells(alarms: list[Alarm]) -> Row:
    failures = [alarm for alarm in alarms if not alarm.run.success]
    labelled = [(alarm, alarm.run.error_steps[0]) for alarm in failures if alarm.run.error_steps]
    saved = [0 if index is None else len(run.steps) - index - 1 for run, index, _ in failures]
    return [
        _share([alarm.step is not None and alarm.step <= root for alarm, root in labelled]),
        fmean(alarm.step is not None and alarm.step - alarm.before_call < root for alarm, root in labelled),
        _share([alarm.step is not None for alarm in alarms if alarm.run.success]),
        f"{fmean(saved):.1f} ({sum(saved) / sum(len(alarm.run.steps) for alarm in failures):.0%})",
    ]


def _first_write(run: Run) -> int | None:
    return next((index for index, step in enumerate(run.steps) if any(map(is_write, step.calls))), None)


def _step_limit(successes: list[Run]) -> int:
    """Set on the scored successes themselves, which favours the baseline."""
    return int(np.quantile([len(run.steps) for run in successes], 1 - ALPHA, method="higher"))


def _share(hits: Sequence[bool]) -> str:
    return f"{fmean(hits):.2f} ({sum(hits)}/{len(hits)})"
