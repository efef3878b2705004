"""Masking the reasons for a run that is still growing."""

from __future__ import annotations

from oat._data.masking import Masker
from oat._data.readers.transcript import Transcript
from oat._data.runs import Call
from oat._io.masking import KnownSecrets


class RunSecrets:
    """Each finished step is searched once."""

    def __init__(self, masker: Masker) -> None:
        self._masker, self._known = masker, KnownSecrets()
        self._opening = "", ""
        self._finished = 0
        self._unanswered: list[Call] = []

    def learn(self, value: object) -> None:
        self._known.add(self._masker.secrets_of(value))

    def catch_up(self, transcript: Transcript) -> None:
        if (opening := (transcript.context, transcript.task)) != self._opening:
            self._opening = opening
            self.learn(opening)
        # A result may come after its step has finished.
        self.learn([call for call in self._unanswered if call.result is not None])
        steps = transcript.steps[self._finished :]
        self.learn(steps)
        calls = [*self._unanswered, *(call for step in steps[:-1] for call in step.calls)]
        self._unanswered = [call for call in calls if call.result is None]
        self._finished = max(0, len(transcript.steps) - 1)

    def masked(self, reason: str) -> str:
        return self._masker.quotation(reason, self._known)
