"""The findings against a step, in words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from oat._checks.rates import Rates
from oat._data.diagnosis import Evidence
from oat._io.text import counted, only
from oat._ranking.scores import telling
from oat._ranking.weighing import Weighed
from oat._ranking.weights import Weight

_MOST_REASONS = 3
_BESIDE_THE_CAUSE = 0.3
"""A further reason must be at least this share as telling as the first."""


def no_evidence() -> Evidence:
    reason = "oat found no specific evidence against this step."
    return Evidence("none", "No specific evidence", reason, 0.0, specific=False)


@dataclass(frozen=True)
class Reasons:
    weights: Mapping[str, Weight]
    rates: Rates | None
    """None where they would be untrue: of another agent, or of a run that is not over."""

    def against(self, step: int, found: list[Weighed], least: float = 0.0) -> list[Evidence]:
        """The most telling first, and one for each check. With none more telling than `least`, there is no evidence."""
        own = sorted((own for own in found if own.finding.step == step), key=self._telling, reverse=True)
        if not own or self._telling(own[0]) <= least:
            return [no_evidence()]
        first: dict[object, Weighed] = {}
        for other in own:
            if self._telling(other) >= _BESIDE_THE_CAUSE * self._telling(own[0]):
                first.setdefault((other.check, other.finding.argument if other.is_departure else ""), other)
        return [self.worded(shown) for shown in first.values()][:_MOST_REASONS]

    def worded(self, own: Weighed, lead: str = "") -> Evidence:
        check, finding = own.check, own.finding
        reason, quotes = finding.worded()
        reason = " ".join(filter(None, [lead, reason, self._how_rare(own)]))
        return Evidence(check.name, check.title, reason, self._telling(own), True, finding.tool or None, quotes)

    def _telling(self, own: Weighed) -> float:
        return telling(own, self.weights)

    def _how_rare(self, own: Weighed) -> str:
        """A reason that already counts the successes needs no second count."""
        if self.rates is None or own.is_departure or own.check.cites_successes:
            return ""
        trips, uses = self.rates.counts(own.check, own.finding)
        which = f" that call `{own.finding.tool}`" if own.finding.tool else ""
        which += f" with `{own.finding.argument}`" if own.finding.argument else ""
        return f"Of {counted(uses.runs, 'other success')}{which}, {only(trips.runs)} did so." if uses.runs > 1 else ""
