"""The findings against a step, in words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from operator import itemgetter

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
        own = [(telling(other, self.weights), other) for other in found if other.finding.step == step]
        own.sort(key=itemgetter(0), reverse=True)
        if not own or own[0][0] <= least:
            return [no_evidence()]
        first: dict[object, tuple[float, Weighed]] = {}
        for weight, other in own:
            if weight >= _BESIDE_THE_CAUSE * own[0][0]:
                first.setdefault((other.check, other.finding.argument if other.is_departure else ""), (weight, other))
        return [self._worded(*shown) for shown in list(first.values())[:_MOST_REASONS]]

    def _worded(self, weight: float, own: Weighed) -> Evidence:
        reason, quotes = own.finding.worded()
        reason += self._how_rare(own)
        return Evidence(own.check.name, own.check.title, reason, weight, True, own.finding.tool or None, quotes)

    def _how_rare(self, own: Weighed) -> str:
        """A reason that already counts the successes needs no second count."""
        if self.rates is None or own.is_departure or own.check.cites_successes:
            return ""
        trips, uses = self.rates.counts(own.check, own.finding)
        which = f" that call `{own.finding.tool}`" if own.finding.tool else ""
        which += f" with `{own.finding.argument}`" if own.finding.argument else ""
        return f" Of {counted(uses.runs, 'success')}{which}, {only(trips.runs)} did so." if uses.runs > 1 else ""
