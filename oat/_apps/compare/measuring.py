"""One measure of both sides: its verdict, and the tasks that moved."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from oat._apps.compare.blocks import Block, entries_in
from oat._apps.compare.change import Change, Values, can_tell
from oat._apps.compare.result import Measure, MeasureName, Verdict
from oat._apps.compare.sides import Entry

HIGHEST_SCORE = 3.0
"""About the score of a p-value of 0.05. Scores are capped at it, so that a few wild runs cannot decide."""
_WIDEST_USEFUL_MARGIN = 0.25
"""As a share of the measure's range. With a wider interval, finding no change means little."""


class Scale(NamedTuple):
    name: MeasureName
    highest: float
    worsening: int
    """The sign of a change for the worse."""
    level: float
    """Two-sided, so an unchanged agent fails at most half as often."""
    least_move: float
    """What a task must move by to be listed, as a share of the range."""

    def can_tell(self, blocks: Sequence[Block]) -> bool:
        return can_tell(((len(old), len(new)) for old, new in blocks), self.level)


SUCCESS = Scale("success", highest=1.0, worsening=-1, level=0.05, least_move=1e-9)
# A harmless change of habit raises scores a little too, so they are held to a stricter level.
SCORE = Scale("score", highest=HIGHEST_SCORE, worsening=1, level=0.01, least_move=1 / 3)
RULES = Scale("rules", highest=1.0, worsening=1, level=0.01, least_move=1e-9)


class Move(NamedTuple):
    worsening: float
    """As a share of the range; negative where the task got better."""
    scale: Scale
    values: Values
    example: Entry


@dataclass(frozen=True)
class Measured:
    scale: Scale
    blocks: list[Block]
    by_row: dict[int, float]
    """Each run's value, as a share of the range."""

    @classmethod
    def of_outcomes(cls, blocks: list[Block]) -> Measured:
        return cls(SUCCESS, blocks, {entry.row: float(bool(entry.success)) for entry in entries_in(blocks)})

    @classmethod
    def of_scores(cls, blocks: list[Block], scores: dict[int, float]) -> Measured:
        return cls(SCORE, blocks, {row: min(1.0, score / HIGHEST_SCORE) for row, score in scores.items()})

    def measure(self, is_paired: bool) -> Measure:
        scale, blocks = self.scale, self.blocks
        found = Change.of([block.values(self.by_row) for block in blocks], scale.level)
        change = found.after - found.before
        verdict: Verdict = "no significant change"
        if found.p_value <= scale.level and abs(change) > found.margin:
            verdict = "worse" if change * scale.worsening > 0 else "better"
        elif found.margin > _WIDEST_USEFUL_MARGIN:
            verdict = "too few runs"
        return Measure(
            name=scale.name,
            verdict=verdict,
            before=scale.highest * found.before,
            after=scale.highest * found.after,
            change=scale.highest * change,
            low=scale.highest * max(-1, change - found.margin),
            high=scale.highest * min(1, change + found.margin),
            confidence=1 - scale.level,
            p_value=found.p_value,
            tasks=len(blocks) if is_paired else sum(len(old) + len(new) for old, new in blocks),
            runs_before=sum(len(unit) for block in blocks for unit in block.before),
            runs_after=sum(len(unit) for block in blocks for unit in block.after),
        )

    def moves(self) -> Iterator[Move]:
        """The tasks that moved. The blocks must be paired."""
        for block in self.blocks:
            values = block.values(self.by_row)
            change = fmean(values.after) - fmean(values.before)
            if abs(change) >= self.scale.least_move:
                furthest = max(values.after) if change > 0 else min(values.after)
                (example,) = block.after[values.after.index(furthest)]
                yield Move(change * self.scale.worsening, self.scale, values, example)
