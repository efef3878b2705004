"""How a run departs from its nearest success. The terminal, the report and the judge's packet all show these facts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from oat._data.diagnosis import ADAPTED, CallStatus, Comparison, Diagnosis, Difference
from oat._data.runs import Call, Run


class PlacedCall(NamedTuple):
    step: int
    number: int
    """The call's place in that step."""
    call: Call
    status: CallStatus


class Counterpart(NamedTuple):
    """The step of the success to show beside a step of the run."""

    relation: Literal["paired", "closest", "next", "none"]
    """In turn: it is in the same place, makes a similar call elsewhere, is what the success did next, or is absent."""
    success_index: int | None
    differences: list[Difference]


def example_to_follow(diagnosis: Diagnosis) -> Comparison | None:
    """The comparison, unless the model is adapted: its successes are then another agent's."""
    return diagnosis.comparison if diagnosis.caveat != ADAPTED or diagnosis.has_precedent else None


def counterpart(comparison: Comparison, index: int) -> Counterpart:
    place, row = next((place, row) for place, row in enumerate(comparison.rows) if row.index == index)
    closest = next((found[0] for found in row.counterparts if found), None)
    partner = closest if row.success_index is None else row.success_index
    if partner is not None:
        relation: Literal["paired", "closest"] = "closest" if row.success_index is None else "paired"
        return Counterpart(relation, partner, row.differences)
    following = [later.success_index for later in comparison.rows[place:] if later.success_index is not None]
    if not following:
        return Counterpart("none", None, [])
    writing = {write.step for write in _calls(comparison.success, comparison.success_calls) if write.status.writes}
    return Counterpart("next", next((later for later in following if later in writing), following[0]), [])


def missing_calls(diagnosis: Diagnosis) -> list[PlacedCall]:
    """The calls that a success of the same task made and the run did not: writes, and others that a reason names."""
    comparison = diagnosis.comparison
    if comparison is None or not comparison.same_task:
        return []
    made = {place for row in comparison.rows for place in row.counterparts}
    named = {found.tool for step in diagnosis.steps for found in step.evidence or ()}
    spelled = [(call.name, call.arguments) for step in diagnosis.run.steps for call in step.calls]
    return [
        other
        for other in _calls(comparison.success, comparison.success_calls)
        if (
            other.status.writes
            or (other.status.kind in named and (other.call.name, other.call.arguments) not in spelled)
        )
        and other.status.kind == other.call.name  # There are many good ways to do one thing with commands.
        and not other.status.failed
        and (other.step, other.number) not in made
    ]


def _calls(run: Run, statuses: list[list[CallStatus]]) -> Iterator[PlacedCall]:
    for index, (step, of_step) in enumerate(zip(run.steps, statuses, strict=False)):
        for number, (call, status) in enumerate(zip(step.calls, of_step, strict=True)):
            yield PlacedCall(index, number, call, status)
