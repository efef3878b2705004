"""Where the training runs lie, and how far another run is from them."""

from __future__ import annotations

from functools import reduce

import msgspec
import numpy as np

from oat._arrays import Ints, Reals, Vectors, find, sum_by
from oat._features.batch import Batch
from oat._features.space import Embedded, Space, lost_per_step
from oat_kernels import Text

LEAST_LOST = 0.05
_FAR, _BEYOND_ALL = 1.5, 1.25
_FEWEST_WORDS, _SAME_INSTRUCTIONS = 10, 0.6
_ANOTHER = "so it may be another agent's. If so, fit a model on that agent's successes."


class TrainingSpread(msgspec.Struct, frozen=True):
    lost: float
    """The median over runs of what the space cannot hold of a step."""
    variances: Vectors
    kinds: Ints
    """The keys of the kinds that occur, sorted."""
    farthest: float
    """The most that the space loses of a held-out success."""
    instructions: Ints
    """The words that the instructions of every success have, sorted."""

    @classmethod
    def of(cls, batch: Batch, space: Space, encoded: Vectors, held_out_loss: Reals) -> TrainingSpread:
        projected = space.projection(encoded[encoded.any(axis=1)])[0]
        variances = np.square(projected).sum(axis=0) / np.float32(max(1, len(projected)))
        lost = max(LEAST_LOST, float(np.median(held_out_loss)))
        instructions = reduce(
            np.intersect1d, (batch.opening_words(run, Text.CONTEXT) for run in range(len(batch.runs)))
        )
        return cls(lost, variances, np.unique(batch.kind), float(held_out_loss.max()), np.unique(instructions))

    def distances(self, batch: Batch, embedded: Embedded) -> Reals:
        """For each run: what the space loses of it, where a held-out success has 1, plus its share of strange kinds."""
        strange = sum_by(batch.run, find(self.kinds, batch.kind) < 0, len(batch.runs)) / np.diff(batch.run_bounds)
        return lost_per_step(batch, embedded) / self.lost + strange

    def why_foreign(self, batch: Batch, embedded: Embedded) -> list[str | None]:
        """For each run, the sign that it is another agent's, if there is one. Alpha promises nothing for such a run."""
        known = set(batch.features.tools.names if batch.features.tools else ())
        is_far = lost_per_step(batch, embedded) > max(_FAR * self.lost, _BEYOND_ALL * self.farthest)
        differs: dict[str, bool] = {}
        signs: list[str | None] = []
        for number, run in enumerate(batch.runs):
            strange = [action.call.name not in known for step in batch.steps_of(number) for action in step.actions]
            if run.context not in differs:
                differs[run.context] = self._are_other_instructions(batch.opening_words(number, Text.CONTEXT))
            if 2 * sum(strange) > len(strange):
                signs.append(f"most of its calls go to tools that no success uses, {_ANOTHER}")
            elif differs[run.context]:
                signs.append(f"its instructions are not those of the successes, {_ANOTHER}")
            else:
                signs.append(f"its text is unlike that of every success, {_ANOTHER}" if is_far[number] else None)
        return signs

    def _are_other_instructions(self, words: Ints) -> bool:
        if len(self.instructions) < _FEWEST_WORDS or not len(words):
            return False
        return bool((find(np.sort(words), self.instructions) >= 0).mean() < _SAME_INSTRUCTIONS)
