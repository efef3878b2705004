"""oat beside itself on larger input: more runs, longer runs and more successes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from experiments.speed import corpus, sides
from experiments.speed.bench import COMPARISON, Bench, Table, compared, figure
from experiments.speed.timing import OAT, Usage, fresh, seconds, usage
from oat._apps.bulk.workers import cores
from oat._data.readers import read
from oat._features.batch import Batch
from oat._model.storage import load
from oat._precedents.matching import MOST_PRECEDENTS
from oat._precedents.run_vectors import run_vectors
from oat._precedents.search import Index


def many_runs(bench: Bench) -> Iterator[tuple[str, Table]]:
    few, many = bench.sized(10_000, 2_000), bench.sized(100_000, 6_000)

    def scored(count: int, workers: int = 1) -> Usage:
        output = bench.folder / "scores.jsonl"
        return usage(OAT, "score", bench.model("airline"), bench.short_runs(count), "-o", output, "--workers", workers)

    # Start-up is taken off, or it would flatter the larger input.
    start_up = min(scored(1).cpu_seconds for _ in range(2))
    small, large, shared = scored(few), scored(many), scored(many, cores())
    each = [(used.cpu_seconds - start_up) / count * 1e3 for used, count in ((large, many), (small, few))]
    sizes = f"{many:,} runs against {few:,}"
    rows = [
        compared(f"Peak memory, {sizes}", large.megabytes, small.megabytes, "MB", "at most", 1.2),
        compared(f"CPU time a run, {sizes}", each[0], each[1], "ms", "at most", 1.2),
        compared(
            f"{cores()} workers against 1", many / shared.seconds, many / large.seconds, "runs/s", "at least", None
        ),
    ]
    yield "many", Table(COMPARISON, rows)


def long_runs(bench: Bench) -> Iterator[tuple[str, Table]]:
    total, rows = bench.sized(10_000, 5_000), []
    for name in ("airline", "terminal"):
        real = sorted(read(bench.file(name)), key=lambda run: not run.success)  # The first one's task has precedents.
        files = [corpus.write(bench.folder / f"{n}.jsonl", corpus.long_runs(real, n, total)) for n in (5_000, 500)]
        pairs = [
            [fresh(sides.oat_seconds, bench.model(name), file) for file in files] for _ in range(bench.sized(2, 1))
        ]
        long, short = (min(times) / total * 1e3 for times in zip(*pairs, strict=True))
        rows.append(
            compared(f"Time a step, 5,000-step {name} runs against 500-step", long, short, "ms", "at most", 1.5)
        )
    yield "long", Table(COMPARISON, rows)


def many_successes(bench: Bench) -> Iterator[tuple[str, Table]]:
    count, model = bench.sized(100_000, 12_000), bench.folder / "large.oat"
    added = bench.short_runs(1_000, seed=2)
    fitted = usage(OAT, "fit", bench.short_runs(count), "-o", model)
    extended = usage(OAT, "fit", added, "--extend", model, "-o", bench.folder / "extended.oat")
    rows = [
        (what, f"{figure(used.seconds)} s", f"{figure(used.megabytes)} MB", f"{figure(path.stat().st_size / 2**20)} MB")
        for what, used, path in (
            (f"`oat fit` on {count:,} successes", fitted, model),
            ("`oat fit --extend` with 1,000 more", extended, bench.folder / "extended.oat"),
        )
    ]
    yield "corpus", Table(("Command", "Time", "Peak memory", "Model"), rows)
    yield "recall", _recall(model, bench.short_runs(bench.sized(300, 100), seed=1))


def _recall(model: Path, unseen: Path) -> Table:
    scorer = load(model)
    library, batch = scorer.parts.library, Batch(read(unseen), {})
    queries = run_vectors(batch, scorer.space.embed(batch), library.rarity)
    found, rows = {}, []
    for name, index in (
        ("Exact", Index(library.rows.run_vectors, library.centroids[:0])),
        ("Approximate", library.index),
    ):
        results: list[tuple[np.ndarray, np.ndarray]] = []
        spent = seconds(partial(results.extend, index.nearest(queries, MOST_PRECEDENTS)))
        found[name] = [near for near, _ in results]
        recalls = (
            np.mean(
                [np.isin(exact[:k], near[:k]).mean() for exact, near in zip(found["Exact"], found[name], strict=True)]
            )
            for k in (1, MOST_PRECEDENTS)
        )
        rows.append((name, f"{figure(spent / len(queries) * 1e3)} ms", *(f"{recall:.3f}" for recall in recalls)))
    return Table((f"Search in {len(library):,} successes", "Time a run", "Recall@1", f"Recall@{MOST_PRECEDENTS}"), rows)
