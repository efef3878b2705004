"""What the training of every CDE shares: the optimiser, the rule for stopping, and one thread."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor
from torch.optim.adamw import adamw

Group = TypeVar("Group")
_PATIENCE = 20
"""Training stops after this many updates without a better held-out loss."""


class AdamW:
    """torch's update without its class, whose first use imports torch's compiler and takes a second."""

    def __init__(self, weights: Iterable[Tensor], decay: float) -> None:
        self._weights, self._decay = list(weights), decay
        self._means = [torch.zeros_like(own) for own in self._weights]
        self._squares = [torch.zeros_like(own) for own in self._weights]
        self._steps = [torch.zeros(()) for _ in self._weights]

    @torch.no_grad()
    def step(self, rate: float, momentum: float = 0.9) -> None:
        """Applies the weights' gradients, and clears them."""
        gradients = [own.grad for own in self._weights if own.grad is not None]
        adamw(
            self._weights, gradients, self._means, self._squares, [], self._steps, fused=True, amsgrad=False,
            beta1=momentum, beta2=0.999, lr=rate, weight_decay=self._decay, eps=1e-8, maximize=False,
        )  # fmt: skip
        for own in self._weights:
            own.grad = None


def until_no_better(
    update: Callable[[Group], float], groups: Sequence[Group], epochs: int, generator: torch.Generator
) -> Iterator[tuple[float, bool]]:
    """Calls `update`, which gives a held-out loss, on the groups in random order until that loss stops falling.

    After each epoch it yields the share of `epochs` that is done, and whether the loss is the lowest so far.
    """
    losses: list[float] = []
    for epoch in range(epochs):
        losses.append(sum(update(groups[at]) for at in torch.randperm(len(groups), generator=generator).tolist()))
        since_best = epoch - losses.index(min(losses))
        if since_best * len(groups) >= _PATIENCE:
            return
        yield (epoch + 1) / epochs, since_best == 0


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
