"""This checkout's `oat` command beside another's, each with models of its own fitting."""

from __future__ import annotations

from experiments.speed.bench import COMPARISON, SETS, Bench, Table, compared
from experiments.speed.timing import OAT, usage


def beside(bench: Bench, other: str) -> Table:
    """The two take turns, so that a change in the machine's load falls on both."""
    commands, rows = (OAT, other), []
    for name in SETS:
        file, models = bench.file(name), [bench.folder / f"{side}.oat" for side in ("own", "other")]
        sides = list(zip(commands, models, strict=True))
        own, theirs = (
            usage(command, "fit", bench.successes(name), "-o", model).cpu_seconds for command, model in sides
        )
        rows.append(compared(f"Fitting {name}, the whole process", own, theirs, "s"))
        # A small set is scored several times over, or it would be lost in the noise of starting up.
        copies = max(1, round(bench.sized(20_000, 0) / bench.steps(name)))
        options = "-o", bench.folder / "scores.jsonl", "--workers", 1
        repeated = bench.folder / "repeated.jsonl"
        repeated.write_bytes(file.read_bytes() * copies)
        turns = [
            [usage(command, "score", model, repeated, *options).cpu_seconds for command, model in sides]
            for _ in range(bench.sized(3, 1))
        ]
        own, theirs = (
            copies * bench.steps(name) / (min(times) - bench.start_up(*side).cpu_seconds)
            for times, side in zip(zip(*turns, strict=True), sides, strict=True)
        )
        rows.append(compared(f"Scoring {name}, less start-up", own, theirs, "steps/s"))
    return Table(COMPARISON, rows)
