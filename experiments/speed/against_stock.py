"""oat beside the stock stack: scoring, the CDE alone, starting up and fitting."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

from experiments.speed import corpus, sides, stock
from experiments.speed.bench import COMPARISON, Bench, Table, compared, figure
from experiments.speed.timing import OAT, fresh, seconds, usage
from oat._data.readers import read, stream
from oat._features.batch import Batch
from oat._features.space import texts_of
from oat._model.fitting import fit_scorer
from oat._model.storage import load
from oat_kernels import integrate

_STOCK_TARGETS = {"airline": 120, "terminal": 75}
_RUNS_A_DAY = 100_000_000


def scoring(bench: Bench) -> Iterator[tuple[str, Table]]:
    rows, days = [], []
    for name, target in _STOCK_TARGETS.items():
        file, model, runs = bench.file(name), bench.model(name), bench.runs(name)
        batch = Batch(runs, {})
        texts, steps = texts_of(batch), len(batch)
        tokenizer = stock.minilm().tokenizer.backend_tokenizer.to_str()
        # In turns, so that a change in the machine's load falls on both.
        pairs = [
            (fresh(sides.oat_seconds, model, file), fresh(sides.floor_seconds, tokenizer, file, texts))
            for _ in range(bench.sized(2, 1))
        ]
        own, floor = map(min, zip(*pairs, strict=True))
        reading = seconds(partial(read, file))
        embedding, vectors = stock.embedding(texts, bench.sized(24, 2))
        paths = stock.Paths.of(load(model), runs[:: bench.sized(4, 40)], members=1)
        solving = seconds(partial(paths.solved, 1)) * steps / len(paths.classes)
        against = {"MiniLM and torchcde": (solving, target)}
        if name == "airline":
            fitted_steps = sum(len(run.steps) for run in bench.successes(name))
            against["MiniLM and PyOD's KNN"] = (stock.knn_seconds(vectors, fitted_steps, steps), 100)
        for other, (detecting, least) in against.items():
            rate = steps / (reading + embedding + detecting)
            rows.append(compared(f"{name}, against {other}", steps / own, rate, "steps/s", "at least", least))
        rows.append(compared(f"{name}, against only parsing and tokenising", own, floor, "s", "at most", 2.5))
        sizes = file.stat().st_size, model.with_suffix(".results").stat().st_size
        days.append(_day(name, len(runs), steps, own, reading + embedding + solving, sizes))
    yield "scoring", Table(COMPARISON, rows)
    header = (
        "Runs like",
        "Steps a run",
        "Runs/s on a core",
        "Cores",
        "Input, MB/s",
        "Results, GB a day",
        "Stock stack, machines",
    )
    yield "day", Table(header, days)


def _day(name: str, runs: int, steps: int, own: float, other: float, sizes: tuple[int, int]) -> tuple[object, ...]:
    files_a_second = _RUNS_A_DAY / runs / 86_400
    needs = own * files_a_second, sizes[0] * files_a_second / 1e6, sizes[1] * _RUNS_A_DAY / runs / 1e9
    return name, *map(figure, (steps / runs, runs / own, *needs, other * files_a_second))


def kernel(bench: Bench) -> Iterator[tuple[str, Table]]:
    runs = bench.runs("airline")[: bench.sized(200, 20)]
    paths = stock.Paths.of(load(bench.model("airline")), runs)
    ensemble = paths.network.export()
    starts = ensemble.first_states(paths.tasks)
    compiled = partial(integrate, ensemble.field, starts, paths.classes, paths.increments, paths.bounds)
    np.testing.assert_allclose(compiled()[1], paths.solved(len(runs)), atol=1e-3, rtol=1e-3)
    steps = len(paths.classes)
    own = steps / seconds(compiled, 20)
    rows = [
        compared(
            f"Against torchcde, {how}", own, steps / seconds(partial(paths.solved, n), 2), "steps/s", "at least", least
        )
        for how, n, least in (("one run at a time", 1, 100), (f"all {len(runs)} runs as a batch", len(runs), None))
    ]
    yield "kernel", Table(COMPARISON, rows)


def start(bench: Bench) -> Iterator[tuple[str, Table]]:
    file = corpus.write(bench.folder / "one.jsonl", read(bench.file("airline"))[:1])
    commands = (OAT, "score", bench.model("airline"), file), (sys.executable, "-c", "import sentence_transformers")
    pairs = [[usage(*command).seconds for command in commands] for _ in range(bench.sized(3, 1))]
    own, other = map(min, zip(*pairs, strict=True))
    measure = "`oat score` on one run, against importing sentence-transformers"
    yield "start", Table(COMPARISON, [compared(measure, own, other, "s", "at most", 0.25)])


def fitting(bench: Bench) -> Iterator[tuple[str, Table]]:
    count, rows = bench.sized(100, 20), []
    bench.model("airline")  # The first fit in a process also imports torch's optimisers and loads the kernels.
    for name, sets in {"airline and retail": ("airline", "retail"), "terminal": ("terminal",)}.items():
        successes = [run for one in sets for run in bench.successes(one)][:count]
        file = corpus.write(bench.folder / "successes.jsonl", successes)
        own = seconds(partial(fit_scorer, stream(file)))
        other, _ = stock.embedding(texts_of(Batch(successes, {})), bench.sized(12, 2))
        rows.append(
            compared(f"Fitting {count} {name} successes, against MiniLM embedding them", own, other, "s", "at most", 1)
        )
    yield "fitting", Table(COMPARISON, rows)
