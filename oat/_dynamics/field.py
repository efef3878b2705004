"""The CDE's vector field in torch, for training. `oat_kernels.integrate` solves the same equation for scoring.

The members of an ensemble are trained side by side. Axes: M members, B paths, H hidden units.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import softsign

from oat._arrays import Vectors

_RANK = 8


class GatedField(nn.Module):
    """The control's first channel is time. The state leaks away in proportion, so its increments are at most 1."""

    def __init__(self, members: int, channels: int, hidden: int, generator: torch.Generator) -> None:
        super().__init__()
        self.drive = random_weights(generator, 0.25, members, channels, hidden)
        self.down = random_weights(generator, 0.1, members, hidden, _RANK)
        self.up = random_weights(generator, 0.1, members, _RANK, hidden)
        # Some units hold only the last step, and others count over the whole run.
        self.leak_logit = nn.Parameter(torch.linspace(-4, 4, hidden).repeat(members, 1))

    def prod(self, time: Tensor, state: Tensor, change: Tensor) -> Tensor:
        gate = 1 + softsign(state @ self.down @ self.up)  # (M, B, H)
        return gate * (change @ self.drive) - self.leak_logit.sigmoid()[:, None] * state * change[..., :1]


def random_weights(generator: torch.Generator, spread: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(spread * torch.randn(*shape, generator=generator))


def as_array(tensor: Tensor) -> Vectors:
    return tensor.detach().cpu().numpy().copy()
