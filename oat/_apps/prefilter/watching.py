"""From the records of a log to verdicts. Messages add to the current run, and a whole run is replayed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from oat._apps.prefilter.following import Follower, StepVerdict
from oat._data.diagnosis import Diagnosis, Evidence, StepDiagnosis
from oat._data.masking import Masker
from oat._data.readers import ReadOptions, StepBuilder, stream
from oat._data.readers.detection import format_of
from oat._data.readers.formats import claude_code
from oat._data.readers.messages import is_message
from oat._data.readers.transcript import Transcript
from oat._data.readers.values import Json, word
from oat._data.runs import Run, Skipped
from oat._errors import OatError

if TYPE_CHECKING:
    from oat._model.scorer import Scorer


class UnwatchableError(OatError):
    """The log's format gives its steps only once it is whole."""


class Watcher:
    """Gives each verdict with the id of its run, and with its reasons masked."""

    def __init__(
        self, scorer: Scorer, alpha: float, name: str, task_id: str | None, options: ReadOptions, masker: Masker
    ) -> None:
        self._scorer, self._alpha, self._name, self._options = scorer, alpha, name, options
        self._task_id, self._masker = task_id, masker
        self._follower = Follower(scorer, alpha, task_id, [])
        self._transcript: Transcript = StepBuilder()
        self._records = 0

    def take(self, record: Any) -> Iterator[tuple[str, StepVerdict]]:
        """Take a decoded line, or the OatError that says why it could not be decoded."""
        self._records += 1
        if isinstance(record, OatError):
            raise record
        if not isinstance(record, dict):
            yield from self._replay(record)
        elif claude_code.detect(record) or isinstance(self._transcript, claude_code.SessionReader):
            self._session_line(record)
        elif is_message(record) or record.get("object") == "response":
            assert isinstance(self._transcript, StepBuilder)
            self._transcript.take(record, self._records - 1)
        elif (known := format_of(record, self._options)) and known.is_log:
            raise UnwatchableError(
                f"a log in the format {known.name} cannot be followed. Use `oat score` on it, or give chat messages."
            )
        elif known or not record.get("type"):
            yield from self._replay(record)
        yield from self._news(self._name, self._follower, self._transcript, ended=False)

    def end(self) -> Iterator[tuple[str, StepVerdict]]:
        return self._news(self._name, self._follower, self._transcript, ended=True)

    def _news(
        self, name: str, follower: Follower, transcript: Transcript, *, ended: bool
    ) -> Iterator[tuple[str, StepVerdict]]:
        for verdict in follower.update(transcript, ended=ended):
            yield name, self._masked(verdict, transcript) if verdict.reasons else verdict

    def _masked(self, verdict: StepVerdict, transcript: Transcript) -> StepVerdict:
        # A reason may quote part of a secret, which the masker knows only by the step that holds the whole.
        evidence = [Evidence("", "", reason, 0) for reason in verdict.reasons]
        quoting = Diagnosis(
            run=Run(id="", task=transcript.task, steps=[transcript.steps[verdict.index]]),
            steps=[StepDiagnosis(0, 0, None, 0, 0, True, evidence)],
            score=0,
            p_value=0,
            flagged=True,
            calibrated=False,
            has_precedent=False,
            model="",
            distance=0,
        )
        return replace(verdict, reasons=self._masker.diagnosis(quoting).steps[0].reasons)

    def _session_line(self, line: Json) -> None:
        if not self._transcript.steps and not isinstance(self._transcript, claude_code.SessionReader):
            self._transcript = claude_code.SessionReader(has_main=not line.get("isSidechain"))
        if isinstance(self._transcript, claude_code.SessionReader) and word(line.get("type")) in ("user", "assistant"):
            self._transcript.line(line, self._records - 1)

    def _replay(self, record: Any) -> Iterator[tuple[str, StepVerdict]]:
        if not isinstance(record, dict | list):
            raise OatError("it is neither a message nor a run. Write one JSON object a line.")
        for run in stream([record], self._options):
            if isinstance(run, Skipped):
                raise OatError(run.error.partition(": ")[2])
            name = f"{self._name}:{self._records}" if run.id.startswith("memory:") else run.id
            follower = Follower(self._scorer, self._alpha, run.task_id or self._task_id, run.tools)
            yield from self._news(name, follower, _transcript_of(run), ended=True)


def _transcript_of(run: Run) -> Transcript:
    transcript = Transcript()
    transcript.task, transcript.context, transcript.steps = run.task, run.context, run.steps
    return transcript
