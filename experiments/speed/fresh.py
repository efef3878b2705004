"""oat's side of each timing. Each is run in a new process, where no cache has seen its input."""

from __future__ import annotations

import time
import warnings
from pathlib import Path

from msgspec.structs import replace

import oat
from experiments.replay import messages_of, started_monitor
from experiments.speed.timing import cpu_seconds
from oat._apps.demo import simulate
from oat._io.jsonout import json_lines


def _warmed_up(path: Path) -> oat.Model:
    """The model, with its kernels loaded by runs of another agent."""
    warnings.simplefilter("ignore", oat.OatWarning)
    model = oat.load(path)
    run = model.score(simulate(2, 0))[0].run
    started_monitor(model, run).add(*messages_of(run.steps[0]))
    return model


def file_to_result(model_path: Path, file: Path) -> float:
    model = _warmed_up(model_path)

    def score() -> None:
        rows = (result.to_dict() for result in model.stream(file) if isinstance(result, oat.Diagnosis))
        model_path.with_suffix(".results").write_bytes(json_lines(rows))

    return cpu_seconds(score)


def in_bulk(model_path: Path, file: Path) -> float:
    """For runs that have been read already."""
    model, runs = _warmed_up(model_path), oat.read(file)
    return cpu_seconds(lambda: model.score(runs))


def in_groups(model_path: Path, file: Path, size: int) -> float:
    """The runs are put in order of task and cut into groups, each of which counts as one task."""
    model, runs = _warmed_up(model_path), sorted(oat.read(file), key=lambda run: run.task_id or "")
    groups = [
        [replace(run, task_id=runs[first].task_id, success=None) for run in runs[first : first + size]]
        for first in range(0, len(runs), size)
    ]
    oat.rank(simulate(2, 0, tasks=1), model)
    return cpu_seconds(lambda: [oat.rank(group, model) for group in groups])


def step_by_step(model_path: Path, file: Path) -> list[tuple[float, float]]:
    """For each step, the seconds for the verdict before its calls run, and for that and the one after."""
    model, times = _warmed_up(model_path), []
    for run in oat.read(file):
        monitor = started_monitor(model, run)
        for turn, *answers in map(messages_of, run.steps):
            start = time.process_time()
            monitor.add(turn)
            proposed = time.process_time()
            monitor.add(*answers)
            times.append((proposed - start, time.process_time() - start))
    return times
