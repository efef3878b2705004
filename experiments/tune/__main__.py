"""python -m experiments.tune --data FOLDER: rewrite the shipped weights, and their tables in docs/accuracy.md."""

from __future__ import annotations

import argparse
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from experiments.cache import ROOT
from experiments.protocols import PROTOCOLS
from experiments.tables import write_table
from experiments.tune.figures import COLUMNS, figures
from experiments.tune.fitting import Setting, Weights, tuned
from experiments.tune.terms import TERMS, Cases, collect
from oat._apps.evaluation.measures import mean

_PAGE = ROOT / "docs" / "accuracy.md"
_SETTINGS = [(name, protocol) for protocol in ("new", "known", "foreign") for name in PROTOCOLS[protocol]]
_ROOT_CAUSES = [("retail", "new"), ("airline", "new"), ("hotpot", "new"), ("whowhen", "foreign")]
_ABLATED = {
    "Nothing": (),
    "The CDE": ("choice.", "content.", "ending.stop"),
    "Analogy": ("analogy.",),
    "The CDE and analogy": ("choice.", "content.", "ending.stop", "analogy."),
    "Precedent and omission": ("precedent.", "omission."),
    "Outcome and work": ("outcome.", "work."),
    "Stakes": ("stakes.",),
    "Grounding, repetition, tool errors and trouble": ("grounding.", "repetition.", "tool_error.", "trouble."),
}
Figures = dict[Setting, dict[str, float]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--jobs", type=int, default=1, help="how many sets to work on at once")
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        settings = dict(
            zip(_SETTINGS, pool.map(collect, *zip(*_SETTINGS, strict=True), repeat(arguments.data)), strict=True)
        )
    shipped = tuned(settings)
    _save(shipped)
    in_sample = {setting: figures(cases, setting[1], shipped) for setting, cases in settings.items()}
    write_table(
        _PAGE, "left-out", ["Set", *(f"`{column}`" for column in COLUMNS)], _compared(_left_out(settings), in_sample)
    )
    write_table(_PAGE, "ablation", ["Without", "`new` AUROC", "`known` AUROC", "`root@1`"], _ablation(settings))
    header = [
        "Set",
        "Likeliest step: predicted",
        "Likeliest step: observed",
        "Steps under 1%: predicted",
        "Steps under 1%: observed",
    ]
    rows = (
        [name, *(f"{share:.1%}" for share in settings[name, "new"].choices.mean(axis=0))] for name in PROTOCOLS["new"]
    )
    write_table(_PAGE, "chances", header, rows)


def _save(weights: Weights) -> None:
    lines = (
        f'  "{term}": [{step:g}, {new:g}, {known:g}]' for term, step, new, known in zip(TERMS, *weights, strict=True)
    )
    (ROOT / "oat" / "_signals" / "weights.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _left_out(settings: Mapping[Setting, Cases], without: Collection[str] = ()) -> Figures:
    """Each setting's figures under weights that were tuned without its set."""
    names = {name for name, _ in settings}
    weights = {
        name: tuned({own: cases for own, cases in settings.items() if own[0] != name}, without) for name in names
    }
    return {(name, protocol): figures(cases, protocol, weights[name]) for (name, protocol), cases in settings.items()}


def _means(found: Figures) -> list[float]:
    of_runs = (
        mean([found[name, protocol]["run_auroc"] for name in PROTOCOLS[protocol]]) for protocol in ("new", "known")
    )
    return [*of_runs, mean([found[setting]["root@1"] for setting in _ROOT_CAUSES])]


def _compared(left_out: Figures, in_sample: Figures) -> Iterator[list[object]]:
    for (name, protocol), own in left_out.items():
        pairs = ((own[column], in_sample[name, protocol][column]) for column in COLUMNS)
        yield [
            f"`{name}:{protocol}`",
            *(f"**{out:.2f}** ({shipped:.2f})" if out == out else None for out, shipped in pairs),
        ]
    new, known, root = (
        f"**{out:.3f}** ({shipped:.3f})" for out, shipped in zip(_means(left_out), _means(in_sample), strict=True)
    )
    yield ["Mean, `new`", new, None, None, None]
    yield ["Mean, `known`", known, None, None, None]
    yield ["Mean of retail, airline and hotpot (`new`) and whowhen", None, None, root, None]


def _ablation(settings: Mapping[Setting, Cases]) -> Iterator[list[object]]:
    for name, prefixes in _ABLATED.items():
        found = _left_out(settings, [term for term in TERMS if term.startswith(prefixes)])
        yield [name, *(f"{figure:.3f}" for figure in _means(found))]


if __name__ == "__main__":
    main()
