"""From successful episodes to a fitted model."""

from __future__ import annotations

import numpy as np

from oat._errors import OatError
from oat._model.episodes.held_out import HeldOutEpisodeScorer
from oat._model.episodes.parts import EpisodeParts
from oat._model.episodes.scorer import EpisodeScorer, series_of
from oat._model.fitting.corpus import Successes
from oat._model.fitting.options import FitOptions
from oat._model.parts import Corpus
from oat._numeric.fitting import fit_detector
from oat._ranking.calibration import Calibration


def fit_episodes(successes: Successes, options: FitOptions) -> HeldOutEpisodeScorer:
    if options.encoder is not None or options.method != "default" or options.stakes or options.cues:
        raise OatError("--encoder, --method, --stakes and --cues are for text runs, not for episodes. Leave them out.")
    _, sample = successes.sample(options.seed)
    ids = [options.masker.text(run.id) for run in sample]
    episodes = list(map(series_of, sample))
    detector, held_out, folds = fit_detector(episodes, ids, options.seed, options.progress)
    nowhere = np.zeros(len(sample), np.bool_)
    whole = EpisodeScorer(
        EpisodeParts(
            detector,
            Calibration(held_out, held_out, nowhere, nowhere, ungraded=options.ungraded),
            Corpus(successes.steps, successes.failed + successes.unknown, options.seed),
            np.array(successes.keys, np.int64),
        )
    )
    return HeldOutEpisodeScorer(whole, [series.digest for series in episodes], folds)
