"""The compiled CDE against torchcde, and the properties that scoring relies on."""

import numpy as np
import pytest
import torch
import torchcde
from torch.nn.functional import softsign

from oat._dynamics.network import Network
from oat._dynamics.paths import Classes
from oat_kernels import FLAGS, integrate

MEMBERS, KINDS, SIZE = 3, 5, 6
CLASSES = KINDS + 2


@pytest.fixture(scope="module")
def network():
    """With random heads too, where a new network has zeros."""
    generator = torch.Generator().manual_seed(0)
    network = Network(MEMBERS, Classes(np.arange(KINDS), list("abcde")), SIZE, generator).requires_grad_(False)
    for weights in network.parameters():
        weights += 0.05 * torch.randn(weights.shape, generator=generator)
    return network


def random_path(steps, seed=0):
    """A task, and each step's class and dense channels. The first channel is time."""
    rng = np.random.default_rng(seed)
    increments = rng.standard_normal((steps, FLAGS + 2 * SIZE), np.float32)
    increments[:, 0] = 1
    return rng.standard_normal((1, SIZE), np.float32), rng.integers(0, CLASSES, steps), increments


def first_states(ensemble, tasks):
    return np.array([np.append(task, np.float32(1)) @ ensemble.start for task in tasks])


def compiled(ensemble, task, classes, increments):
    """The states (steps + 1, members, hidden)."""
    bounds = np.array([0, len(classes)])
    return np.concatenate(integrate(ensemble.field, first_states(ensemble, task), classes, increments, bounds))


@pytest.mark.parametrize("steps", [1, 2, 17, 60])
def test_the_kernel_equals_cdeint_on_the_field_written_as_a_matrix(network, steps):
    ensemble = network.export()
    task, classes, increments = random_path(steps, steps)
    changes = torch.from_numpy(np.hstack([increments, np.eye(CLASSES)[classes]]))
    control = torchcde.LinearInterpolation(torch.cat([torch.zeros_like(changes[:1]), changes.cumsum(0)]))
    states = compiled(ensemble, task, classes, increments)
    for member in range(MEMBERS):
        by_class, by_channel, down, up, leak = (torch.from_numpy(part[member]).double() for part in ensemble.field)

        def matrix(time, state, drive=torch.cat([by_channel, by_class]).T, down=down, up=up, leak=leak):  # noqa: B008
            field = (1 + softsign(state @ down @ up))[:, None] * drive
            field[:, 0] -= leak * state
            return field

        start = torch.from_numpy(states[0, member]).double()
        expected = torchcde.cdeint(
            control, matrix, start, control.grid_points, adjoint=False, method="euler", options={"perturb": True}
        )
        np.testing.assert_allclose(states[:, member], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("steps", [1, 16, 17, 60])
def test_scoring_computes_what_training_computed(network, steps):
    ensemble = network.export()
    task, classes, increments = random_path(steps, steps)
    trained = network.states(
        torch.from_numpy(task), torch.from_numpy(classes)[None], torch.from_numpy(increments)[None]
    )[:, 0]
    states = compiled(ensemble, task, classes, increments)
    np.testing.assert_allclose(states, trained.transpose(0, 1), atol=1e-4, rtol=0)


@pytest.mark.parametrize("part", ["class", "channels"])
def test_each_step_moves_every_later_state_and_no_earlier_one(network, part):
    ensemble = network.export()
    task, classes, increments = random_path(30)
    original = compiled(ensemble, task, classes, increments)
    for step in range(30):
        other_classes, other_increments = classes.copy(), increments.copy()
        if part == "class":
            other_classes[step] = (classes[step] + 1) % CLASSES
        else:
            other_increments[step, 1:] += 1
        moved = (compiled(ensemble, task, other_classes, other_increments) != original).any(axis=(1, 2))
        assert moved.tolist() == [state > step for state in range(31)]


def test_paths_in_a_batch_do_not_touch(network):
    ensemble = network.export()
    paths = [random_path(steps, steps) for steps in (3, 1, 9)]
    tasks, classes, increments = (np.concatenate(parts) for parts in zip(*paths, strict=True))
    before, ends = integrate(
        ensemble.field, first_states(ensemble, tasks), classes, increments, np.array([0, 3, 4, 13])
    )
    alone = [compiled(ensemble, *path) for path in paths]
    np.testing.assert_array_equal(before, np.concatenate([states[:-1] for states in alone]))
    np.testing.assert_array_equal(ends, [states[-1] for states in alone])


def test_a_very_long_path_stays_finite(network):
    assert np.isfinite(compiled(network.export(), *random_path(10_000))).all()
