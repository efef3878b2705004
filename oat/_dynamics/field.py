"""The CDE's vector field in torch, for training. `oat_kernels.integrate` solves the same equation for scoring.

The members of an ensemble are trained side by side. Axes: M members, B paths, T steps, C channels, H hidden units.
"""

from __future__ import annotations

from types import SimpleNamespace

import torch
from torch import Tensor, nn
from torch.nn.functional import softsign

from oat._arrays import Vectors
from oat._dynamics.solving import solve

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

    def states(self, starts: Tensor, increments: Tensor) -> Tensor:
        """From first states (M, B, H) and increments (B, T, C), give all the states (M, B, T + 1, H).

        The members share the control, so they are solved as one CDE whose state is theirs end to end.
        """
        drive, leak = self.drive.transpose(0, 1).flatten(1), -self.leak_logit.sigmoid().flatten()
        down, up = torch.block_diag(*self.down), torch.block_diag(*self.up)  # type: ignore[no-untyped-call]

        def prod(time: Tensor, state: Tensor, change: Tensor) -> Tensor:
            driven = change @ drive  # (B, M * H)
            return driven.addcmul(driven, softsign(state @ down @ up)).addcmul(state, change[:, :1] * leak)

        solved = solve(SimpleNamespace(prod=prod), starts.transpose(0, 1).flatten(1), increments)
        return solved.view(*solved.shape[:2], len(starts), -1).permute(2, 0, 1, 3)


def random_weights(generator: torch.Generator, spread: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(spread * torch.randn(*shape, generator=generator))


def as_array(tensor: Tensor) -> Vectors:
    return tensor.detach().cpu().numpy().copy()
