"""How unlike the successes a whole run is. No model is fitted."""

from dataclasses import replace as changed

import numpy as np
import pytest
from msgspec.structs import replace

from oat._features.batch import Batch
from oat._forecast import novelty
from oat._forecast.novelty import Novelty
from oat._precedents.matching import Matches
from tests.checks.runs import do, run_of, say
from tests.checks.shop import serving

TASKS = np.arange(18) // 3
SUCCESSES = Batch([serving(int(task), attempt) for attempt, task in enumerate(TASKS)], {})
NOBODY_HIDDEN = Matches.none(len(TASKS))


@pytest.fixture(scope="module")
def fitted():
    return Novelty.fit(SUCCESSES, np.arange(len(TASKS)), TASKS)


def fitted_on(whole, kept):
    """The Gaussian process of some successes alone. Only the rarity of words is still that in all of them."""
    sketches = np.ascontiguousarray(whole.sketches[:, kept])
    vectors = sketches.T / novelty._SCALE
    kernel = vectors @ vectors.T / novelty.BAGS + novelty._NOISE * np.eye(len(vectors))
    inverse = np.linalg.inv(kernel).astype(np.float32)
    return replace(whole, rows=whole.rows[kept], tasks=whole.tasks[kept], sketches=sketches, inverse=inverse)


@pytest.mark.parametrize("hidden", ["hidden_tasks", "own_rows"])
def test_hiding_successes_equals_a_fit_without_them(fitted, hidden):
    owners = TASKS if hidden == "hidden_tasks" else np.arange(len(TASKS))
    found = fitted.of(SUCCESSES, changed(NOBODY_HIDDEN, **{hidden: owners}))
    expected = [fitted_on(fitted, owners != own).of(SUCCESSES, NOBODY_HIDDEN)[run] for run, own in enumerate(owners)]
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert (found > fitted.of(SUCCESSES, NOBODY_HIDDEN)).all()


def test_a_run_is_newer_the_less_it_shares(fitted):
    foreign = run_of(do("browse", "Penguins migrate.", page="birds"), say("South."), task="Whither penguins?")
    runs = [serving(2), serving(40), foreign, run_of(say(""), task="")]
    known, new, other, empty = fitted.of(Batch(runs, {}), Matches.none(len(runs)))
    assert 0 < known < new < other <= 1
    assert 0 <= empty <= 1


@pytest.mark.parametrize("name", Novelty.__struct_fields__)
def test_stored_arrays_that_disagree_are_refused(fitted, name):
    with pytest.raises(ValueError, match="do not agree"):
        replace(fitted, **{name: getattr(fitted, name)[1:]})
