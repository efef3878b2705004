"""What is fitted for a model of text runs. The model file holds exactly this."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import msgspec

from oat._arrays import require
from oat._data.runs import Run
from oat._errors import OatError
from oat._features.batch import Batch
from oat._features.settings import FeatureSettings
from oat._model.paper import PaperCDE
from oat._model.source import Source
from oat._model.spread import TrainingSpread
from oat._precedents.library import Library
from oat._ranking.calibration import Calibration
from oat._ranking.observing import Learned
from oat._ranking.old_classifier import CarriedClassifier
from oat._ranking.outcomes import OutcomeModel
from oat._ranking.weighing import Usual
from oat._ranking.weights import WEIGHTS, StepWeights, Weight
from oat_embed import Projection, StaticEncoder

METHOD_STAMP = 15
"""Raise it with any change to what is fitted, or to how that is used. A model with another stamp is fitted again."""


class DefaultMethod(msgspec.Struct, frozen=True, tag="default", dict=True, omit_defaults=True):
    learned: Learned
    usual: Usual
    weights: dict[str, Weight]
    least_telling: tuple[float, float]
    """For runs without precedent and with: most successes have no finding that is more telling than this."""
    outcome_model: OutcomeModel | None = None
    carried: CarriedClassifier | None = None

    def __post_init__(self) -> None:
        require(self.weights.keys() == WEIGHTS.keys(), "the terms and their weights")
        require(not self.outcome_model or self.outcome_model.new.of_terms.size == len(WEIGHTS), "the outcome model")

    @cached_property
    def step_weights(self) -> StepWeights:
        return StepWeights.of(self.weights)


class PaperMethod(msgspec.Struct, frozen=True, tag="paper"):
    cde: PaperCDE


class Offsets(msgspec.Struct, frozen=True):
    """What adapting adds to raw scores."""

    runs: float
    steps: float
    live: float


def refuse_episodes(runs: Sequence[Run]) -> None:
    for run in runs:
        if run.series is not None:
            raise OatError(
                f"{run.series.origin or 'the input'}: the run {run.id[:100]!r} is a numeric episode, and the model is "
                "one of text runs. Give text runs, or fit a model on episodes alone."
            )


class ModelParts(msgspec.Struct, frozen=True, kw_only=True):
    source: Source
    projection: Projection
    declared: dict[str, float]
    """The stakes that the user set, and the read-only hints of the training runs."""
    method: DefaultMethod | PaperMethod
    library: Library
    calibration: Calibration
    spread: TrainingSpread
    features: FeatureSettings
    offsets: Offsets | None = None

    @property
    def table(self) -> StaticEncoder | None:
        return self.source.table

    def batch(self, runs: Sequence[Run]) -> Batch:
        """Of the runs masked as the successes were."""
        refuse_episodes(runs)
        batch = Batch(list(map(self.source.masked, runs)), self.declared, self.features)
        batch.originals = runs
        return batch

    def __post_init__(self) -> None:
        size = self.method.learned.ensemble.size if isinstance(self.method, DefaultMethod) else self.method.cde.size
        require(isinstance(self.method, PaperMethod) or self.library.turns is not None, "the method and the turns")
        if isinstance(self.method, DefaultMethod) and self.library.turns:
            require(len(self.method.learned.transitions.bounds) == len(self.library.turns.rows) + 1, "the turns")
            classes = len(self.method.learned.ensemble.classes)
            require(
                self.method.learned.transitions.totals.size == classes * (classes + 1), "the transitions and the kinds"
            )
        sizes = self.projection.matrix.shape[1], self.library.size, self.spread.variances.size
        require(
            all(other == size for other in sizes) and self.spread.lost > 1e-3 and self.spread.kinds.ndim == 1,
            "the sizes of the shared space",
        )
