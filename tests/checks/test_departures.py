"""How much each departure from a task's successes counts, and what its reason says. No model is fitted."""

import re
from types import SimpleNamespace

import pytest

from oat._checks.departures import Departures
from tests.checks.runs import call, do, run_of, say, together
from tests.checks.test_diff import DONE, GOOD, LOOK, MOVE, PAY, exchange, summaries

CANCEL, NEXT = do("cancel_order", order="W1"), say("Well.", "Go on.")
DECLINED = do("pay_order", "Error: declined", order="W1")


def pay(order="W1", **arguments):
    return do("pay_order", order=order, **arguments)


def found(ours, *successes, ended=True):
    run, *held = (run_of(*steps) for steps in (ours, *successes))
    (own, *others), steps = summaries(run, *held)
    library = SimpleNamespace(summary=others.__getitem__, run=held.__getitem__)
    findings = Departures(library, range(len(held)), own, steps).findings(ended)
    return findings.final if ended else findings.before_call


# The run and its successes; then, of the first finding: check, step, variant, size, and facts that its reason gives.
CASES = {
    "a new tool": ([PAY, CANCEL], [[PAY]], ("extra", 1, "", 1, r"order=W1.* no change with that tool\.$")),
    "more often": ([PAY, PAY], [[PAY]], ("extra", 1, "more often", 1, "once at most")),
    "on something else": (
        [pay("W9", amount=9)],
        [[PAY, pay("W2", amount=7)]],
        ("extra", 0, "on something else", 1, r"W9.* matches no call in .*task\.$"),
    ),
    "in place of another": ([CANCEL], [[LOOK, PAY]], ("extra", 0, "", 1, "lacks `pay_order`, called")),
    "with one more lacking": ([PAY, CANCEL], [[PAY, pay("W2")]], ("extra", 1, "", 1, r"that tool\.$")),
    "only free text": (
        [PAY, do("transfer_call", summary="The person wants to talk to somebody else about it.")],
        [[PAY]],
        ("extra", 1, "", 0.7, r"transfer_call\(…\)"),
    ),
    "no arguments": ([PAY, do("reset_cart")], [[PAY]], ("extra", 1, "", 1, "")),
    "the second call of a step": (
        [together(*PAY.calls, call("send_gift", order="W5"))],
        [[PAY]],
        ("extra", 0, "", 1, "order=W5"),
    ),
    "another value": ([pay(amount=4)], [[PAY]], ("changed", 0, "", 1, "“4” as `amount`.* “40”")),
    "no value in common": ([pay("W2")], [[pay("W3")]], ("changed", 0, "", 1, "“W2”.* “W3”")),
    "an argument left out": ([pay()], [[PAY]], ("changed", 0, "", 0.75, "leaves `amount` .* “40”")),
    "an argument added": ([PAY], [[pay()]], ("changed", 0, "", 0.75, "“40”.* leaves it out")),
    "crossed lists": (
        [exchange(["a", "b"], ["y", "x"])],
        [[exchange(["a", "b"], ["x", "y"])]],
        ("changed", 0, "", 1, r"“new=\[y, x\].* “new=\[x, y\]"),
    ),
    "a call with no arguments": ([do("pay_order")], [[PAY, pay("W2")]], ("changed", 0, "", 0.75, "leaves")),
    "another value, and other pairs": (
        [exchange(["a", "b"], ["x", "z"])],
        [[exchange(["a", "b"], ["x", "y"])]],
        ("changed", 0, "", 1, "as `new`"),
    ),
    "swapped in a later turn": ([NEXT, PAY, MOVE], [[NEXT, MOVE, PAY]], ("moved", 2, "", 1, "before another change")),
    "swapped": ([PAY, MOVE], [[MOVE, PAY]], ("moved", 1, "", 1, "before another change")),
    "late": ([NEXT, MOVE, DONE], [[MOVE, NEXT, DONE]], ("moved", 1, "", 1, "for an earlier request")),
    "never called": ([LOOK, DONE], [[LOOK, PAY]], ("missing", 1, "", 1, r"^No call .*amount=40.*\)`\.$")),
    "one more write": ([PAY, DONE], [[PAY, pay("W2")]], ("missing", 1, "one more", 1, "^A call is missing.*W2")),
    "one more read": ([LOOK, PAY], [[LOOK, do("get_order", order="W2"), PAY]], ("skipped", 1, "one more", 0.5, "W2")),
    "a read of something else": (
        [do("get_order", order="W2"), PAY],
        [[LOOK, PAY]],
        ("skipped", 1, "one more", 0.5, "W1"),
    ),
    "no read": ([PAY], [[LOOK, PAY]], ("skipped", 0, "", 1, "")),
    "a failed try": ([DECLINED, LOOK, DONE], [[PAY]], ("missing", 0, "", 1, "fails here.*declined")),
    "a failed try in a later turn": (
        [LOOK, NEXT, DECLINED, DONE],
        [[PAY, NEXT, DONE]],
        ("missing", 1, "", 1, "^No call"),
    ),
}


@pytest.mark.parametrize(("ours", "successes", "expected"), CASES.values(), ids=CASES)
def test_a_departure_is_graded_and_worded(ours, successes, expected):
    (check, finding), *_ = found(ours, *successes)
    assert (check.name, finding.step, finding.variant, finding.size) == expected[:4]
    assert re.search(expected[4], finding.worded()[0])


def test_a_write_on_something_else_is_one_departure_and_not_two():
    theirs = [PAY, pay("W2", amount=7)]
    assert [check.name for check, _ in found([pay("W9", amount=9), pay("W8", amount=8)], theirs)] == ["extra"] * 2


def test_a_call_is_missing_only_if_every_success_makes_it():
    assert found([LOOK, DONE], [LOOK, PAY], [LOOK, MOVE]) == []


def test_neither_a_read_nor_a_command_departs_while_the_run_is_going():
    assert found([do("get_weather"), do("bash", command="rm x"), MOVE], GOOD, ended=False) == []


def test_two_calls_cannot_take_one_partner():
    ours = [pay(amount=41), pay(amount=42)]
    assert [check.name for check, _ in found(ours, [PAY])] == ["changed", "extra"]


def test_a_write_in_another_turn_is_not_moved_once_the_requests_differ():
    assert found([say("Well.", "Wait."), MOVE, DONE], [MOVE, NEXT, DONE]) == []


def test_writes_made_together_are_in_no_order():
    both = together(*MOVE.calls, *PAY.calls)
    assert found([both], [MOVE, PAY]) == found([both], [PAY, MOVE]) == []


def test_a_changed_write_is_not_also_moved():
    assert [check.name for check, _ in found([MOVE, pay(amount=4)], [PAY, MOVE])] == ["changed"]


def test_a_read_of_something_else_does_not_stand_in_for_one():
    theirs = [LOOK, do("get_order", order="W2"), PAY]
    assert [check.name for check, _ in found([do("get_order", order="W9"), PAY], theirs)] == ["skipped"]


def test_reads_and_calls_of_one_tool_may_swap_places():
    assert found([PAY, LOOK], [LOOK, PAY]) == found([pay(amount=1), PAY], [PAY, pay(amount=1)]) == []


@pytest.mark.parametrize(
    "closing", ["Task completed", "The task is done.", "Done!", "I have looked at it, and all is as it should be."]
)
def test_a_closing_line_is_no_answer_to_compare_with(closing):
    assert found([LOOK, say("Finished with W1.")], [LOOK, say(closing)]) == []
