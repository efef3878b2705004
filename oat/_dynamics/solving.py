"""Solving a CDE with torchcde so that each state depends on earlier steps only."""

from __future__ import annotations

import torch
import torchcde
from torch import Tensor

# The solver's backward pass costs the square of the number of knots, so long paths are solved in stretches.
_STRETCH = 16


def solve(field: object, start: Tensor, increments: Tensor) -> Tensor:
    """From increments (..., steps, channels), give the states (..., steps + 1, hidden), the first included.

    `field.prod(time, state, change)` gives the change of the state. Increments of zero, time included, leave the state
    as it is, so they serve as padding.
    """
    states = [start.unsqueeze(-2)]
    for stretch in torch.split(increments, _STRETCH, dim=-2):
        path = torch.nn.functional.pad(stretch.cumsum(-2), (0, 0, 1, 0))
        control = torchcde.LinearInterpolation(path)
        # Without `perturb`, Euler reads the segment before each knot.
        solved = torchcde.cdeint(
            control, field, states[-1][..., -1, :], control.grid_points,
            adjoint=False, method="euler", options={"perturb": True},
        )  # fmt: skip
        states.append(solved[..., 1:, :])
    return torch.cat(states, dim=-2)
