"""All that the run view shows of a numeric episode: its score and its straying channels, over time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oat._apps.report.shown import line
from oat._data.diagnosis import Deviation, Diagnosis

_STRETCHES = 200
"""A longer episode keeps the lowest and highest point of each line in each of this many stretches."""
_DIGITS = 6


def plots(diagnosis: Diagnosis, deviation: Deviation) -> dict[str, Any]:
    """The lines share one list of steps, so that a cursor can read them all at once."""
    scores = [step.score for step in diagnosis.steps]
    landmarks = {0, len(scores) - 1, diagnosis.suspect.index, deviation.first, deviation.last}
    steps = sorted(landmarks.union(_extremes(scores), *(_extremes(channel.values) for channel in deviation.channels)))
    return {
        "first": deviation.first,
        "last": deviation.last,
        "steps": steps,
        "times": [deviation.times[step] for step in steps],
        "scores": [round(scores[step], 2) for step in steps],
        "bandTimes": deviation.band_times,
        "channels": [
            {
                "name": line(channel.name, 120),
                "values": _rounded([channel.values[step] for step in steps]),
                "low": _rounded(channel.low),
                "high": _rounded(channel.high),
            }
            for channel in deviation.channels
        ],
    }


def _extremes(values: Sequence[float | None]) -> set[int]:
    """Thinning at even intervals would lose a spike, which is what the reader came to see."""
    if len(values) <= 2 * _STRETCHES:
        return set(range(len(values)))
    numbers = np.array(values, np.float64)
    kept: set[int] = set()
    for stretch in np.array_split(np.arange(len(numbers)), _STRETCHES):
        # A stretch with a missing value keeps one, so that the line shows the gap.
        known = stretch[~np.isnan(numbers[stretch])]
        kept.update(np.setdiff1d(stretch, known)[:1].tolist())
        if len(known):
            kept.update((int(known[numbers[known].argmin()]), int(known[numbers[known].argmax()])))
    return kept


def _rounded(values: Sequence[float | None]) -> list[float | None]:
    return [None if value is None else float(f"{value:.{_DIGITS}g}") for value in values]
