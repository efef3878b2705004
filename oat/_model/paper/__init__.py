"""The method of Yeh, Zhu, Deep and Li (arXiv 2607.12747): the score is a CDE's error on each step's vector.

It is a small version, for comparison. By a reproduction of the authors' code (dourofficer/attrib-prompting), it departs
from theirs in these ways. Any encoder stands in for a 27B model, so tool and user messages are averaged into their
step. The components share one scale, which keeps Euler's method stable. The gate can damp a change but not reverse it.
Time is one unit a step and the path is linear, so no score depends on a later step. The task gives the first state,
with no ODE. The networks are half as wide. Five CDEs are calibrated on held-out tasks, and only a flagged run has
flagged steps.

Only fitting imports torch.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oat._arrays import Ints, Reals
from oat._features.batch import Batch
from oat._features.space import Embedded
from oat._model.paper.cde import PaperCDE

__all__ = ["PaperCDE", "fit_paper"]


def fit_paper(
    batch: Batch, embedded: Embedded, folds: Ints, seed: int, advance: Callable[[float], None]
) -> tuple[PaperCDE, Reals]:
    """Also gives each training step's error under the member that never learned from its fold."""
    from oat._model.paper.training import train

    cde = train(batch, embedded, folds, seed, advance)
    errors = [cde.member(fold).errors(batch, embedded) for fold in range(int(folds.max()) + 1)]
    return cde, np.array(errors)[folds[batch.run], np.arange(len(batch))]
