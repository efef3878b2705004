"""The one place where Python reads a step: into a `StepView` for the checks, and into records for the kernels."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from oat._data.runs import Call, Run, Step
from oat._features.arguments import digest, flatten, is_prose
from oat._features.kinds import Kind, kind_of_call, kind_of_message
from oat._features.normalising import slot_of
from oat._features.settings import FeatureSettings
from oat._features.shapes import is_empty, shape_of
from oat._features.steps import Action, Request, StepView, Value
from oat._features.values import Respelled
from oat._io.text import clip
from oat_embed import Words
from oat_kernels import CALL, LIKELY, STEP, VALUE, HashedWords, Trace, blank_trace, pack_call, pack_step, pack_value

_LONGEST_SCANNED = 100_000
_LONGEST_EMBEDDED = 1_200
_LONGEST_TASK, _LONGEST_REPLY, _LONGEST_LEAD_IN = 6_000, 1_500, 300
_QUESTION_WITHIN = 200
"""A message asks something if a question mark is this near its end."""


class Packer:
    """`steps`, `calls` and `values` have an entry for each record of the same name in the trace."""

    def __init__(self, features: FeatureSettings) -> None:
        self.features, self.cues = features, features.cues
        self.steps: list[StepView] = []
        self.calls: list[Action] = []
        self.values: list[Value] = []
        self.actions: list[str] = []
        self.observations: list[str] = []
        """These two are each step's texts as an encoder gets them."""
        self.bounds = [0]
        """Of each run's steps."""
        self.turns = 0
        self._texts: list[str] = []
        self._steps, self._calls, self._values = bytearray(), bytearray(), bytearray()

    def add(self, run: Run, declared: Mapping[str, float], previous: StepView | None) -> None:
        """`previous` is the step before the run's `steps`, where they are not its first."""
        for step in run.steps:
            index, request = previous.index + 1 if previous else 0, self._request_after(previous, run)
            starts_turn = previous is None or request is not previous.request
            own_text, first_call, message = len(self._texts), len(self.calls), step.text.strip()
            self._texts += step.text, step.reasoning, step.reply
            actions = self._add_calls(step.calls, index, request.turn, declared) if step.calls else []
            kind = _leading_kind(actions) if actions else kind_of_message(step.agent)
            self._add_embedded(step, actions)
            self._steps += pack_step(
                len(self.bounds) - 1,
                index,
                request.turn,
                kind.key,
                kind.family,
                first_call,
                len(self.calls),
                own_text,
                len(self._texts),
                len(message),
                0 if actions else shape_of(f"{message[:1]} {message[-1:]}"),
                starts_turn,
                step.reply,
                "?" in step.text[-_QUESTION_WITHIN:],
                step.reply and self.cues.reports_crash(step.reply),
            )
            writes = [action for action in actions if action.writes]
            self.steps.append(previous := StepView(index, step.text, step.reply, step, actions, writes, kind, request))
            self.turns += starts_turn
        self.bounds.append(len(self.steps))

    def packed(self) -> Trace:
        if max(map(len, texts := self._texts), default=0) > _LONGEST_SCANNED:
            texts = [clip(text, _LONGEST_SCANNED) for text in texts]
        words = Words(texts)
        records = np.frombuffer(self._steps, STEP), np.frombuffer(self._calls, CALL), np.frombuffer(self._values, VALUE)
        return blank_trace(*records, HashedWords(words.hashes, words.is_value, words.bounds))

    def _request_after(self, previous: StepView | None, run: Run) -> Request:
        """A new one adds its texts, in the order that `Text` gives."""
        if previous is None:
            request = Request(0, run.task[:_LONGEST_TASK])
            self._texts += run.context, run.task, request.text, ""
        elif previous.reply:
            request = Request(previous.request.turn + 1, previous.reply[:_LONGEST_REPLY], previous.index)
            self._texts += request.text, previous.text[-_LONGEST_LEAD_IN:]
        else:
            request = previous.request
        return request

    def _add_embedded(self, step: Step, actions: list[Action]) -> None:
        said, heard = [], []
        for action in actions:
            said += [action.call.name, *[value.text for value in action.values]]
            heard.append(action.call.result or "")
        self.actions.append(embeddable(" ".join([*said, step.text or step.reasoning])))
        self.observations.append(embeddable(" ".join([*heard, step.reply])))

    def _add_calls(self, written: list[Call], step: int, turn: int, declared: Mapping[str, float]) -> list[Action]:
        features, first_call = self.features, len(self.calls)
        calls = features.normalised(written)
        # Calls that are made together have no order.
        for name, arguments, place in sorted([(own.name, flatten(own.arguments), at) for at, own in enumerate(calls)]):
            call, first_value, values = calls[place], len(self.values), self._add_values(name, arguments)
            kind, result, text = kind_of_call(call, declared, self.cues), call.result or "", len(self._texts)
            changes = features.changes_of(kind.name, kind.changes)
            failed = call.error or self.cues.reports_failure(result)
            self._texts.append(result)
            self._calls += pack_call(
                kind.key,
                kind.family,
                first_value,
                len(self.values),
                text,
                len(result),
                hash(call.result),
                kind.changes,
                changes,
                features.closes.get(kind.name, 0.0),
                failed,
                is_empty(result),
                kind.name in features.excused,
            )
            about = kind.name, kind.key != kind.family, values, kind.changes, changes > LIKELY, failed
            self.calls.append(Action(step, place, turn, call, written[place], *about, kind, text))
        return self.calls[first_call:]

    def _add_values(self, tool: str, arguments: list[tuple[str, str]]) -> list[Value]:
        values = []
        for path, text in arguments:
            values.append(value := Value(path, text, digest(text), is_prose(text)))
            shape, is_respelled = 0 if value.is_prose else shape_of(text), isinstance(text, Respelled)
            slot, place = slot_of(tool, path), len(self._texts)
            self._values += pack_value(slot, value.digest, shape, place, value.is_prose, is_respelled)
            self._texts.append(text)
        self.values += values
        return values


def _leading_kind(actions: list[Action]) -> Kind:
    """That of the first call that may change the most."""
    return actions[0].kind if len(actions) == 1 else max(actions, key=lambda action: abs(action.cue)).kind


def embeddable(text: str) -> str:
    """A text as an encoder gets it."""
    return clip(text, _LONGEST_EMBEDDED).strip()
