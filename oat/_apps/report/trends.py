"""Which patterns changed since an earlier report by more than chance would explain."""

from __future__ import annotations

import numpy as np

from oat._apps.report.patterns import NO_EVIDENCE_ID, Pattern, Trend
from oat._apps.report.summary import Summary
from oat._arrays import Flags, Ints

_FALSE_ALARMS = 0.05
"""The most that two batches of an unchanged agent may show any trend at all."""
_LEAST_RATIO = 1.2
"""In large batches a slight change is significant, and still no news."""


def add_trends(now: Summary, before: Summary) -> None:
    """Fill in each pattern's trend and shares, and the patterns that are gone."""
    earlier = {pattern.id: pattern for pattern in before.patterns + before.ignored}
    current = {pattern.id for pattern in now.patterns + now.ignored}
    # The first release, which counted no grades, split the runs with no specific evidence by tool.
    # Those cannot be compared with today's one pattern, and get no trend.
    split = {old.id for old in before.patterns if old.signal in ("stakes", "none") and before.graded is None}
    now.baseline_runs = before.runs
    now.gone = [
        Pattern(id=old.id, title=old.title, signal=old.signal, runs=0, steps=0)
        for old in before.patterns
        if old.id not in current
    ]
    # Unflagged failures can be told only where runs are graded, so they count only if both batches are.
    now.trends_of_flagged_only = not (now.graded == now.runs and before.graded == before.runs)

    def count(pattern: Pattern | None) -> int:
        return pattern.runs - pattern.unflagged_runs * now.trends_of_flagged_only if pattern else 0

    patterns = now.patterns + now.ignored + now.gone
    for pattern in patterns:
        pattern.baseline_runs = earlier[pattern.id].runs if pattern.id in earlier else 0
    if split:
        patterns = [pattern for pattern in patterns if pattern.id not in {*split, NO_EVIDENCE_ID}]
    counts = np.array([count(pattern) for pattern in patterns], np.int64)
    old_counts = np.array([count(earlier.get(pattern.id)) for pattern in patterns], np.int64)
    changed = _significant(counts, now.runs, old_counts, before.runs)
    for pattern, new, old, is_changed in zip(patterns, counts.tolist(), old_counts.tolist(), changed, strict=True):
        share, old_share = new / now.runs, old / before.runs
        pattern.share, pattern.baseline_share = share, old_share
        pattern.trend = _direction(share, old_share) if is_changed else "steady"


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
