"""Which findings count, given what an agent's successes do."""

import copy

import pytest

import oat
from oat._checks import refusal, unconfirmed
from oat._checks.check import Finding
from oat._checks.rates import Rates, Record, subjects_of
from oat._features.batch import Batch
from tests.checks import shop
from tests.checks.runs import do, run_of, say, walked
from tests.checks.shop import ASK, CLOSE, LOG, LOOK, WRITE, serving

pytestmark = pytest.mark.filterwarnings("ignore::oat.OatWarning")
KNOWN, NEW = 4, 40
TASKS = pytest.mark.parametrize("task", [KNOWN, NEW], ids=["known task", "new task"])


def explained(model, run):
    """With every step explained."""
    return model._scorer.diagnose([run], explain=True, explain_top=len(run.steps))[0]


def checks_in(diagnosis):
    return {evidence.signal for step in diagnosis.steps for evidence in step.evidence if evidence.specific}


def changed(task, change):
    change((run := serving(task)).steps)
    return run


def putting(place, *steps):
    return lambda own: own.__setitem__(slice(place, place + 1), steps)


def with_arguments(**arguments):
    return lambda steps: steps[WRITE].calls[0].arguments.update(arguments)


def answered(step, result):
    step = copy.deepcopy(step)
    step.calls[0].result = result
    return step


# A change to a good run's steps, and the steps that may be blamed.
FAULTS = {
    "refusal": (lambda steps: setattr(steps[ASK], "reply", "No, thanks."), {WRITE}),
    "unconfirmed": (putting(ASK), {WRITE - 1}),
    "unread": (putting(LOOK), {WRITE - 1}),
    "invented": (with_arguments(order="W0420"), {WRITE}),
    "wrong_figure": (putting(CLOSE, say("Your order has been cancelled. The refund is 517.")), {CLOSE}),
    "failed_call": (lambda steps: setattr(steps[WRITE].calls[0], "result", "Error: locked"), {WRITE, CLOSE}),
    "empty_claim": (lambda steps: steps.__delitem__(slice(WRITE, CLOSE)), {WRITE}),
    "twice": (lambda steps: steps.insert(WRITE, steps[WRITE]), {WRITE + 1}),
    "loop": (lambda steps: steps.__setitem__(slice(0, 0), [steps[LOOK]] * 5), {1}),
    "unanswered": (lambda steps: steps.__delitem__(slice(WRITE, None)), {ASK}),
}
HARMLESS = {
    "nothing": lambda steps: None,
    "a read-back": lambda steps: steps.insert(LOG, answered(steps[LOOK], '{"state": "cancelled"}')),
    "a second look": lambda steps: steps.insert(WRITE, steps[LOOK]),
    "a retried read": lambda steps: steps.insert(LOOK, answered(steps[LOOK], "Error: 503, try again")),
    "a retried write": lambda steps: steps.insert(WRITE, answered(steps[WRITE], "Error: 429, nothing was done")),
}


@TASKS
@pytest.mark.parametrize("check", FAULTS)
def test_one_sure_check_flags_an_otherwise_ordinary_run_and_is_named(shopkeeper, task, check):
    change, steps = FAULTS[check]
    diagnosis = explained(shopkeeper, changed(task, change))
    assert (diagnosis.flagged, diagnosis.has_precedent) == (True, task == KNOWN)
    assert diagnosis.suspect.index in steps
    assert check in checks_in(diagnosis)


@TASKS
@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_a_read_back_or_a_retry_is_neither_flagged_nor_accused(shopkeeper, task, change):
    diagnosis = explained(shopkeeper, changed(task, change))
    assert (diagnosis.flagged, checks_in(diagnosis)) == (False, set())


def test_what_successes_often_trip_is_neither_counted_nor_shown(shopkeeper):
    run = serving(NEW)
    assert ("invented", LOG) in [(check.name, finding.step) for check, finding in walked(run).final]
    assert shopkeeper._scorer.measure([run]).raw.sure.tolist() == [0]
    # Not even where the run is flagged for something else.
    diagnosis = explained(shopkeeper, changed(NEW, FAULTS["refusal"][0]))
    assert (diagnosis.flagged, diagnosis.steps[LOG].specific) == (True, False)


