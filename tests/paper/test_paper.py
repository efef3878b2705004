"""The published method."""

import numpy as np
import pytest
import torch
from msgspec.structs import replace

import oat
from oat._data.runs import Run, Step
from oat._features.batch import Batch
from oat._features.space import Embedded
from oat._model.paper import fit_paper
from oat._model.paper.cde import increments, step_vectors
from oat._model.paper.training import Network

SIZE = 6


def walks(lengths, seed=0):
    """Runs in which each step's vector is the one before, turned: only a model of the dynamics can predict it."""
    tasks = np.random.default_rng(seed).normal(size=(len(lengths), SIZE)).astype(np.float32)
    steps = np.array([np.roll(task, n + 1) for task, length in zip(tasks, lengths, strict=True) for n in range(length)])
    batch = Batch([Run(id="r", steps=[Step(n) for n in range(length)]) for length in lengths], {})
    return batch, Embedded(tasks, steps, np.zeros_like(steps), np.zeros(len(steps), np.float32))


def fit(batch, embedded):
    return fit_paper(batch, embedded, np.arange(len(batch.runs)) % 2, 0, lambda share: None)


@pytest.fixture(scope="module")
def network():
    return Network(2, SIZE, torch.Generator().manual_seed(0))


def test_numpy_gives_what_torchcde_gives(network):
    batch, embedded = walks([30])
    expected = network(torch.from_numpy(embedded.tasks), torch.from_numpy(increments(batch, embedded))[None])
    errors = np.square(expected.detach().numpy().mean(axis=0)[0] - step_vectors(embedded)).mean(axis=1)
    np.testing.assert_allclose(network.export().errors(batch, embedded), errors, rtol=1e-4)


@pytest.mark.parametrize("part", ["actions", "observations"])
def test_a_step_moves_later_errors_and_no_others(network, part):
    batch, embedded = walks([3, 5, 2])
    before = network.export().errors(batch, embedded)
    getattr(embedded, part)[5] += 1
    assert np.flatnonzero(network.export().errors(batch, embedded) != before).tolist() == [5, 6, 7]


def test_a_run_scores_the_same_alone(network):
    cde = network.export()
    assert cde.errors(*walks([4])).tolist() == cde.errors(*walks([4, 9, 1]))[:4].tolist()


def test_weights_that_disagree_are_refused(network):
    cde = network.export()
    for name in cde.__struct_fields__:
        for wrong in (getattr(cde, name)[:, 1:], getattr(cde, name)[0]):
            with pytest.raises(ValueError, match="do not agree"):
                replace(cde, **{name: wrong})


def test_it_learns_the_flow_and_finds_the_step_that_leaves_it():
    batch, embedded = walks([3] * 64)
    cde, held_out = fit(batch, embedded)
    own = slice(0, 3)
    assert held_out[own].tolist() == cde.member(0).errors(batch, embedded)[own].tolist()
    assert held_out.mean() < 0.5 * embedded.actions.var()
    batch, embedded = walks([3] * 20, seed=1)
    embedded.actions[2::3] *= -1
    assert (cde.errors(batch, embedded).reshape(20, 3).argmax(axis=1) == 2).mean() >= 0.9


def test_a_fitted_model_is_saved_and_holds_alpha(simulated, tmp_path):
    model = oat.fit(simulated.successes[:40], method="paper")
    model.save(tmp_path / "paper.oat")
    diagnoses = oat.load(tmp_path / "paper.oat").score(simulated.unseen)
    assert diagnoses == model.score(simulated.unseen)
    assert np.mean([diagnosis.flagged for diagnosis in diagnoses]) < 0.3
