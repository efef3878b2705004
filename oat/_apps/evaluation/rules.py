"""Simple rules that need no model. A model is worth having only where it beats them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence, Set
from statistics import fmean

from oat._apps.evaluation.outline import Outline
from oat._apps.evaluation.sheet import Verdict

MOST_COMPARED = 64
"""A run is compared with at most so many others of its task, so that the time does not grow with their square."""
_NO_EVIDENCE = 0.5
_SELDOM = 0.2

Combine = Callable[[list[float]], float]


def guesses(runs: Sequence[Outline], successes: Sequence[Outline]) -> dict[str, list[Verdict]]:
    """Each rule's verdicts on the runs, given a model's successes. A rule that does not apply is left out."""
    is_text = any(run.has_calls or any(run.text_lengths) for run in runs)
    verdicts = {
        "random": [Verdict(steps=[0.0] * run.steps, score=0.0) for run in runs],
        "first steps": [Verdict(steps=[-index for index in range(run.steps)]) for run in runs],
        "last write": list(map(_last_write, runs)) if is_text else [],
        "best guess": list(map(_best_guess, runs)) if is_text else [],
        "run length": [Verdict(score=run.steps) for run in runs],
        "odd ending": _odd_ending(runs, successes),
        "diff": _compared(runs, successes, min),
        "vote": _compared(runs, runs, fmean),
    }
    return {rule: own for rule, own in verdicts.items() if own}


def _last_write(run: Outline) -> Verdict:
    return Verdict(steps=[index + run.steps * is_write for index, is_write in enumerate(run.writes)])


def _best_guess(run: Outline) -> Verdict:
    """The first write, else the last step. In a run with no calls, the longest message."""
    if not run.has_calls:
        return Verdict(steps=run.text_lengths)
    return Verdict(steps=[2 * run.steps - index if is_write else index for index, is_write in enumerate(run.writes)])


def _odd_ending(runs: Sequence[Outline], successes: Sequence[Outline]) -> list[Verdict]:
    """Where most successes end alike, the runs that end otherwise come first. Length settles the rest."""
    for usual, count in Counter(success.last_call for success in successes).most_common(1):
        if count > len(successes) / 2 and any(run.last_call != usual for run in runs):
            longest = max(run.steps for run in runs)
            return [Verdict(score=run.steps + longest * (run.last_call != usual)) for run in runs]
    return []


def _compared(runs: Sequence[Outline], others: Sequence[Outline], combine: Combine) -> list[Verdict]:
    """Compare each run's writes with those of other runs of its task; or its answer, if the agent seldom writes."""
    by_task = defaultdict(list)
    for other in others:
        if other.task is not None:
            by_task[other.task].append(other)
    groups = [[other for other in by_task.get(run.task or "", [])[-MOST_COMPARED:] if other is not run] for run in runs]
    agent_writes = sum(bool(other.accepted_writes) for other in others) > _SELDOM * len(others)
    if not any(groups) or not (agent_writes or any(other.answer for other in others)):
        return []

    def outcome(run: Outline) -> Set[Hashable]:
        return run.accepted_writes.keys() if agent_writes else run.answer

    return [
        Verdict(
            steps=_rare_writes_first(run, group, combine),
            score=combine([_distance(outcome(run), outcome(other)) for other in group]) if group else _NO_EVIDENCE,
        )
        for run, group in zip(runs, groups, strict=True)
    ]


def _rare_writes_first(run: Outline, group: list[Outline], combine: Combine) -> list[float]:
    """Ranks highest the earliest of the writes that the group makes least often, or else the last step."""
    ranks: list[tuple[float, int]] = [(0.0, index) for index in range(run.steps)]
    for write, index in run.accepted_writes.items() if group else ():
        if rarity := combine([float(write not in other.accepted_writes) for other in group]):
            ranks[index] = max(ranks[index], (rarity, -index))
    places = {rank: place for place, rank in enumerate(sorted(ranks))}
    return [places[rank] for rank in ranks]


def _distance(first: Set[Hashable], second: Set[Hashable]) -> float:
    """The Jaccard distance."""
    return len(first ^ second) / max(1, len(first | second))
