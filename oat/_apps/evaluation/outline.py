"""The few facts about a run that the simple rules use."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import msgspec

from oat._data.diagnosis import CallStatus
from oat._data.runs import Call, Run
from oat._features.arguments import digest, flatten
from oat._io.text import clip
from oat._model.measuring import call_statuses
from oat._model.scorer import Scorer

_CLOSING_TAG = re.compile(r"</([\w-]{1,30})>\W{0,10}$")
_LONGEST_ANSWER = 400
"""An older model holds only this much of a success's last message, so every answer is cut to it."""


class Action(NamedTuple):
    """One call."""

    key: Hashable
    """Equal for calls of one tool with the same arguments."""
    is_write: bool
    is_accepted_write: bool


class Outline(msgspec.Struct, frozen=True):
    task: str | None
    has_calls: bool
    writes: list[bool]
    """For each step, whether it tries to change something."""
    text_lengths: list[int]
    accepted_writes: dict[Hashable, int]
    """Each distinct accepted write, and the step that first makes it."""
    answer: frozenset[str]
    """The words of the last message, or of the tagged span that it ends on."""
    last_call: Hashable
    """None where the last step has no call."""

    @classmethod
    def of(cls, run: Run, actions: Sequence[Sequence[Action]]) -> Outline:
        """`actions` has a list for each step."""
        accepted: dict[Hashable, int] = {}
        for index, of_step in enumerate(actions):
            for action in of_step:
                if action.is_accepted_write:
                    accepted.setdefault(action.key, index)
        return cls(
            task=run.task_id,
            has_calls=any(actions),
            writes=[any(action.is_write for action in of_step) for of_step in actions],
            text_lengths=[len(step.text) for step in run.steps],
            accepted_writes=accepted,
            answer=_answer_words(run.steps[-1].text),
            last_call=actions[-1][-1].key if actions[-1] else None,
        )

    @property
    def steps(self) -> int:
        return len(self.writes)


def outline_of(run: Run, scorer: Scorer) -> Outline:
    """The run as the model sees it: masked, and with the calls that it takes for writes. Episodes have no calls."""
    if scorer.reads_episodes:
        return Outline.of(run, [[]] * len(run.steps))
    run = scorer.parts.source.masked(run)
    steps = zip(run.steps, call_statuses(scorer.parts, run), strict=True)
    return Outline.of(run, [list(map(_action, step.calls, statuses)) for step, statuses in steps])


def _action(call: Call, status: CallStatus) -> Action:
    key = hash((call.name, *sorted((path, digest(value)) for path, value in flatten(call.arguments))))
    return Action(key, status.writes, status.writes and not status.failed)


def _answer_words(text: str) -> frozenset[str]:
    if closing := _CLOSING_TAG.search(text):
        text = text[: closing.start()].rpartition(f"<{closing[1]}>")[2]
    return frozenset(re.findall(r"\w+", clip(text, _LONGEST_ANSWER).lower()))
