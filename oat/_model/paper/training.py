"""Training the paper's CDE with torchcde. The members learn side by side; the axes are those of `cde`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from oat._arrays import Ints
from oat._dynamics.field import as_array
from oat._dynamics.optimising import AdamW, one_thread, until_no_better
from oat._dynamics.paths import like_lengths
from oat._dynamics.solving import solve
from oat._dynamics.training import padded
from oat._features.batch import Batch
from oat._features.space import Embedded
from oat._model.paper.cde import PACE, PaperCDE, increments, shapes, step_vectors

_HIDDEN = 32
_WIDTH = 16
_LEARNING_RATE = 0.01
_DECAY = 0.1
_MOST_EPOCHS = 100
_MOST_STEPS = 40_000
"""Padded steps over all epochs, which bounds the time that training takes."""


class Network(nn.Module):
    def __init__(self, members: int, size: int, generator: torch.Generator) -> None:
        super().__init__()
        self.maps = nn.ParameterDict()
        for name, shape in shapes(members, size, _HIDDEN, _WIDTH).items():
            self.maps[name] = nn.Parameter(0.3 * shape[1] ** -0.5 * torch.randn(shape, generator=generator))

    def forward(self, tasks: Tensor, changes: Tensor) -> Tensor:
        """From tasks (B, D) and increments (B, T, C), give the vector expected at each step (M, B, T, D)."""
        flat = changes.flatten(0, 1)
        # The control's derivative is constant along a segment, so the gate can be applied before solving.
        opening = (1 + self._through("gate_out", self._through("gate_in", flat).tanh()).tanh()) / 2
        gated = (PACE * opening * flat).view(-1, *changes.shape)
        before = solve(self, self._through("start", tasks).tanh(), gated)[:, :, :-1]
        return self._through("readout", before.flatten(1, 2).tanh()).view(*before.shape[:3], -1)

    def prod(self, time: Tensor, state: Tensor, change: Tensor) -> Tensor:
        field = self._through("field_out", self._through("field_in", state).tanh()).tanh()
        return (field.view(*state.shape, -1) * change[:, :, None]).sum(-1)

    def export(self) -> PaperCDE:
        return PaperCDE(**{name: as_array(weights) for name, weights in self.maps.items()})

    def _through(self, name: str, values: Tensor) -> Tensor:
        result: Tensor = nn.functional.pad(values, (0, 1), value=1.0) @ self.maps[name]
        return result


class _Group(NamedTuple):
    tasks: Tensor  # (B, D)
    changes: Tensor  # (B, T, C), where time stands still on padding
    steps: Tensor  # (B, T, D)
    trains: Tensor  # (M, B): whether the member may learn from the run


@one_thread()
def train(batch: Batch, embedded: Embedded, folds: Ints, seed: int, advance: Callable[[float], None]) -> PaperCDE:
    """Each member leaves out one fold, and the loss on those says when to stop."""
    generator = torch.Generator().manual_seed(seed)
    network = Network(int(folds.max()) + 1, embedded.actions.shape[1], generator)
    groups = list(_groups(batch, embedded, folds))
    epochs = max(2, min(_MOST_EPOCHS, _MOST_STEPS // sum(group.steps.shape[:2].numel() for group in groups)))
    optimiser, best = AdamW(network.parameters(), _DECAY), network.export()

    def update(group: _Group) -> float:
        tasks, changes, steps, trains = group
        errors = ((network(tasks, changes) - steps).square().mean(-1) * changes[..., 0]).sum(-1)  # (M, B)
        torch.autograd.backward(errors[trains].sum() * len(groups) / len(batch))
        optimiser.step(_LEARNING_RATE)
        return float(errors.detach()[~trains].sum())

    for done, is_best in until_no_better(update, groups, epochs, generator):
        best = network.export() if is_best else best
        advance(done)
    return best


def _groups(batch: Batch, embedded: Embedded, folds: Ints) -> Iterator[_Group]:
    per_step = increments(batch, embedded), step_vectors(embedded)
    members = torch.arange(int(folds.max()) + 1)[:, None]
    for runs in like_lengths(batch.run_bounds):
        changes, steps = (padded(part, batch.run_bounds, runs) for part in per_step)
        yield _Group(torch.from_numpy(embedded.tasks[runs]), changes, steps, members != torch.from_numpy(folds[runs]))
