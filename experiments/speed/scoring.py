"""Scoring: from file to result beside the peers, a step at a time, and the start of a process."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from experiments.speed import fresh
from experiments.speed.bench import COMPARISON, SETS, Bench, Table, compared, figure
from experiments.speed.timing import OAT, in_new_process

_DETECTORS = "torchcde", "KNN"
_TURNS = 4
_GROUP = 8
_RUNS_A_DAY = 100_000_000
_SECONDS_A_DAY = 86_400


def _in_turns(bench: Bench, *sides: Callable[[], Any]) -> list[tuple[Any, ...]]:
    """Each side's timings. The sides take turns, since a shared machine's speed changes by the minute."""
    turns = [[in_new_process(side) for side in sides] for _ in range(bench.sized(_TURNS, 1))]
    return list(zip(*turns, strict=True))


def beside_peers(bench: Bench) -> Iterator[tuple[str, Table]]:
    from experiments.speed import peers

    rows, days = [], []
    for name in SETS:
        file, model = bench.file(name), bench.model(name)
        sides = [partial(peers.file_to_result, detector, bench.successes(name), file) for detector in _DETECTORS]
        own, *theirs = map(min, _in_turns(bench, partial(fresh.file_to_result, model, file), *sides))
        others = {f"model2vec and {detector}": spent for detector, spent in zip(_DETECTORS, theirs, strict=True)}
        if name == SETS[0]:
            others["MiniLM's embedding alone"] = peers.minilm_seconds(file, bench.sized(12, 2))
        runs, steps = len(bench.runs(name)), bench.steps(name)
        rows += [
            compared(f"{name}, against {peer}", steps / own, steps / spent, "steps/s") for peer, spent in others.items()
        ]
        files_a_day = _RUNS_A_DAY / runs
        needs = (
            own * files_a_day / _SECONDS_A_DAY,
            file.stat().st_size * files_a_day / _SECONDS_A_DAY / 1e6,
            model.with_suffix(".results").stat().st_size * files_a_day / 1e9,
        )
        days.append((name, *map(figure, (steps / runs, runs / own, *needs))))
    yield "scoring", Table(COMPARISON, rows)
    header = "Runs like", "Steps a run", "Runs/s on a core", "Cores", "Input, MB/s", "Results, GB a day"
    yield "day", Table(header, days)


def live(bench: Bench) -> Iterator[tuple[str, Table]]:
    model, file = bench.model("airline"), bench.file("airline")
    stepwise, at_once = _in_turns(bench, partial(fresh.step_by_step, model, file), partial(fresh.in_bulk, model, file))
    before, whole = 1e3 * np.array(min(stepwise, key=np.sum)).T
    bulk = 1e3 * min(at_once) / len(whole)
    times = {"The verdict before a step's calls run": before, "That, and the verdict on its results": whole}
    rows = [
        (what, *(f"{figure(ms)} ms" for ms in (each.mean(), np.quantile(each, 0.99))), f"{figure(each.mean() / bulk)}x")
        for what, each in times.items()
    ]
    header = "For one step", "Mean", "99th percentile", "Mean, over a step in bulk"
    yield "live", Table(header, [("Scoring in bulk", f"{figure(bulk)} ms", None, None), *rows])


def groups(bench: Bench) -> Iterator[tuple[str, Table]]:
    model, file = bench.model("airline"), bench.file("airline")
    sides = _in_turns(bench, partial(fresh.in_groups, model, file, _GROUP), partial(fresh.in_bulk, model, file))
    ranked, bulk = (1e3 * min(times) * _GROUP / len(bench.runs("airline")) for times in sides)
    yield "group", Table(COMPARISON, [compared(f"A group of {_GROUP} runs, against bulk", ranked, bulk, "ms")])


def start(bench: Bench) -> Iterator[tuple[str, Table]]:
    used = bench.start_up(OAT, bench.model("airline"))
    row = "`oat score` on one short run", f"{figure(used.cpu_seconds)} s", f"{figure(used.megabytes)} MB"
    yield "start", Table(("Command", "CPU time", "Peak memory"), [row])
