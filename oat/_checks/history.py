"""What a run has said and done so far."""

from __future__ import annotations

import copy
import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

import msgspec

from oat._checks.habits import Habits
from oat._data.runs import Run
from oat._features.cues import Cues
from oat._features.steps import Action, StepView
from oat_kernels import Source

_MOST_SEARCHED = 200_000
"""Characters of earlier text. This keeps a step's cost from growing with its run."""
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")


class History:
    def __init__(self, run: Run, cues: Cues, habits: Habits) -> None:
        self.run, self.cues, self.habits = run, cues, habits
        self.steps: list[StepView] = []
        self.asked: StepView | None = None
        """The step whose reply is the latest request. None while that is the task."""
        self.turn_start = 0
        self.last_action: Action | None = None
        self.last_write: Action | None = None
        """The latest write that was accepted."""
        self.ran_commands = False
        """It used a shell or the like, which may have changed anything."""
        self.unsure_at = -1
        """The latest step with an accepted call that is neither a known read nor a likely write."""
        self.read_at = -1
        """The latest step with a call that is no write."""
        self.written: dict[str, Action] = {}
        """By tool, the latest accepted write."""
        self.seen: set[int] = set()
        """The digests of the values in accepted calls."""
        self.unfixed: dict[str, tuple[Action, Action]] = {}
        """By tool, the first and the last of the failed calls that no accepted one has followed."""
        self.notes: defaultdict[str, dict[Any, Any]] = defaultdict(dict)
        """What the checks remember, each under names of its own. A check replaces entries, and never changes one."""
        self._given, self._searched, self._is_cut = "", -1, False

    def add(self, step: StepView) -> None:
        self.steps.append(step)
        # Calls that are made together have no order, so one of them does not fix another.
        for action in step.actions:
            if not action.failed:
                if action.tool in self.unfixed and not _is_another_job(action, self.unfixed[action.tool][1]):
                    del self.unfixed[action.tool]
                for value in action.values:
                    self.seen.add(value.digest)
                if action.writes:
                    self.last_write = self.written[action.tool] = action
                elif action.cue:
                    self.unsure_at = step.index
        for action in step.actions:
            self.last_action = action
            if action.is_command and action.cue > 0:
                self.ran_commands = True
            if not action.writes:
                self.read_at = step.index
            if action.failed:
                self.unfixed[action.tool] = self.unfixed.get(action.tool, (action,))[0], action
        if step.reply:
            self.asked, self.turn_start = step, len(self.steps)

    def copy(self) -> History:
        twin = copy.copy(self)
        twin.steps, twin.written, twin.seen = self.steps.copy(), self.written.copy(), self.seen.copy()
        twin.unfixed = self.unfixed.copy()
        twin.notes = defaultdict(dict, {name: notes.copy() for name, notes in self.notes.items()})
        return twin

    @property
    def wrote_in_turn(self) -> bool:
        return self.last_write is not None and self.last_write.step >= self.turn_start

    def given(self) -> tuple[str, bool]:
        """The instructions, requests and results so far, in lower case; and whether that is all."""
        if self._searched < len(self.steps):
            texts = [self._given]
            if self._searched < 0:
                tools = msgspec.json.encode(self.run.tools).decode()
                texts += _plain_opening(tools), _plain_opening(self.run.context), _plain(self.run.task)
            for step in self.steps[max(0, self._searched) :]:
                texts += [_plain(action.call.result or "") for action in step.actions]
                texts.append(step.reply and _plain(step.reply))
            whole = "\n".join(texts)
            self._given, self._searched = whole[-_MOST_SEARCHED:], len(self.steps)
            self._is_cut |= len(whole) > _MOST_SEARCHED
        return self._given, not self._is_cut


def _plain(text: str) -> str:
    """In lower case, and without JSON's escapes."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text).replace("\\/", "/")
    return text.lower()


_plain_opening = lru_cache(maxsize=8)(_plain)
"""The runs of one agent share their tools and instructions."""


def _is_another_job(write: Action, failed: Action) -> bool:
    """The two calls are on two ids that the person named in one turn, so the second does not correct the first."""
    values = [*write.values, *failed.values]
    ids = {value.text for value in values if value.source == Source.REQUEST and any(map(str.isdigit, value.text))}
    return (
        write.writes
        and write.turn == failed.turn
        and len(ids) == 2
        and write.key != failed.key
        and all(sum(value.text in ids for value in own.values) == 1 for own in (write, failed))
    )
