"""Which patterns changed since an earlier report by more than chance would explain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import mode

import numpy as np
from msgspec.structs import replace

from oat._apps.report.earlier import fault_titled, shared_cause
from oat._apps.report.listing import Entry
from oat._apps.report.patterns import NO_EVIDENCE, Pattern, Trend, ungrouped
from oat._apps.report.summary import Summary
from oat._arrays import Flags, Ints

_FALSE_ALARMS = 0.05
"""The highest chance that two batches of an unchanged agent show any trend."""
_LEAST_RATIO = 1.2
"""In large batches even a slight change is significant, but not worth reporting."""


def add_trends(now: Summary, before: Summary, entries: Sequence[Entry]) -> list[Pattern]:
    """Fill in each pattern's trend and shares, and the patterns that are gone. Returns those that match none."""
    current = now.patterns + now.ignored
    earlier = {pattern.id: pattern for pattern in ungrouped(before.patterns + before.ignored)}
    unmatched: list[Pattern] = []
    if before.is_by_tool:
        earlier, unmatched = _as_causes(earlier.values(), now, entries)
        # That release had no check for the other causes, so their absence from its report says nothing.
        current = [pattern for pattern in current if pattern.id in earlier]
    present = {pattern.id for pattern in current}
    absent = [old for key, old in earlier.items() if key not in present]
    now.baseline_runs, now.gone = before.runs, list(map(_gone, absent))
    # Unflagged failures can be told only where runs are graded, so they count only if both batches are.
    now.trends_of_flagged_only = not (now.graded == now.runs and before.graded == before.runs)

    def count(pattern: Pattern | None) -> int:
        return pattern.runs - pattern.unflagged_runs * now.trends_of_flagged_only if pattern else 0

    patterns = current + now.gone
    counts = np.array([count(pattern) for pattern in patterns], np.int64)
    old_counts = np.array([count(earlier.get(pattern.id)) for pattern in patterns], np.int64)
    changed = _significant(counts, now.runs, old_counts, before.runs)
    for pattern, new, old, is_changed in zip(patterns, counts.tolist(), old_counts.tolist(), changed, strict=True):
        share, old_share = new / now.runs, old / before.runs
        pattern.baseline_runs = earlier[pattern.id].runs if pattern.id in earlier else 0
        pattern.share, pattern.baseline_share = share, old_share
        pattern.trend = _direction(share, old_share) if is_changed else "steady"
    now.gone += map(_gone, unmatched)
    return unmatched


def _gone(old: Pattern) -> Pattern:
    return Pattern(id=old.id, title=old.title, signal=old.signal, runs=0, steps=0, baseline_runs=old.runs)


def _as_causes(
    by_tool: Iterable[Pattern], now: Summary, entries: Sequence[Entry]
) -> tuple[dict[str, Pattern], list[Pattern]]:
    """An earlier release's patterns, merged under today's ids by id, wording or runs; and those that match none."""
    by_id = {entry.row.id: entry for entry in entries}
    causes = [entry.reasons[0] for entry in entries if entry.reasons and entry.is_suspected]
    shown = {pattern.id for pattern in now.patterns}
    present = shown | {pattern.id for pattern in now.ignored}
    merged: dict[str, list[Pattern]] = defaultdict(list)
    unmatched = []
    for old in by_tool:
        fault = fault_titled(old.title)
        alike = [cause for cause in causes if fault and cause.signal in fault.signals]
        # Another tool's fault counts with the pattern, and not with a part of it that is ignored.
        alike = [c for c in alike if fault and fault.covers(c)] or [c for c in alike if c.pattern in shown]
        if old.id in present:
            merged[old.id].append(old)
        elif alike:
            merged[mode(cause.pattern for cause in alike)].append(old)
        elif (cause := shared_cause(old.run_ids, by_id)) and cause.pattern in present:
            merged[cause.pattern].append(old)
        elif fault or old.signal == NO_EVIDENCE:
            merged[old.id].append(old)
        else:
            unmatched.append(old)
    return {key: _merged(olds) for key, olds in merged.items()}, unmatched


def _merged(olds: list[Pattern]) -> Pattern:
    """A flagged run could be in several of them, and counts once."""
    runs = max(len({run for old in olds for run in old.run_ids}), *(old.runs for old in olds))
    return replace(olds[0], runs=runs, unflagged_runs=min(runs, sum(old.unflagged_runs for old in olds)))


def _significant(counts: Ints, runs: int, old_counts: Ints, old_runs: int) -> Flags:
    """Fisher's exact test for each pattern, with the Benjamini-Hochberg correction for their number."""
    from scipy.stats import false_discovery_control, hypergeom

    pooled = counts + old_counts
    chance = hypergeom(runs + old_runs, pooled, runs)
    p_values = np.minimum(1, 2 * np.minimum(chance.cdf(counts), chance.sf(counts - 1)))
    # A pattern too rare to be significant, however its runs fell, need not make the correction stricter.
    extremes = np.minimum(pooled, runs), np.maximum(pooled - old_runs, 0)
    testable = 2 * np.minimum(*map(chance.pmf, extremes)) <= _FALSE_ALARMS
    significant = np.zeros(len(counts), np.bool_)
    if testable.any():
        significant[testable] = false_discovery_control(p_values[testable]) <= _FALSE_ALARMS
    return significant


def _direction(share: float, old_share: float) -> Trend:
    if not old_share:
        return "new"
    if 1 / _LEAST_RATIO < share / old_share < _LEAST_RATIO:
        return "steady"
    return "growing" if share > old_share else "shrinking"
