"""The channels of an explained episode, in words, beside the band that most successes lie in."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from oat._arrays import Reals
from oat._data.diagnosis import Channel, Deviation, Diagnosis


def excursions(deviation: Deviation) -> list[str]:
    """For each channel that went astray: when it left the band, and how far it got."""
    phrases = []
    for channel in deviation.channels:
        values, (low, high) = np.array(channel.values, np.float64), _band(deviation, channel)
        outside = np.nan_to_num(np.maximum(low - values, values - high))
        outside[: deviation.first] = 0
        worst = int(outside.argmax())
        if outside[worst] <= 0:
            phrases.append(f"`{channel.name}` was never outside the band of the successes from here on")
            continue
        # A success is outside the band now and then too, so only the stay that holds the worst step counts.
        is_inside = (values >= low) & (values <= high)
        left = max(deviation.first, int(np.flatnonzero(is_inside[:worst]).max(initial=-1)) + 1)
        side = "below" if values[worst] < low[worst] else "above"
        phrases.append(
            f"`{channel.name}` was {side} the band from step {left}, by up to {outside[worst]:.3g}: "
            f"{values[worst]:.4g} at step {worst}, where most successes had {low[worst]:.4g} to {high[worst]:.4g}"
        )
    return phrases


def with_rows_as_text(diagnosis: Diagnosis) -> Diagnosis:
    """The diagnosis with each step's values as its text, for views that show steps. Text runs pass unchanged."""
    deviation = diagnosis.deviation
    if deviation is None:
        return diagnosis
    columns = [[f"time {time:.4g}" for time in deviation.times]]
    for channel in deviation.channels:
        cells = zip(channel.values, *_band(deviation, channel).tolist(), strict=True)
        columns.append([_cell(channel.name, *cell) for cell in cells])
    rows = zip(diagnosis.run.steps, zip(*columns, strict=True), strict=True)
    steps = [replace(step, text="; ".join(cells)) for step, cells in rows]
    return replace(diagnosis, run=replace(diagnosis.run, steps=steps))


def _band(deviation: Deviation, channel: Channel) -> Reals:
    """(2, steps), with NaN once most successes have ended."""
    edges = channel.low, channel.high
    return np.array([np.interp(deviation.times, deviation.band_times, edge, right=np.nan) for edge in edges])


def _cell(name: str, value: float | None, low: float, high: float) -> str:
    band = "" if np.isnan(low) else f" (successes {low:.4g} to {high:.4g})"
    return f"{name} {'missing' if value is None else f'= {value:.4g}'}{band}"
