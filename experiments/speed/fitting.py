"""Fitting: its time on the public sets, and its memory on very many successes."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

from experiments.speed.bench import SETS, Bench, Table, figure
from experiments.speed.timing import OAT, Usage, usage

_IMPORTS = "import faiss, oat._cli, oat._dynamics.training"
_ADDED = 1_000


def public_sets(bench: Bench) -> Iterator[tuple[str, Table]]:
    rows = []
    for name in SETS:
        count = len(bench.successes(name).read_bytes().splitlines())
        rows.append(_row(f"{count} {name} successes", bench.fit(name), bench.model(name)))
    yield "fitting", Table(("`oat fit` on", "CPU time", "Peak memory", "Model"), rows)


def many_successes(bench: Bench) -> Iterator[tuple[str, Table]]:
    large, extended = bench.folder / "large.oat", bench.folder / "extended.oat"
    count = bench.sized(bench.most_successes, min(bench.most_successes, 1_000))
    imports = usage(sys.executable, "-c", _IMPORTS)
    fitting = usage(OAT, "fit", bench.short_runs(count), "-o", large)
    extending = usage(OAT, "fit", bench.short_runs(_ADDED, seed=2), "--extend", large, "-o", extended)

    def measured(title: str, used: Usage, model: Path) -> tuple[str, ...]:
        return *_row(title, used, model), f"{figure((used.megabytes - imports.megabytes) / _megabytes(model))}x"

    rows = [
        ("The imports alone", f"{figure(imports.cpu_seconds)} s", f"{figure(imports.megabytes)} MB", None, None),
        measured(f"`oat fit` on {count:,} successes", fitting, large),
        measured(f"`oat fit --extend` with {_ADDED:,} more", extending, extended),
    ]
    header = "Command", "CPU time", "Peak memory", "Model", "Memory beyond the imports, over the model"
    yield "corpus", Table(header, rows)


def _megabytes(path: Path) -> float:
    return path.stat().st_size / 2**20


def _row(title: str, used: Usage, model: Path) -> tuple[str, ...]:
    return title, f"{figure(used.cpu_seconds)} s", f"{figure(used.megabytes)} MB", f"{figure(_megabytes(model))} MB"
