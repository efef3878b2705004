"""Where the forecast speaks: in counts of what successes did for the most similar requests."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oat._checks.check import Check, Finding, Findings, quoted
from oat._data.diagnosis import Quote
from oat._features.batch import Batch
from oat._features.steps import StepView
from oat._io.text import only
from oat._precedents.turn_index import TurnIndex
from oat_kernels import LIKELY, MOSTLY, Fact, Forecast, Source, fact_keys

UNEXPECTED_WRITE = Check("unexpected_write", "Makes a change that similar requests did not need", cites_successes=True)
UNUSUAL_ARGUMENT = Check(
    "unusual_argument", "Passes an argument unlike those for similar requests", cites_successes=True
)
EXPECTED_CALL = Check("expected_call", "Leaves out a call that similar requests needed", cites_successes=True)
EXPECTED_ARGUMENT = Check(
    "expected_argument", "Leaves out an argument that similar requests needed", cites_successes=True
)
CHECKS = UNEXPECTED_WRITE, UNUSUAL_ARGUMENT, EXPECTED_CALL, EXPECTED_ARGUMENT

_RARELY = 0.2
_OF_A_READ = 0.5
_FEWEST_COUNTED = 3


class _Expectation(NamedTuple):
    """A record of `Forecast.expectations`."""

    step: int
    type: int
    item: int
    having: int
    compared: int
    chance: float
    is_idle: bool

    @property
    def similar(self) -> str:
        return f"the {self.compared} most similar requests"


def add_expectations(findings: list[Findings], batch: Batch, forecast: Forecast, index: TurnIndex) -> None:
    """To the findings of each run of the batch."""
    for fact in map(_Expectation._make, forecast.expectations[: forecast.filled[0]].tolist()):
        if not (found := _lacking(fact, batch, index) if fact.chance else _unexpected(fact, batch)):
            continue
        record = batch.trace.steps[fact.step]
        own = findings[record["run"]]
        if not fact.chance:
            (own.after_result if found[0] is UNEXPECTED_WRITE else own.before_call).append(found)
        if fact.chance or (batch.ended and not record["failed"] and not record["is_superseded"]):
            own.final.append(found)


def _unexpected(fact: _Expectation, batch: Batch) -> tuple[Check, Finding] | None:
    if fact.compared < _FEWEST_COUNTED or fact.having > _RARELY * fact.compared:
        return None
    step, size, having = batch.steps[fact.step], 1 - fact.having / fact.compared, only(fact.having)
    value = batch.values[fact.item] if fact.type in (Fact.ARGUMENT, Fact.VALUE) else None
    action = next(own for own in step.actions if value in own.values) if value else batch.calls[fact.item]
    if action.is_command:
        return None
    tool = action.tool
    if fact.type == Fact.CALLS:
        reason = f"It calls `{tool}`. Of {fact.similar} in successes, {having} led to that call."
        return UNEXPECTED_WRITE, Finding(step.index, reason, [_request(step)], tool, size=size)
    if not value:
        reason = f"It calls `{tool}` once more. Of {fact.similar} for which successes got this far, {having} did."
        return UNEXPECTED_WRITE, Finding(step.index, reason, [], tool, variant="again", size=size)
    if fact.type == Fact.VALUE and value.source in (Source.REQUEST, Source.RESULT):
        return None  # The run itself says why it differs.
    what = "set it" if fact.type == Fact.ARGUMENT else "used that value"
    reason = (
        f"`{tool}` is given {quoted(value.text)} as `{value.path}`. "
        f"Of {fact.similar} for which successes called it, {having} {what}."
    )
    quotes = [Quote(step.index, "arguments", value.text[:200], action.place)]
    size *= 1.0 if action.writes else _OF_A_READ
    return UNUSUAL_ARGUMENT, Finding(step.index, reason, quotes, tool, value.path, what, size)


def _lacking(fact: _Expectation, batch: Batch, index: TurnIndex) -> tuple[Check, Finding] | None:
    is_clear = fact.having >= max(_FEWEST_COUNTED, MOSTLY * fact.compared)
    is_idle = fact.is_idle and fact.having >= _FEWEST_COUNTED - 1
    if not (is_clear or is_idle) or (name := index.names.get(subject := int(index.fact_subjects[fact.item]))) is None:
        return None
    step, counted = batch.steps[fact.step], f"In successes, {fact.having} of {fact.similar} led to"
    if fact.type == Fact.ARGUMENT:
        kinds = np.array([action.kind.key for action in step.actions], np.int64)
        is_meant = fact_keys(Fact.TRIES, kinds) == index.fact_conditions[fact.item]
        if not (is_clear and is_meant.any()):
            return None
        tool = step.actions[is_meant.argmax()].tool
        reason = (
            f"`{tool}` leaves `{name}` out, empty or at its default. "
            f"Of {fact.similar} for which successes called it, {fact.having} set that."
        )
        return EXPECTED_ARGUMENT, Finding(step.index, reason, [_request(step)], tool, name, size=fact.chance)
    # A command line is named by its first program alone, so a run may well have it under another name.
    so_far = batch.steps[fact.step - step.index : fact.step + 1]
    if " " in name or any(action.kind.key == subject for earlier in so_far for action in earlier.actions):
        return None
    size = fact.chance * (1.0 if batch.features.changes_of(name) > LIKELY else _OF_A_READ)
    if is_idle:
        reason = f"No call answers this request. {counted} `{name}`."
        return EXPECTED_CALL, Finding(step.index, reason, [_request(step)], name, variant="no call", size=size**0.5)
    reason = f"It has not called `{name}`. {counted} that call."
    return EXPECTED_CALL, Finding(step.index, reason, [_request(step)], name, size=size)


def _request(step: StepView) -> Quote:
    place = step.request.asked_at
    return Quote(place, "task" if place is None else "reply", step.request.text[:200])
