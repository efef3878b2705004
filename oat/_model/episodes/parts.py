"""Everything that a model of episodes is made of. Its model file holds exactly this."""

from __future__ import annotations

import msgspec

from oat._arrays import Ints
from oat._model.parts import Corpus
from oat._numeric.measuring import Detector
from oat._ranking.calibration import Calibration


class EpisodeParts(msgspec.Struct, frozen=True):
    detector: Detector
    calibration: Calibration
    corpus: Corpus
    digests: Ints
    """Of all the successes, so that an evaluation can tell that it was given one."""
