"""Which channels went astray, by how much and from when, in the table's own units."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from oat._arrays import Flags, Ints, Reals
from oat._data.diagnosis import Channel, Deviation, Evidence, Precedent
from oat._numeric.measuring import Detector, Measured
from oat._numeric.signals import Signal, signals_of

_MOST_SIGNALS = 3
_MOST_NAMED = 3
_MOST_PLOTTED = 4
_PRECEDENTS = 3
_WORTH_A_MENTION = 0.5
"""As a share of the strongest signal, or of a signal's strongest channel."""
_USUAL_LEVEL = 1.0
_A_JOLT = 2.5
"""An error this many times the mean is given by itself too."""
_ONE_SIDED = 0.7
"""Errors lie to one side if their mean is at least this share of their mean size."""


class Stretch(NamedTuple):
    """Consecutive rows of one episode. The arrays are (rows,) or (rows, axes), in the standardised space."""

    positions: Ints
    times: Reals
    values: Reals
    changes: Reals
    expected: Reals
    spreads: Reals
    seen: Flags
    is_consecutive: Flags
    nearest: Ints

    @classmethod
    def of(cls, measured: Measured, span: slice) -> Stretch:
        rows = measured.rows
        own = rows.position, rows.times, rows.values, rows.changes
        parts: tuple[Any, ...] = *own, *measured.forecast, rows.seen, rows.is_consecutive, measured.nearest.places
        return cls(*parts).part(span)

    def part(self, span: slice) -> Stretch:
        arrays: tuple[Any, ...] = self
        return Stretch(*(array[span] for array in arrays))


class Finding(NamedTuple):
    evidence: Evidence
    axes: list[int]


