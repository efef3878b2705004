"""A simulated drone that flies to a target, for the numeric demo and the tests. It says nothing about real robots."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

FAULTS = ("weak_motor", "side_wind", "stuck_sensor", "frozen_policy")
CHANNELS = (
    *(f"observation.{name}" for name in ("x", "height", "x_speed", "climb", "target_x", "target_height")),
    *(f"action.{name}" for name in ("push", "lift")),
)
_TICK, _TICKS = 0.05, 90
_ROWS_KEPT = 0.6
_CELLS_LOST = 0.005
_STIFFNESS, _DAMPING, _DRAG = 2.5, 2.5, 0.3
_SENSOR_NOISE, _POLICY_NOISE = 0.005, 0.08
_HOVER = np.array([0.0, 1.0])
_WIND = np.array([0.5, 0.0])
_WEAKENED = np.array([1.0, 0.6])
_NEAR_ENOUGH = 0.12


def simulate(successes: int, failures: int, seed: int = 0) -> list[dict[str, Any]]:
    """Episodes as dicts of arrays: first those of a sound drone, then those with one fault each, by turns.

    Outcomes come from where the drone ends, and a flight is drawn again until its outcome is the one wanted.
    """
    rng = np.random.default_rng(seed)
    faults = itertools.chain(itertools.repeat(None, successes), itertools.islice(itertools.cycle(FAULTS), failures))
    episodes = []
    for number, fault in enumerate(faults):
        while (episode := _flight(fault, rng))["success"] != (fault is None):
            pass
        episodes.append({"episode": f"sim{seed}-{number:03}", **episode})
    return episodes


def as_csv(episodes: list[dict[str, Any]]) -> str:
    lines = [",".join(["episode", "success", "time", "wrong", *CHANNELS])]
    for episode in episodes:
        for time, wrong, *values in zip(*(episode[name] for name in ("time", "wrong", *CHANNELS)), strict=True):
            cells = ("" if np.isnan(value) else f"{value:.4f}" for value in values)
            lines.append(",".join([episode["episode"], f"{episode['success']:d}", f"{time:.2f}", f"{wrong:d}", *cells]))
    return "\n".join(lines) + "\n"


def _flight(fault: str | None, rng: np.random.Generator) -> dict[str, Any]:
    """The log drops rows and cells at random, so time is irregular and some values are missing."""
    place, speed, target = rng.uniform(0, 0.2, 2), np.zeros(2), rng.uniform(1, 2, 2)
    onset, rows = rng.integers(12, 45), []
    sensed, action = place, _HOVER
    for tick in range(_TICKS):
        broken = fault if tick >= onset else None
        reading = place + rng.normal(0, _SENSOR_NOISE, 2)
        sensed = np.array([sensed[0] if broken == "stuck_sensor" else reading[0], reading[1]])
        sensed_speed = speed + rng.normal(0, _SENSOR_NOISE, 2)
        if broken != "frozen_policy":
            action = _HOVER + _STIFFNESS * (target - sensed) - _DAMPING * sensed_speed + rng.normal(0, _POLICY_NOISE, 2)
        if tick == 0 or rng.random() < _ROWS_KEPT:
            rows.append([tick * _TICK, broken is not None, *sensed, *sensed_speed, *target, *action])
        thrust = action * _WEAKENED if broken == "weak_motor" else action
        speed = speed + _TICK * (thrust - _HOVER - _DRAG * speed + _WIND * (broken == "side_wind"))
        place = place + _TICK * speed
    times, wrong, *channels = np.array(rows).T
    logged = (np.where(rng.random(len(times)) < _CELLS_LOST, np.nan, values) for values in channels)
    return {
        "success": bool(np.linalg.norm(place - target) < _NEAR_ENOUGH),
        "time": times,
        "wrong": wrong.astype(bool).tolist(),
        **dict(zip(CHANNELS, logged, strict=True)),
        "metadata": {"simulated": True, "fault": fault},
    }
