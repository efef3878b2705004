"""One method's results against the labels, in a table from which the figures of any resample are quick to get."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from oat._apps.evaluation.measures import STEP_MEASURES, Ranking, mean, step_measures, top_shares
from oat._arrays import Flags, Ints, Reals
from oat._data.diagnosis import Diagnosis
from oat._data.runs import Run
from oat._errors import OatError

_ROWS_BEFORE_ONSET, _ROWS_AFTER_ONSET = 1, 5
OF_STEPS = (*STEP_MEASURES, "onset", "agent@1", "step_precision", "step_recall")
_OF_FLAGS = ("run_precision", "run_recall", "false_alarm")
OF_RUNS = ("run_auroc", "task_auroc", "run_auprc", "caught@10%", "best_of_n", *_OF_FLAGS)
_MEANS = (*OF_STEPS, "best_of_n", *_OF_FLAGS)


class Truth(msgspec.Struct, frozen=True):
    """The labels of a run."""

    task: str | None
    success: bool | None
    errors: Sequence[int] = ()
    agents: Sequence[str | None] = ()
    """Of each step, where the run is labelled and has several agents."""
    stratum: int = 0
    """`run_auroc` compares only runs of one stratum."""
    is_episode: bool = False

    @classmethod
    def of(cls, run: Run) -> Truth:
        errors = [] if run.success else run.error_steps or []
        if outside := [index for index in errors if not 0 <= index < len(run.steps)]:
            raise OatError(
                f"run {run.id}: step {outside[0]} is labelled wrong, but its steps are 0 to {len(run.steps) - 1}. "
                "Count steps, not messages, from 0."
            )
        if run.series is not None:
            # A robot's episodes are often all of one task, which would leave the bootstrap nothing to draw.
            return cls(None, run.success, errors, is_episode=True)
        agents = [step.agent for step in run.steps] if errors else []
        return cls(run.task_id, run.success, errors, agents if len(set(agents)) > 1 else ())


class Verdict(msgspec.Struct, frozen=True):
    """What a method says of a run. A field is None where the method gives no such result."""

    steps: Sequence[float] | None = None
    score: float | None = None
    flagged: bool | None = None
    flagged_steps: Sequence[int] | None = None

    @classmethod
    def of(cls, diagnosis: Diagnosis) -> Verdict:
        flagged = [index for index, step in enumerate(diagnosis.steps) if step.flagged]
        return cls([step.score for step in diagnosis.steps], diagnosis.score, diagnosis.flagged, flagged)


class Sheet:
    def __init__(self, truths: Sequence[Truth], verdicts: Sequence[Verdict]) -> None:
        pairs = list(zip(truths, verdicts, strict=True))
        values = [_per_run(*pair) for pair in pairs]
        ranked = [n for n, (truth, verdict) in enumerate(pairs) if None not in (truth.success, verdict.score)]
        self._ranked = np.array(ranked, np.int64)
        scores = np.array([verdicts[n].score for n in ranked])
        failed = np.array([not truths[n].success for n in ranked], np.bool_)
        tasks = task_numbers(truths)[self._ranked]
        for place, share in _best_of_n(scores, failed, tasks):
            values[ranked[place]]["best_of_n"] = share
        table = np.array([[row.get(name, math.nan) for name in _MEANS] for row in values])
        self._applies, self._values = 1.0 * ~np.isnan(table), np.nan_to_num(table)
        self._overall = Ranking(scores, failed)
        self._in_strata = Ranking(scores, failed, [truths[n].stratum for n in ranked])
        self._in_tasks = Ranking(scores, failed, tasks)

    def figures(self, weights: Reals | None = None) -> dict[str, float]:
        """Every measure, NaN where it does not apply. The runs of one task must have one weight."""
        weights = np.ones(len(self._values)) if weights is None else weights
        with np.errstate(invalid="ignore"):
            means = (weights @ self._values) / (weights @ self._applies)
        figures = dict.fromkeys((*OF_STEPS, *OF_RUNS), math.nan) | dict(zip(_MEANS, means.tolist(), strict=True))
        if len(weights := weights[self._ranked]):
            figures["run_auroc"] = self._in_strata.auroc(weights)
            figures["task_auroc"] = self._in_tasks.auroc(weights, whole_groups=True)
            figures["run_auprc"] = self._overall.auprc(weights)
            figures["caught@10%"] = self._overall.caught(weights)
        if math.isnan(figures["run_auprc"]):  # With only one outcome, precision says nothing of the method.
            figures["run_precision"] = math.nan
        return figures


def task_numbers(truths: Sequence[Truth]) -> Ints:
    """A run with no task id is a task of its own."""
    numbers: dict[str | int, int] = {}
    keys = (place if truth.task is None else truth.task for place, truth in enumerate(truths))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _best_of_n(scores: Reals, failed: Flags, tasks: Ints) -> Iterator[tuple[int, float]]:
    """For each task with both outcomes: the place of one of its runs, and the chance that its lowest run succeeded."""
    places_by_task = defaultdict(list)
    for place, task in enumerate(tasks.tolist()):
        places_by_task[task].append(place)
    for places in places_by_task.values():
        if 0 < failed[places].sum() < len(places):
            yield places[0], float(top_shares(-scores[places], 1) @ ~failed[places])


def near_onset(first_wrong: int) -> range:
    """The rows that count as finding a fault, which takes a few rows to show."""
    return range(max(0, first_wrong - _ROWS_BEFORE_ONSET), first_wrong + _ROWS_AFTER_ONSET + 1)


def _per_run(truth: Truth, verdict: Verdict) -> dict[str, float]:
    values = {}
    if truth.errors and verdict.steps is not None and truth.is_episode:
        # Every row after a fault is wrong, so only the first is worth finding.
        near = near_onset(truth.errors[0])
        values["onset"] = float(top_shares(verdict.steps, 1)[near.start : near.stop].sum())
    elif truth.errors and verdict.steps is not None:
        values = step_measures(verdict.steps, truth.errors)
        if truth.agents:
            blamed = [agent == truth.agents[truth.errors[0]] for agent in truth.agents]
            values["agent@1"] = float(top_shares(verdict.steps, 1) @ blamed)
    if truth.errors and verdict.flagged_steps is not None and not truth.is_episode:
        values["step_precision"] = mean([step in truth.errors for step in verdict.flagged_steps])
        values["step_recall"] = mean([step in verdict.flagged_steps for step in set(truth.errors)])
    if truth.success is not None and verdict.flagged is not None:
        values["false_alarm" if truth.success else "run_recall"] = verdict.flagged
        values["run_precision"] = (not truth.success) if verdict.flagged else math.nan
    return values