class Explainer:
    def __init__(self, detector: Detector) -> None:
        self._detector, self._space = detector, detector.space
        self._centres, self._scales = detector.space.units

    def at_onset(self, measured: Measured, episode: int) -> tuple[list[Evidence], list[Precedent], Deviation]:
        """Each signal speaks of the rows from the onset to where it had gained most."""
        onset, (start, end) = int(measured.onsets[episode]), measured.rows.bounds[episode : episode + 2].tolist()
        levels = measured.levels(measured.ahead[onset : onset + 1])[0]
        statistics, stuck_axis = measured.leading(measured.ahead[onset])
        ends = (onset + 1 + measured.gains[onset:end, statistics].cumsum(axis=0).argmax(axis=0)).tolist()
        findings = self.findings(levels, [Stretch.of(measured, slice(onset, own)) for own in ends], stuck_axis)
        timing = self.timing(float(measured.rows.times[end - 1]), ended=True)
        evidence = sorted([finding.evidence for finding in findings] + timing, key=lambda found: -found.weight)
        if findings and findings[0].evidence.weight > _USUAL_LEVEL:
            # Running late follows from what went wrong, so it comes second however large it is.
            evidence.sort(key=lambda found: found is not findings[0].evidence)
        whole = Stretch.of(measured, slice(start, end))
        plotted = list(dict.fromkeys(axis for finding in findings for axis in finding.axes))
        errors = np.abs(whole.values - whole.expected) / whole.spreads * whole.seen
        plotted = plotted[:_MOST_PLOTTED] or np.argsort(-errors.mean(axis=0))[:_MOST_NAMED].tolist()
        last = ends[int(levels.argmax())] - 1 if findings else end - 1
        deviation = self._plots(whole, plotted, onset - start, last - start)
        return evidence, self._precedents(whole, onset - start), deviation

    def findings(self, levels: Reals, stretches: list[Stretch], stuck_axis: int) -> list[Finding]:
        """For the strongest signals, given the level and the rows of each."""
        signals, told = signals_of(self._space.groups), set()
        found: list[Finding] = []
        for number in np.argsort(-levels, kind="stable").tolist():
            level, signal = float(levels[number]), signals[number]
            if level <= 0 or (found and level < min(_USUAL_LEVEL, _WORTH_A_MENTION * levels.max())):
                break
            # Signals that would say the same thing say it once.
            topic = "still" if signal.kind in ("still", "stuck") else signal.group
            if topic in told or not (finding := self._finding(signal, stretches[number], stuck_axis)):
                continue
            told.add(topic)
            finding.evidence.weight, finding.evidence.specific = level, level > _USUAL_LEVEL
            found.append(finding)
        return found[:_MOST_SIGNALS]

    def timing(self, time: float, *, ended: bool) -> list[Evidence]:
        durations = self._detector.usual.durations
        late, early = float(durations.lateness(np.array(time))), float(durations.earliness(np.array(time)))
        if late > _USUAL_LEVEL:
            verb, longest = "lasted" if ended else "has lasted", self._duration(durations.long)
            reason = f"It {verb} {self._duration(time)}, and nine in ten successes end within {longest}."
            return [Evidence("duration", "runs longer than successes do", reason, late)]
        if ended and early > _USUAL_LEVEL:
            shortest = self._duration(durations.short)
            reason = f"It ended after {self._duration(time)}, and nine in ten successes last {shortest} or more."
            return [Evidence("duration", "ends sooner than successes do", reason, early)]
        return []

    def _finding(self, signal: Signal, stretch: Stretch, stuck_axis: int) -> Finding | None:
        axes = np.arange(len(self._scales))[self._space.groups[signal.group] if signal.group else slice(None)]
        if signal.kind == "distance":
            return self._far(stretch)
        if signal.kind in ("still", "stuck"):
            return self._still(stretch, axes if signal.group else axes[[stuck_axis]], signal)
        return self._off_forecast(stretch, axes, signal)

    def _off_forecast(self, stretch: Stretch, axes: Ints, signal: Signal) -> Finding | None:
        misses = stretch.values - stretch.expected
        signed, size = _mean(misses, stretch.seen), _mean(np.abs(misses), stretch.seen)
        spreads = _mean(stretch.spreads, stretch.seen)
        ratios = (np.abs(signed) if signal.kind == "drift" else size) / np.where(spreads > 0, spreads, np.inf)
        named, sides = _strongest(ratios, axes), []
        clauses: list[str] = []
        for axis in named:
            is_one_sided = abs(signed[axis]) >= _ONE_SIDED * size[axis]
            sides.append(("above" if signed[axis] > 0 else "below") if is_one_sided else "off")
            miss = abs(signed[axis]) if is_one_sided else size[axis]
            amount, multiple = _number(miss * self._scales[axis]), _number(miss / spreads[axis], 2)
            measure = f"{multiple} spreads" if clauses else f"{multiple} times the spread expected there"
            clauses.append(f"{self._name(axis)} was {amount} {sides[-1]} its forecast ({measure})")
        if not named:
            return None
        pattern = f"{self._name(named[0])} is {sides[0]} its forecast"
        reason, sizes = f"{self._when(stretch)} {_joined(clauses)}.", (np.abs(misses) * stretch.seen)[:, named[0]]
        if sizes.max() > _A_JOLT * size[named[0]]:
            worst = _number(sizes.max() * self._scales[named[0]])
            reason += f" At step {stretch.positions[sizes.argmax()]}, {self._name(named[0])} was off by {worst}."
        return Finding(Evidence(signal.kind, pattern, reason, 0.0), named)

    def _still(self, stretch: Stretch, axes: Ints, signal: Signal) -> Finding | None:
        moves, spreads = (_mean(part, stretch.is_consecutive) for part in (np.abs(stretch.changes), stretch.spreads))
        named = _strongest(np.where(moves < spreads, 1 - moves / np.where(spreads > 0, spreads, 1), 0), axes)
        if not named:
            return None
        clauses = [
            f"{self._name(axis)} changed by {_number(moves[axis] * self._scales[axis])} a step "
            f"(the forecast's spread is {_number(spreads[axis] * self._scales[axis])})"
            for axis in named
        ]
        pattern = f"the {signal.group}s stand still" if signal.group else f"{self._name(named[0])} stands still"
        return Finding(Evidence(signal.kind, pattern, f"{self._when(stretch)} {_joined(clauses)}.", 0.0), named)

    def _far(self, stretch: Stretch) -> Finding | None:
        differences = _mean(np.abs(stretch.values - self._detector.states.values(stretch.nearest)), stretch.seen)
        if not (named := _strongest(differences, np.arange(len(differences)))):
            return None
        clauses = [f"{_number(differences[axis] * self._scales[axis])} in {self._name(axis)}" for axis in named]
        reason = f"{self._when(stretch)} the nearest state of any success differed by {_joined(clauses)}."
        return Finding(Evidence("distance", f"{self._name(named[0])} is where no success was", reason, 0.0), named)

    def _precedents(self, whole: Stretch, onset: int) -> list[Precedent]:
        """The successes that were nearest in the most rows, each at its state that is most like the onset's."""
        states, found = self._detector.states, []
        for owner, _ in Counter(states.owners[whole.nearest].tolist()).most_common(_PRECEDENTS):
            places = np.flatnonzero(states.owners == owner)
            distances = np.square(states.values(places) - whole.values[onset]).mean(axis=1)
            similarity = round(1 / (1 + float(distances.min()) ** 0.5), 3)
            found.append(Precedent(states.ids[owner], int(states.positions[places[distances.argmin()]]), similarity))
        return found

    def _plots(self, whole: Stretch, axes: list[int], first: int, last: int) -> Deviation:
        band, gap = self._detector.band, self._space.gap or 1.0
        channels = []
        for axis in axes:
            values = (self._centres[axis] + self._scales[axis] * whole.values[:, axis]).tolist()
            low, high = (self._centres[axis] + self._scales[axis] * band.edges[:, :, axis]).tolist()
            known = [value if seen else None for value, seen in zip(values, whole.seen[:, axis], strict=True)]
            channels.append(Channel(self._space.names[axis], known, low, high))
        return Deviation(first, last, (whole.times * gap).tolist(), (band.times * gap).tolist(), channels)

    def _name(self, axis: int) -> str:
        return f"`{self._space.names[axis]}`"

    def _when(self, stretch: Stretch) -> str:
        first, last, gap = stretch.positions[0], stretch.positions[-1], self._space.gap
        start = f"step {first} (time {_number(stretch.times[0] * gap, 4)})" if gap else f"step {first}"
        return f"At {start}," if first == last else f"From {start} to step {last}, on average,"

    def _duration(self, time: float) -> str:
        gap = self._space.gap
        return f"{_number(time * gap, 4)} units of time" if gap else f"{_number(time + 1, 4)} steps"


def _mean(values: Reals, usable: Flags) -> Reals:
    """Of each column's usable entries, or zero where it has none."""
    return np.asarray(np.where(usable, values, 0).sum(axis=0, dtype=np.float64) / np.maximum(usable.sum(axis=0), 1))


def _strongest(strengths: Reals, axes: Ints) -> list[int]:
    ranked = axes[np.argsort(-strengths[axes], kind="stable")][:_MOST_NAMED].tolist()
    return [axis for axis in ranked if strengths[axis] > _WORTH_A_MENTION * strengths[ranked[0]]]


def _number(value: float, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):g}"


def _joined(clauses: list[str]) -> str:
    return clauses[0] if len(clauses) == 1 else f"{', '.join(clauses[:-1])} and {clauses[-1]}"
