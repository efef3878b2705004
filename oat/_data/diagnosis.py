"""What scoring says about a run."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Literal

import msgspec

from oat._data.masking import Masker
from oat._data.runs import Run, Step
from oat._io.masking import KnownSecrets

ADAPTED = "the model was adapted to this agent, and has seen none of its successes."
"""The caveat of every diagnosis by an adapted model."""

Standing = Literal["fitted", "known_id", "other_task", "unknown_id"]
"""How well the model knows a run: it was fitted on it; it knows the task's id; it knows that id, but for quite
different runs; or it knows only other ids."""

_SCORE = attrgetter("score")


class Precedent(msgspec.Struct, gc=False):
    """A step of a successful run that matches the step being explained."""

    run: str
    index: int
    similarity: float


class Difference(msgspec.Struct, gc=False):
    """An argument whose value differs from a success's. None means that side lacks the argument."""

    argument: str
    value: str | None
    expected: str | None
    call: int = 0
    """Which of the step's calls has the argument."""


class Quote(msgspec.Struct, gc=False, frozen=True):
    """Text of the run that shows what a reason says."""

    step: int | None
    """None for the task."""
    part: Literal["task", "text", "arguments", "result", "reply"]
    text: str
    call: int = 0
    """Which of the step's calls has the arguments or the result."""


class Evidence(msgspec.Struct, gc=False):
    """What a check found against a step."""

    signal: str
    """The check's name."""
    pattern: str
    """What went wrong, free of this run's tools and values, so that equal faults read the same in every run."""
    reason: str
    """The same in a sentence about this run."""
    weight: float
    specific: bool = True
    """False where it says nothing about what is wrong with the step."""
    tool: str | None = None
    """The tool that it is about, if any."""
    quotes: list[Quote] = []


class StepDiagnosis(msgspec.Struct, gc=False):
    index: int
    source: int
    agent: str | None
    score: float
    live_score: float
    """Depends on nothing after this step."""
    flagged: bool
    evidence: list[Evidence] | None = None
    """Strongest first. None where the step was not explained."""
    precedents: list[Precedent] | None = None

    @property
    def specific(self) -> bool | None:
        return None if self.evidence is None else any(evidence.specific for evidence in self.evidence)

    @property
    def reasons(self) -> list[str]:
        return [evidence.reason for evidence in self.evidence or ()]


class Pairing(msgspec.Struct, gc=False):
    """One row of a run laid beside a success."""

    status: Literal["same", "changed", "extra", "missing"]
    index: int | None
    """The step of the scored run; None where only the success has one."""
    success_index: int | None
    differences: list[Difference] = []
    """Between each call and its counterpart."""
    counterparts: list[tuple[int, int] | None] = []
    """For each call, the step and place of the success's closest call to that tool, in the paired step if it can be."""


class CallStatus(msgspec.Struct, gc=False, frozen=True):
    """How the model classifies a call, by its own cues and stakes."""

    kind: str
    """The tool, with its command where one tool does everything."""
    writes: bool
    failed: bool


class Comparison(msgspec.Struct, gc=False):
    """A run aligned with its nearest success."""

    success: Run
    """The excerpt that the model stores: cut and masked."""
    same_task: bool
    similarity: float
    rows: list[Pairing]
    calls: list[list[CallStatus]] = []
    """For each step of the run, and each of its calls."""
    success_calls: list[list[CallStatus]] = []
    others: list[Run] = []
    """The excerpts of the next nearest successes, in which the steps' precedents may also lie."""


class Channel(msgspec.Struct, gc=False):
    """A channel of an episode, in the table's own units, and the band that holds nine in ten successes."""

    name: str
    values: list[float | None]
    low: list[float]
    high: list[float]


class Deviation(msgspec.Struct, gc=False):
    """The steps of an episode that went astray, and the channels that show it most."""

    first: int
    last: int
    times: list[float]
    """Of each step, since the first. Steps count as 1 each where the model knows no time."""
    band_times: list[float]
    channels: list[Channel]


