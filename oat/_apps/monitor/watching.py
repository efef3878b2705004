"""From the records of a log to verdicts. Messages add to the current run, and a whole run is replayed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from oat._apps.monitor.following import Follower
from oat._apps.monitor.verdicts import StepVerdict
from oat._data.masking import Masker
from oat._data.readers import ReadOptions, StepBuilder, stream
from oat._data.readers.detection import format_of
from oat._data.readers.formats import claude_code
from oat._data.readers.messages import is_message
from oat._data.readers.transcript import Transcript
from oat._data.readers.values import Json, word
from oat._data.runs import Skipped
from oat._errors import OatError
from oat._model.scorer import Scorer


class UnwatchableError(OatError):
    """The log's format gives its steps only once it is whole."""


class Watcher:
    """Gives each verdict with the id of its run, and with its reasons masked."""

    def __init__(
        self, scorer: Scorer, alpha: float, name: str, task_id: str | None, options: ReadOptions, masker: Masker
    ) -> None:
        self._name, self._task_id, self._options = name, task_id, options
        self._follow = partial(Follower, scorer, alpha=alpha, task_id=task_id, tools=[], masker=masker)
        self._follower = self._follow(StepBuilder())
        self._records = 0

    def take(self, record: Any) -> Iterator[tuple[str, StepVerdict]]:
        """Take a decoded line, or the OatError that says why it could not be decoded. Call `flush` before waiting."""
        self._records += 1
        transcript = self._follower.transcript
        if isinstance(record, OatError):
            raise record
        if not isinstance(record, dict):
            yield from self._replay(record)
        elif claude_code.detect(record) or isinstance(transcript, claude_code.SessionReader):
            self._session_line(record)
        elif is_message(record) or record.get("object") == "response":
            assert isinstance(transcript, StepBuilder)
            transcript.take(record, self._records - 1)
        elif (known := format_of(record, self._options)) and known.is_log:
            raise UnwatchableError(
                f"a log in the format {known.name} cannot be followed. Use `oat score` on it, or give chat messages."
            )
        elif known or not record.get("type"):
            yield from self._replay(record)
        yield from self.flush(in_backlog=True)

    def flush(self, *, ended: bool = False, in_backlog: bool = False) -> list[tuple[str, StepVerdict]]:
        """Give the verdicts that are due, also those that were put off while lines kept coming."""
        self._follower.transcript.settle()
        return [(self._name, verdict) for verdict in self._follower.update(ended=ended, in_backlog=in_backlog)]

    def _session_line(self, line: Json) -> None:
        transcript = self._follower.transcript
        if not transcript.steps and not isinstance(transcript, claude_code.SessionReader):
            transcript = claude_code.SessionReader(has_main=not line.get("isSidechain"))
            self._follower = self._follow(transcript)
        if isinstance(transcript, claude_code.SessionReader) and word(line.get("type")) in ("user", "assistant"):
            transcript.line(line, self._records - 1)

    def _replay(self, record: Any) -> Iterator[tuple[str, StepVerdict]]:
        if not isinstance(record, dict | list):
            raise OatError("it is neither a message nor a run. Write one JSON object a line.")
        for run in stream([record], self._options):
            if isinstance(run, Skipped):
                raise OatError(run.error.partition(": ")[2])
            name = f"{self._name}:{self._records}" if run.id.startswith("memory:") else run.id
            transcript = Transcript()
            transcript.task, transcript.context, transcript.steps = run.task, run.context, run.steps
            follower = self._follow(transcript, task_id=run.task_id or self._task_id, tools=run.tools)
            follower.secrets.add(run.metadata)
            yield from ((name, verdict) for verdict in follower.update(ended=True))
