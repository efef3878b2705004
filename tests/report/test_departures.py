"""How a run departs from a success: the facts that the terminal, the report and the packet share."""

import random

import pytest

import oat
from oat._data.diagnosis import Difference
from oat._data.runs import Call
from oat._explain import departures, phrases
from tests.report.scripted import beside, calling


def call(name, order, **more):
    return Call(name, {"order": order, **more}, "done")


def missing(success, run):
    return [(found.step, found.call.name) for found in departures.missing_calls(beside(success).diagnosis(run))]


def rows(success, run):
    return beside(success).diagnosis(run).comparison.rows


@pytest.mark.parametrize("seed", range(10))
def test_rows_hold_every_step_once_and_in_order(seed):
    chance = random.Random(seed)

    def drawn(name):
        calls = [
            Call(
                chance.choice(["get", "cancel"]), {"order": chance.choice("WXYZ")}, chance.choice(["ok", "ok", "Error"])
            )
            for _ in range(8)
        ]
        moves = (chance.choice(["Well.", chance.sample(calls, chance.randint(1, 2))]) for _ in range(12))
        return calling(name, *moves)

    success, run = drawn("good"), drawn("bad")
    found = rows(success, run)
    assert [row.index for row in found if row.index is not None] == list(range(12))
    assert [row.success_index for row in found if row.success_index is not None] == list(range(12))
    for row in found:
        for number, place in enumerate(row.counterparts):
            if place:
                ours, theirs = run.steps[row.index].calls[number], success.steps[place[0]].calls[place[1]]
                assert ours.name == theirs.name
                assert (ours.arguments != theirs.arguments) == any(own.call == number for own in row.differences)
    assert {row.status for row in rows(run, run)} == {"same"}


def test_calls_on_other_things_are_not_paired():
    success = calling("good", call("cancel", "A100"), call("cancel", "B200"))
    found = rows(success, calling("bad", call("cancel", "C300")))
    assert [(row.status, row.counterparts) for row in found] == [("extra", [None]), ("missing", []), ("missing", [])]


def test_a_value_spelled_otherwise_is_no_difference_but_crossed_pairs_are():
    def swap(fee, new):
        return calling("r", call("swap", "A100", fee=fee, old=["a1", "b1"], new=new))

    assert rows(swap("1,200", ["a2", "b2"]), swap("1200.0", ["a2", "b2"]))[0].status == "same"
    (row,) = rows(swap("5", ["a2", "b2"]), swap("5", ["b2", "a2"]))
    assert row.differences == [Difference("new", "b2, a2", "a2, b2")]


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
    assert missing(success, calling("bad", "Done.", faults={0: "lacks"}, tool="check")) == [(0, "check")]


def test_an_extra_call_is_set_against_the_one_that_differs_least():
    made = [call("cancel", "A100", why="late"), call("cancel", "B200", why="broken")]
    run = calling("bad", *made, call("cancel", "B200", why="lost"))
    found = departures.counterpart(beside(calling("good", *made)).diagnosis(run).comparison, 2)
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
