"""How a run departs from a success: the facts that the terminal, the report and the packet share."""

import random
from collections import Counter

import pytest

import oat
from oat._data.diagnosis import Difference
from oat._data.runs import Call
from oat._explain import departures, phrases
from oat._explain.calls import Digested, one_to_one
from oat._precedents.library import digests_of
from tests.report.scripted import beside, calling


def call(name, order, **more):
    return Call(name, {"order": order, **more}, "done")


def missing(success, run):
    return [(found.step, found.call.name) for found in departures.missing_calls(beside(success).diagnosis(run))]


@pytest.mark.parametrize("seed", range(20))
def test_parallel_calls_pair_one_to_one_and_equal_calls_always_pair(seed):
    chance = random.Random(seed)

    def drawn():
        calls = (
            call(chance.choice("ab"), chance.randrange(9), why=chance.randrange(3)) for _ in range(chance.randrange(60))
        )
        return [Digested(one, digests_of(one)) for one in calls]

    def shared(key):
        return (Counter(map(key, ours)) & Counter(map(key, theirs))).total()

    ours, theirs = drawn(), drawn()
    partners = one_to_one(ours, theirs)
    assert len(set(partners.values())) == len(partners) == shared(lambda one: one.call.name)
    assert all(ours[own].call.name == theirs[other].call.name for own, other in partners.items())
    assert sum(ours[own] == theirs[other] for own, other in partners.items()) == shared(lambda one: repr(one.call))


def test_a_call_left_out_of_a_parallel_step_is_missing():
    success = calling("good", [call("cancel", "A100"), call("refund", "A100")])
    run = calling("bad", call("cancel", "A100"))
    assert missing(success, run) == [(0, "refund")]
    assert [row.status for row in beside(success).diagnosis(run).comparison.rows] == ["changed"]


def test_a_call_made_elsewhere_or_with_other_values_is_not_missing():
    success = calling("good", call("cancel", "A100"), call("refund", "A100"))
    assert missing(success, calling("late", call("refund", "A100"), call("cancel", "A100"))) == []
    assert missing(success, calling("other", call("cancel", "B200"), call("refund", "A100"))) == []


def test_a_read_is_missing_only_where_a_reason_names_it():
    success = calling("good", call("check", "A100"), "Done.")
    assert missing(success, calling("bad", "Done.", faults={0: "odd"})) == []
    assert missing(success, calling("bad", "Done.", faults={0: "lacks `check`"})) == [(0, "check")]


def test_an_extra_call_is_set_against_the_one_that_differs_least():
    made = [call("cancel", "A100", why="late"), call("cancel", "B200", why="broken")]
    run = calling("bad", *made, call("cancel", "B200", why="lost"))
    found = departures.counterpart(run, beside(calling("good", *made)).diagnosis(run).comparison, 2)
    assert found == ("closest", 1, [Difference("why", "lost", "broken")])


def test_long_values_are_quoted_where_they_differ():
    shared = "word " * 40
    (phrase,) = phrases.differences([Difference("code", f"{shared}left {shared}", f"{shared}right {shared}")])
    assert phrase.startswith("code: … word word left word")
    assert "here, … word word right word" in phrase
    (phrase,) = phrases.differences([Difference("code", f"{shared}left {shared}", "word word wo … word")])
    assert phrase == "code: differs after the first 2 words, where the model's copy is cut"


@pytest.mark.filterwarnings("ignore::oat.OatWarning")
def test_declared_stakes_decide_what_counts_as_a_missing_write():
    def run(number, *tools):
        made = calling(str(number), *(call(tool, f"P{number:04}") for tool in tools), "Done.")
        made.task_id, made.success = str(number), True
        return made

    successes = [run(number, "get_lease", "update_cache") for number in range(4)]
    model = oat.fit(successes, stakes={"get_lease": 1, "update_cache": 0})
    (diagnosis,) = model.score([run(3)], explain=True)
    for step in diagnosis.steps:
        step.evidence = None
    assert [found.call.name for found in departures.missing_calls(diagnosis)] == ["get_lease"]
