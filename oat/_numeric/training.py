"""Training the ensemble in torch. `forecasting` computes the same with the kernels.

Episodes are cut into short windows, and each starts from the state that the one before it last ended in. So an
update costs the same however long the episodes are. Axes: M members, B windows, T rows of a window, H hidden units.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softsign

from oat._arrays import Ints, Vectors
from oat._dynamics.field import GatedField, as_array, random_weights
from oat._dynamics.optimising import AdamW, one_thread
from oat._numeric.forecasting import LOG_SPREAD_RANGE, Forecaster, Head, Motion, head_inputs, increments
from oat._numeric.linear import fit_linear, motion_of
from oat._numeric.rows import Rows
from oat._numeric.signals import DEGREES_OF_FREEDOM
from oat_kernels import Field

_HIDDEN = 32
_WIDTH = 48
_WINDOW = 12
_WINDOWS_A_BATCH = 48
_EPOCHS = 35
_FEWEST_UPDATES, _MOST_UPDATES = 200, 600
_LEARNING_RATE = 0.01
_WARM_UP = 0.1
_DECAY = 0.1
_LARGEST_GRADIENT = 2.0


class Layers(nn.Module):
    """The last layer starts at zero, so that an untrained head leaves the linear forecast as it is."""

    def __init__(self, members: int, inputs: int, axes: int, generator: torch.Generator) -> None:
        super().__init__()
        hidden = [random_weights(generator, size**-0.5, members, size, _WIDTH) for size in (inputs, _WIDTH)]
        self.weights = nn.ParameterList([*hidden, torch.zeros(members, _WIDTH, 2 * axes)])
        self.biases = nn.ParameterList(torch.zeros(members, size) for size in (_WIDTH, _WIDTH, 2 * axes))

    def forward(self, values: Tensor) -> Tensor:
        for depth, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = torch.baddbmm(bias[:, None], values.relu() if depth else values, weights)
        return values


class Network(nn.Module):
    def __init__(self, members: int, rows: Rows, groups: list[slice], motion: Motion, generator: torch.Generator):
        super().__init__()
        self.increments = torch.from_numpy(increments(rows))
        self.contexts = [torch.from_numpy(head_inputs(rows, group, motion)) for group in groups]
        self.field = GatedField(members, self.increments.shape[1], _HIDDEN, generator)
        with torch.no_grad():
            self.field.drive.mul_(2 / groups[-1].stop ** 0.5)
        self.heads = nn.ModuleList(
            Layers(members, _HIDDEN + context.shape[1], group.stop - group.start, generator)
            for group, context in zip(groups, self.contexts, strict=True)
        )

    def forward(self, starts: Tensor, places: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From states (M, B, H) and rows (B, T), give corrections and log spreads (M, B * T, D), and end states."""
        members = len(starts)
        states = self.field.states(starts, self.increments[places])
        before = softsign(states[:, :, :-1].flatten(1, 2))
        outputs = [
            head(torch.cat([before, context[places.flatten()].expand(members, -1, -1)], dim=-1)).chunk(2, dim=-1)
            for head, context in zip(self.heads, self.contexts, strict=True)
        ]
        corrections, log_spreads = (torch.cat(parts, dim=-1) for parts in zip(*outputs, strict=True))
        return corrections, LOG_SPREAD_RANGE * softsign(log_spreads / LOG_SPREAD_RANGE), states[:, :, -1]

    def export(self, motion: Motion, linear: list[Vectors]) -> Forecaster:
        field = self.field
        no_classes = torch.zeros_like(field.drive[:, :1])
        heads = [
            Head(weights, *([as_array(part) for part in parts] for parts in layers.children()))  # type: ignore[attr-defined]
            for weights, layers in zip(linear, self.heads, strict=True)
        ]
        parts = no_classes, field.drive, field.down, field.up, field.leak_logit.sigmoid()
        return Forecaster(motion, Field(*map(as_array, parts)), heads)


@one_thread()
def train(
    rows: Rows, groups: list[slice], opening: Vectors, folds: Ints, seed: int, advance: Callable[[float], None]
) -> Forecaster:
    """`advance` is told the share of the work that is done."""
    generator = torch.Generator().manual_seed(seed)
    linear, forecasts = fit_linear(rows, groups, folds)
    motion = motion_of(rows, opening, forecasts, folds)
    errors = torch.from_numpy((rows.changes - forecasts) / motion.spreads(rows))
    network = Network(len(forecasts), rows, groups, motion, generator)
    optimise(network, rows, errors, folds, generator, advance)
    return network.export(motion, linear)


def optimise(
    network: Network,
    rows: Rows,
    errors: Tensor,
    folds: Ints,
    generator: torch.Generator,
    advance: Callable[[float], None],
) -> None:
    """Learn the linear forecast's `errors` (M, rows, D), by the likelihood of Student's t, which jolts do not sway."""
    members = len(errors)
    windows = [(first, end) for start, end in pairwise(rows.bounds.tolist()) for first in range(start, end, _WINDOW)]
    firsts, ends = torch.tensor(windows).T
    starts = torch.zeros(members, len(windows) + 1, _HIDDEN)
    seen = torch.from_numpy(rows.seen)
    learns = torch.from_numpy(np.arange(members)[:, None] != folds[rows.episode])
    updates = min(max(_EPOCHS * len(windows) // _WINDOWS_A_BATCH, _FEWEST_UPDATES), _MOST_UPDATES)
    optimiser = AdamW(network.parameters(), _DECAY)
    for update in range(updates):
        chosen = torch.randperm(len(windows), generator=generator)[:_WINDOWS_A_BATCH]
        places = firsts[chosen, None] + torch.arange(_WINDOW)
        is_real, places = (places < ends[chosen, None]).flatten(), places.clamp(max=len(rows) - 1)
        corrections, log_spreads, last = network(starts[:, chosen], places)
        goes_on = firsts[chosen] + _WINDOW < ends[chosen]
        starts[:, chosen + 1] = last.detach() * goes_on[:, None]

        places = places.flatten()
        squares = ((errors[:, places] - corrections) * (-log_spreads).exp()).square()
        losses = (DEGREES_OF_FREEDOM + 1) / 2 * (squares / DEGREES_OF_FREEDOM).log1p() + log_spreads
        counts = learns[:, places] & is_real
        loss = ((losses * seen[places]).mean(-1) * counts).sum(-1) / counts.sum(-1).clamp(min=1)
        torch.autograd.backward(loss.sum())
        nn.utils.clip_grad_norm_(network.parameters(), _LARGEST_GRADIENT)
        # One cycle: the rate rises and then falls along a cosine, while the momentum does the opposite.
        height = (1 - np.cos(np.interp((update + 1) / (updates + 1), [0, _WARM_UP, 1], [0, np.pi, 0]))) / 2
        optimiser.step(_LEARNING_RATE * float(height), momentum=0.95 - 0.1 * float(height))
        advance((update + 1) / updates)
