"""What `diagnose` found, as a report or as lines of scores."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from oat._apps.bulk.job import row_of
from oat._apps.bulk.layouts import layout_for
from oat._apps.diagnose.basis import Outcomes
from oat._apps.report import Arguments, Origin, Report, report_of
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.runs import Skipped
from oat._errors import OatError
from oat._io.kinds import Kind
from oat._io.text import counted
from oat._model.scorer import Scorer

_KINDS = {
    **dict.fromkeys((".html", ".htm"), Kind.REPORT),
    ".json": Kind.PATTERNS,
    **dict.fromkeys((".jsonl", ".ndjson", ".csv", ".parquet"), Kind.SCORES),
}


@dataclass(frozen=True)
class Diagnosed:
    results: list[Diagnosis | Skipped]
    """Explained, and in input order."""
    scorer: Scorer | None
    outcomes: Outcomes
    origin: Origin
    masker: Masker
    caveats: list[str]
    unjudged: int = 0
    """How many runs a judge was asked about, and gave no verdict on."""

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return [result for result in self.results if isinstance(result, Diagnosis)]

    def __str__(self) -> str:
        runs, flagged = counted(len(self.diagnoses), "run"), sum(diagnosis.flagged for diagnosis in self.diagnoses)
        return f"{runs}: {self.outcomes}. {flagged:,} flagged at alpha {self.origin.alpha:g}"

    def report(self, detail_runs: int, arguments: Arguments) -> Report:
        return report_of(
            self.results,
            replace(self.origin, caveats=self.caveats),
            title="oat diagnose",
            detail_runs=detail_runs,
            masks=self.masker.patterns,
            mask_secrets=self.masker.defaults,
            arguments=arguments,
        )

    def write_scores(self, stream: BinaryIO, path: Path | None) -> None:
        layout_for(path).write_rows(stream, (row_of(result, self.masker) for result in self.results))


def kind_named_by(path: str | os.PathLike[str]) -> Kind:
    """What a file's name asks for. Any other name is refused."""
    kind = Kind.SCORES if str(path) == "-" else _KINDS.get(Path(path).suffix.lower())
    if kind is None:
        raise OatError(
            f"cannot tell what to write to {path}. End its name in .html for the report, .json for the patterns, "
            "or .jsonl, .csv or .parquet for the scores."
        )
    return kind
