"""What is held against a run of a new task, given what successes did for similar requests."""

import pytest

from oat._checks.check import Findings
from oat._checks.expectations import add_expectations
from oat._precedents.matching import match
from oat._ranking.observing import Observer
from tests.checks.runs import do, is_in, say, together
from tests.checks.shop import CLOSE, LOG, WRITE, order_of, serving

CANCELLING, REDIRECTING = 40, 41


def cancel(result="ok", **arguments):
    return do("cancel_order", result, order=order_of(CANCELLING), **arguments)


def look():
    return do("get_order", order=order_of(CANCELLING))


def redirect(to):
    return do("change_address", order=order_of(REDIRECTING), to=to)


def expectations(model, task, steps, end=LOG, **counts):
    """The steps take the place of the run's write. `counts` take the place of those that the forecast made."""
    run, parts = serving(task), model._scorer.parts
    run.steps[WRITE:end] = steps
    batch, findings = parts.batch([run]), Findings([], [], [])
    embedded = model._scorer.space.embed(batch)
    forecast = Observer(parts.method.learned, parts.library, batch, embedded).forecast(
        match(parts.library, batch, embedded)
    )
    for name, count in counts.items():
        forecast.expectations[name] = count
    add_expectations([findings], batch, forecast, parts.library.turns)
    assert all(is_in(run, quote) for _, own in findings.final for quote in own.worded()[1])
    return [{(check.name, own.tool, own.argument, own.variant) for check, own in when} for when in findings]


USUAL, STRAY = cancel(refund="card"), ("unexpected_write", "delete_cart", "", "")
FORCED = "unusual_argument", "cancel_order", "force", "set it"
CASES = {
    "as usual": (CANCELLING, [USUAL], set()),
    "another write too": (CANCELLING, [USUAL, do("delete_cart")], {STRAY}),
    "another write, which failed": (CANCELLING, [do("delete_cart", "Error: no"), USUAL], set()),
    "a command": (CANCELLING, [USUAL, do("bash", command="rm cart")], set()),
    "once more": (CANCELLING, [USUAL, cancel(refund="voucher")], {("unexpected_write", "cancel_order", "", "again")}),
    "a new argument": (CANCELLING, [cancel(refund="card", force=True)], {FORCED}),
    "a new argument in a call that failed": (
        CANCELLING,
        [USUAL, cancel("Error: no", refund="card", force=True)],
        set(),
    ),
    "a new argument with a value from a result": (CANCELLING, [cancel(refund="card", force="home")], {FORCED}),
    "a new argument in the second call": (
        CANCELLING,
        [together(*look().calls, *cancel(refund="card", force=True).calls)],
        {FORCED},
    ),
    "a new value": (
        REDIRECTING,
        [redirect(to="moon")],
        {("unusual_argument", "change_address", "to", "used that value")},
    ),
    "a new value that a result offered": (REDIRECTING, [redirect(to="home")], set()),
    "an argument left out": (CANCELLING, [cancel()], {("expected_argument", "cancel_order", "refund", "")}),
}


@pytest.mark.parametrize(("task", "steps", "expected"), CASES.values(), ids=CASES)
def test_what_similar_requests_did_not_lead_to_is_named(shopkeeper, task, steps, expected):
    assert expectations(shopkeeper, task, steps)[-1] == expected


def test_a_call_that_similar_requests_led_to_is_missed(shopkeeper):
    assert expectations(shopkeeper, CANCELLING, [USUAL], end=CLOSE)[-1] == {("expected_call", "add_note", "", "")}


def test_a_call_that_failed_is_not_said_to_be_unmade(shopkeeper):
    final = expectations(shopkeeper, CANCELLING, [USUAL, do("add_note", "Error: no")], end=CLOSE)[-1]
    assert ("expected_call", "add_note", "", "") not in final


@pytest.mark.parametrize(("later", "stands"), [("waiting", True), ("ready", False)])
def test_a_look_that_a_later_one_superseded_is_forgiven(shopkeeper, later, stands):
    looks = [do("get_order", result, order=order_of(CANCELLING), deep=True) for result in ("waiting", later)]
    before, _, final = expectations(shopkeeper, CANCELLING, [*looks, USUAL], having=0, compared=5)
    found = "unusual_argument", "get_order", "deep", "set it"
    assert (found in before, found in final) == (True, stands)


def test_a_call_that_an_earlier_turn_made_is_not_missed(shopkeeper):
    steps = [do("add_note"), say("Shall I cancel it?", "Yes."), USUAL]
    assert ("expected_call", "add_note", "", "") not in expectations(shopkeeper, CANCELLING, steps, end=CLOSE)[-1]


@pytest.mark.parametrize(
    ("steps", "having", "compared", "speaks"),
    [
        *(
            ([cancel(refund="card", force=True)], *row)
            for row in [(0, 3, True), (0, 2, False), (2, 10, True), (3, 10, False)]
        ),
        *(([cancel()], *row) for row in [(3, 3, True), (2, 2, False), (5, 10, False)]),
    ],
)
def test_few_or_divided_successes_are_not_cited(shopkeeper, steps, having, compared, speaks):
    assert bool(expectations(shopkeeper, CANCELLING, steps, having=having, compared=compared)[-1]) == speaks


@pytest.mark.parametrize(("having", "speaks"), [(2, True), (1, False)])
def test_a_request_that_gets_no_call_is_counted_apart(shopkeeper, having, speaks):
    final = expectations(shopkeeper, CANCELLING, [say("Goodbye.")], end=CLOSE + 1, having=having)[-1]
    assert (("expected_call", "cancel_order", "", "no call") in final) == speaks


def test_an_argument_is_judged_before_its_call_and_a_write_once_it_has_worked(shopkeeper):
    before, after, _ = expectations(shopkeeper, CANCELLING, [cancel(force=True), do("delete_cart")])
    assert (before, after) == ({FORCED}, {STRAY})
