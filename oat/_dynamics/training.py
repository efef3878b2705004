"""Training the ensemble on successes: each member leaves out one fold, and that fold says when to stop."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy, pad, softsign
from torch.nn.utils.rnn import pad_sequence

from oat._arrays import Ints
from oat._dynamics.ensemble import Ensemble
from oat._dynamics.network import Network
from oat._dynamics.optimising import AdamW, one_thread, until_no_better
from oat._dynamics.paths import Classes, Paths, like_lengths, trained_span
from oat_kernels import END, FLAGS

_MOST_UPDATES = 45
_MOST_KNOTS = 2_400
"""The solver's cost is in its knots, so this bounds the time that training takes."""
_LEARNING_RATE = 0.025
_DECAY = 0.3
_INPUT_DROPOUT = 0.4
_STATE_DROPOUT = 0.3
_AVERAGING = 0.82
"""The weights kept are a running average, which is steadier than those of any one update."""
_LOGIT_SCALES = np.linspace(0.5, 1.1, 13)


class _Group(NamedTuple):
    """Runs of like length, padded. N counts the real states: one before each step, and one after a run's last."""

    tasks: Tensor  # (B, D)
    classes: Tensor  # (B, T)
    increments: Tensor  # (B, T, C)
    real: Tensor  # (N,): places among the B * (T + 1) states
    taken: Tensor  # (N,): the class that came next, which is END after a run's last step
    steps: Tensor  # (N, C): the increment that came next
    is_choice: Tensor  # (N,)
    trains: Tensor  # (M, N): whether the member may learn from the run


@one_thread()
def train(paths: Paths, classes: Classes, folds: Ints, seed: int, advance: Callable[[float], None]) -> Ensemble:
    """`advance` is told the share of the greatest possible work that is done."""
    generator = torch.Generator().manual_seed(seed)
    network = Network(int(folds.max()) + 1, classes, paths.size, generator)
    groups = list(_groups(paths, folds))
    knots = sum(group.classes.shape[1] + 1 for group in groups)
    epochs = max(3, min(_MOST_UPDATES // len(groups), _MOST_KNOTS // knots))
    decayed = [network.start, network.field.drive, network.choice, network.vectors, network.consequence]
    free = [weights for weights in network.parameters() if not any(weights is other for other in decayed)]
    optimisers, averaged = (AdamW(decayed, _DECAY), AdamW(free, 0.0)), copy.deepcopy(network).requires_grad_(False)

    def update(group: _Group) -> float:
        learning, held_out = _losses(network, group, generator)
        torch.autograd.backward(learning * len(groups) / len(paths.classes))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        for optimiser in optimisers:
            optimiser.step(_LEARNING_RATE)
        for mean, latest in zip(averaged.parameters(), network.parameters(), strict=True):
            mean.lerp_(latest.detach(), 1 - _AVERAGING)
        return held_out

    for done, _ in until_no_better(update, groups, epochs, generator):
        advance(done)
    scale = _best_logit_scale(averaged, groups)
    averaged.choice.mul_(scale)
    averaged.choice_bias.mul_(scale)
    return averaged.export()


def _best_logit_scale(network: Network, groups: list[_Group]) -> float:
    """Temperature scaling: on a small corpus the members end up too sure of themselves."""
    held_out = [~group.trains & group.is_choice for group in groups]
    logits = torch.cat([_predicted(network, group)[0][own] for group, own in zip(groups, held_out, strict=True)])
    taken = torch.cat([group.taken.expand_as(own)[own] for group, own in zip(groups, held_out, strict=True)])
    return float(min(_LOGIT_SCALES, key=lambda scale: cross_entropy(logits * scale, taken).item()))


def _groups(paths: Paths, folds: Ints) -> Iterator[_Group]:
    members = torch.arange(int(folds.max()) + 1)[:, None]
    for runs in like_lengths(paths.bounds):
        classes, increments = padded(paths.classes, paths.bounds, runs), padded(paths.increments, paths.bounds, runs)
        lengths = torch.from_numpy(np.diff(paths.bounds)[runs])
        # A run that is longer than its padded form was cut, and has no end to learn.
        longest = classes.shape[1]
        counts = torch.where(lengths > longest, longest, lengths + 1)
        run, step = (torch.arange(longest + 1) < counts[:, None]).nonzero(as_tuple=True)
        taken, steps = pad(classes, (0, 1), value=END)[run, step], pad(increments, (0, 0, 0, 1))[run, step]
        # An increment that takes no time only corrects the one before, and is no choice.
        is_choice = (steps[:, 0] > 0) | (taken == END)
        tasks, trains = torch.from_numpy(paths.starts[runs]), members != torch.from_numpy(folds[runs])[run]
        yield _Group(tasks, classes, increments, run * (longest + 1) + step, taken, steps, is_choice, trains)


def padded(rows: NDArray[Any], bounds: Ints, runs: list[int]) -> Tensor:
    """Gives the rows of these runs that training sees, with zeros after the shorter ones: (B, T, ...)."""
    return pad_sequence([torch.from_numpy(rows[trained_span(bounds, run)]) for run in runs], batch_first=True)


def _predicted(network: Network, group: _Group, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
    """Gives the logits (M, N, K) and the vectors (M, N, 2D) at the real states. A generator turns dropout on."""

    def dropped(values: Tensor, rate: float) -> Tensor:
        if generator is None:
            return values
        return values * ((torch.rand(values.shape, generator=generator) >= rate) / (1 - rate))

    flags, vectors = group.increments.tensor_split([FLAGS], dim=-1)
    increments = torch.cat([flags, dropped(vectors, _INPUT_DROPOUT)], dim=-1)
    states = network.states(dropped(group.tasks, _INPUT_DROPOUT), group.classes, increments)
    squashed = dropped(softsign(states.flatten(1, 2).index_select(1, group.real)), _STATE_DROPOUT)
    return network.predict(squashed, group.taken, group.steps[:, FLAGS : FLAGS + network.size])


def _losses(network: Network, group: _Group, generator: torch.Generator) -> tuple[Tensor, float]:
    """Gives the summed loss on the runs that each member learns from, and that on the choices of the others."""
    logits, expected = _predicted(network, group, generator)
    taken = group.taken.repeat(len(logits))
    choice = cross_entropy(logits.flatten(0, 1), taken, reduction="none").view(len(logits), -1) * group.is_choice
    content = (expected - group.steps[:, FLAGS:]).square().mean(-1) * group.steps[:, 0]
    return ((choice + content) * group.trains).sum(), choice.detach()[~group.trains].sum().item()
