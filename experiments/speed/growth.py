"""oat beside itself on larger input: more runs, and longer runs."""

from __future__ import annotations

from collections.abc import Iterator

from experiments.speed import corpus
from experiments.speed.bench import COMPARISON, Bench, Table, compared
from experiments.speed.timing import Usage, usage

_WORKERS = 2
_LONG, _SHORT = 5_000, 500


def many_runs(bench: Bench) -> Iterator[tuple[str, Table]]:
    few, many, model = bench.sized(5_000, 1_000), bench.sized(50_000, 3_000), bench.model("airline")

    def scored(count: int, workers: int = 1) -> Usage:
        output = bench.folder / "scores.jsonl"
        return usage(bench.own.command, "score", model, bench.short_runs(count), "-o", output, "--workers", workers)

    # Start-up is taken off, or it would flatter the larger input.
    start_up = min(bench.start_up(bench.own.command, model) for _ in range(3))
    small, large, shared = scored(few), scored(many), scored(many, _WORKERS)
    large_ms, small_ms = ((used.cpu_seconds - start_up) / count * 1e3 for used, count in ((large, many), (small, few)))
    sizes = f"{many:,} runs against {few:,}"
    rows = [
        compared(f"Peak memory, {sizes}", large.megabytes, small.megabytes, "MB"),
        compared(f"CPU time a run, {sizes}", large_ms, small_ms, "ms"),
        compared(f"{_WORKERS} workers against 1, by the clock", many / shared.seconds, many / large.seconds, "runs/s"),
    ]
    yield "many", Table(COMPARISON, rows)


def long_runs(bench: Bench) -> Iterator[tuple[str, Table]]:
    total = bench.sized(2 * _LONG, _LONG)
    real = sorted(bench.runs("airline"), key=lambda run: not run.success)  # The first one's task has precedents.
    files = [corpus.write(bench.folder / f"{n}.jsonl", corpus.long_runs(real, n, total)) for n in (_LONG, _SHORT)]
    turns = [[bench.file_to_result("airline", file) for file in files] for _ in range(bench.sized(3, 1))]
    long, short = (min(times) / total * 1e6 for times in zip(*turns, strict=True))
    row = compared(f"CPU time a step, runs of {_LONG:,} steps against {_SHORT}", long, short, "µs")
    yield "long", Table(COMPARISON, [row])
