"""The control paths that drive the CDE, as arrays."""

from __future__ import annotations

from typing import NamedTuple

import msgspec
import numpy as np

from oat._arrays import Ints, Vectors, find, require
from oat_kernels import OTHER, table_of

_RESERVED_CLASSES = OTHER + 1
_PATHS_A_GROUP = 32
_LONGEST_TRAINED = 192


class Classes(msgspec.Struct, frozen=True):
    """The choices that the CDE tells apart: the end of the path, a rare choice, and one for each key."""

    keys: Ints
    names: list[str]

    def __post_init__(self) -> None:
        require(self.keys.shape == (len(self.names),), "the kinds and their names")

    def __len__(self) -> int:
        return len(self.keys) + _RESERVED_CLASSES

    def of(self, keys: Ints, fallbacks: Ints) -> Ints:
        """The class of each key, else of its fallback, else OTHER."""
        exact = find(self.keys, keys)
        return np.where(exact >= 0, exact, find(self.keys, fallbacks)) + _RESERVED_CLASSES

    @property
    def table(self) -> Ints:
        """A hash table from each key to its class."""
        return table_of(self.keys, np.arange(_RESERVED_CLASSES, len(self)))


class Paths(NamedTuple):
    """Piecewise linear paths, end to end."""

    starts: Vectors
    """(paths, size): what the first state is made from."""
    classes: Ints
    """(increments,): these enter the path one-hot."""
    increments: Vectors
    """(increments, FLAGS + 2 * size): time and flags, then the action, then the observation."""
    bounds: Ints

    @property
    def size(self) -> int:
        return int(self.starts.shape[1])


def like_lengths(bounds: Ints) -> list[list[int]]:
    """The paths in groups that need little padding."""
    order = np.argsort(np.diff(bounds), kind="stable")
    return [part.tolist() for part in np.array_split(order, -(-len(order) // _PATHS_A_GROUP))]


def trained_span(bounds: Ints, path: int) -> slice:
    """The increments of a path that training sees."""
    start, end = bounds[path : path + 2]
    return slice(start, min(end, start + _LONGEST_TRAINED))
