"""What a viewer is told about a run: the score on its trace, and the reasons on the suspect span of a flagged one."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

import msgspec

from oat._data.masking import Masker
from oat._data.readers.spans.scores import RUN_ANNOTATION, SUSPECT_ANNOTATION
from oat._io.text import printable


class Annotation(msgspec.Struct, kw_only=True):
    name: str
    trace_id: str
    span_id: str | None
    """The suspect span, or the root span where the annotation is about the whole trace."""
    score: float
    label: str
    explanation: str
    metadata: dict[str, str]
    time: float
    """When the run was scored, in seconds since 1970."""

    @property
    def is_on_trace(self) -> bool:
        return self.name == RUN_ANNOTATION

    @property
    def is_flag(self) -> bool:
        return self.label in ("flagged", "suspect")

    @property
    def id(self) -> str:
        """The same whenever this trace or span is annotated, so that a target can replace what it has."""
        place = f"{self.name} {self.trace_id} {'' if self.is_on_trace else self.span_id}"
        return hashlib.sha256(place.encode()).hexdigest()[:32]


class _Suspect(msgspec.Struct):
    index: int
    trace_id: str | None = None
    span_id: str | None = None


class _Step(msgspec.Struct):
    index: int
    score: float
    reasons: list[str] | None = None
    trace_id: str | None = None
    span_id: str | None = None


class ScoreLine(msgspec.Struct):
    """The fields of a line of `oat score` that annotations are made from."""

    score: float
    p_value: float
    flagged: bool
    model: str
    suspect: _Suspect
    steps: list[_Step]
    id: str = ""
    trace_id: str | None = None
    span_id: str | None = None
    unfinished: bool = False
    replaces: list[str] = []

    @property
    def trace_ids(self) -> set[str]:
        return {step.trace_id for step in self.steps if step.trace_id}

    @property
    def suspect_step(self) -> _Step:
        return next((step for step in self.steps if step.index == self.suspect.index), _Step(0, self.score))


def annotations_of(line: ScoreLine, masker: Masker, time: float) -> list[Annotation]:
    """Make the annotations for one line. A run that did not come from spans has none."""
    if line.trace_id is None:
        return []
    suspect, step = line.suspect, line.suspect_step
    on_trace = Annotation(
        name=RUN_ANNOTATION,
        trace_id=line.trace_id,
        span_id=line.span_id,
        score=line.score,
        label="flagged" if line.flagged else "clean",
        explanation=f"p = {line.p_value:.2g}{' for the run so far' if line.unfinished else ''}.",
        metadata={"p_value": str(line.p_value), "model": line.model},
        time=time,
    )
    if not line.flagged:
        return [on_trace]
    reasons = " ".join(printable(masker.text(reason)) for reason in step.reasons or ())
    on_trace.explanation = f"{on_trace.explanation} The suspect is step {suspect.index}. {reasons}".rstrip()
    if suspect.span_id is None:
        return [on_trace]
    on_span = msgspec.structs.replace(
        on_trace,
        name=SUSPECT_ANNOTATION,
        trace_id=suspect.trace_id or line.trace_id,
        span_id=suspect.span_id,
        score=step.score,
        label="suspect",
        explanation=reasons or f"Step {suspect.index} has the highest score of a flagged run.",
    )
    return [on_trace, on_span]


def cleared(step: _Step, on_trace: Annotation) -> Annotation:
    """Make the annotation that replaces the mark on a step which an earlier line or model suspected."""
    return msgspec.structs.replace(
        on_trace,
        name=SUSPECT_ANNOTATION,
        trace_id=step.trace_id or on_trace.trace_id,
        span_id=step.span_id,
        score=step.score,
        label="cleared",
        explanation="This step is no longer the suspect.",
    )


def corrections(flags: Iterable[Annotation], annotations: list[Annotation], line: ScoreLine) -> list[Annotation]:
    """Make annotations to replace those flags of a run's earlier lines that its new `annotations` leave standing."""
    replaced, steps = {one.id for one in annotations}, {step.span_id: step for step in line.steps}
    return [
        msgspec.structs.replace(annotations[0], trace_id=flag.trace_id, span_id=flag.span_id)
        if flag.is_on_trace
        else cleared(steps.get(flag.span_id) or _Step(0, 0.0, None, flag.trace_id, flag.span_id), annotations[0])
        for flag in flags
        if annotations and flag.id not in replaced
    ]
