"""Scoring a run one step at a time, with the code that scores whole runs."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np
from msgspec.structs import replace

from oat._checks.history import History
from oat._checks.rules.flagging import ADDED_SCORE, rules_first
from oat._checks.rules.referee import Referee
from oat._data.diagnosis import Evidence
from oat._data.masking import Masker
from oat._data.runs import Call, Run, Step
from oat._errors import OatError
from oat._explain.evidence import Reasons
from oat._features.batch import Batch
from oat._features.kinds import read_only_hints
from oat._features.past import RememberedPast
from oat._model.parts import DefaultMethod
from oat._model.scorer import Scorer
from oat._model.source import masked
from oat._precedents.matching import Matches, match_from_start
from oat._ranking.observing import Live, Observer
from oat._ranking.scores import live_scores
from oat_embed import InContextEncoder


@dataclass(frozen=True)
class LiveScore:
    index: int
    score: float
    p_value: float
    """Against the highest live score of whole successful runs."""
    _explain: Callable[[], list[Evidence]] = field(repr=False, compare=False)

    @cached_property
    def evidence(self) -> list[Evidence]:
        return self._explain()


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
    """The cost of a step does not depend on how many came before it."""

    def __init__(self, scorer: Scorer, run: Run) -> None:
        parts = scorer.parts
        self._scorer, self._method = scorer, require_live(scorer)
        self._masker = parts.source.masker and _Remembering(parts.source.masker)
        run = self._masked(replace(run, steps=[]))
        self._declared = read_only_hints(run.tools) | parts.declared
        self._opening = replace(run, tools=[], steps=[])
        rows = match_from_start(parts.library, run)
        self._matches = Matches([rows], np.array([bool(rows)]))
        self._scale = parts.calibration.by_precedents[min(len(rows), 2)].live
        self._past = RememberedPast()
        self._live = Live(History(run, parts.features.cues, self._method.learned.habits), None)
        self._referee = Referee(scorer.rules)
        self._latest: tuple[bytes, tuple[LiveScore, Live]] | None = None

    def branch(self) -> LiveScorer:
        """A scorer for trying steps out, which goes on from here by itself. It is good until this one next commits."""
        twin = copy.copy(self)
        twin._past, twin._referee = RememberedPast(self._past), self._referee.copy()
        return twin

    def before(self, step: Step) -> LiveScore:
        """From what is known before the step's calls run."""
        proposed = replace(step, calls=[Call(call.name, call.arguments) for call in step.calls], reply="")
        return self._score(proposed, has_results=False)[0]

    def after(self, step: Step) -> LiveScore:
        return self._score(step, has_results=True)[0]

    def commit(self, step: Step) -> LiveScore:
        score, self._live = self._score(step, has_results=True)
        self._past.commit()
        self._referee.add(step)
        self._opening = replace(self._opening, task="", context="")
        return score

    def _score(self, step: Step, has_results: bool) -> tuple[LiveScore, Live]:
        # A step is scored when its results come, and is most often still the same when the next one commits it.
        key = msgspec.json.encode([self._past.steps, has_results, step])
        if self._latest is None or self._latest[0] != key:
            self._latest = key, self._measure(step, has_results)
        return self._latest[1]

    def _masked(self, run: Run) -> Run:
        return masked(run, self._masker) if self._masker else run

    def _measure(self, step: Step, has_results: bool) -> tuple[LiveScore, Live]:
        parts, method = self._scorer.parts, self._method
        self._past.drop_pending()
        steps = self._masked(Run(id="", steps=[step])).steps if self._masker else [step]
        batch = Batch([replace(self._opening, steps=steps)], self._declared, parts.features, self._past)
        _ = batch.word_marks  # The step's words must join the past even where nothing reads them yet.
        embedded = self._scorer.space.embed(batch)
        history = self._live.history.copy()
        observer = Observer(method.learned, parts.library, batch, embedded, Live(history, self._live.states))
        observed = observer.observe(self._matches)
        [weighed] = method.usual.weigh(observed, parts.offsets is not None)
        raw = live_scores(observed, [weighed], method.weights)[has_results] + (
            parts.offsets.live if parts.offsets else 0
        )
        score, p_value = float(self._scale.scores(raw)[0]), float(self._scale.p_values(raw)[0])
        found, index = weighed.before_call + weighed.after_result * has_results, self._past.steps

        if broken := self._referee.broken_by(step):
            score, p_value = score + ADDED_SCORE, 0.0

        def explain() -> list[Evidence]:
            evidence = self._scorer.worded(Reasons(method.weights, None).against(index, found))
            return rules_first(broken, evidence) if broken else evidence

        return LiveScore(index, score, p_value, explain), Live(history, observer.forecast.cde.last_states)
