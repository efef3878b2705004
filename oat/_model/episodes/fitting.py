"""From successful episodes to a fitted model."""

from __future__ import annotations

import numpy as np

from oat._errors import OatError
from oat._model.corpus import Successes
from oat._model.episodes.parts import EpisodeParts
from oat._model.episodes.scorer import EpisodeScorer, series_of
from oat._model.options import FitOptions
from oat._model.parts import Corpus
from oat._numeric.fitting import fit_detector
from oat._ranking.calibration import Calibration


def fit_episodes(successes: Successes, options: FitOptions) -> EpisodeScorer:
    if options.encoder is not None or options.method != "default" or options.stakes:
        raise OatError("--encoder, --method and --stakes are for text runs, and these are episodes. Leave them out.")
    _, sample = successes.sample(options.seed)
    ids = [options.masker.text(run.id) for run in sample]
    detector, held_out = fit_detector(list(map(series_of, sample)), ids, options.seed, options.progress)
    nowhere = np.zeros(len(sample), np.bool_)
    return EpisodeScorer(
        EpisodeParts(
            detector,
            Calibration(held_out, held_out, nowhere, nowhere),
            Corpus(successes.steps, successes.failed + successes.unknown, options.seed),
            np.array([series_of(run).digest for run in successes], np.int64),
        )
    )
