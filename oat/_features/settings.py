"""Which features a model was fitted with."""

from __future__ import annotations

import msgspec

from oat._data.runs import Call
from oat._features.cues import Cues, shipped_cues
from oat._features.normalising import Tools

LATEST_VERSION = 2


class FeatureSettings(msgspec.Struct, frozen=True):
    """A model scores with the settings that it was fitted with, whatever the latest ones are.

    Version 1 takes calls as they are written. Version 2 normalises them, treats a step's calls as a set, and has the
    signals that read facts and turns.
    """

    version: int
    cues: Cues
    tools: Tools = Tools()

    @classmethod
    def shipped(cls, version: int = LATEST_VERSION) -> FeatureSettings:
        return cls(version, shipped_cues(version))

    @property
    def is_legacy(self) -> bool:
        return self.version == 1

    def normalised(self, calls: list[Call]) -> list[Call]:
        return calls if self.is_legacy else [self.tools.normalised(call) for call in calls]
