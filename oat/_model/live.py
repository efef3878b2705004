"""Scoring a run one step at a time, with the code that scores whole runs."""

from __future__ import annotations

import copy
from collections.abc import Callable

import msgspec
import numpy as np
from msgspec.structs import replace

from oat._checks.history import History
from oat._checks.rules.flagging import ADDED_SCORE, rules_first
from oat._checks.rules.referee import Referee
from oat._checks.walk import add_step
from oat._data.diagnosis import Evidence
from oat._data.masking import Masker
from oat._data.runs import Call, Run, Step
from oat._errors import OatError
from oat._explain.evidence import Reasons
from oat._features.batch import Batch, Past
from oat._features.kinds import read_only_hints
from oat._features.steps import StepView
from oat._model.parts import DefaultMethod
from oat._model.scorer import Scorer
from oat._model.source import masked
from oat._precedents.matching import Matches, match_from_start
from oat._ranking.observing import Live, Observer
from oat._ranking.scores import live_scores
from oat_embed import InContextEncoder
from oat_kernels import Memory, State


class LiveScore(msgspec.Struct):
    index: int
    score: float
    p_value: float
    """Against the highest live score of whole successful runs."""
    explain: Callable[[], list[Evidence]]

    @property
    def evidence(self) -> list[Evidence]:
        return self.explain()


class _Remembering(Masker):
    """Masks the pieces of one run in turn. A secret that one piece named is hidden in all that follow."""

    def __init__(self, like: Masker) -> None:
        super().__init__(like.patterns, defaults=like.defaults)
        self._seen = set[str]()

    def secrets_of(self, value: object) -> set[str]:
        self._seen |= super().secrets_of(value)
        return self._seen


def require_live(scorer: Scorer) -> DefaultMethod:
    if not isinstance(scorer.parts.method, DefaultMethod) or isinstance(scorer.space.encoder, InContextEncoder):
        raise OatError("live scoring needs the default method, and an encoder that is not causal. Fit such a model.")
    return scorer.parts.method


class LiveScorer:
    """Scores the next step as often as it changes, until it is committed. A step costs the same however many came
    before it."""

    def __init__(self, scorer: Scorer, run: Run) -> None:
        parts = self._parts = scorer.parts
        self._scorer, self._method = scorer, require_live(scorer)
        self._masker = parts.source.masker and _Remembering(parts.source.masker)
        run = self._masked(replace(run, steps=[]))
        self._declared = read_only_hints(run.tools) | parts.declared
        self._opening = replace(run, tools=[])
        rows = match_from_start(parts.library, run)
        self._matches = Matches([rows], np.array([bool(rows)]))
        self._scale = parts.calibration.by_precedents[min(len(rows), 2)].live
        assert parts.library.turns is not None
        self._past, self._state = (
            Past(None, Memory.empty()),
            State.fresh(self._method.learned.forecaster(parts.library.turns)),
        )
        self._history = History(run, parts.features.cues, self._method.learned.habits)
        self._referee = Referee(scorer.rules)
        self._tried: tuple[Step, StepView] | None = None

    def branch(self) -> LiveScorer:
        """A scorer for trying steps out, which goes on from here by itself."""
        twin = copy.copy(self)
        twin._past = Past(self._past.step, copy.deepcopy(self._past.memory))
        twin._state, twin._history, twin._referee = (
            copy.deepcopy(self._state),
            self._history.copy(),
            self._referee.copy(),
        )
        return twin

    def before(self, step: Step) -> LiveScore:
        """From what is known before the step's calls run."""
        proposed = replace(step, calls=[Call(call.name, call.arguments) for call in step.calls], reply="")
        return self._score(proposed, has_results=False)

    def after(self, step: Step) -> LiveScore:
        return self._score(step, has_results=True)

    def commit(self) -> None:
        """Go on from the step that was last scored."""
        assert self._tried
        (step, view), self._tried = self._tried, None
        add_step(self._history, view)
        self._past = Past(view, self._past.memory)
        self._referee.add(step)
        if view.index == 0:
            self._opening = Run(id="")

    def _masked(self, run: Run) -> Run:
        return masked(run, self._masker) if self._masker else run

    def _score(self, step: Step, has_results: bool) -> LiveScore:
        parts, method = self._parts, self._method
        steps = self._masked(Run(id="", steps=[step])).steps if self._masker else [step]
        batch = Batch([replace(self._opening, steps=steps)], self._declared, parts.features, self._past)
        self._past, self._tried = Past(self._past.step, batch.memory), (step, batch.steps[0])
        embedded = self._scorer.space.embed(batch)
        observed = Observer(method.learned, parts.library, batch, embedded, Live(self._history, self._state)).observe(
            self._matches
        )
        [weighed] = method.usual.weigh(observed, parts.offsets is not None)
        raw = live_scores(observed, [weighed], method.step_weights, has_results)
        [score], [p_value] = self._scale.calibrated(raw + parts.offsets.live if parts.offsets else raw).tolist()
        index = batch.steps[0].index
        if broken := self._referee.broken_by(step):
            score, p_value = score + ADDED_SCORE, 0.0

        def explain() -> list[Evidence]:
            found = weighed.before_call + weighed.after_result * has_results
            evidence = self._scorer.worded(Reasons(method.weights, None).against(index, found))
            return rules_first(broken, evidence) if broken else evidence

        return LiveScore(index, score, p_value, explain)
