"""The work done on each shard: from undecoded input to encoded results."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from oat._apps.bulk.layouts import Layout, Row
from oat._apps.bulk.shards import Shard
from oat._data.diagnosis import Diagnosis, score_line
from oat._data.masking import Masker
from oat._data.readers import ReadOptions, Tally
from oat._data.runs import Run, Skipped
from oat._model.drift import remarks_on
from oat._model.scorer import DEFAULT_ALPHA, Scorer


@dataclass
class Scored:
    """The results of one shard, and what the summary needs of them."""

    data: bytes
    tally: Tally
    distances: list[float]
    """One for each run that was scored."""
    flagged: int
    size: int
    checksum: int
    """Of the shard's input."""
    remarks: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Job:
    scorer: Scorer
    layout: Layout
    alpha: float = DEFAULT_ALPHA
    explain: bool = False
    masker: Masker = field(default_factory=Masker)
    options: ReadOptions = field(default_factory=ReadOptions)

    def __call__(self, shard: Shard) -> Scored:
        items, tally = shard.decoded(self.options)
        results = self.results(items)
        diagnoses = [result for result in results if isinstance(result, Diagnosis)]
        return Scored(
            self.layout.encode([self.row(result) for result in results]),
            tally,
            [diagnosis.distance for diagnosis in diagnoses],
            sum(diagnosis.flagged for diagnosis in diagnoses),
            shard.size,
            shard.checksum(),
            remarks_on(diagnoses),
        )

    def results(self, items: Iterable[Run | Skipped]) -> list[Diagnosis | Skipped]:
        return list(self.scorer.stream(items, self.alpha, self.explain))

    def row(self, result: Diagnosis | Skipped) -> Row:
        return row_of(result, self.masker)


def row_of(result: Diagnosis | Skipped, masker: Masker) -> Row:
    if isinstance(result, Skipped):
        return {"id": result.id, "error": masker.text(result.error)}
    return score_line(result, masker)
