"""What a gate gives back."""

from __future__ import annotations

from typing import Any, Literal

import msgspec

from oat._data.diagnosis import Diagnosis


class Pick(msgspec.Struct, kw_only=True):
    """A run that the gate passed on."""

    id: str
    why: Literal["suspect", "sample", "unscored"]
    diagnosis: Diagnosis | None = None
    """Explained, and not masked. None where the run could not be scored."""
    pattern: str | None = None
    """The kind of failure, in words that are the same for every run with that fault."""
    packet: str = ""
    """The excerpt of the run for a judge to read."""
    packet_steps: list[int] = []
    """The steps that the excerpt shows."""
    error: str | None = None
    """Why the run could not be scored."""


class Selection(msgspec.Struct):
    """The runs of a batch that the gate passed on: suspects, worst first, then the sample, then the unscored."""

    picks: list[Pick]
    summary: dict[str, Any]
    """What `oat filter --summary` writes."""
