"""Training the ensemble on successes: each member leaves out one fold, and that fold says when to stop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softsign
from torch.nn.utils.rnn import pad_sequence
from torch.optim.swa_utils import AveragedModel

from oat._arrays import Ints, Vectors
from oat._dynamics.ensemble import Ensemble
from oat._dynamics.network import Network
from oat._dynamics.paths import Classes, Paths, like_lengths, trained_span
from oat_kernels import END, FLAGS

_MOST_UPDATES = 60
_MOST_KNOTS = 3_000
"""The solver's cost is in its knots, so this bounds the time that training takes."""
_PATIENCE = 20
"""Updates without a better held-out loss."""
_LEARNING_RATE = 0.015
_DECAY = 0.3
_INPUT_DROPOUT = 0.4
_STATE_DROPOUT = 0.3
_AVERAGING = 0.85
"""The weights kept are a running average, which is steadier than those of any one update."""
_LOGIT_SCALES = np.linspace(0.5, 1.1, 13)


class _Group(NamedTuple):
    """Runs of like length, padded. N counts the real states: one before each step, and one after a run's last."""

    tasks: Tensor  # (B, D)
    classes: Tensor  # (B, T + 1), ending in END
    increments: Tensor  # (B, T + 1, C), ending in zeros
    real: Tensor  # (N,) places in (B * (T + 1))
    trains: Tensor  # (M, B): whether the member may learn from the run


@contextmanager
def one_thread() -> Iterator[None]:
    """The tensors are too small to share out, and one thread gives the same model on any number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.set_grad_enabled(True):
            yield
    finally:
        torch.set_num_threads(threads)


@one_thread()
def train(paths: Paths, classes: Classes, folds: Ints, seed: int, advance: Callable[[float], None]) -> Ensemble:
    """`advance` is told the share of the greatest possible work that is done."""
    generator = torch.Generator().manual_seed(seed)
    network = Network(int(folds.max()) + 1, classes, paths.size, generator)
    groups = list(_groups(paths, folds))
    knots = sum(group.classes.shape[1] for group in groups)
    epochs = max(3, min(_MOST_UPDATES // len(groups), _MOST_KNOTS // knots))
    decayed = [network.start, network.field.drive, network.choice, network.vectors, network.consequence]
    free = [weights for weights in network.parameters() if not any(weights is other for other in decayed)]
    optimiser = torch.optim.AdamW(
        [{"params": decayed, "weight_decay": _DECAY}, {"params": free, "weight_decay": 0.0}], lr=_LEARNING_RATE
    )
    averaged = AveragedModel(network, avg_fn=lambda mean, latest, _: latest.lerp(mean, _AVERAGING))
    best_loss, best_epoch = np.inf, 0
    for epoch in range(epochs):
        held_out = 0.0
        for number in torch.randperm(len(groups), generator=generator).tolist():
            learning, checking = _losses(network, groups[number], generator)
            optimiser.zero_grad()
            torch.autograd.backward(learning * len(groups) / len(paths.classes))
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
            optimiser.step()
            averaged.update_parameters(network)
            held_out += checking
        if held_out < best_loss:
            best_loss, best_epoch = held_out, epoch
        elif (epoch - best_epoch) * len(groups) >= _PATIENCE:
            break
        advance((epoch + 1) / epochs)
    trained = cast(Network, averaged.module).export()
    scale = _best_logit_scale(*trained.held_out_chances(paths, folds))
    for logits in trained.heads.choice, trained.heads.choice_bias:
        logits *= scale
    return trained


def _best_logit_scale(chances: Vectors, taken: Ints) -> float:
    """Temperature scaling: on a small corpus the members end up too sure of themselves."""
    logits = torch.from_numpy(chances).clamp_min(1e-12).log()
    return float(min(_LOGIT_SCALES, key=lambda scale: cross_entropy(logits * scale, torch.from_numpy(taken)).item()))


def _groups(paths: Paths, folds: Ints) -> Iterator[_Group]:
    choices, channels = torch.from_numpy(paths.classes), torch.from_numpy(paths.increments)
    for runs in like_lengths(paths.bounds):
        spans = [trained_span(paths.bounds, run) for run in runs]
        ended = [span.stop == paths.bounds[run + 1] for run, span in zip(runs, spans, strict=True)]
        lengths = torch.tensor([int(span.stop - span.start + end) for span, end in zip(spans, ended, strict=True)])
        padded = torch.nn.functional.pad(pad_sequence([choices[span] for span in spans], batch_first=True), (0, 1))
        real = (torch.arange(padded.shape[1]) < lengths[:, None]).flatten().nonzero()[:, 0]
        yield _Group(
            torch.from_numpy(paths.starts[runs]),
            padded,
            _padded(channels, spans),
            real,
            torch.arange(int(folds.max()) + 1)[:, None] != torch.from_numpy(folds[runs]),
        )


def _padded(rows: Tensor, spans: list[slice]) -> Tensor:
    return torch.nn.functional.pad(pad_sequence([rows[span] for span in spans], batch_first=True), (0, 0, 0, 1))


def _losses(network: Network, group: _Group, generator: torch.Generator) -> tuple[Tensor, float]:
    """The summed loss on the runs each member learns from, and the loss on the choices of those it leaves out."""

    def dropped(values: Tensor, rate: float, trains: Tensor) -> Tensor:
        kept = (torch.rand(len(trains), *values.shape[1:], generator=generator) >= rate) / (1 - rate)
        return values * torch.where(trains.view(*trains.shape, *[1] * (values.ndim - 2)), kept, 1.0)

    members = len(group.trains)
    flags, vectors = torch.split(group.increments[None, :, :-1], [FLAGS, 2 * network.size], dim=-1)
    inputs = torch.cat([flags.expand(members, -1, -1, -1), dropped(vectors, _INPUT_DROPOUT, group.trains)], dim=-1)
    states = network.states(dropped(group.tasks[None], _INPUT_DROPOUT, group.trains), group.classes[:, :-1], inputs)
    trains = group.trains[:, group.real // group.classes.shape[1]]  # (M, N)
    squashed = dropped(softsign(states.flatten(1, 2).index_select(1, group.real)), _STATE_DROPOUT, trains)
    classes, steps = group.classes.flatten()[group.real], group.increments.flatten(0, 1)[group.real]
    logits, expected = network.predict(squashed, classes, steps[:, FLAGS : FLAGS + network.size])
    choice = cross_entropy(logits.transpose(1, 2), classes.expand(members, -1), reduction="none")
    # An increment that takes no time only corrects the one before, and is no choice.
    choice = choice * ((steps[:, 0] > 0) | (classes == END))
    content = (expected - steps[:, FLAGS:]).square().mean(-1) * steps[:, 0]
    return (choice + content)[trains].sum(), choice.detach()[~trains].sum().item()
