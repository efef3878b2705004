"""The diff between runs of a task, and what is held against a run for it. No model is fitted."""

from types import SimpleNamespace

import pytest

from oat._checks.departures import Departures
from oat._features.batch import Batch
from oat._precedents.diff import PAIRING, diff
from oat._precedents.summary import summarise
from tests.checks.runs import call, do, is_in, run_of, say, together

LOOK, MOVE = do("get_order", order="W1"), do("change_address", order="W1", to="office")
PAY, DONE = do("pay_order", order="W1", amount=40), say("Done.")
GOOD = [LOOK, MOVE, PAY, DONE]


def exchange(old, new):
    return do("exchange_items", old=old, new=new)


def book(*seats):
    return do("book_seats", seats=[{"name": name, "seat": seat} for name, seat in seats])


def summaries(*runs):
    batch = Batch(runs, {})
    return [summarise(batch, number) for number in range(len(runs))], batch.steps_of(0)


def differences(ours, theirs):
    pairs = diff(*summaries(run_of(*ours), run_of(*theirs))[0])
    return [(pair.status, (pair.ours or pair.theirs).name, *pair.paths) for pair in pairs if pair.status != "same"]


def departures(ours, *successes, ended=True):
    run, *held = (run_of(*steps) for steps in (ours, *successes))
    (own, *others), steps = summaries(run, *held)
    library = SimpleNamespace(summary=others.__getitem__, run=held.__getitem__)
    found = Departures(library, range(len(held)), own, steps).findings(ended)
    assert all(is_in(run, quote) for _, finding in found.before_call + found.final for quote in finding.worded()[1])
    return [(check.name, finding.step, finding.tool) for check, finding in found[2 if ended else 0]]


ALIKE = {
    "the same": (GOOD, GOOD),
    "a second look": ([LOOK, MOVE, LOOK, PAY, DONE], GOOD),
    "a failed try": ([LOOK, MOVE, do("pay_order", "Error: declined", order="W1", amount=4), PAY, DONE], GOOD),
    "a respelled number": ([do("pay_order", amount="1,200.00")], [do("pay_order", amount=1200)]),
    "other free text": [
        [do("send_mail", to="Ann", body=f"{verb} to say that it is late.")] for verb in ("Sad", "Sorry")
    ],
    "writes to two things, swapped": [[do("cancel_order", order=f"W{n}") for n in own] for own in ("12", "21")],
    "calls made together": ([together(*PAY.calls, *MOVE.calls)], [MOVE, PAY]),
    "a list in another order": ([do("add_tags", tags=["a", "b"])], [do("add_tags", tags=["b", "a"])]),
    "pairs in another order": ([exchange(["a", "b"], ["x", "y"])], [exchange(["b", "a"], ["y", "x"])]),
    "records in another order": ([book(("Ann", "1A"), ("Bo", "2B"))], [book(("Bo", "2B"), ("Ann", "1A"))]),
    "ids that each run made": [[do("create_cart", id), do("submit_cart", cart=id)] for id in ("C100", "C200")],
}
UNLIKE = {
    "missing": ([LOOK, MOVE, DONE], GOOD, [("missing", "pay_order")]),
    "only tried": ([do("pay_order", "Error: declined", order="W1", amount=40)], [PAY], [("missing", "pay_order")]),
    "extra": ([*GOOD, do("cancel_order", order="W1")], GOOD, [("extra", "cancel_order")]),
    "a command": ([do("bash", command="rm x")], [do("bash", command="rm x"), PAY], [("missing", "pay_order")]),
    "twice": ([PAY, PAY], [PAY], [("extra", "pay_order")]),
    "changed": ([do("pay_order", order="W1", amount=-40)], [PAY], [("changed", "pay_order", "amount")]),
    "an argument left out": ([do("pay_order", order="W1")], [PAY], [("changed", "pay_order", "amount")]),
    "out of order": ([LOOK, PAY, MOVE, DONE], GOOD, [("moved", "change_address")]),
    "crossed lists": (
        [exchange(["a", "b"], ["y", "x"])],
        [exchange(["a", "b"], ["x", "y"])],
        [("changed", "exchange_items", PAIRING)],
    ),
    "crossed records": (
        [book(("Ann", "2B"), ("Bo", "1A"))],
        [book(("Ann", "1A"), ("Bo", "2B"))],
        [("changed", "book_seats", PAIRING)],
    ),
    "only calls on the same thing pair up": (
        [do("pay_order", order="W9", amount=9), do("pay_order", order="W2", amount=7)],
        [PAY, do("pay_order", order="W2", amount=70)],
        [("extra", "pay_order"), ("changed", "pay_order", "amount"), ("missing", "pay_order")],
    ),
}


@pytest.mark.parametrize(("ours", "theirs"), ALIKE.values(), ids=ALIKE)
def test_runs_that_mean_the_same_have_no_difference(ours, theirs):
    assert differences(ours, theirs) == differences(theirs, ours) == []


@pytest.mark.parametrize(("ours", "theirs", "expected"), UNLIKE.values(), ids=UNLIKE)
def test_a_difference_is_named(ours, theirs, expected):
    assert differences(ours, theirs) == expected


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        (GOOD, []),
        ([LOOK, do("get_weather"), MOVE, PAY, DONE], []),
        ([LOOK, MOVE, DONE], [("missing", 2, "pay_order")]),
        ([LOOK, MOVE, do("pay_order", "Error: declined", order="W1"), DONE], [("missing", 2, "pay_order")]),
        ([MOVE, PAY, DONE], [("skipped", 2, "get_order")]),
        ([LOOK, MOVE, PAY, do("cancel_order", order="W1"), DONE], [("extra", 3, "cancel_order")]),
        ([LOOK, MOVE, do("pay_order", order="W1", amount="$1,400"), DONE], [("changed", 2, "pay_order")]),
        ([LOOK, PAY, MOVE, DONE], [("moved", 2, "change_address")]),
    ],
)
def test_a_departure_falls_on_its_step(ours, expected):
    assert departures(ours, GOOD, GOOD) == expected


def test_what_any_one_success_did_is_no_departure():
    other = [LOOK, do("pay_order", order="W1", amount=45), DONE]
    assert departures(other, GOOD, other) == departures(GOOD, GOOD, other) == []


def test_a_run_that_is_still_going_lacks_nothing_yet():
    assert departures([LOOK], GOOD, ended=False) == []
    proposed = together(call("pay_order", None, order="W1", amount=4))
    assert departures([LOOK, proposed], GOOD, ended=False) == [("changed", 1, "pay_order")]


def test_an_omission_falls_at_the_end_of_its_own_turn():
    first, second = say("Moved.", "Now pay for it."), say("Paid.", "Thanks.")
    assert departures([first, PAY, second, DONE], [MOVE, first, PAY, second, DONE]) == [
        ("missing", 0, "change_address")
    ]
    late = departures([first, MOVE, PAY, second, DONE], [MOVE, first, PAY, second, DONE])
    assert late == [("moved", 1, "change_address")]


def test_no_command_is_called_missing_since_it_may_be_spelled_otherwise():
    ours, theirs = ([do("bash", command=line), DONE] for line in ("pip install lint && rm x", "rm x"))
    assert departures(ours, theirs) == []


@pytest.mark.parametrize(("answer", "differs"), [("It is 1,200.", False), ("-1200", True), ("I give up.", True)])
def test_an_answer_is_compared_where_the_task_is_a_question(answer, differs):
    assert departures([LOOK, say(answer)], [LOOK, say("1200")]) == [("other_answer", 1, "")] * differs
    assert departures([PAY, say(answer)], [PAY, say("1200")]) == []
