"""All the signals together: what they learn, the scores they add up to, and the evidence for a step."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oat._arrays import Flags, Reals, sum_by
from oat._data.diagnosis import Evidence
from oat._features.averages import Averages
from oat._signals import SIGNALS, Weight
from oat._signals.base import Scene, Signal, Time

_MOST_REASONS = 4
_WORTH_MENTIONING = 0.4


class RawScores(NamedTuple):
    """Not yet calibrated."""

    before: Reals
    """For each step, from what is known before its calls run."""
    live: Reals
    """With the results too. Never below `before`, so one threshold bounds the alarms of both."""
    final: Reals
    runs: Reals


class Reading(NamedTuple):
    signal: Signal
    name: str
    time: Time
    values: Reals


def learn(scene: Scene, runs: Flags) -> dict[str, Averages]:
    """What is usual in the chosen runs."""
    usual: dict[str, Averages] = {}
    scene = replace(scene, usual=usual)
    for signal in SIGNALS:
        for name, samples in signal(scene).samples():
            chosen = samples.where(runs[samples.runs])
            usual[name] = Averages.of(chosen.keys, chosen.values)
    return usual


class Panel:
    def __init__(self, scene: Scene, weights: Mapping[str, Weight], ended: bool = True) -> None:
        self._scene, self._weights = scene, weights
        self.terms: dict[str, Reading] = {}
        for kind in SIGNALS:
            if any(f"{kind.name}.{name}" in weights for name, _, _ in kind.terms):
                signal = kind(scene)
                values = signal.live() | (signal.hindsight() if ended else {})
                for name, time, _ in kind.terms:
                    if name in values and (key := f"{kind.name}.{name}") in weights:
                        self.terms[key] = Reading(signal, name, time, values[name].astype(np.float64))

    def scores(self) -> RawScores:
        batch = self._scene.batch
        known = self._scene.matches.from_start[batch.run]
        before, after, final = np.zeros((3, len(batch)))
        runs = np.zeros(len(batch.runs))
        for key, term in self.terms.items():
            weight = self._weights[key]
            part = weight.step * term.values
            final += part
            if term.time != Time.AT_END:
                live = before if term.time == Time.BEFORE_CALL else after
                live += part * known if term.signal.needs_precedent else part
            if weight.run:
                runs += weight.run * self.run_total(key)
        return RawScores(before, before + np.maximum(after, 0), final, runs)

    def run_total(self, key: str) -> Reals:
        """A term over each whole run. The logarithm keeps many small oddities from outweighing one large one."""
        batch = self._scene.batch
        return np.log1p(sum_by(batch.run, self.terms[key].values, len(batch.runs)))

    def evidence(self, step: int, until: Time = Time.AT_END) -> list[Evidence]:
        """Strongest first, and those that name a fault before those that only find the step odd."""
        found: dict[str, tuple[bool, Evidence]] = {}
        for key, term in self.terms.items():
            weight = max(self._weights[key]) * float(term.values[step])
            if weight > 0 and term.time <= until and (finding := term.signal.describe(term.name, step)):
                pattern, reason = _sentence(finding.pattern), _sentence(finding.reason)
                weight += found[pattern][1].weight if pattern in found else 0.0
                found[pattern] = finding.vague, Evidence(term.signal.name, pattern, reason, weight)
        ranked = sorted(found.values(), key=lambda item: (item[1].signal == "stakes", item[0], -item[1].weight))
        return [evidence for _, evidence in ranked[:_MOST_REASONS]] or [self._nothing_certain(step)]

    def elsewhere(self, run: int, shown: Collection[int]) -> Evidence | None:
        """The strongest evidence against a run that falls on none of the steps shown."""
        start, end = self._scene.batch.run_bounds[run : run + 2].tolist()
        shares = []
        for key, term in self.terms.items():
            step = start + int(term.values[start:end].argmax())
            share = self._weights[key].run * float(np.log1p(term.values[step]))
            if share >= _WORTH_MENTIONING and step not in shown and term.signal.name != "stakes":
                shares.append((share, key, step))
        for share, key, step in sorted(shares, reverse=True):
            term = self.terms[key]
            if (finding := term.signal.describe(term.name, step)) and not finding.vague:
                pattern, reason = _sentence(finding.pattern), _sentence(finding.reason)
                return Evidence(term.signal.name, pattern, f"See also step {step - start}. {reason}", share)
        return None

    def _nothing_certain(self, step: int) -> Evidence:
        pattern = f"No single sign, at {self._scene.named(step)}"
        return Evidence("stakes", pattern, "No single sign is strong; this step ranks by its kind and place.", 0.0)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
