"""All that the forecast, the checks and the diff make of a batch, before any of it is weighed."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from oat._arrays import Reals
from oat._checks.check import Findings
from oat._checks.departures import EXTRA, Departures
from oat._checks.expectations import add_expectations
from oat._checks.files import file_findings, lacking_in_files, lacking_in_results
from oat._checks.habits import Habits
from oat._checks.history import History
from oat._checks.walk import try_step, walk
from oat._dynamics.ensemble import Ensemble
from oat._features.batch import Batch
from oat._features.space import Embedded
from oat._forecast.forecast import Blend, Ending, Transitions, forecaster_of
from oat._forecast.novelty import Novelty
from oat._precedents.library import Library
from oat._precedents.matching import Matches
from oat._precedents.summary import RunSummary, summarise_calls, summarise_work
from oat._ranking.weights import COLUMNS
from oat_kernels import Embedding, Forecast, Forecaster, Pinned, State, forecast

_NOVELTY_SCALE = 3
"""Novelty varies little, and a term's spread has a floor. A run's totals are logarithms, which `expm1` undoes."""


class Learned(msgspec.Struct, frozen=True, dict=True):
    """What the successes show, besides the library."""

    ensemble: Ensemble
    transitions: Transitions
    novelty: Novelty
    ending: Ending
    habits: Habits
    blend: Blend = Blend()

    def forecaster(self, library: Library) -> Forecaster:
        """It is made once, since a model has one library."""
        if "made" not in (cache := vars(self)):
            assert library.turns is not None
            cache["made"] = forecaster_of(library.turns, self.transitions, self.ensemble, self.blend, self.ending)
        return cache["made"]  # type: ignore[no-any-return]

    @cached_property
    def forecast_live(self) -> Pinned:
        return Pinned(forecast)


class Observed(NamedTuple):
    batch: Batch
    terms: Reals
    """(steps, COLUMNS), with zeros for the checks."""
    findings: list[Findings]
    departures: list[Findings]
    """What each run does otherwise than the successes of its task."""
    matches: Matches


class Live(NamedTuple):
    """Where a run that is still going has got to. Its next step can be observed any number of times."""

    history: History
    state: State


class Observer:
    """It does once what does not depend on which successes are in sight."""

    def __init__(
        self, learned: Learned, library: Library, batch: Batch, embedded: Embedded, live: Live | None = None
    ) -> None:
        assert library.turns is not None
        self.learned, self.batch, self._library, self._index = learned, batch, library, library.turns
        self._vectors, self._state = Embedding(*embedded[:3]), live and live.state
        if live:
            self._walked = [Findings([], [], [])]
            try_step(live.history, batch.steps[0], self._walked[0])
        else:
            histories = (History(run, batch.cues, learned.habits) for run in batch.runs)
            self._walked = [walk(history, batch.steps_of(run), ended=True) for run, history in enumerate(histories)]

    def forecast(self, matches: Matches) -> Forecast:
        batch, index, model = self.batch, self._index, self.learned.forecaster(self._library)
        kernel, state = (self.learned.forecast_live, self._state) if self._state else (forecast, State.fresh(model))
        out = Forecast.blank(batch.trace, batch.turns, len(COLUMNS))
        kernel(model, state, batch.trace, self._vectors, matches.left_out(index.rows, index.tasks), out, batch.ended)
        return out

    def observe(self, matches: Matches) -> Observed:
        batch, expected = self.batch, self.forecast(matches)
        findings = [Findings(*map(list, own)) for own in self._walked]
        add_expectations(findings, batch, expected, self._index)
        if batch.ended:
            novelty = self.learned.novelty.of(batch, matches)
            expected.terms[batch.last, COLUMNS["novelty"]] = np.expm1(_NOVELTY_SCALE * novelty)
        departures = [self._departures(run, rows, expected.terms) for run, rows in enumerate(matches.rows)]
        return Observed(batch, expected.terms, findings, departures, matches)

    def _departures(self, run: int, rows: list[int], terms: Reals) -> Findings:
        batch, steps = self.batch, self.batch.steps_of(run)
        # Until a run has ended, only a write can depart.
        if not rows or not (batch.ended or steps[0].writes):
            return Findings([], [], [])
        own, files = summarise_work(batch, run) if batch.ended else (RunSummary(summarise_calls(steps)), {})
        found = Departures(self._library, rows, own, steps).findings(batch.ended)
        if excused := batch.features.excused:
            found = Findings(*([(c, f) for c, f in own if c is not EXTRA or f.tool not in excused] for own in found))
        if batch.ended:
            successes, rarity = list(map(self._library.summary, rows)), self._library.word_rarity
            found.final.extend(file_findings(batch.runs[run].task, files, successes))
            last, longest = terms[batch.bounds[run + 1] - 1], max(success.steps for success in successes)
            last[COLUMNS["other_results"]] = lacking_in_results(batch, run, self._library, rows)
            last[COLUMNS["other_content"]] = lacking_in_files(own, successes, rarity)
            last[COLUMNS["longer"]] = max(0.0, math.log((own.steps + 3) / (longest + 3)))
        return found
