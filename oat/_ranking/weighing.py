"""How much each finding counts, given how often this agent's successes have such a finding."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import msgspec

from oat._checks.check import Check, Finding, Found
from oat._checks.rates import SELDOM_WITHIN_A_TASK, Rates, key_of_finding
from oat._ranking.observing import Observed

_REPEATED = 0.5
"""A finding counts in full at its earliest step, and this much at later ones that are not far stronger."""


class Weighed(NamedTuple):
    check: Check
    finding: Finding
    strength: float
    is_departure: bool


class WeighedRun(NamedTuple):
    before_call: list[Weighed]
    after_result: list[Weighed]
    final: list[Weighed]


class Usual(msgspec.Struct, frozen=True):
    """What the checks find in held-out successes."""

    rates: Rates
    departure_rates: Rates
    tripped: dict[int, tuple[str, ...]]
    """By a success's row, the findings that it has although they are rare for the agent."""
    knows_departures: bool
    """Enough successes share a task to tell how often a good run departs from the others. If not, departures rank
    and explain, but flag nothing."""
    vouched: list[int] = []
    """The rows of the successes that the user added to the model, perhaps to say that a flagged run was fine."""

    def weigh(self, observed: Observed, is_adapted: bool = False) -> list[WeighedRun]:
        matches, weighed = observed.matches, []
        for run, (findings, departures) in enumerate(zip(observed.findings, observed.departures, strict=True)):
            rows = matches.rows[run]
            live_rows = rows if matches.from_start[run] else []
            is_foreign = is_adapted and not rows
            before = self._counted(findings.before_call, live_rows, is_foreign)
            after = self._counted(findings.after_result, live_rows, is_foreign)
            if live_rows and self.knows_departures:
                before += self._departing(departures.before_call)
            final = self._counted(findings.final, rows, is_foreign) + self._departing(departures.final)
            weighed.append(WeighedRun(before, after, _earliest_first(final)))
        return weighed

    def _counted(self, found: Found, rows: Sequence[int], is_foreign: bool) -> list[Weighed]:
        return [
            Weighed(check, finding, strength, False)
            for check, finding in found
            if (strength := self.rates.strength(check, finding))
            and not (is_foreign and (check.cites_successes or check.needs_habit))
            and not (rows and self._is_excused(key_of_finding(check, finding), rows))
        ]

    def _is_excused(self, key: str, rows: Sequence[int]) -> bool:
        """At least half of the successes of the run's own task do the same, or one that the user added does."""
        alike = [row for row in rows if key in self.tripped.get(row, ())]
        return 2 * len(alike) >= len(rows) or any(row in self.vouched for row in alike)

    def _departing(self, found: Found) -> list[Weighed]:
        return [
            Weighed(check, finding, strength, True)
            for check, finding in found
            if (strength := self.departure_rates.strength(check, finding, SELDOM_WITHIN_A_TASK))
        ]


def _earliest_first(found: list[Weighed]) -> list[Weighed]:
    strongest: dict[Check, Weighed] = {}
    ordered = []
    for own in sorted(found, key=attrgetter("finding.step")):
        earlier = strongest.setdefault(own.check, own)
        if earlier.finding.step < own.finding.step and own.strength * _REPEATED <= earlier.strength:
            own = Weighed(own.check, own.finding, own.strength * _REPEATED, own.is_departure)
        elif own.strength > earlier.strength:
            strongest[own.check] = own
        ordered.append(own)
    return ordered
