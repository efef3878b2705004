"""What the filter, its excerpts and the monitor achieve on the public sets."""

from __future__ import annotations

from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

import oat
from experiments.accuracy import rules
from experiments.accuracy.methods import ALPHA, Method
from experiments.accuracy.page import Page
from experiments.accuracy.rules import is_write
from experiments.accuracy.settings import Setting
from experiments.replay import messages_of, started_monitor
from oat import Diagnosis, Run
from oat._apps.judge.excerpt import excerpt_of, text_size
from oat._apps.judge.options import DEFAULT_EXCERPT_CHARS
from oat._arrays import Reals

FAILURE_RATE = 0.1
BUDGETS = (0.02, 0.05, 0.1, 0.2)
_WATCHED = ("airline:known", "airline:new", "retail:new")

Row = list[object]


def write_budget(page: Page) -> None:
    shares = np.array([_caught_by_oat_and_rule(setting, page.method) for setting in page.under("new")]).mean(axis=0)
    rows = [[name, *(f"{share:.0%}" for share in own)] for name, own in zip(("oat", "Best rule"), shares, strict=True)]
    page.table("budget", ["Budget", *(f"{budget:.0%}" for budget in BUDGETS)], rows)


def write_excerpts(page: Page) -> None:
    header = ["Set", "oat", "Last steps", "First steps", "Share of the text"]
    page.table("excerpts", header, map(_excerpt_row, page.named("airline:new", "retail:new", "whowhen:foreign")))


def write_monitor(page: Page) -> None:
    header = ["Tasks", "oat", "First write", "Step limit"]
    page.table("monitor", header, map(_monitor_row, page.named(*_WATCHED)))


def caught(scores: ArrayLike, failed: ArrayLike, budgets: ArrayLike) -> Reals:
    """The share of failures selected at each budget, were a tenth of runs to fail. Ties are shared."""
    bad = np.asarray(failed, np.bool_)
    level = np.unique(-np.asarray(scores, np.float64), return_inverse=True)[1]
    cost = np.where(bad, FAILURE_RATE / bad.sum(), (1 - FAILURE_RATE) / (~bad).sum())
    spent, found = (np.concatenate([[0], np.bincount(level, weights).cumsum()]) for weights in (cost, bad / bad.sum()))
    return np.asarray(np.interp(np.asarray(budgets, np.float64), spent, found))


def _caught_by_oat_and_rule(setting: Setting, method: Method) -> tuple[Reals, Reals]:
    """The best rule is picked afresh for each budget."""
    failed = [not run.success for run in setting.tested]
    own, *of_rules = (
        caught(np.array([verdict.score for verdict in verdicts]), failed, BUDGETS)
        for verdicts in (method(setting), *rules.verdicts(setting).values())
        if verdicts[0].score is not None
    )
    return own, np.max(of_rules, axis=0)


def _excerpt_row(setting: Setting) -> Row:
    """How often an excerpt shows the root cause."""
    held: list[list[bool]] = []
    excerpt_size = trace_size = 0
    for model, test in setting.models():
        for pick in model.gate(budget=1).select([run for run in test if run.error_steps and not run.success]).picks:
            assert pick.diagnosis and pick.diagnosis.run.error_steps
            diagnosis, root = pick.diagnosis, pick.diagnosis.run.error_steps[0]
            held.append([root in own for own in (pick.packet_steps, _shown_by(1, diagnosis), _shown_by(-1, diagnosis))])
            excerpt_size += len(pick.packet)
            trace_size += text_size(diagnosis.run)
    return [setting.set, *(f"{share:.0%}" for share in (*np.mean(held, axis=0), excerpt_size / trace_size))]


def _shown_by(sign: int, diagnosis: Diagnosis) -> list[int]:
    """An excerpt of the same size, with the last steps or the first. It needs no room for reasons or precedent."""
    steps = [replace(step, score=float(sign * step.index), evidence=None) for step in diagnosis.steps]
    return excerpt_of(replace(diagnosis, steps=steps, comparison=None), DEFAULT_EXCERPT_CHARS).steps


class Alarm(NamedTuple):
    run: Run
    step: int | None
    """None where there was no alarm."""
    before_call: bool = True


def _monitor_row(setting: Setting) -> Row:
    runs = setting.tested
    step_limit = _step_limit([run for run in runs if run.success])
    alarms = (
        [_watched(model, run) for model, test in setting.models() for run in test],
        [Alarm(run, _first_write(run)) for run in runs],
        [Alarm(run, step_limit if len(run.steps) > step_limit else None) for run in runs],
    )
    return [f"{setting.set}, {setting.protocol}", *map(_alarm_cell, alarms)]


def _watched(model: oat.Model, run: Run) -> Alarm:
    monitor = started_monitor(model, run, ALPHA)
    for step in run.steps:
        turn, *answers = messages_of(step)
        monitor.add(turn)
        monitor.add(*answers)
    monitor.finish()
    alarm = monitor.alarm
    return Alarm(run, alarm.index, alarm.stage == "before") if alarm else Alarm(run, None)


def _alarm_cell(alarms: list[Alarm]) -> str:
    """The labelled failures that are stopped before their root cause runs, and the successes that are stopped."""
    labelled = [
        (alarm, alarm.run.error_steps[0]) for alarm in alarms if alarm.run.error_steps and not alarm.run.success
    ]
    in_time = fmean(alarm.step is not None and alarm.step - alarm.before_call < root for alarm, root in labelled)
    return f"{in_time:.0%} / {fmean(alarm.step is not None for alarm in alarms if alarm.run.success):.0%}"


def _first_write(run: Run) -> int | None:
    return next((index for index, step in enumerate(run.steps) if any(map(is_write, step.calls))), None)


def _step_limit(successes: list[Run]) -> int:
    """Set on the scored successes themselves, which favours the baseline."""
    return int(np.quantile([len(run.steps) for run in successes], 1 - ALPHA, method="higher"))
