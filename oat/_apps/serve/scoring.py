"""From gathered spans, and from posted runs, to the lines of `oat score`."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from oat._apps.annotate.annotation import Annotation, ScoreLine, annotations_of, corrections
from oat._apps.bulk.job import Job
from oat._apps.serve.forgetting import delete_run
from oat._apps.serve.forwarding import Forwarder
from oat._apps.serve.gathering import DueRun, Gatherer
from oat._apps.serve.metrics import Metrics
from oat._apps.serve.model import CurrentModel
from oat._apps.serve.output import Output
from oat._apps.serve.progress import Progress, ProgressTracker
from oat._apps.serve.settings import Settings
from oat._apps.serve.so_far import judged_so_far
from oat._apps.serve.store import Store
from oat._data.diagnosis import Diagnosis
from oat._data.readers import Chunk, ReadOptions, decode
from oat._data.readers.sources import InputFile
from oat._data.readers.spans.assembler import EARLIER_TURNS
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.jsonout import json_lines
from oat._model.drift import Drift

_RUNS_A_DRIFT_CHECK = 500
_MOST_WARNINGS = 100
_NO_START = "the first turns of this conversation never came as spans, so only its later ones were scored."


class _Result(NamedTuple):
    due: DueRun
    progress: Progress
    line: dict[str, Any] | None

    @property
    def outcome(self) -> str:
        if self.line is None:
            return "no_agent"
        if not self.progress.is_over:
            return "unfinished"
        return "error" if "error" in self.line else "flagged" if self.line["flagged"] else "clean"


class Scoring:
    def __init__(
        self,
        *,
        store: Store,
        gatherer: Gatherer,
        model: CurrentModel,
        output: Output,
        forwarder: Forwarder | None,
        metrics: Metrics,
        settings: Settings,
        warn: Callable[[str], None],
    ) -> None:
        self._store, self._gatherer, self._model, self._output = store, gatherer, model, output
        self._forwarder, self._metrics, self._settings, self._warn = forwarder, metrics, settings, warn
        self._options, self._tracker = ReadOptions(task_id=settings.task_id), ProgressTracker(settings)
        self._warned: set[str] = set()
        self._drift, self._drift_runs = Drift(), 0

    def score_posted(self, body: bytes, alpha: float, explain: bool) -> bytes:
        """The lines for a body that holds what a file of runs would. It raises OatError if no run can be read."""
        items = decode(Chunk(InputFile(None, "request"), "document", body), self._options)
        if not any(isinstance(item, Run) for item in items):
            raise OatError(next((item.error for item in items if isinstance(item, Skipped)), "the body holds no run."))
        job = self._model.job(alpha, explain)
        return json_lines([job.row(result) for result in job.results(items)])

    def score_batch(self, now: float, *, is_stopping: bool = False) -> bool:
        """Look at some of the runs that were due at `now`, and say whether there were any."""
        self._output.flush()
        due_runs = self._gatherer.due(now, is_stopping=is_stopping)
        if due_runs:
            job = self._model.job(self._settings.alpha, self._settings.explain or self._forwarder is not None)
            self._commit(self._results(due_runs, job, now), job, now)
            self._output.flush()
        return bool(due_runs)

    def _results(self, due_runs: Sequence[DueRun], job: Job, now: float) -> list[_Result]:
        try:
            found = [self._tracker.progress_of(due, now, self._model.expects_turns) for due in due_runs]
            scored = iter(job.results(progress.item for progress in found if progress.item))
            return [
                _Result(due, progress, self._line(due, progress, next(scored), job) if progress.item else None)
                for due, progress in zip(due_runs, found, strict=True)
            ]
        except Exception as error:
            # A run that cannot be scored would otherwise stop every run behind it, also after a restart.
            if len(due_runs) > 1:
                return [result for due in due_runs for result in self._results([due], job, now)]
            (due,) = due_runs
            fault = Skipped(due.last_trace, f"it could not be scored ({error!r:.200}). Please report this.")
            return [_Result(due, Progress(fault), self._line(due, Progress(fault), fault, job))]

    def _line(self, due: DueRun, progress: Progress, result: Diagnosis | Skipped, job: Job) -> dict[str, Any] | None:
        for note in progress.notes:
            self._warn_once(note, f"in the trace {due.last_trace}, {note}.")
        if isinstance(result, Diagnosis) and progress.is_conversation and EARLIER_TURNS in progress.notes:
            result = replace(result, calibrated=False, caveat=_NO_START)
        if isinstance(result, Diagnosis) and progress.is_over:
            self._watch_drift(result)
        elif isinstance(result, Diagnosis):
            try:
                result = judged_so_far(result, job.scorer, job.alpha, job.explain)
            except OatError as error:
                if progress.again is not None:
                    return None
                result = Skipped(result.id, f"it stops at a tool call, and its root span has not come; {error}")
        line = job.row(result) | ({"trace_id": due.last_trace} if isinstance(result, Skipped) else {})
        return line if progress.is_over else line | {"unfinished": True}

    def _commit(self, results: list[_Result], job: Job, now: float) -> None:
        """Moving a run on and queueing its line are one transaction, so neither happens without the other."""
        counted = []
        with self._store.transaction() as database:
            for result in results:
                run, progress = result.due.run, result.progress
                if not self._gatherer.is_unchanged(database, run):
                    continue
                if progress.link:
                    self._gatherer.link(database, run, progress.link)
                elif result.line is None and progress.again is None:
                    delete_run(database, run.id)
                    counted.append(result)
                else:
                    self._gatherer.reschedule(database, run, progress.again)
                    if result.line and self._replace_lines(database, result, result.line, job, now):
                        counted.append(result)
            self._output.queue(database, json_lines([result.line for result in counted if result.line]))
        for result in counted:
            self._metrics.runs.labels(result.outcome).inc()
            if result.outcome in ("flagged", "clean"):
                self._metrics.delay.observe(max(now - result.due.run.last_span, 0))

    def _replace_lines(
        self, database: sqlite3.Connection, result: _Result, line: dict[str, Any], job: Job, now: float
    ) -> bool:
        """Let a line replace the run's earlier lines and flags. Return False if the new spans changed nothing."""
        run, progress = result.due.run.id, result.progress
        digest = hashlib.sha256(msgspec.json.encode([progress.item, progress.is_over])).digest()
        earlier = database.execute("SELECT id, digest, flags FROM lines WHERE run = ?", [run]).fetchall()
        if [row[1] for row in earlier] == [digest]:
            return False
        if earlier:
            line["replaces"] = [row[0] for row in earlier]
        flags = [flag for row in earlier for flag in msgspec.json.decode(row[2], type=list[Annotation])]
        if self._forwarder and "error" not in line:
            scored = msgspec.convert(line, ScoreLine)
            annotations = annotations_of(scored, job.masker, now)
            annotations += corrections(flags, annotations, scored)
            self._forwarder.queue(database, annotations)
            flags = [annotation for annotation in annotations if annotation.is_flag]
        database.execute("DELETE FROM lines WHERE run = ?", [run])
        database.execute("INSERT INTO lines VALUES (?, ?, ?, ?)", [run, line["id"], digest, msgspec.json.encode(flags)])
        return True

    def _watch_drift(self, diagnosis: Diagnosis) -> None:
        self._drift.add(diagnosis)
        self._drift_runs += 1
        if self._drift_runs == _RUNS_A_DRIFT_CHECK:
            for warning in self._drift.warnings():
                # The same warning comes with other figures each time.
                self._warn_once(diagnosis.model + "".join(filter(str.isalpha, warning)), warning)
            self._drift, self._drift_runs = Drift(), 0

    def _warn_once(self, key: str, text: str) -> None:
        if key not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(key)
            self._warn(text)