class Diagnosis(msgspec.Struct, kw_only=True):
    """The verdict on one run. Higher scores are worse."""

    run: Run
    score: float
    p_value: float
    flagged: bool
    calibrated: bool
    has_precedent: bool
    model: str
    """The fingerprint of the model that scored it."""
    distance: float
    """How far the run's vectors lie from the training runs', in units where a typical unseen success is 1."""
    steps: list[StepDiagnosis]
    comparison: Comparison | None = None
    """None where the run was not explained."""
    caveat: str | None = None
    """Why `calibrated` is false."""
    standing: Standing | None = None
    deviation: Deviation | None = None
    """What an explained episode has in place of a comparison."""
    masks: Sequence[str] = ()
    """The patterns that its model was told to hide."""

    def __repr__(self) -> str:
        verdict = "flagged" if self.flagged else "clean"
        return f"<Diagnosis of {self.id!r}: {verdict}, p = {self.p_value:.2g}, highest step {self.suspect.index}>"

    @property
    def id(self) -> str:
        return self.run.id

    @property
    def suspect(self) -> StepDiagnosis:
        """The step with the highest score."""
        return max(self.steps, key=_SCORE)

    @property
    def specific(self) -> bool | None:
        """Whether oat found specific evidence against the suspect step. None where the run was not explained."""
        return self.suspect.specific

    def to_dict(self, *, mask_secrets: bool = True) -> dict[str, Any]:
        """Give a line of `oat score`. It hides likely secrets, which the diagnosis itself does not."""
        return score_line(self, Masker(self.masks, defaults=mask_secrets))


def secrets_of(diagnosis: Diagnosis, masker: Masker) -> KnownSecrets:
    """Those of the run, and of the success that its reasons may quote."""
    success = diagnosis.comparison and diagnosis.comparison.success
    return KnownSecrets(masker.secrets_of(diagnosis.run) | masker.secrets_of(success))


def score_line(diagnosis: Diagnosis, masker: Masker) -> dict[str, Any]:
    """Ids and agents stay as they came, to join on."""
    suspect, run = diagnosis.suspect, diagnosis.run
    # Metadata can repeat a secret that only a step names, so either needs a search of the whole run.
    has_text = run.metadata or any(step.evidence for step in diagnosis.steps)
    known = secrets_of(diagnosis, masker) if has_text else KnownSecrets()
    place: dict[str, Any] = {"index": suspect.index, "source": suspect.source, "agent": suspect.agent}
    steps: list[dict[str, Any]] = []
    for step in diagnosis.steps:
        row: dict[str, Any] = {
            "index": step.index,
            "source": step.source,
            "agent": step.agent,
            "score": step.score,
            "live_score": step.live_score,
            "flagged": step.flagged,
        }
        if step.evidence is not None:
            precedents = msgspec.to_builtins(step.precedents or [])
            reasons = [masker.quotation(reason, known) for reason in step.reasons]
            row |= {"reasons": reasons, "specific": step.specific, "precedents": precedents}
        steps.append(row)
    if run.trace_id is not None:
        for row in (place, *steps):
            row |= _span_ids(run.steps[row["index"]])
    return {
        "id": diagnosis.id,
        **_span_ids(run),
        "score": diagnosis.score,
        "p_value": diagnosis.p_value,
        "flagged": diagnosis.flagged,
        "calibrated": diagnosis.calibrated,
        **({"caveat": diagnosis.caveat} if diagnosis.caveat else {}),
        "has_precedent": diagnosis.has_precedent,
        "model": diagnosis.model,
        "suspect": place,
        "metadata": masker.value(run.metadata, known),
        "steps": steps,
    }


def _span_ids(origin: Run | Step) -> dict[str, str | None]:
    return {} if origin.trace_id is None else {"trace_id": origin.trace_id, "span_id": origin.span_id}
