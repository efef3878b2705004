"""Annotating the traces of a batch of results."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from oat._apps.annotate.annotation import Annotation, ScoreLine, annotations_of, cleared, corrections
from oat._apps.annotate.scores import lines_in_file, lines_of_results
from oat._apps.annotate.target import BATCH_SIZE, Target, deliver, open_target
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.readers.viewers.viewer import RefusedError, ViewerError, in_groups
from oat._data.runs import Skipped
from oat._errors import OatError, OatWarning
from oat._io.text import counted

DEFAULT_WAIT_SECONDS = 60.0
_RETRY_SECONDS = 2.0
# A viewer takes a moment to store the spans that it has acknowledged.
_LONGEST_WAIT_FOR_TRACES = 10.0

_T = TypeVar("_T")
Scores = str | os.PathLike[str] | Iterable[Diagnosis | Skipped]


@dataclass
class Outcome:
    traces: int = 0
    spans: int = 0
    unexplained: int = 0
    """Flagged runs that were scored without reasons."""
    without_ids: int = 0
    broken: int = 0
    first_broken: str = ""
    refused: dict[str, str] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        return not (self.without_ids or self.broken or self.refused)

    def warnings(self) -> Iterator[str]:
        if self.unexplained:
            yield f"{counted(self.unexplained, 'flagged run')} had no reasons to send. Score with --explain."
        if self.without_ids:
            yield f"Skipped {counted(self.without_ids, 'run')} with no trace id. Only runs read from spans have one."
        if self.broken:
            yield f"Skipped {counted(self.broken, 'line')}. The first is {self.first_broken}"
        if self.refused:
            yield (
                f"The target refused {counted(len(self.refused), 'annotation')} "
                f"({next(iter(self.refused.values()))}). Check that it has these traces, and annotate again."
            )


def annotate(
    scores: Scores,
    to: str,
    *,
    wait: float = DEFAULT_WAIT_SECONDS,
    masks: Iterable[str] = (),
    mask_secrets: bool = True,
) -> int:
    """Put each run's score on its trace, and a flagged run's reasons on its suspect span. Gives the number of traces.

    `scores` is a JSONL file of `oat score --explain`, or what `Model.score` returned. `to` is phoenix, mlflow,
    langfuse or otlp, alone or as NAME=URL. A target that is down is tried for `wait` seconds. Annotating a trace
    again makes no duplicate. What could not be annotated gives an OatWarning.
    """
    outcome = annotate_all(scores, to, wait, Masker(masks, defaults=mask_secrets))
    for text in outcome.warnings():
        warnings.warn(text, OatWarning, stacklevel=2)
    return outcome.traces


def annotate_all(scores: Scores, to: str, wait: float, masker: Masker) -> Outcome:
    target, outcome = open_target(to), Outcome()
    lines: Iterable[ScoreLine | OatError]
    if isinstance(scores, str | os.PathLike):
        path = Path(scores)
        lines, scored_at = lines_in_file(path), path.stat().st_mtime if path.is_file() else time.time()
    else:
        lines, scored_at = lines_of_results(scores, masker), time.time()
    sender = _Sender(target, to.partition("=")[0], wait, outcome)
    refused = sender.send(_annotations(_usable(lines, outcome), masker, scored_at, sender))
    deadline = time.monotonic() + min(wait, _LONGEST_WAIT_FOR_TRACES)
    while refused and _paused(deadline):
        refused = sender.send(iter(refused))
    if not (outcome.traces or outcome.spans or outcome.is_complete):
        raise OatError(" ".join(["nothing was annotated.", *outcome.warnings()]))
    return outcome


def _usable(lines: Iterable[ScoreLine | OatError], outcome: Outcome) -> Iterator[ScoreLine]:
    for line in lines:
        if isinstance(line, OatError):
            outcome.broken += 1
            outcome.first_broken = outcome.first_broken or str(line)
        elif line.trace_id is None:
            outcome.without_ids += 1
        else:
            outcome.unexplained += line.flagged and line.suspect_step.reasons is None
            yield line


def _annotations(lines: Iterable[ScoreLine], masker: Masker, scored_at: float, sender: _Sender) -> Iterator[Annotation]:
    flags: dict[str, list[Annotation]] = {}
    for group in in_groups(lines, BATCH_SIZE):
        suspects = sender.suspects(group)
        for line in group:
            annotations = annotations_of(line, masker, scored_at)
            stale = suspects - {annotation.span_id for annotation in annotations[1:]}
            annotations += [cleared(step, annotations[0]) for step in line.steps if step.span_id in stale]
            # A server's later line for a run takes the place of its earlier ones.
            annotations += corrections(
                [flag for run in line.replaces for flag in flags.pop(run, ())], annotations, line
            )
            if own_flags := [annotation for annotation in annotations if annotation.is_flag]:
                flags[line.id] = own_flags
            yield from annotations


@dataclass
class _Sender:
    target: Target
    name: str
    wait: float
    outcome: Outcome

    def send(self, annotations: Iterator[Annotation]) -> list[Annotation]:
        """Send the annotations in batches, and return those that were refused."""
        refused: dict[str, Annotation] = {}
        while batch := {annotation.id: annotation for annotation in islice(annotations, BATCH_SIZE)}:
            reasons = self._retrying(partial(deliver, self.target, list(batch.values())))
            self.outcome.refused |= reasons
            for key, annotation in batch.items():
                if key in reasons:
                    refused[key] = annotation
                    continue
                refused.pop(key, None)
                self.outcome.refused.pop(key, None)
                self.outcome.traces += annotation.is_on_trace
                self.outcome.spans += annotation.label == "suspect"
        return list(refused.values())

    def suspects(self, lines: list[ScoreLine]) -> set[str]:
        try:
            return self._retrying(partial(self.target.suspects, lines))
        except RefusedError:  # Sending will say what is wrong with these traces.
            return set()

    def _retrying(self, request: Callable[[], _T]) -> _T:
        deadline = time.monotonic() + self.wait
        while True:
            try:
                return request()
            except RefusedError:
                raise
            except ViewerError as error:
                if not _paused(deadline):
                    raise OatError(
                        f"cannot annotate in {self.name}: {error}. Check its address and keys, and annotate again; "
                        "what has arrived will not be doubled."
                    ) from error


def _paused(deadline: float) -> bool:
    """Sleep before another try, and return False if the time is up."""
    remaining = deadline - time.monotonic()
    if remaining > 0:
        time.sleep(min(remaining, _RETRY_SECONDS))
    return remaining > 0