def test_the_successes_of_a_task_excuse_it_and_no_other(shopkeeper):
    excused, other = (explained(shopkeeper, shop.unasked(task)) for task in (shop.UNASKED, KNOWN))
    assert "unconfirmed" not in checks_in(excused)
    assert "unconfirmed" in checks_in(other)
    assert excused.score < other.score


def test_a_run_is_compared_with_the_successes_of_its_own_set_up(shopkeeper):
    for run in serving(shop.TWO_SET_UPS), shop.at_returns_desk():
        diagnosis = explained(shopkeeper, run)
        assert diagnosis.comparison.success.steps[WRITE].calls[0].name == run.steps[WRITE].calls[0].name
        assert not checks_in(diagnosis) & {"extra", "missing"}
    misplaced = serving(shop.TWO_SET_UPS)
    misplaced.context = shop.RETURNS_DESK
    assert checks_in(explained(shopkeeper, misplaced)) & {"extra", "missing"}


def test_a_departure_flags_where_enough_successes_share_a_task(shopkeeper):
    diagnosis = explained(shopkeeper, changed(KNOWN, with_arguments(refund="voucher")))
    assert (diagnosis.flagged, diagnosis.suspect.index) == (True, WRITE)
    first = diagnosis.suspect.evidence[0]
    assert (first.signal, first.tool, [quote.text for quote in first.quotes]) == (
        "changed",
        "cancel_order",
        ["voucher"],
    )


def test_with_one_success_a_task_a_departure_ranks_and_explains_but_does_not_flag():
    model = oat.fit([serving(task, 0) for task in range(24)])
    good, departing, refused = (
        explained(model, changed(KNOWN, change))
        for change in (HARMLESS["nothing"], with_arguments(refund="voucher"), FAULTS["refusal"][0])
    )
    assert departing.score > good.score
    assert "changed" in checks_in(departing)
    assert (good.flagged, departing.flagged, refused.flagged) == (False, False, True)


def test_another_agents_runs_are_not_called_calibrated(shopkeeper):
    steps = do("browse", "A page about flags.", page="home"), say("It is blue.")
    foreign = [run_of(*steps, task=f"What colour is flag {number}?", id=str(number)) for number in range(8)]
    assert not any(diagnosis.calibrated for diagnosis in shopkeeper.score(foreign))
    own = [changed(task, change) for task in (KNOWN, NEW) for change, _ in FAULTS.values()]
    assert all(diagnosis.calibrated for diagnosis in shopkeeper.score(own))


def rates_where(tripping, runs, check=refusal.CHECK, weight=1.0):
    subjects = subjects_of(Batch([run_of(do("cancel_order"))], {}).steps)
    found = [(check, Finding(0, "", tool="cancel_order"))]
    return Rates.fit(
        [Record(weight if run < tripping else 1.0, subjects, found * (run < tripping)) for run in range(runs)]
    )


def test_a_finding_counts_for_less_the_more_successes_have_it():
    finding = Finding(0, "", tool="cancel_order")
    never, once, some, half = (rates_where(count, 40).strength(refusal.CHECK, finding) for count in (0, 1, 4, 20))
    assert never > once > some > half == 0
    assert rates_where(0, 400).strength(refusal.CHECK, finding) > never
    assert [count.runs for count in rates_where(4, 40).counts(refusal.CHECK, finding)] == [4, 40]


def test_the_runs_of_one_task_count_as_one():
    finding = Finding(0, "", tool="cancel_order")
    many, one = rates_where(20, 59, weight=1 / 20), rates_where(1, 40)
    assert many.strength(refusal.CHECK, finding) == pytest.approx(one.strength(refusal.CHECK, finding))


def test_a_check_that_needs_a_habit_says_nothing_of_a_tool_that_successes_do_not_use():
    rates, finding = rates_where(0, 40), Finding(0, "", tool="delete_account")
    assert rates.strength(unconfirmed.CHECK, finding) == 0 < rates.strength(refusal.CHECK, finding)
