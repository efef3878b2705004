"""Measure accuracy on tables of graded episodes, and speed on the first, and write both into the docs."""

from __future__ import annotations

import argparse
import math
import tempfile
from pathlib import Path

import oat
from experiments.episodes import accuracy, speed
from experiments.tables import markdown, write_table

_DOCS = Path(__file__).parents[2] / "docs"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.episodes", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="tables with the columns `success` and `wrong`")
    parser.add_argument("--write", action="store_true", help="replace the tables in the docs")
    arguments = parser.parse_args()
    methods: list[str] = []
    rows, timings = [], []
    for path in arguments.files:
        fitted, scored = accuracy.split(oat.read(path))
        model = oat.fit(fitted)
        figures = accuracy.figures(model, fitted, scored)
        methods = list(figures)
        rows.append([f"{path.parent.name}/{path.name.partition('.')[0]}", *map(_cell, figures.values())])
        print(*rows[-1], sep=" | ", flush=True)
        if path == arguments.files[0]:
            with tempfile.TemporaryDirectory() as folder:
                timings = list(speed.timings(model, fitted, scored, Path(folder)))
    for page, header, table in ("accuracy.md", ["Set", *methods], rows), ("speed.md", list(speed.HEADER), timings):
        print(f"\n{markdown(header, table)}")
        if arguments.write:
            write_table(_DOCS / page, "episodes", header, table)


def _cell(figures: list[float]) -> str:
    auroc, *shares = figures
    return " / ".join([f"{auroc:.2f}", *(f"{share:.2f}" for share in shares if not math.isnan(share))])


if __name__ == "__main__":
    main()
