"""One group of rollouts: the best of them, and a credit for each step."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from oat._apps.groups.group import Group, diagnose_group
from oat._apps.groups.objections import objections_to, step_votes
from oat._apps.groups.voting import MOST_VOTERS
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.text import counted
from oat._model.scorer import Scorer, check_alpha


@dataclass(frozen=True, kw_only=True, repr=False)
class Ranking:
    """The runs of one task, compared. Every list but `order` has an entry for each run, in the order given."""

    diagnoses: list[Diagnosis]
    order: list[int]
    """The places of the runs, best first: by reward, and then by score."""
    rewards: list[float]
    """Those given. Or else 1 for a success, 0 for a failure, and 1 / (1 + score) for a run with no outcome."""
    advantages: list[float]
    """A run's reward, less the mean of the group."""
    credits: list[list[float]]
    """A number for each step. Those of a run have the sign of its advantage, and sum to it."""

    @property
    def best(self) -> Diagnosis:
        return self.diagnoses[self.order[0]]

    def __repr__(self) -> str:
        return f"<Ranking of {counted(len(self.order), 'run')}: the best is {self.best.id!r}>"


def rank(
    items: Iterable[Run | Skipped], scorer: Scorer | None, rewards: Iterable[float] | None, alpha: float, explain: bool
) -> Ranking:
    check_alpha(alpha)
    runs = _one_group(items)
    given = None if rewards is None else _checked(rewards, len(runs))
    diagnoses, group = diagnose_group(runs, scorer, alpha, explain, Masker())
    earned = given or [_reward(diagnosis) for diagnosis in diagnoses]
    # The mean of equal numbers can differ from them in the last digit.
    mean = fmean(earned) if len(set(earned)) > 1 else earned[0]
    advantages = [reward - mean for reward in earned]
    return Ranking(
        diagnoses=diagnoses,
        order=sorted(range(len(runs)), key=lambda number: (-earned[number], diagnoses[number].score)),
        rewards=earned,
        advantages=advantages,
        credits=[_credits(number, diagnosis, advantages, group) for number, diagnosis in enumerate(diagnoses)],
    )


def _one_group(items: Iterable[Run | Skipped]) -> list[Run]:
    runs: list[Run] = []
    for item in items:
        if isinstance(item, Skipped):  # To leave it out would shift the later runs against their rewards.
            raise OatError(f"run {len(runs)} of the group could not be read: {item.error}")
        runs.append(item)
    if not runs:
        raise OatError("the group holds no runs. Give the attempts at one task.")
    if len(tasks := sorted({run.task_id for run in runs if run.task_id})) > 1:
        raise OatError(
            f"the runs are of {len(tasks)} tasks, such as {tasks[0]!r} and {tasks[1]!r}. "
            "Rank the runs of each task by themselves, or give them all to oat.diagnose."
        )
    return runs


def _checked(rewards: Iterable[float], runs: int) -> list[float]:
    try:
        numbers = [float(reward) for reward in rewards]
    except (TypeError, ValueError) as error:
        raise OatError(f"rewards must be a number for each run: {error}.") from error
    if len(numbers) != runs:
        raise OatError(f"there are {counted(len(numbers), 'reward')} for {counted(runs, 'run')}. Give one for each.")
    if not all(map(math.isfinite, numbers)):
        raise OatError("a reward is NaN or infinite. Leave that run out, or give it the lowest reward.")
    return numbers


def _reward(diagnosis: Diagnosis) -> float:
    outcome = diagnosis.run.success
    return 1 / (1 + diagnosis.score) if outcome is None else float(outcome)


def _credits(number: int, diagnosis: Diagnosis, advantages: Sequence[float], group: Group | None) -> list[float]:
    """A run is credited where it parts from the runs that did worse, and blamed where it parts from the better."""
    advantage = advantages[number]
    if not advantage:
        return [0.0] * len(diagnosis.steps)
    logits = np.zeros(len(diagnosis.steps))
    if advantage < 0:
        logits += [step.score for step in diagnosis.steps]
    if group:
        other_side = [place for place, other in enumerate(advantages) if other * advantage < 0]
        own, others = group.ballots[number], [group.ballots[place] for place in other_side[:MOST_VOTERS]]
        logits += step_votes(own, objections_to(own, others)) if others else 0
    shares = np.exp(logits - logits.max())
    return list((advantage * shares / shares.sum()).tolist())
