"""Keeping a verdict on each step of a transcript that grows. A finished step is scored once and never read again."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec

from oat._apps.monitor.run_secrets import RunSecrets
from oat._data.masking import Masker
from oat._data.readers.transcript import Transcript
from oat._data.runs import Run, Step
from oat._model.live import LiveScore, LiveScorer

if TYPE_CHECKING:
    from oat._model.scorer import Scorer

Stage = Literal["before", "after"]
# In a backlog, a step with more calls than this is not scored again for each one that joins it.
_MANY_CALLS = 16


class StepVerdict(msgspec.Struct, frozen=True):
    """What is known of one step so far. Higher scores are worse."""

    index: int
    source: int
    stage: Stage
    """Whether the verdict rests on the action alone, or also on what came back."""
    score: float
    p_value: float
    """About the share of successful runs that ever reach this score."""
    alarm: bool
    reasons: list[str]
    """Strongest first, and masked. Empty where there is no alarm."""


class _Extent(NamedTuple):
    """How far a step has come. It only grows, so while this stays the same so does the step's action."""

    steps: int
    calls: int
    characters: int
    stage: Stage


class Follower:
    def __init__(
        self, scorer: Scorer, alpha: float, task_id: str | None, tools: list[dict[str, Any]], masker: Masker
    ) -> None:
        self._scorer, self._alpha, self._task_id, self._tools = scorer, alpha, task_id, tools
        self.secrets = RunSecrets(masker)
        self.secrets.learn(tools)
        self.verdicts: list[StepVerdict] = []
        self.alarm: StepVerdict | None = None
        # Made before it is needed, so that a model that cannot score live is refused at once.
        self._live = self._start(Transcript())
        self._had_task: bool | None = None
        """None until the first step is scored."""
        self._committed = 0
        self._latest: _Extent | None = None
        """The last step as it was when it was last scored."""

    def update(self, transcript: Transcript, *, ended: bool = False, in_backlog: bool = False) -> list[StepVerdict]:
        """Catch up with the transcript, and give the verdicts that are new or have changed.

        `in_backlog` promises another update before any waiting, so a step with many calls may be left until then.
        """
        transcript.settle()
        steps = transcript.steps
        if not steps or not (ended or _is_under_way(transcript)):
            return []
        # Where the agent speaks first the task comes late, and the opening is scored again, once.
        if self._had_task != bool(transcript.task):
            self._live, self._had_task, self._committed = self._start(transcript), bool(transcript.task), 0
            self._latest = None
        found = []
        for step in steps[self._committed : -1]:
            found.append(self._verdict(self._live.commit(step), step, "after"))
            self._committed += 1
        last = steps[-1]
        stage: Stage = "after" if ended or _is_answered(last) else "before"
        extent = _Extent(len(steps), len(last.calls), len(last.text) + len(last.reasoning), stage)
        if (stage == "after" or last.calls or last.text) and self._is_due(extent, in_backlog):
            score = self._live.after(last) if stage == "after" else self._live.before(last)
            found.append(self._verdict(score, last, stage))
            self._latest = extent
        if found:
            self.secrets.catch_up(transcript)
        return list(filter(self._keep, map(self._masked, found)))

    def proposed(self, transcript: Transcript, step: Step) -> StepVerdict:
        """The verdict that `step` would get, were it next."""
        live = self._start(transcript) if self._had_task is None else self._live.branch()
        for earlier in transcript.steps[self._committed :]:
            live.commit(earlier)
        self.secrets.catch_up(transcript)
        self.secrets.learn(step)
        return self._masked(self._verdict(live.before(step), step, "before"))

    def described(self, transcript: Transcript) -> Run:
        """The run, without its steps."""
        task, context = transcript.task, transcript.context
        return Run(id="live", task_id=self._task_id, task=task, context=context, tools=self._tools)

    def _is_due(self, extent: _Extent, in_backlog: bool) -> bool:
        """Scoring a step takes time for each of its calls, so doing it at each call or result would take the square."""
        latest = self._latest
        if latest is None or latest.steps != extent.steps:
            return True
        if in_backlog and _MANY_CALLS <= latest.calls < extent.calls < 2 * latest.calls:
            return False
        return extent != latest or extent.stage == "after"

    def _start(self, transcript: Transcript) -> LiveScorer:
        return LiveScorer(self._scorer, self.described(transcript))

    def _verdict(self, live: LiveScore, step: Step, stage: Stage) -> StepVerdict:
        alarm = live.p_value <= self._alpha
        reasons = [evidence.reason for evidence in live.evidence] if alarm else []
        return StepVerdict(live.index, step.source, stage, live.score, live.p_value, alarm, reasons)

    def _masked(self, verdict: StepVerdict) -> StepVerdict:
        return msgspec.structs.replace(verdict, reasons=list(map(self.secrets.masked, verdict.reasons)))

    def _keep(self, verdict: StepVerdict) -> bool:
        place = slice(verdict.index, verdict.index + 1)
        if self.verdicts[place] == [verdict]:
            return False
        self.verdicts[place] = [verdict]
        if verdict.alarm and self.alarm is None:
            self.alarm = verdict
        return True


def _is_under_way(transcript: Transcript) -> bool:
    """A greeting cannot be judged until the task is known."""
    return bool(transcript.task or transcript.steps[0].calls) or len(transcript.steps) > 1


def _is_answered(step: Step) -> bool:
    # A result that is only late must not be scored as one that never came.
    return all(call.result is not None for call in reversed(step.calls)) if step.calls else bool(step.reply)
