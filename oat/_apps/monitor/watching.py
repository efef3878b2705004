"""From the records of a log to verdicts. Messages add to the current run, and a whole run is replayed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from oat._apps.monitor.following import Follower, StepVerdict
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
        self._follower = Follower(scorer, alpha, task_id, [], masker)
        self._transcript: Transcript = StepBuilder()
        self._records = 0

    def take(self, record: Any) -> Iterator[tuple[str, StepVerdict]]:
        """Take a decoded line, or the OatError that says why it could not be decoded. Call `pause` before waiting."""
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
        yield from self._news(in_backlog=True)

    def pause(self) -> Iterator[tuple[str, StepVerdict]]:
        """Give the verdicts that were put off while lines kept coming."""
        return self._news()

    def end(self) -> Iterator[tuple[str, StepVerdict]]:
        return self._news(ended=True)

    def _news(self, *, ended: bool = False, in_backlog: bool = False) -> Iterator[tuple[str, StepVerdict]]:
        verdicts = self._follower.update(self._transcript, ended=ended, in_backlog=in_backlog)
        yield from ((self._name, verdict) for verdict in verdicts)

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
            follower = Follower(self._scorer, self._alpha, run.task_id or self._task_id, run.tools, self._masker)
            follower.secrets.learn(run.metadata)
            yield from ((name, verdict) for verdict in follower.update(_transcript_of(run), ended=True))


def _transcript_of(run: Run) -> Transcript:
    transcript = Transcript()
    transcript.task, transcript.context, transcript.steps = run.task, run.context, run.steps
    return transcript
