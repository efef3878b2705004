"""The terms that count against a step, in words."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from oat._data.diagnosis import Evidence
from oat._signals.base import SignalInput, Time, Weight
from oat._signals.terms import TermValues

_MOST_REASONS = 4
_WORTH_MENTIONING = 0.4
"""The least that a term on another step must add to the run's raw score."""
_STAKES = "stakes"


@dataclass(frozen=True)
class EvidenceFinder:
    given: SignalInput
    terms: Mapping[str, TermValues]
    weights: Mapping[str, Weight]

    def against(self, step: int, until: Time = Time.AT_END) -> list[Evidence]:
        """Strongest first, and those that name a fault before those that only find the step odd."""
        found: dict[str, tuple[bool, Evidence]] = {}
        for key, term in self.terms.items():
            weight = max(self.weights[key]) * float(term.values[step])
            if weight > 0 and term.time <= until and (finding := term.signal.describe(term.name, step)):
                pattern, reason = _sentence(finding.pattern), _sentence(finding.reason)
                weight += found[pattern][1].weight if pattern in found else 0.0
                specific = term.signal.name != _STAKES
                found[pattern] = finding.vague, Evidence(term.signal.name, pattern, reason, weight, specific)
        ranked = sorted(found.values(), key=lambda item: (not item[1].specific, item[0], -item[1].weight))
        return [evidence for _, evidence in ranked[:_MOST_REASONS]] or [self._no_evidence(step)]

    def elsewhere(self, run: int, shown: Collection[int]) -> Evidence | None:
        """The strongest evidence against a run that falls on none of the steps shown."""
        start, end = self.given.batch.run_bounds[run : run + 2].tolist()
        shares = []
        for key, term in self.terms.items():
            step = start + int(term.values[start:end].argmax())
            share = self.weights[key].run * float(np.log1p(term.values[step]))
            if share >= _WORTH_MENTIONING and step not in shown and term.signal.name != _STAKES:
                shares.append((share, key, step))
        for share, key, step in sorted(shares, reverse=True):
            term = self.terms[key]
            if (finding := term.signal.describe(term.name, step)) and not finding.vague:
                pattern, reason = _sentence(finding.pattern), _sentence(finding.reason)
                return Evidence(term.signal.name, pattern, f"See also step {step - start}. {reason}", share)
        return None

    def _no_evidence(self, step: int) -> Evidence:
        pattern = f"No single sign, at {self.given.named(step)}"
        reason = "oat found no specific evidence; this step ranks by its kind and place."
        return Evidence(_STAKES, pattern, reason, 0.0, specific=False)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
