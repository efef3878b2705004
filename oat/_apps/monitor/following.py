"""Keeping a verdict on each step of a transcript that grows. A step is scored again only if it has changed."""

from __future__ import annotations

from typing import Any

from oat._apps.monitor.run_secrets import RunSecrets
from oat._apps.monitor.verdicts import Stage, StepVerdict, Verdicts
from oat._data.masking import Masker
from oat._data.readers.transcript import Transcript
from oat._data.runs import Run, Step
from oat._model.live import LiveScorer, require_live
from oat._model.scorer import Scorer

# In a backlog, a step with more calls than this is not scored again for each one that joins it.
_MANY_CALLS = 16


class Follower:
    def __init__(
        self,
        scorer: Scorer,
        transcript: Transcript,
        alpha: float,
        task_id: str | None,
        tools: list[dict[str, Any]],
        masker: Masker,
    ) -> None:
        require_live(scorer)
        self._scorer, self.transcript, self._task_id, self._tools = scorer, transcript, task_id, tools
        self.secrets = RunSecrets(masker, transcript, tools)
        self.verdicts = Verdicts(alpha, self.secrets.masked)
        self._live: LiveScorer | None = None
        self._had_task = False
        self._committed = 0
        self._scored: tuple[int, str, str, object] | None = None
        """The state in which the first uncommitted step was last scored."""

    def update(self, *, ended: bool = False, in_backlog: bool = False) -> list[StepVerdict]:
        """Catch up with the transcript, which must be settled, and give the verdicts that are new or have changed.

        `in_backlog` promises another update before any waiting, so a step with many calls may be left until then.
        """
        transcript, steps = self.transcript, self.transcript.steps
        news: list[StepVerdict] = []
        # Where the agent speaks first the task comes late, and the opening is scored again, once.
        if self._live is None or (transcript.task and not self._had_task):
            # A greeting cannot be judged until the task is known.
            if not steps or not (ended or transcript.task or steps[0].calls or len(steps) > 1):
                return news
            self._live, self._had_task = LiveScorer(self._scorer, self.described()), bool(transcript.task)
            self._committed, self._scored = 0, None
        while self._committed < len(steps) - 1:
            self._score(self._live, steps[self._committed], "after", news)
            self._live.commit()
            self._committed, self._scored = self._committed + 1, None
        last = steps[-1]
        # Scoring a step takes time for each of its calls, so doing it at each call would take the square.
        if in_backlog and self._scored and _MANY_CALLS <= self._scored[0] < len(last.calls) < 2 * self._scored[0]:
            return news
        if ended or _is_answered(last):
            self._score(self._live, last, "after", news)
        elif last.calls or last.text:
            self._score(self._live, last, "before", news)
        return news

    def proposed(self, step: Step) -> StepVerdict:
        """Give the verdict that `step` would get, were it next."""
        live = self._live.branch() if self._live else LiveScorer(self._scorer, self.described())
        for place, earlier in enumerate(self.transcript.steps[self._committed :]):
            if place or _state(earlier, "after") != self._scored:
                live.after(earlier)
            live.commit()
        self.secrets.add(step)
        return self.verdicts.of(live.before(step), step.source, "before")

    def described(self) -> Run:
        """Give the run, without its steps."""
        task, context = self.transcript.task, self.transcript.context
        return Run(id="live", task_id=self._task_id, task=task, context=context, tools=self._tools)

    def _score(self, live: LiveScorer, step: Step, stage: Stage, news: list[StepVerdict]) -> None:
        if (state := _state(step, stage)) != self._scored:
            score = live.after if stage == "after" else live.before
            verdict = self.verdicts.of(score(step), step.source, stage)
            self._scored = state
            if self.verdicts.record(verdict):
                news.append(verdict)


def _state(step: Step, stage: Stage) -> tuple[int, str, str, object]:
    """Give all that can change in a step and count for its score. A call's name and arguments never change."""
    came_back = (step.reply, [(call.result, call.error) for call in step.calls]) if stage == "after" else None
    return len(step.calls), step.text, step.reasoning, came_back


def _is_answered(step: Step) -> bool:
    # A result that is only late must not be scored as one that never came.
    for call in reversed(step.calls):
        if call.result is None:
            return False
    return bool(step.calls or step.reply)
