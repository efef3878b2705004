"""The numbers of an episode. An episode is a `Run` with a step for each row, and a `Series` beside the steps."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from oat._arrays import Reals

_NUMBER = "<f8"
_NUMBER_BYTES = 8


class Series(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """The arrays are held as bytes, so that an episode can be compared, stored and sent like any other run."""

    observations: list[str]
    actions: list[str]
    packed_values: bytes
    packed_times: bytes = b""
    origin: str = ""
    """The file and the row that the episode starts at, for messages."""
    labels: dict[str, str] = {}
    """What the data set calls a channel, where its name is only a number."""

    def __post_init__(self) -> None:
        row_bytes = _NUMBER_BYTES * len(self.channels)
        if not self.observations or len(set(self.channels)) < len(self.channels):
            raise ValueError("an episode needs observations, and a name of its own for each channel")
        if len(self.packed_values) % row_bytes or len(self.packed_times) not in (0, _NUMBER_BYTES * len(self)):
            raise ValueError("the values and times of an episode do not make whole rows")

    def __repr__(self) -> str:
        return f"<Series of {len(self)} rows and {len(self.channels)} channels>"

    def __len__(self) -> int:
        return len(self.packed_values) // (_NUMBER_BYTES * len(self.channels))

    @property
    def channels(self) -> list[str]:
        return self.observations + self.actions

    @property
    def digest(self) -> int:
        return int.from_bytes(hashlib.blake2b(self.packed_values, digest_size=7).digest())

    @property
    def values(self) -> Reals:
        """(rows, channels), with NaN for a missing value."""
        return _unpacked(self.packed_values).reshape(len(self), -1)

    @property
    def times(self) -> Reals | None:
        """The time of each row since the first, or None where the table had no time."""
        return _unpacked(self.packed_times) if self.packed_times else None


def packed(numbers: Reals) -> bytes:
    return numbers.astype(_NUMBER, copy=False).tobytes()


def _unpacked(data: bytes) -> Reals:
    import numpy as np

    return np.frombuffer(data, _NUMBER)
