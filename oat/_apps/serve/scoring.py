"""From traces that have ended, and from posted runs, to the lines of `oat score`."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from oat._apps.annotate.annotation import ScoreLine, annotations_of
from oat._apps.bulk.job import Job
from oat._apps.bulk.layouts import JSONL
from oat._apps.serve.forwarding import Forwarder
from oat._apps.serve.metrics import Metrics
from oat._apps.serve.model import CurrentModel
from oat._apps.serve.output import Output
from oat._apps.serve.settings import Settings
from oat._apps.serve.store import Store
from oat._apps.serve.traces import MAX_TRACE_MB, DueRun, TraceBuffer
from oat._data.diagnosis import Diagnosis
from oat._data.readers import Chunk, ReadOptions, Tally, decode, received_runs
from oat._data.readers.sources import InputFile
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.jsonout import json_lines
from oat._model.drift import Drift

_RUNS_A_DRIFT_CHECK = 500
_MOST_WARNINGS = 100


class Unfinished(Skipped):
    """A trace whose root span never came."""


class _Result(NamedTuple):
    due: DueRun
    outcome: str
    """flagged, clean, unfinished, error or no_agent."""
    line: dict[str, Any] | None


class Scoring:
    def __init__(
        self,
        *,
        store: Store,
        traces: TraceBuffer,
        model: CurrentModel,
        output: Output,
        forwarder: Forwarder | None,
        metrics: Metrics,
        settings: Settings,
        warn: Callable[[str], None],
    ) -> None:
        self._store, self._traces, self._model, self._output = store, traces, model, output
        self._forwarder, self._metrics, self._settings, self._warn = forwarder, metrics, settings, warn
        self._options = ReadOptions(task_id=settings.task_id)
        self._warned: set[str] = set()
        self._drift, self._drift_runs = Drift(), 0

    def score_posted(self, body: bytes, alpha: float, explain: bool) -> bytes:
        """The lines for a body that holds what a file of runs would. It raises OatError if no run can be read."""
        items = decode(Chunk(InputFile(None, "request"), "document", body), self._options)
        if not any(isinstance(item, Run) for item in items):
            raise OatError(next((item.error for item in items if isinstance(item, Skipped)), "the body holds no run."))
        job = self._job(alpha, explain)
        return json_lines([job.row(result) for result in job.results(items)])

    def score_batch(self, now: float, *, is_stopping: bool = False) -> bool:
        """Score some of the traces that were due at `now`, and say whether there were any."""
        self._output.flush()
        due_runs = self._traces.due(now, is_stopping=is_stopping)
        if due_runs:
            self._commit(self._results(due_runs), now)
            self._output.flush()
        return bool(due_runs)

    def _job(self, alpha: float, explain: bool) -> Job:
        return Job(scorer=self._model.scorer, layout=JSONL, alpha=alpha, explain=explain, masker=self._settings.masker)

    def _results(self, due_runs: Sequence[DueRun]) -> list[_Result]:
        job = self._job(self._settings.alpha, self._settings.explain or self._forwarder is not None)
        try:
            items = [self._read(due) for due in due_runs]
            scored = iter(job.results(item for item in items if item is not None))
            results = [None if item is None else next(scored) for item in items]
            return [self._result(due, result, job) for due, result in zip(due_runs, results, strict=True)]
        except Exception as error:
            # A trace that cannot be scored would otherwise stop every trace behind it, also after a restart.
            if len(due_runs) > 1:
                return [result for due in due_runs for result in self._results([due])]
            fault = Skipped(due_runs[0].traces[-1].id, f"it could not be scored ({error!r:.200}). Please report this.")
            return [self._result(due_runs[0], fault, job)]

    def _read(self, due: DueRun) -> Run | Skipped | None:
        """None means that no agent acts in these traces."""
        last = due.traces[-1]
        if any(trace.is_cut for trace in due.traces):
            return Skipped(last.id, f"the trace is over the limit of {MAX_TRACE_MB} MB. Record less in each span.")
        records = [msgspec.json.decode(record) for record in due.records]
        if not last.root:
            alone = next(iter(received_runs(records, replace(self._options, unfinished=True))), None)
            if alone is None:
                return None
            # Older exporters do not mark a parent as remote, but the reader knows a root by the shape of the trace.
            if not (isinstance(alone, Run) and alone.span_id):
                return Unfinished(
                    last.id,
                    f"the trace is unfinished: its root span had not come {self._settings.unfinished_after:g} s after "
                    "its last span. If the agent was still at work, raise --unfinished-after.",
                )
        tally = Tally()
        earlier = [msgspec.json.decode(record) for record in due.earlier_records]
        item = next(iter(received_runs(earlier + records, self._options, tally)[::-1]), None)
        for note in tally.notes:
            self._warn_once(note, f"in the trace {last.id}, {note}.")
        own_ids = {trace.id for trace in due.traces}
        if earlier and isinstance(item, Run) and not any(step.trace_id in own_ids for step in item.steps):
            return None
        return item

    def _result(self, due: DueRun, result: Diagnosis | Skipped | None, job: Job) -> _Result:
        if result is None:
            return _Result(due, "no_agent", None)
        if isinstance(result, Diagnosis):
            self._watch_drift(result)
            return _Result(due, "flagged" if result.flagged else "clean", job.row(result))
        line = job.row(result) | {"trace_id": due.traces[-1].id}
        if isinstance(result, Unfinished):
            return _Result(due, "unfinished", line | {"unfinished": True})
        return _Result(due, "error", line)

    def _commit(self, results: list[_Result], now: float) -> None:
        """Finishing a trace and queueing its result are one transaction, so neither happens without the other."""
        finished = []
        with self._store.transaction() as database:
            for result in results:
                due = result.due
                if not self._traces.is_unchanged(database, due):
                    continue
                # The root may have overtaken the spans that hold the agent's work.
                is_lone_root = result.outcome == "error" and len(due.records) == 1
                if (result.line is None or is_lone_root) and not self._traces.has_timed_out(due, now):
                    self._traces.hold(database, due)
                    continue
                self._traces.finish(database, due, now)
                finished.append(result)
                if self._forwarder and result.outcome in ("flagged", "clean"):
                    line = msgspec.convert(result.line, ScoreLine)
                    self._forwarder.queue(database, annotations_of(line, self._settings.masker, now))
            self._output.queue(database, json_lines([result.line for result in finished if result.line]))
        for due, outcome, _ in finished:
            self._metrics.runs.labels(outcome).inc()
            if outcome in ("flagged", "clean"):
                self._metrics.delay.observe(time.time() - max(trace.last_span for trace in due.traces))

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
