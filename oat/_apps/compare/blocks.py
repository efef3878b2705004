"""Which runs are compared with which, and whether by their outcomes or by their scores."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import chain, compress
from operator import not_
from statistics import fmean
from typing import NamedTuple

from oat._apps.compare.change import Values
from oat._apps.compare.sides import Entry, Sides, entries_of, graded_share

Unit = list[Entry]
_LEAST_GRADED_SHARE = 0.5


class Block(NamedTuple):
    """Units that could swap sides if nothing had changed: the runs of one task or, with no pairing, whole tasks."""

    before: list[Unit]
    after: list[Unit]

    def values(self, by_row: Mapping[int, float]) -> Values:
        return Values(*([fmean(by_row[entry.row] for entry in unit) for unit in side] for side in self))


def all_blocks(sides: Sides) -> list[Block]:
    if not sides.is_paired:
        return [Block(list(sides.before.values()), list(sides.after.values()))]
    return [Block([[old] for old in sides.before[task]], [[new] for new in sides.after[task]]) for task in sides.shared]


def blocks_of(sides: Sides) -> tuple[list[Block], list[Block]]:
    """The blocks to compare by outcome, and those to compare by score."""
    blocks, entries = all_blocks(sides), (entries_of(sides.before), entries_of(sides.after))
    if sides.is_paired:
        has_any = all(map(_has_outcomes, entries))
        are_graded = [has_any and all(_has_outcomes([*chain(*side)]) for side in block) for block in blocks]
    else:
        are_graded = [all(graded_share(side, 1) >= _LEAST_GRADED_SHARE for side in entries)]
    return list(map(_graded, compress(blocks, are_graded))), list(compress(blocks, map(not_, are_graded)))


def entries_in(blocks: Iterable[Block]) -> list[Entry]:
    return [entry for block in blocks for unit in block.before + block.after for entry in unit]


def _graded(block: Block) -> Block:
    def graded(units: list[Unit]) -> list[Unit]:
        return [kept for unit in units if (kept := [entry for entry in unit if entry.success is not None])]

    return Block(graded(block.before), graded(block.after))


def _has_outcomes(entries: list[Entry]) -> bool:
    """A crash counts as a failure. But if the other runs have no grade, that would make every outcome a failure."""
    return any(entry.grade is not None for entry in entries) or all(entry.has_crashed for entry in entries)
