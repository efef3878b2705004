"""A simulated shop agent, for the demo and the tests. Its runs say nothing about accuracy on real agents."""

from __future__ import annotations

import itertools
import random
from typing import Any

from oat._apps.demo.agent import FAULTS, play
from oat._apps.demo.episode import Episode
from oat._apps.demo.shop import tool_definitions
from oat._apps.demo.tasks import Task, make_task

__all__ = ["FAULTS", "simulate"]


def simulate(successes: int, failures: int, seed: int = 0, *, tasks: int = 30) -> list[dict[str, Any]]:
    """Plain-input runs on tasks drawn at random: first those of a sound agent, then those with one fault each.

    The faults take turns, and need at least five tasks. Outcomes come from grading, not from the fault.
    """
    rng = random.Random(seed)
    pool = [make_task(number) for number in range(tasks)]
    faults = itertools.chain(itertools.repeat(None, successes), itertools.islice(itertools.cycle(FAULTS), failures))
    runs = []
    for number, fault in enumerate(faults):
        suitable = pool if fault is None else [task for task in pool if task.kind in FAULTS[fault]]
        runs.append(_run(f"sim{seed}-{number:03}", rng.choice(suitable), fault, rng))
    return runs


def _run(run_id: str, task: Task, fault: str | None, rng: random.Random) -> dict[str, Any]:
    episode = Episode(task, rng)
    play(episode, fault)
    run = {
        "id": run_id,
        "task_id": task.id,
        "success": episode.succeeded(),
        "messages": episode.messages,
        "tools": tool_definitions(),
        "metadata": {"simulated": True},
    }
    if fault is not None:
        run |= {"error_steps": episode.error_steps, "metadata": {"simulated": True, "fault": fault}}
    return run
