"""The second half of the pass against its twin, with a CDE of random weights."""

import random

import numpy as np
import pytest
from msgspec.structs import replace

from oat._dynamics.ensemble import Ensemble
from oat._features.batch import Past
from oat._features.control import fit_classes
from oat._forecast.forecast import Blend, Ending, Transitions, forecaster_of
from oat._precedents.turn_index import TurnIndex
from oat_kernels import FLAGS, NOBODY, Embedding, Field, Forecast, Heads, Hidden, Memory, State, Term, forecast
from tests.kernels.naive_forecast import Twin
from tests.kernels.random_runs import batch_of, random_runs

MEMBERS, SIZE, HIDDEN, RANK = 2, 3, 9, 2


class Fitted:
    def __init__(self, seed):
        self.rng, successes, owners = np.random.default_rng(seed), batch_of(random_runs(seed, 24)), np.arange(24) // 3
        weights, classes = self.rng.choice([0.5, 1], 24), fit_classes(successes, owners % 2)
        self.index = TurnIndex.of(successes, np.arange(24), owners, weights)
        k, h, d = len(classes), HIDDEN, SIZE
        field = Field(*self.random((k, h), (2 * d + FLAGS, h), (h, RANK), (RANK, h)), np.full((MEMBERS, h), 0.3, "f"))
        heads = Heads(*self.random((h, k), (k,), (h, 2 * d), (k, 2 * d), (d, d)))
        parts = Ensemble(classes, *self.random((d + 1, h)), field, heads), Blend(0.03, 0.3), Ending(0, 1.7)
        self.model = forecaster_of(self.index, Transitions.of(successes, classes, self.index.weights), *parts)
        self.twin = Twin(successes, owners, weights, *parts)

    def random(self, *shapes):
        return [self.rng.standard_normal((MEMBERS, *shape), np.float32) for shape in shapes]

    def vectors(self, batch):
        return Embedding(*(self.rng.standard_normal((n, SIZE), "f") for n in (len(batch.runs), len(batch), len(batch))))

    def forecast(self, batch, vectors, excluded, state=None):
        out, hidden = Forecast.blank(batch.trace, batch.turns, len(Term)), Hidden(self.index.tasks, np.array(excluded))
        forecast(self.model, state or State.fresh(self.model), batch.trace, vectors, hidden, out, batch.ended)
        return out


@pytest.mark.parametrize("seed", range(2))
def test_terms_and_expectations_are_those_of_the_twin(seed):
    fitted, runs = Fitted(seed), random_runs(100 + seed, 30)
    # A success's request with nothing done about it lacks much.
    idle = [replace(run, steps=[replace(run.steps[0], calls=[])]) for run in random_runs(seed, 24)]
    batch = batch_of(runs + idle)
    vectors, excluded = fitted.vectors(batch), fitted.rng.choice([NOBODY, NOBODY, 0, 5], len(batch.runs))
    out = fitted.forecast(batch, vectors, excluded)
    rows, expectations = [], []
    for number, run in enumerate(batch.runs):
        span = slice(*batch.bounds[number : number + 2])
        own = vectors.tasks[number], vectors.actions[span], vectors.observations[span]
        terms, expected = fitted.twin.terms(run, batch.steps[span], excluded[number], *own)
        rows += [[step[name.lower()] for name in Term._fields] for step in terms]
        expectations += [(span.start + step, *rest) for step, *rest in expected]
    np.testing.assert_allclose(out.terms, rows, atol=2e-3)
    found = out.expectations[: out.filled[0]]
    assert sorted(found[["step", "type", "having", "compared"]].tolist()) == sorted(expectations)
    assert out.terms.any(axis=0).all()
    assert found["is_idle"].any()


def test_a_step_at_a_time_gives_the_very_terms_of_a_batch_whatever_was_tried_between():
    fitted, rng, whole = Fitted(0), random.Random(0), batch_of(runs := random_runs(7, 30))
    vectors, rows = fitted.vectors(whole), []
    for number, run in enumerate(runs):
        past, state = Past(None, Memory.empty()), State.fresh(fitted.model)
        for place, step in enumerate(run.steps, whole.bounds[number]):
            for own, row in (rng.choice(rng.choice(runs).steps), 0), (step, place):
                batch = batch_of([replace(run, steps=[own])], past)
                one = Embedding(vectors.tasks[[number]], vectors.actions[[row]], vectors.observations[[row]])
                terms = fitted.forecast(batch, one, [NOBODY], state).terms
            rows.append(terms[0])
            past.step = batch.steps[0]
    live = slice(Term.CRASHED + 1)
    assert np.array(rows)[:, live].tolist() == fitted.forecast(whole, vectors, [NOBODY] * 30).terms[:, live].tolist()
