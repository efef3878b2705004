"""What BEFORE has and AFTER lacks. It would be left out of the comparison, and is often just what went wrong."""

from __future__ import annotations

from collections.abc import Iterator

from oat._apps.compare.result import Lack
from oat._apps.compare.sides import Entry, Sides, Tasks, entries_of, graded_share, has_known_task


def missing_from_after(sides: Sides) -> Iterator[tuple[Lack, Entry]]:
    """Each thing that is missing, with a run by which to name it."""
    for task, entries in sides.before.items():
        # Unpaired runs with no task ids are a sample of traffic, which AFTER need not repeat.
        if task not in sides.after and (has_known_task(task, entries) if sides.is_paired else entries[0].task_id):
            yield "task", entries[0]
    if not sides.is_paired:
        yield from _lost_grades(entries_of(sides.before), entries_of(sides.after))
        return
    for task in sides.shared:
        yield from _lost_grades(sides.before[task], sides.after[task])
    if not sides.copies and (trials := _trials(sides.before)) == max(map(len, sides.after.values())):
        yield from (("trial", sides.after[task][0]) for task in sides.shared if len(sides.after[task]) < trials)
    for task, entries in sides.after.items():
        if entries[0].has_crashed and not has_known_task(task, entries):
            yield "task id", entries[0]


def _lost_grades(before: list[Entry], after: list[Entry]) -> Iterator[tuple[Lack, Entry]]:
    if graded_share(after, 0) < graded_share(before, 0):
        yield from (("grade", entry) for entry in after if entry.success is None)


def _trials(tasks: Tasks) -> int:
    """How often each task was run, or 0 if that varies."""
    counts = set(map(len, tasks.values()))
    return counts.pop() if len(counts) == 1 else 0
