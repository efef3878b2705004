"""The pre-filter's measures in docs/accuracy.md."""

import pytest

import oat
from experiments.accuracy import prefilter


def test_a_perfect_ranking_catches_a_failure_with_each_call_and_ties_catch_the_budget():
    failed, budgets = [True, True, False, False], [0.02, 0.1, 0.5]
    assert prefilter.caught([4, 3, 2, 1], failed, budgets) == pytest.approx([0.2, 1, 1])
    assert prefilter.caught([0, 0, 0, 0], failed, budgets) == pytest.approx(budgets)


def test_a_replayed_run_alarms_where_its_messages_do(model, simulated):
    plain = simulated.failures[0]
    monitor = model.monitor(task_id=plain["task_id"])
    for message in plain["messages"]:
        monitor.add(message)
    alarm = prefilter._watched(model, oat.read(plain)[0])
    assert (alarm.step, alarm.before_call) == (monitor.alarm.index, monitor.alarm.stage == "before")


def test_an_alarm_that_needs_the_result_comes_too_late_to_stop_the_call():
    steps = [oat.Step(n) for n in range(5)]
    failure = oat.Run(id="f", success=False, error_steps=[2], steps=steps)
    alarms = [prefilter.Alarm(failure, *when) for when in ((1, False), (2, True), (2, False), (None,))]
    alarms.append(prefilter.Alarm(oat.Run(id="s", success=True, steps=steps), 0))
    assert prefilter._alarm_cell(alarms) == "50% / 100%"
