"""python -m experiments.tune --data FOLDER: rewrite the shipped weights, and their tables in docs/method.md."""

from __future__ import annotations

import argparse
from pathlib import Path

from experiments.cache import ROOT
from experiments.tables import write_table
from experiments.tune.figures import COLUMNS, figures
from experiments.tune.fitting import run_weights, step_weights
from experiments.tune.terms import TERMS, collect

_SETTINGS = {
    "retail": ["new"],
    "airline": ["new", "known", "known-no-ids"],
    "hotpot": ["new", "known"],
    "whowhen": ["foreign"],
    "terminal": ["new", "known"],
}
_PAGE = ROOT / "docs" / "method.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    folder = parser.parse_args().data
    cases = {f"{name}:{way}": collect(name, way, folder) for name, ways in _SETTINGS.items() for way in ways}
    shipped = step_weights(cases), run_weights(cases)
    pairs = list(zip(TERMS, *shipped, strict=True))
    lines = ",\n".join(f'  "{term}": [{step:g}, {run:g}]' for term, step, run in pairs)
    (ROOT / "oat" / "_signals" / "weights.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")

    rows = []
    for name, ways in _SETTINGS.items():
        others = {setting: own for setting, own in cases.items() if not setting.startswith(name)}
        left_out = step_weights(others), run_weights(others)
        for setting in (f"{name}:{way}" for way in ways):
            both = zip(figures(cases[setting], *shipped), figures(cases[setting], *left_out), strict=True)
            rows.append([f"`{setting}`", *(f"{a:.2f} / {b:.2f}" if a == a else None for a, b in both)])
    write_table(_PAGE, "left-out", ["Set", *(f"`{column}`" for column in COLUMNS)], rows)


if __name__ == "__main__":
    main()
