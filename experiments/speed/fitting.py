"""Fitting: its time on the public sets, and its memory on very many successes."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from experiments.speed.bench import SETS, Bench, Table, figure
from experiments.speed.timing import OAT, Usage, usage

_FEWEST = 20
_ADDED = 1_000


def public_sets(bench: Bench) -> Iterator[tuple[str, Table]]:
    rows = []
    for name in SETS:
        count = len(bench.successes(name).read_bytes().splitlines())
        rows.append(_row(f"{count} {name} successes", bench.fit(name), bench.model(name)))
    yield "fitting", Table(("`oat fit` on", "CPU time", "Peak memory", "Model"), rows)


def many_successes(bench: Bench) -> Iterator[tuple[str, Table]]:
    small, large, extended = (bench.folder / f"{name}.oat" for name in ("small", "large", "extended"))
    count = bench.sized(bench.most_successes, min(bench.most_successes, 1_000))
    imports = usage(OAT, "fit", bench.short_runs(_FEWEST), "-o", small)
    fitting = usage(OAT, "fit", bench.short_runs(count), "-o", large)
    extending = usage(OAT, "fit", bench.short_runs(_ADDED, seed=2), "--extend", large, "-o", extended)
    over_model = (fitting.megabytes - imports.megabytes) / _megabytes(large)
    rows = [
        (*_row(f"`oat fit` on {_FEWEST} successes", imports, small), None),
        (*_row(f"`oat fit` on {count:,} successes", fitting, large), f"{figure(over_model)}x"),
        (*_row(f"`oat fit --extend` with {_ADDED:,} more", extending, extended), None),
    ]
    header = "Command", "CPU time", "Peak memory", "Model", "Memory beyond the first row's, over the model"
    yield "corpus", Table(header, rows)


def _megabytes(path: Path) -> float:
    return path.stat().st_size / 2**20


def _row(title: str, used: Usage, model: Path) -> tuple[str, ...]:
    return title, f"{figure(used.cpu_seconds)} s", f"{figure(used.megabytes)} MB", f"{figure(_megabytes(model))} MB"
