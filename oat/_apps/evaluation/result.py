"""What evaluation gives, and its tables."""

from __future__ import annotations

from typing import Any

import msgspec

from oat._apps.evaluation.bootstrap import Estimate
from oat._apps.evaluation.sheet import OF_RUNS, OF_STEPS
from oat._io.text import counted

MODEL = "oat"


class Evaluation(msgspec.Struct, kw_only=True, frozen=True):
    """A model's figures on graded runs, beside the simple rules. `print` it for tables."""

    model: str
    alpha: float
    successes: int
    failures: int
    labelled: int
    """Runs with step labels."""
    figures: dict[str, dict[str, Estimate]]
    """By method ("oat", or a rule) and measure. A measure that does not apply is absent."""
    best_rules: dict[str, str]
    """By measure."""
    gains: dict[str, Estimate]
    """By measure: the model's figure less the best rule's, with a paired interval."""
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """What `oat evaluate --json` writes."""
        built: dict[str, Any] = msgspec.to_builtins(self)
        return built

    def __str__(self) -> str:
        graded = f"{counted(self.failures, 'failure')} and {counted(self.successes, 'success')}"
        tables = [
            self._table(f"Which step went wrong? {counted(self.labelled, 'run')} with step labels", OF_STEPS),
            self._table(f"Which runs failed? {graded}", OF_RUNS),
        ]
        key = f"Brackets hold 95% intervals. Flags are at alpha {self.alpha:g}. See `oat evaluate --help`."
        return "\n\n".join([*filter(None, tables), key])

    def _table(self, title: str, measures: tuple[str, ...]) -> str:
        shown = [measure for measure in measures if measure in self.figures[MODEL]]
        rules = [name for name, own in self.figures.items() if name != MODEL and own.keys() & shown]
        rows = [["", MODEL, *rules, "gain over best rule" if rules else ""]]
        for measure in shown:
            rivals = [self.figures[rule].get(measure) for rule in rules]
            gain = f"{self.gains[measure]:+.2f}" if measure in self.gains else ""
            cells = [f"{rival.value:.2f}" if rival else "-" for rival in rivals]
            rows.append([measure, f"{self.figures[MODEL][measure]:.2f}", *cells, gain])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([title, *lines]) if shown else ""
