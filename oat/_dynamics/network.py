"""The ensemble in torch, for training. `oat_kernels` computes the same for scoring.

The members are trained side by side as one batch. Axes: M members, B runs, T steps, H hidden, K classes, D size.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from oat._dynamics.ensemble import Ensemble
from oat._dynamics.field import GatedField, as_array, random_weights
from oat._dynamics.paths import Classes
from oat_kernels import FLAGS, Field, Heads

_HIDDEN = 64
_VECTOR_SCALE = 0.7
"""Vectors enter at this scale, so that the classes, which are the surer evidence, are learned first."""


class Network(nn.Module):
    def __init__(self, members: int, classes: Classes, size: int, generator: torch.Generator) -> None:
        super().__init__()
        self.classes, self.size = classes, size
        self.field = GatedField(members, FLAGS + 2 * size + len(classes), _HIDDEN, generator)
        with torch.no_grad():
            self.field.drive[:, FLAGS : FLAGS + 2 * size] *= 0.2
        self.start = random_weights(generator, 0.02, members, size + 1, _HIDDEN)
        self.choice = nn.Parameter(torch.zeros(members, _HIDDEN, len(classes)))
        self.choice_bias = nn.Parameter(torch.zeros(members, len(classes)))
        self.vectors = nn.Parameter(torch.zeros(members, _HIDDEN, 2 * size))
        self.vector_bias = nn.Parameter(torch.zeros(members, len(classes), 2 * size))
        self.consequence = nn.Parameter(torch.zeros(members, size, size))
        self.channel_scale: Tensor
        self.start_scale: Tensor
        self.register_buffer("channel_scale", torch.tensor([1.0] * FLAGS + [_VECTOR_SCALE] * (2 * size)))
        self.register_buffer("start_scale", torch.tensor([_VECTOR_SCALE] * size + [1.0]))

    def states(self, tasks: Tensor, classes: Tensor, increments: Tensor) -> Tensor:
        """From tasks (B, D), classes (B, T) and increments (B, T, C), give the states (M, B, T + 1, H)."""
        start = (nn.functional.pad(tasks, (0, 1), value=1.0) * self.start_scale) @ self.start
        choices = one_hot(classes, len(self.classes)) * increments[..., :1]
        return self.field.states(start, torch.cat([increments * self.channel_scale, choices], dim=-1))

    def predict(self, squashed: Tensor, classes: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """From softsign of the states (M, N, H), give logits (M, N, K) and vectors (M, N, 2D)."""
        logits = squashed @ self.choice + self.choice_bias[:, None]
        following = nn.functional.pad(actions @ self.consequence, (self.size, 0))
        return logits, squashed @ self.vectors + self.vector_bias.index_select(1, classes) + following

    def export(self) -> Ensemble:
        dense = len(self.channel_scale)
        drive = self.field.drive
        field = drive[:, dense:], drive[:, :dense] * self.channel_scale[:, None], self.field.down, self.field.up
        heads = self.choice, self.choice_bias, self.vectors, self.vector_bias, self.consequence
        return Ensemble(
            self.classes,
            as_array(self.start * self.start_scale[:, None]),
            Field(*map(as_array, (*field, self.field.leak_logit.sigmoid()))),
            Heads(*map(as_array, heads)),
        )
