"""Scores that treat both sides alike.

A model finds the runs that it was fitted on more usual than any others. So the runs of a block, from both sides, are
all scored by one model that has seen none of them, and they all have the same precedents. Leaving one run out at a
time would not do: each run before would have one precedent fewer than the runs after.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

from oat._apps.compare.blocks import Block, entries_in
from oat._apps.compare.sides import Entry, Sides, entries_of
from oat._apps.fitted_runs import FittedRuns
from oat._data.masking import Masker
from oat._errors import OatWarning
from oat._model.fitting import FitOptions, fit_scorer
from oat._model.parts import ModelParts
from oat._model.scorer import Scorer

FEWEST_TO_FIT = 2


class Fold(NamedTuple):
    blocks: list[Block]
    reference: list[Entry]
    """The runs of BEFORE that the blocks' model is fitted on."""


def folds_of(sides: Sides, blocks: Sequence[Block]) -> list[Fold]:
    """Half of a task's runs in BEFORE go to fitting. Tasks with one run are split in two, and fitted on by turns."""
    repeated: list[Block] = []
    if sides.is_paired:
        repeated = [Block(old[len(old) // 2 :], new) for old, new in blocks if len(old) > 1]
        single = [block for block in blocks if len(block.before) == 1]
        groups = [repeated + single] if len(single) <= len(repeated) else [repeated + single[::2], single[1::2]]
    else:
        groups = [[Block(old[half::2], new[half::2]) for old, new in blocks] for half in (0, 1)]
    compared = {entry.row for entry in entries_in(repeated)}
    usable = [entry for entry in entries_of(sides.before) if _may_be_learnt(entry) and entry.row not in compared]
    folds = []
    for group in groups:
        if group := [block for block in group if all(block)]:
            held_out = {entry.row for entry in entries_in(group)}
            folds.append(Fold(group, [entry for entry in usable if entry.row not in held_out]))
    return folds


def _may_be_learnt(entry: Entry) -> bool:
    return entry.success is not False and not entry.has_crashed


def fitted(sides: Sides, fold: Fold, like: Scorer | None, masker: Masker) -> Scorer:
    """Runs with no outcome are learnt from too: the question is whether the runs after are less like them."""
    options = FitOptions(assume_success=True, masker=masker)
    if like is not None and isinstance(like.stored, ModelParts):
        options = FitOptions(assume_success=True, masker=masker, encoder=like.space.encoder, stakes=like.parts.declared)
    with warnings.catch_warnings():  # They speak of a model that the user never sees.
        warnings.simplefilter("ignore", OatWarning)
        return fit_scorer((sides.run(entry.row) for entry in fold.reference), options)


def has_seen(model: Scorer, sides: Sides) -> bool:
    """Whether the model was fitted on runs of either side. A wrong yes costs only the time of a fit."""
    held = FittedRuns(model)
    return any(
        held.may_overlap(sides.run(entry.row) for entry in entries_of(side) if not entry.has_crashed)
        for side in (sides.before, sides.after)
    )
