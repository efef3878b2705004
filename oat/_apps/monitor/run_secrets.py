"""Masking the reasons for a run that is still growing."""

from __future__ import annotations

from oat._data.masking import Masker
from oat._data.readers.transcript import Transcript
from oat._data.runs import Call
from oat._io.masking import KnownSecrets


class RunSecrets:
    """The run is searched only when there is a reason to show, and each finished step only once."""

    def __init__(self, masker: Masker, transcript: Transcript, tools: object) -> None:
        self._masker, self._transcript, self._known = masker, transcript, KnownSecrets()
        self._unsearched = [tools]
        self._opening = "", ""
        self._finished = 0
        self._unanswered: list[Call] = []

    def add(self, value: object) -> None:
        """Also hide the secrets of something that is not in the transcript."""
        self._unsearched.append(value)

    def masked(self, reasons: list[str]) -> list[str]:
        self._catch_up()
        return [self._masker.quotation(reason, self._known) for reason in reasons]

    def _catch_up(self) -> None:
        transcript, steps = self._transcript, self._transcript.steps[self._finished :]
        if (opening := (transcript.context, transcript.task)) != self._opening:
            self._opening = opening
            self.add(opening)
        # A result may come after its step has finished.
        late = [call for call in self._unanswered if call.result is not None]
        for value in *self._unsearched, *late, *steps:
            self._known.add(self._masker.secrets_of(value))
        calls = [*self._unanswered, *(call for step in steps[:-1] for call in step.calls)]
        self._unsearched, self._unanswered = [], [call for call in calls if call.result is None]
        self._finished = max(0, len(transcript.steps) - 1)
