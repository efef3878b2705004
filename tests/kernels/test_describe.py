"""The first half of the pass against its twin, for whole runs and a step at a time."""

import random

import pytest
from msgspec.structs import replace

from oat import Call, Run, Step
from oat._features.batch import Past
from oat_kernels import Memory, Source
from tests.checks.runs import do
from tests.kernels.naive_describe import counted_facts, described
from tests.kernels.random_runs import batch_of, random_runs

KNOWN_LIVE = "new_words", "failed", "is_aside", "is_look_again", "follows_itself"


def assert_same(batch, number, expected, names):
    record, trace, view = batch.trace.steps[number], batch.trace, batch.steps[number]
    assert {name: record[name] for name in names} == {name: getattr(expected, name) for name in names}
    assert trace.calls["new_words"][record["first_call"] : record["end_call"]].tolist() == expected.new_in_results
    origins = [(value.source, value.is_new_id) for action in view.actions for value in action.values]
    assert origins == list(expected.values.values())
    facts = trace.facts[record["first_fact"] : record["end_fact"]]
    assert counted_facts(facts[["type", "subject", "key", "condition"]].tolist()) == counted_facts(expected.facts)
    assert set(facts["step"]) == {number}
    assert sorted(trace.search_terms[record["first_term"] : record["end_term"]]) == sorted(expected.terms)


@pytest.mark.parametrize("seed", range(4))
def test_whole_runs_are_described_as_the_twin_describes_them(seed):
    batch = batch_of(random_runs(seed, 60))
    expected = [step for number, run in enumerate(batch.runs) for step in described(run, batch.steps_of(number))]
    for number, step in enumerate(expected):
        assert_same(batch, number, step, (*KNOWN_LIVE, "is_superseded"))
    assert all(batch.trace.steps[name].any() for name in (*KNOWN_LIVE, "is_superseded"))
    assert {value.source for value in batch.values} == set(Source)


@pytest.mark.parametrize("seed", range(2))
def test_a_step_that_was_only_tried_leaves_no_trace(seed):
    runs, rng = random_runs(seed, 30), random.Random(seed)
    for run in runs:
        past = Past(None, Memory.empty())
        for step, expected in zip(run.steps, described(run, batch_of([run]).steps), strict=True):
            for own in *rng.choices(rng.choice(runs).steps, k=2), step:
                batch = batch_of([replace(run, steps=[own])], past)
            assert_same(batch, 0, expected, KNOWN_LIVE)
            past.step = batch.steps[0]


def test_a_step_writes_as_surely_as_its_surest_call_that_does_not_end_the_run():
    refused = Call("update_order", {"id": "A1"}, "no", error=True)
    steps = [do("submit"), Step(0, calls=[refused, Call("frobnicate", {}, "ok")]), do("get_order", id="A1")]
    found = batch_of([Run(id="r", steps=steps)]).trace.steps
    assert found["writes"].tolist() == pytest.approx([0.2, 1.0, 0.0])
    assert found["wrote"].tolist() == pytest.approx([0.2, 0.6, 0.0])
    assert found["earlier_writes"].tolist() == [0, 0, 1]


def test_the_memory_keeps_what_it_holds_as_it_grows():
    floods = [do("list_seats", " ".join(f"w{flood}x{word}" for word in range(9_000)), page=flood) for flood in range(5)]
    steps = [do("get_order", id="A1"), *floods, do("get_order", id="A1"), do("get_seat", id="w0x5", row="w9x5")]
    batch = batch_of([Run(id="short", steps=[Step(0)]), Run(id="long", steps=steps)])
    assert len(Memory.empty().table) < 45_000
    assert batch.trace.steps["is_aside"].tolist() == [False] * 7 + [True, False]
    assert [value.source for value in batch.values[-2:]] == [Source.RESULT, Source.NOWHERE]
