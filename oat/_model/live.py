"""Scoring a run one step at a time, with the code that scores whole runs."""

from __future__ import annotations

import copy
from collections.abc import Callable

import msgspec
import numpy as np
from msgspec.structs import replace

from oat._checks.history import History
from oat._checks.rules.checker import RuleChecker
from oat._checks.rules.flagging import ADDED_SCORE, rules_first
from oat._checks.walk import add_step
from oat._data.diagnosis import Evidence
from oat._data.runs import Call, Run, Step
from oat._errors import OatError
from oat._explain.evidence import Reasons
from oat._features.batch import Batch, Past
from oat._features.kinds import read_only_hints
from oat._features.steps import StepView
from oat._io.masking import KnownSecrets
from oat._model.parts import DefaultMethod
from oat._model.scorer import Scorer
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


def require_live(scorer: Scorer) -> DefaultMethod:
    if not isinstance(scorer.parts.method, DefaultMethod) or isinstance(scorer.space.encoder, InContextEncoder):
        raise OatError("live scoring needs the default method, and an encoder that is not causal. Fit such a model.")
    return scorer.parts.method


class LiveScorer:
    """Scores the next step as often as it changes, until it is committed. A step costs the same however many came
    before it."""

    def __init__(self, scorer: Scorer, run: Run) -> None:
        self._scorer, self._parts, self._method = scorer, scorer.parts, require_live(scorer)
        parts, learned, opening = self._parts, self._method.learned, replace(run, steps=[], metadata={})
        self._masker = parts.source.masker
        self._secrets = KnownSecrets(self._masker.secrets_of(opening) if self._masker else ())
        run = parts.source.masked(opening)
        self._declared = read_only_hints(run.tools) | parts.declared
        self._opening = replace(run, tools=[])
        rows = match_from_start(parts.library, run)
        self._matches = Matches([rows], np.array([bool(rows)]))
        self._scale = parts.calibration.by_precedents[min(len(rows), 2)].live
        self._past, self._rule_checker = Past(None, Memory.empty()), RuleChecker(scorer.rules)
        history = History(run, parts.features.cues, learned.habits)
        self._live = Live(history, State.fresh(learned.forecaster(parts.library)))
        self._tried: tuple[Step, StepView] | None = None

    def branch(self) -> LiveScorer:
        """A scorer for trying steps out, which goes on from here by itself."""
        twin = copy.copy(self)
        twin._past, twin._rule_checker = Past(self._past.step, self._past.memory.copy()), self._rule_checker.copy()
        twin._live = Live(self._live.history.copy(), self._live.state.copy())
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
        add_step(self._live.history, view)
        self._rule_checker.add(step)
        self._past.step = view
        if view.index == 0:
            self._opening = Run(id="")

    def _score(self, step: Step, has_results: bool) -> LiveScore:
        parts, method = self._parts, self._method
        run = replace(self._opening, steps=[self._masker.step(step, self._secrets) if self._masker else step])
        batch = Batch([run], self._declared, parts.features, self._past)
        self._tried = step, batch.steps[0]
        observer = Observer(method.learned, parts.library, batch, self._scorer.space.embed(batch), self._live)
        observed = observer.observe(self._matches)
        [weighed] = method.usual.weigh(observed, parts.offsets is not None)
        raw = live_scores(observed, [weighed], method.step_weights, has_results)
        [score], [p_value] = self._scale.calibrated(raw + parts.offsets.live if parts.offsets else raw).tolist()
        index = batch.steps[0].index
        if broken := self._rule_checker.broken_by(step):
            score, p_value = score + ADDED_SCORE, 0.0

        def explain() -> list[Evidence]:
            found = weighed.before_call + weighed.after_result * has_results
            evidence = self._scorer.worded(Reasons(method.weights, None).against(index, found))
            return rules_first(broken, evidence) if broken else evidence

        return LiveScore(index, score, p_value, explain)
