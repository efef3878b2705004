"""The terms that count against a step, in words."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from oat._data.diagnosis import Evidence
from oat._signals.base import SignalInput, Time, Weight
from oat._signals.terms import TermValues

_MOST_REASONS = 4
_WORTH_MENTIONING = 0.15
"""The least that a term on another step must add to the run's raw score."""
_STAKES = "stakes"


@dataclass(frozen=True)
class EvidenceFinder:
    given: SignalInput
    terms: Mapping[str, TermValues]
    weights: Mapping[str, Weight]
    known_weights: Mapping[str, float] | None
    is_adapted: bool
    """The successes are another agent's, so what they do is no evidence."""

    def against(self, step: int, until: Time = Time.AT_END) -> list[Evidence]:
        """Strongest first, and those that name a fault before those that only find the step odd."""
        run = int(self.given.batch.run[step])
        found: dict[str, tuple[bool, Evidence]] = {}
        for key, term in self._admissible(run):
            weight = max(self.weights[key].step, self._run_weight(key, run)) * float(term.values[step])
            if weight > 0 and term.term.time <= until and (finding := term.signal.describe(term.term.name, step)):
                pattern, reason = _sentence(finding.pattern), _sentence(finding.reason)
                specific = finding.specific and term.signal.name != _STAKES
                vague, evidence = finding.vague, Evidence(term.signal.name, pattern, reason, weight, specific)
                # Two terms may find the same fault. Its weights add up, and the stronger one words it.
                if pattern in found:
                    vague, stronger = min(found[pattern], (vague, evidence), key=_rank)
                    evidence = replace(stronger, weight=weight + found[pattern][1].weight)
                found[pattern] = vague, evidence
        ranked = [evidence for _, evidence in sorted(found.values(), key=_rank)[:_MOST_REASONS]]
        if ranked and ranked[0].specific:
            return ranked
        first = next((evidence for evidence in ranked if evidence.signal == _STAKES), None) or self._no_evidence(step)
        others = [evidence for evidence in ranked if evidence is not first]
        return [replace(first, reason=f"oat found no specific evidence. {first.reason}"), *others]

    def elsewhere(self, run: int, shown: Collection[int]) -> Evidence | None:
        """The strongest evidence against a run that falls on none of the steps shown."""
        start, end = self.given.batch.run_bounds[run : run + 2].tolist()
        shares = []
        for key, term in self._admissible(run):
            step = start + int(term.values[start:end].argmax())
            share = self._run_weight(key, run) * float(np.log1p(term.values[step]))
            if share >= _WORTH_MENTIONING and step not in shown and term.signal.name != _STAKES:
                shares.append((share, key, step))
        for share, key, step in sorted(shares, reverse=True):
            term = self.terms[key]
            if (finding := term.signal.describe(term.term.name, step)) and not finding.vague:
                pattern, reason = _sentence(finding.pattern), _sentence(finding.reason)
                return Evidence(term.signal.name, pattern, f"See also step {step - start}. {reason}", share)
        return None

    def _admissible(self, run: int) -> Iterator[tuple[str, TermValues]]:
        is_foreign = self.is_adapted and not self.given.matches.rows[run]
        for key, term in self.terms.items():
            if not (is_foreign and (term.signal.cites_successes or term.term.cites_successes)):
                yield key, term

    def _run_weight(self, key: str, run: int) -> float:
        if self.known_weights is None or not self.given.matches.rows[run]:
            return self.weights[key].run
        return self.known_weights.get(key, 0.0)

    def _no_evidence(self, step: int) -> Evidence:
        pattern = f"No single sign, at {self.given.named(step)}"
        return Evidence(_STAKES, pattern, "This step ranks by its kind and place.", 0.0, specific=False)


def _rank(found: tuple[bool, Evidence]) -> tuple[bool, bool, float]:
    vague, evidence = found
    return not evidence.specific, vague, -evidence.weight


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
