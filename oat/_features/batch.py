"""Runs as the pass takes them. Python reads each step once, and a kernel then finds what depends on earlier steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from oat._arrays import Flags, Ints
from oat._data.runs import Call, Run, Step
from oat._features.arguments import digest, flatten, is_prose
from oat._features.caching import cached_property
from oat._features.kinds import kind_of_call, kind_of_message, read_only_hints
from oat._features.normalising import slot_of
from oat._features.settings import FeatureSettings
from oat._features.shapes import is_empty, shape_of
from oat._features.steps import Action, Request, StepView, Value
from oat._features.values import Respelled
from oat._io.text import clip
from oat_embed import Words
from oat_kernels import (
    CALL,
    LIKELY,
    STEP,
    VALUE,
    HashedWords,
    Memory,
    blank_trace,
    describe,
    pack_call,
    pack_step,
    pack_value,
)

_LONGEST_SCANNED = 100_000
_LONGEST_EMBEDDED = 1_200
_LONGEST_TASK, _LONGEST_REPLY, _LONGEST_LEAD_IN = 6_000, 1_500, 300
_QUESTION_WITHIN = 200
"""A message asks something if a question mark is this near its end."""


class Past(msgspec.Struct):
    """Where a run that is still going has got to."""

    step: StepView | None
    memory: Memory


class Batch:
    """Whole runs, each with a step at least; or, with a `past`, the next step of one run.

    `steps`, `calls` and `values` have an entry for each record of the same name in `trace`.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        declared: Mapping[str, float],
        features: FeatureSettings | None = None,
        past: Past | None = None,
    ) -> None:
        self.features = features or FeatureSettings.shipped()
        self.cues, self.runs, self.declared, self.ended = self.features.cues, runs, declared, past is None
        self.originals = runs
        """The runs as they were given, where `runs` are masked."""
        self.steps: list[StepView] = []
        self.calls: list[Action] = []
        self.values: list[Value] = []
        self.actions: list[str] = []
        self.observations: list[str] = []
        self.bounds, self.turns = [0], 0
        self._texts: list[str] = []
        self._steps, self._calls, self._values = bytearray(), bytearray(), bytearray()
        for run in runs:
            hints = {**read_only_hints(run.tools), **declared} if run.tools else declared
            previous = past and past.step
            for step in run.steps:
                previous = self._add_step(step, previous, run, hints)
            self.bounds.append(len(self.steps))
        self._describe(past or Past(None, Memory.empty()))

    def __len__(self) -> int:
        return len(self.steps)

    def _add_step(self, step: Step, previous: StepView | None, run: Run, declared: Mapping[str, float]) -> StepView:
        texts, text, reply = self._texts, step.text, step.reply
        if previous is None:
            index, request = 0, Request(0, run.task[:_LONGEST_TASK])
            texts += run.context, run.task, request.text, ""
        elif previous.reply:
            index, request = (
                previous.index + 1,
                Request(previous.request.turn + 1, previous.reply[:_LONGEST_REPLY], previous.index),
            )
            texts += request.text, previous.text[-_LONGEST_LEAD_IN:]
        else:
            index, request = previous.index + 1, previous.request
        own_text, first_call, starts_turn = len(texts), len(self.calls), not previous or request is not previous.request
        texts += text, step.reasoning, reply
        if step.calls:
            actions = self._add_calls(step.calls, index, request.turn, declared)
            writes, kind = [action for action in actions if action.writes], actions[0].kind
            said, heard, length, form = list[str](), list[str](), 0, 0
            for action in actions:
                kind = action.kind if abs(action.cue) > abs(kind.changes) else kind
                said += action.call.name, *[value.text for value in action.values]
                heard.append(action.call.result or "")
            self.actions.append(embeddable(" ".join([*said, text or step.reasoning])))
            self.observations.append(embeddable(" ".join([*heard, reply])))
        else:
            actions, writes, kind, message = [], [], kind_of_message(step.agent), text.strip()
            length, form = len(message), shape_of(f"{message[:1]} {message[-1:]}")
            self.actions.append(embeddable(text or step.reasoning))
            self.observations.append(embeddable(reply))
        place = len(self.bounds) - 1, index, request.turn
        flags = starts_turn, reply, "?" in text[-_QUESTION_WITHIN:], reply and self.cues.reports_crash(reply)
        spans = first_call, len(self.calls), own_text, len(texts)
        self._steps += pack_step(*place, kind.key, kind.family, *spans, length, form, *flags)
        self.turns += starts_turn
        self.steps.append(view := StepView(index, text, reply, step, actions, writes, kind, request))
        return view

    def _add_calls(self, written: list[Call], step: int, turn: int, declared: Mapping[str, float]) -> list[Action]:
        features, actions = self.features, []
        calls = [
            (call.name, flatten(call.arguments), place, call) for place, call in enumerate(features.normalised(written))
        ]
        calls.sort()  # Calls that are made together have no order.
        for name, arguments, place, call in calls:
            kind, result, first = kind_of_call(call, declared, self.cues), call.result or "", len(self.values)
            tool, changes = kind.name, features.changes_of(kind.name, kind.changes)
            values, failed = self._add_values(name, arguments), call.error or self.cues.reports_failure(result)
            text = len(self._texts)
            self._texts.append(result)
            effects = kind.changes, changes, features.closes.get(tool, 0.0)
            outcome = failed, is_empty(result), tool in features.excused
            spans = first, len(self.values), text
            self._calls += pack_call(kind.key, kind.family, *spans, len(result), hash(call.result), *effects, *outcome)
            about = tool, kind.key != kind.family, values, kind.changes, changes > LIKELY, failed
            actions.append(Action(step, place, turn, call, written[place], *about, kind, text))
        self.calls += actions
        return actions

    def _add_values(self, tool: str, arguments: list[tuple[str, str]]) -> list[Value]:
        texts, values = self._texts, [Value(path, text, digest(text), is_prose(text)) for path, text in arguments]
        for value in values:
            slot, text, shape = slot_of(tool, value.path), value.text, 0 if value.is_prose else shape_of(value.text)
            self._values += pack_value(
                slot, value.digest, shape, len(texts), value.is_prose, isinstance(text, Respelled)
            )
            texts.append(text)
        self.values += values
        return values

    def _describe(self, past: Past) -> None:
        if max(map(len, texts := self._texts)) > _LONGEST_SCANNED:
            texts = [clip(text, _LONGEST_SCANNED) for text in texts]
        self.words = words = Words(texts)
        records = np.frombuffer(self._steps, STEP), np.frombuffer(self._calls, CALL), np.frombuffer(self._values, VALUE)
        self.trace = trace = blank_trace(*records, HashedWords(words.hashes, words.is_value, words.bounds))
        done = 0
        while (done := describe(trace, past.memory, done, self.ended)) < len(self.steps):
            past.memory = past.memory.grown()
        if self.calls:
            for action, key in zip(self.calls, trace.calls["key"].tolist(), strict=True):
                action.key = key
            found = trace.values["source"].tolist(), trace.values["is_new_id"].tolist()
            for value, source, is_new_id in zip(self.values, *found, strict=True):
                value.source, value.is_new_id = source, is_new_id

    def steps_of(self, run: int) -> list[StepView]:
        return self.steps[self.bounds[run] : self.bounds[run + 1]]

    def words_of(self, text: int) -> Ints:
        return self.words.hashes[self.words.of(text)]

    def opening_words(self, run: int, text: int) -> Ints:
        """Of `Text.CONTEXT` or `Text.TASK`."""
        return self.words_of(self.trace.steps[self.bounds[run]]["text"] + text)

    @cached_property
    def run_bounds(self) -> Ints:
        return np.array(self.bounds)

    @property
    def last(self) -> Ints:
        """Each run's last step."""
        return self.run_bounds[1:] - 1

    @property
    def run(self) -> Ints:
        return self.trace.steps["run"]

    @property
    def kind(self) -> Ints:
        return self.trace.steps["kind"]

    @property
    def failed(self) -> Flags:
        return self.trace.steps["failed"]

    @property
    def turn(self) -> Ints:
        """For each step, its turn's place in the batch."""
        return np.cumsum(self.trace.steps["starts_turn"], dtype=np.int64) - 1

    @property
    def facts(self) -> np.ndarray:
        return self.trace.facts[: self.trace.steps[-1]["end_fact"]]

    @property
    def search_terms(self) -> tuple[Ints, Ints]:
        """The step and the key of each search term of the requests."""
        steps = self.trace.steps
        owners = np.arange(len(steps)).repeat(steps["end_term"] - steps["first_term"])
        return owners, self.trace.search_terms[: len(owners)]

    @cached_property
    def steps_besides_asides(self) -> list[int]:
        """For each run."""
        counts: list[int] = np.add.reduceat(~self.trace.steps["is_aside"], self.bounds[:-1], dtype=np.int64).tolist()
        return counts


def embeddable(text: str) -> str:
    """A text as an encoder gets it."""
    return clip(text, _LONGEST_EMBEDDED).strip()
