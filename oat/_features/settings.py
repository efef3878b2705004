"""Which features a model was fitted with."""

from __future__ import annotations

import msgspec

from oat._features.cues import Cues, shipped_cues

LATEST_VERSION = 1


class FeatureSettings(msgspec.Struct, frozen=True):
    """A model scores with the settings that it was fitted with, whatever the latest ones are."""

    version: int
    cues: Cues

    @classmethod
    def shipped(cls, version: int = LATEST_VERSION) -> FeatureSettings:
        return cls(version, shipped_cues(version))
