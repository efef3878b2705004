"""From runs to diagnoses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from oat._arrays import Ints, Reals
from oat._checks.rules.checker import Rulebook
from oat._checks.rules.flagging import flag
from oat._data.diagnosis import ADAPTED, Diagnosis, Evidence, StepDiagnosis
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._explain.explaining import Measured, add_explanations
from oat._explain.typical import about_typical_runs
from oat._features.space import AnyEncoder, Space
from oat._model.encoders import encoder_of
from oat._model.format import ModelFile, fingerprint_of, pack
from oat._model.measuring import measure
from oat._model.parts import ModelParts
from oat._model.standing import standings
from oat._ranking.calibration import Scale

if TYPE_CHECKING:
    from oat._model.episodes.parts import EpisodeParts

DEFAULT_ALPHA = 0.1
_STEPS_A_BATCH = 1_500


def check_alpha(alpha: float) -> None:
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise OatError(f"alpha is {alpha!r}. Give the share of good runs that may be flagged, between 0 and 1.")


def in_batches(items: Iterable[Run | Skipped]) -> Iterator[list[Run | Skipped]]:
    batch, steps = [], 0
    for item in items:
        batch.append(item)
        steps += 3 + (len(item.steps) if isinstance(item, Run) else 0)
        if steps >= _STEPS_A_BATCH:
            yield batch
            batch, steps = [], 0
    if batch:
        yield batch


class Scorer:
    """A fitted model at work. It never changes, so threads may share it."""

    reads_episodes = False
    stored: ModelParts | EpisodeParts
    """What the model file holds."""
    own_encoder: AnyEncoder | None = None
    """One that the model can neither hold nor name."""
    masks: Sequence[str] = ()
    """The patterns that the model was told to hide. Whatever shows or sends a run hides them too."""

    def __init__(self, parts: ModelParts, encoder: AnyEncoder | None = None, fingerprint: str | None = None) -> None:
        self.stored, self._encoder, self.masks = parts, encoder, parts.source.recipe.masks
        self.own_encoder = None if parts.source.recipe.encoder else encoder
        self.fingerprint = fingerprint or fingerprint_of(parts)

    def __reduce__(self) -> tuple[Any, ...]:
        """To another process, a model travels as its file, with the encoder beside it if that is the user's own."""
        return unpickled, (Scorer, pack(self.parts), self.own_encoder, self.fingerprint)

    @property
    def successes(self) -> int:
        return len(self.parts.library)

    @property
    def parts(self) -> ModelParts:
        return cast(ModelParts, self.stored)

    @cached_property
    def whole(self) -> Scorer:
        """The ordinary model, where this scorer holds parts of it out."""
        return self

    @cached_property
    def space(self) -> Space:
        return Space(encoder_of(self.parts.source, self._encoder), self.parts.projection)

    @cached_property
    def rules(self) -> Rulebook:
        return Rulebook(self.parts.source.recipe.rules, self.parts.features)

    def with_parts(self, parts: ModelParts) -> Scorer:
        return Scorer(parts, self.space.encoder)

    def caveats(self, alpha: float) -> list[str]:
        check_alpha(alpha)
        return self.stored.calibration.caveats(alpha)

    def worded(self, evidence: list[Evidence]) -> list[Evidence]:
        """The checks speak of successes, which a model that was fitted on ungraded runs may not claim to have."""
        return list(map(about_typical_runs, evidence)) if self.stored.calibration.ungraded else evidence

    def held_out_scores(self) -> list[float]:
        return list(self.stored.calibration.of_runs[0].held_out_scores().tolist())

    def measure(self, runs: Sequence[Run]) -> Measured:
        batch = self.parts.batch(runs)
        return measure(self.parts, batch, self.space.embed(batch))

    def stream(
        self, items: Iterable[Run | Skipped], alpha: float = DEFAULT_ALPHA, explain: bool = False, explain_top: int = 1
    ) -> Iterator[Diagnosis | Skipped]:
        check_alpha(alpha)
        for batch in in_batches(items):
            runs = [item for item in batch if isinstance(item, Run)]
            diagnoses = iter(self._diagnose(runs, alpha, explain_top if explain else 0) if runs else ())
            for item in batch:
                yield next(diagnoses) if isinstance(item, Run) else item

    def diagnose(
        self, runs: Sequence[Run], alpha: float = DEFAULT_ALPHA, explain: bool = False, explain_top: int = 1
    ) -> list[Diagnosis]:
        return [result for result in self.stream(runs, alpha, explain, explain_top) if isinstance(result, Diagnosis)]

    def _diagnose(self, runs: Sequence[Run], alpha: float, explained: int) -> list[Diagnosis]:
        return self.diagnose_measured(self.measure(runs), alpha, explained)

    def diagnose_measured(self, measured: Measured, alpha: float, explained: int) -> list[Diagnosis]:
        batch, raw, matches = measured.batch, measured.raw, measured.matches
        runs, found, groups = batch.originals, matches.found, np.minimum(matches.counts, 2)
        calibration, (scores, p_values) = self.parts.calibration, np.empty((2, len(runs)))
        for group, scale in enumerate(calibration.of_runs):
            if (own := groups == group).any():
                scores[own] = scale.scores(raw.runs[own], raw.sure[own])
                p_values[own] = scale.p_values(raw.runs[own], raw.sure[own])
        if measured.as_new:
            p_values = calibration.of_runs[0].p_values(measured.as_new.runs, measured.as_new.sure)
        if raw.taught:
            scores, p_values = raw.taught
        _, of_steps, of_live = zip(*calibration.by_precedents, strict=True)
        step_scores, step_p = _calibrated(raw.final, groups[batch.run], of_steps)
        live, _ = _calibrated(raw.live, (groups * matches.from_start)[batch.run], of_live)
        doubts = [ADAPTED if self.parts.offsets else self.parts.calibration.doubt(known) for known in (False, True)]
        foreign = [None] * len(runs) if self.parts.offsets else self.parts.spread.why_foreign(batch, measured.embedded)
        caveats = [doubts[known] or sign for sign, known in zip(foreign, found.tolist(), strict=True)]
        standing_of = [None] * len(runs) if self.parts.offsets else standings(self.parts.library, measured)
        # A run that the model holds as a success is known to be fine, however odd.
        p_values = np.where([standing == "fitted" for standing in standing_of], 1.0, p_values)
        flagged = p_values <= alpha
        steps = list(
            map(
                StepDiagnosis,
                [step.index for step in batch.steps],
                [step.step.source for step in batch.steps],
                [step.step.agent for step in batch.steps],
                step_scores.tolist(),
                live.tolist(),
                (flagged[batch.run] & (step_p <= alpha)).tolist(),
            )
        )
        distances = self.parts.spread.distances(batch, measured.embedded).tolist()
        diagnoses = []
        for number, (start, end) in enumerate(pairwise(batch.bounds)):
            diagnosis = Diagnosis(
                run=runs[number],
                score=float(scores[number]),
                p_value=float(p_values[number]),
                flagged=bool(flagged[number]),
                calibrated=caveats[number] is None,
                caveat=caveats[number],
                has_precedent=bool(found[number]),
                standing=standing_of[number],
                model=self.fingerprint,
                masks=self.masks,
                distance=distances[number],
                steps=steps[start:end],
            )
            if diagnosis.flagged:
                diagnosis.suspect.flagged = True
            diagnoses.append(diagnosis)
        if explained:
            add_explanations(diagnoses, measured, self.parts.library, explained)
            for step in steps:
                step.evidence = step.evidence and self.worded(step.evidence)
        for diagnosis in diagnoses if self.rules.rules else ():
            flag(diagnosis, self.rules.broken_in(diagnosis.run))
        return diagnoses


def unpickled(kind: Callable[..., Scorer], data: bytes, *arguments: object) -> Scorer:
    return kind(ModelFile(data, "the model").parts(), *arguments)


def _calibrated(raw: Reals, groups: Ints, scales: Sequence[Scale]) -> tuple[Reals, Reals]:
    scores, p_values = np.empty((2, len(raw)))
    for group, scale in enumerate(scales):
        rows = groups == group
        if rows.any():
            scores[rows], p_values[rows] = scale.calibrated(raw[rows])
    return scores, p_values
