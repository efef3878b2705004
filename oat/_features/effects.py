"""What the successes show of each kind of call: whether it changes something, and whether it ends a run."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from oat._features.averages import Averages
from oat._features.batch import Batch
from oat._features.kinds import NO_CUE
from oat._features.settings import MOST_WITHOUT_CUE, FeatureSettings

_NEWS = 5
"""A result with this many new words brings news."""


def with_effects(batch: Batch) -> FeatureSettings:
    """The batch's settings, with what it teaches. Where a name gives no cue, a call that brings news only reads."""
    calls = batch.trace.calls
    kinds, worked, cues = calls["kind"], ~calls["failed"], calls["cue"]
    brings_news = Averages.of(kinds[worked], calls["new_words"][worked] >= _NEWS)
    steps = batch.trace.steps
    is_last = Averages.of(
        kinds, np.isin(np.arange(len(steps)), batch.last).repeat(steps["end_call"] - steps["first_call"])
    )
    changes = np.where(cues == NO_CUE, MOST_WITHOUT_CUE * (1 - brings_news.mean(kinds, 0.5)), cues)
    closes = np.clip(2 * is_last.mean(kinds, 0.0, 1) - 0.5, 0, 1)
    names = [action.tool for action in batch.calls]
    return replace(
        batch.features,
        changes=dict(zip(names, changes.round(3).tolist(), strict=True)),
        closes={name: share for name, share in zip(names, closes.round(3).tolist(), strict=True) if share},
    )
