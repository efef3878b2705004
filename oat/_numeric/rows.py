"""The rows of a batch of episodes, each with what was known before it. Nothing here depends on a later row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oat._arrays import Flags, Ints, Reals, Vectors
from oat._data.series import Series
from oat._numeric.space import Space, in_order
from oat_kernels import look_back

LONGEST_GAP = 8.0
"""In usual gaps. A forecast reaches this far, and what a pause has beyond it counts as rows that were missed."""
_NEVER_SEEN = 1e4


@dataclass
class History:
    """Where each episode has got to. Making `Rows` brings it up to date."""

    latest: Vectors
    pace: Vectors
    missed: Vectors
    times: Reals
    counts: Ints

    @classmethod
    def at_start(cls, episodes: int, opening: Vectors) -> History:
        """Until a channel has a value, it is taken to have the one that successes open with."""
        latest = np.tile(opening, (episodes, 1))
        missed = np.full_like(latest, _NEVER_SEEN)
        return cls(latest, np.zeros_like(latest), missed, np.zeros(episodes), np.zeros(episodes, np.int64))


class Rows:
    """Arrays are (rows, axes) or (rows,). Times are counted in usual gaps."""

    def __init__(self, episodes: Sequence[Series], space: Space, history: History) -> None:
        lengths = np.array([len(series) for series in episodes], np.int64)
        self.bounds: Ints = np.concatenate([[0], lengths.cumsum()])
        starts = self.bounds[:-1]
        self.episode: Ints = np.repeat(np.arange(len(episodes)), lengths)
        self.position: Ints = np.arange(len(self.episode)) + (history.counts - starts)[self.episode]
        self.times: Reals = np.concatenate(list(map(space.clock, episodes, history.counts.tolist())))
        earlier = np.roll(self.times, 1)
        earlier[starts] = history.times
        gaps = np.clip(self.times - earlier, 0, _NEVER_SEEN).astype(np.float32)[:, None]
        self.gaps: Vectors = np.minimum(gaps, np.float32(LONGEST_GAP))

        given = space.standardised(np.vstack([in_order(series, space) for series in episodes]))
        before = look_back(np.ascontiguousarray(given), self.bounds, history.latest, history.pace, history.missed)
        self.previous: Vectors = before[0]
        self.pace: Vectors = before[1]
        self.missed: Vectors = before[2] + (gaps - self.gaps)
        self.seen: Flags = ~np.isnan(given)
        self.values: Vectors = np.where(self.seen, given, self.previous)
        history.times, history.counts = self.times[self.bounds[1:] - 1], history.counts + lengths

    def __len__(self) -> int:
        return len(self.episode)

    @cached_property
    def is_first(self) -> Flags:
        """(rows, 1)"""
        return np.asarray(self.position == 0)[:, None]

    @cached_property
    def changes(self) -> Vectors:
        return self.values - self.previous

    @cached_property
    def is_consecutive(self) -> Flags:
        """Whether the channel has a value both in this row and in the one before."""
        return np.asarray(self.seen & (self.missed == 0))

    @cached_property
    def completeness(self) -> Reals:
        """The share of the values in each row and in the row before that are there."""
        was_seen = (self.missed == 0) | self.is_first
        return np.asarray((self.seen.mean(axis=1) + was_seen.mean(axis=1)) / 2)
