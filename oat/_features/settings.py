"""How a model reads calls."""

from __future__ import annotations

import msgspec

from oat._data.runs import Call
from oat._features.cues import Cues, shipped_cues
from oat._features.kinds import NO_CUE
from oat._features.normalising import Tools

MOST_WITHOUT_CUE = 0.7


class FeatureSettings(msgspec.Struct, frozen=True):
    cues: Cues
    tools: Tools | None = Tools()
    """With None, calls are not normalised."""
    changes: dict[str, float] = {}
    """For each kind of call in the successes, from 0 to 1, how surely it changes something."""
    closes: dict[str, float] = {}
    """For each kind of call in the successes, from 0 to 1, how surely it ends a run."""
    excused: list[str] = []
    """Rare kinds of call from runs that the user marked as fine. They are not flagged for being rare."""

    @classmethod
    def shipped(cls) -> FeatureSettings:
        return cls(shipped_cues())

    def changes_of(self, kind: str, cue: float = NO_CUE) -> float:
        return self.changes.get(kind, MOST_WITHOUT_CUE / 2) if cue == NO_CUE else cue

    def normalised(self, calls: list[Call]) -> list[Call]:
        return calls if self.tools is None else list(map(self.tools.normalised, calls))
