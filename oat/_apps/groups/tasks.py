"""Which runs are attempts at the same task."""

from __future__ import annotations

from collections.abc import Iterable

from oat._data.runs import Run
from oat._features.kinds import key_of

_SHORTEST_TELLING_OPENING = 200


def task_of(run: Run) -> int | None:
    """A key that the runs of one task share: that of the task's id, or else of its text. None where neither tells."""
    if run.task_id:
        return key_of(f"id {run.task_id}")
    request = run.task.strip()
    if len(request) >= _SHORTEST_TELLING_OPENING:
        return hash(request)
    # A short opening such as "Hello" starts many different dialogues, so the person's later words must agree too.
    return hash((run.context, request, *requests_after_the_first(run))) if request else None


def requests_after_the_first(run: Run) -> list[str]:
    return [step.reply for step in run.steps[:-1] if step.reply]


def grouped(tasks: Iterable[int | None]) -> list[list[int]]:
    """The places of the runs of each task, given each run's key. A run with no key stands alone."""
    groups: dict[object, list[int]] = {}
    for place, task in enumerate(tasks):
        groups.setdefault(("alone", place) if task is None else task, []).append(place)
    return list(groups.values())
