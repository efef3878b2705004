"""The live monitor against batch scoring."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest

import oat
from oat._apps.monitor.verdicts import Verdicts
from oat._data.diagnosis import Evidence
from oat._model.live import LiveScore, LiveScorer


def call(name, call_id="c", **arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def turn(*calls, text=""):
    return {"role": "assistant", "content": text, "tool_calls": list(calls)}


def result(text, call_id="c"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def user(text):
    return {"role": "user", "content": text}


def watched(model, run, **options):
    monitor = model.monitor(task_id=run.get("task_id"), tools=run.get("tools", ()), **options)
    for message in run["messages"]:
        monitor.add(message)
    monitor.finish()
    return monitor


def assert_equals_batch(model, run, monitor):
    [batch] = model.score(run)
    assert [(v.index, v.source) for v in monitor.verdicts] == [(s.index, s.source) for s in batch.steps]
    assert [v.score for v in monitor.verdicts] == pytest.approx([s.live_score for s in batch.steps], abs=1e-6)


@pytest.mark.parametrize("task_id", [True, False])
def test_scores_equal_the_batch_live_scores(model, simulated, task_id):
    for run in simulated.unseen[:3] + simulated.failures[:7]:
        run = run if task_id else {"messages": run["messages"]}
        assert_equals_batch(model, run, watched(model, run))


ODD_RUNS = {
    "agent speaks first": [turn(text="How can I help?"), user("Cancel W1."), turn(call("cancel_order", id="W1"))],
    "agent acts before the task": [
        turn(call("get_order")),
        result("{}"),
        turn(text="Yes?"),
        user("Hi"),
        turn(text="A"),
    ],
    "parallel calls": [
        user("Look at both."),
        turn(call("get_order", "a", id="W1"), call("get_order", "b", id="W2")),
        result("Error: not found", "b"),
        result("{}", "a"),
        user("Hurry."),
        turn(text="Done."),
    ],
    "never answered": [user("Go."), turn(call("get_order")), turn(text="Well."), turn(text="")],
    "responses items": [
        user("Go."),
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look it up."}]},
        {"type": "function_call", "call_id": "a", "name": "get_order", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "{}"},
        turn(text="Done."),
    ],
}


@pytest.mark.parametrize("name", ODD_RUNS)
def test_odd_conversations_also_equal_the_batch(model, name):
    run = {"messages": ODD_RUNS[name]}
    assert_equals_batch(model, run, watched(model, run))


def test_check_foretells_add_and_leaves_no_trace(model, simulated):
    run = next(run for run in simulated.failures if run["metadata"]["fault"] == "loop")
    monitor = model.monitor(task_id=run["task_id"], tools=run["tools"])
    for message in run["messages"]:
        # Also between a call and its result, and before a user's reply.
        monitor.check(turn(call("cancel_order", order_id="W0")))
        if message["role"] == "assistant":
            assert monitor.check(message) == monitor.add(message)
        else:
            monitor.add(message)
    monitor.finish()
    assert_equals_batch(model, run, monitor)


def test_a_wrong_write_alarms_before_it_runs(model, simulated):
    runs = [run for run in simulated.failures if run["metadata"]["fault"] == "wrong_argument"]
    alarms = [(watched(model, run).alarm, run["error_steps"][0]) for run in runs]
    timely = [alarm for alarm, root in alarms if alarm and (alarm.index, alarm.stage) == (root, "before")]
    assert len(timely) > len(runs) / 2
    assert all(alarm.reasons for alarm in timely)


def test_alpha_bounds_the_good_runs_that_ever_alarm(model, simulated):
    monitors = [watched(model, run) for run in simulated.unseen[:25]]
    assert sum(monitor.alarm is not None for monitor in monitors) <= 0.2 * len(monitors)
    assert all((monitor.alarm is not None) == any(v.alarm for v in monitor.verdicts) for monitor in monitors)


@pytest.fixture
def scorings(monkeypatch):
    """The stage and the source of each step that is scored, and each start of a scorer."""
    seen = []

    def spy(name, note):
        method = getattr(LiveScorer, name)
        monkeypatch.setattr(LiveScorer, name, lambda *given: seen.append(note(given[-1])) or method(*given))

    spy("__init__", lambda run: "start")
    spy("before", lambda step: ("before", step.source))
    spy("after", lambda step: ("after", step.source))
    return seen


def test_a_step_is_scored_once_before_its_calls_and_once_after(model, scorings):
    monitor = model.monitor()
    monitor.add(user("Look up my orders."))
    for n in range(30):
        assert monitor.add(turn(call("get_order", "a", order_id=f"W{n}"), call("get_order", "b"))).stage == "before"
        assert monitor.add(result("{}", "b")).stage == "before"
        assert monitor.add(result("{}", "a")).stage == "after"
    monitor.check(turn(call("cancel_order")))
    monitor.finish()
    steps = [(stage, 1 + 3 * n) for n in range(30) for stage in ("before", "after")]
    assert scorings == ["start", *steps, ("before", 91)]


def test_a_step_that_grows_after_its_verdict_is_scored_again(model, scorings):
    text = {"role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]}
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look it up."}]}
    item = {"type": "function_call", "call_id": "c", "name": "get_order", "arguments": "{}"}
    watched(model, {"messages": [user("Go."), text, text, thought, item, result("{}"), user("Hurry."), user("Now.")]})
    assert scorings == ["start", *[("before", 1)] * 4, *[("after", 1)] * 3]


def test_an_error_that_follows_a_result_is_scored(model, scorings):
    raised = {"role": "tool-response", "content": "Error:\nNo such order.\nNow let's retry: take care."}
    run = {"messages": [user("Go."), turn(call("get_order")), result("Looking."), raised]}
    assert_equals_batch(model, run, watched(model, run))
    assert scorings == ["start", ("before", 1), ("after", 1), ("after", 1)]


def test_a_greeting_waits_for_the_task_and_a_call_does_not(model):
    monitor = model.monitor()
    assert monitor.add(turn(text="How can I help?")) is None
    assert monitor.add(user("Cancel W1.")).stage == "after"
    assert model.monitor().add(turn(call("cancel_order"))).stage == "before"


def test_a_p_value_of_exactly_alpha_raises_the_alarm_and_a_repeat_is_no_news():
    verdicts, live = Verdicts(0.1, list), SimpleNamespace(index=0, score=3.0, p_value=0.1, evidence=[])
    assert [verdicts.record(verdicts.of(live, 1, stage)) for stage in ("before", "before", "after")] == [1, 0, 1]
    assert (verdicts.first_alarm.stage, [verdict.stage for verdict in verdicts.latest]) == ("before", ["after"])


def test_a_run_is_searched_for_secrets_only_on_an_alarm_and_each_step_once(model, monkeypatch):
    monitor, searched = model.monitor(), []
    monkeypatch.setattr(monitor._follower.secrets._masker, "secrets_of", lambda value: searched.append(value) or set())
    monitor.add(user("Look up my orders."))
    for alpha in -1, 1:
        assert not searched
        monitor._verdicts._alpha = alpha
        for _ in range(5):
            monitor.add(turn(call("get_order")), result("{}"))
    sources = Counter(value.source for value in searched if isinstance(value, oat.Step))
    # The latest step may still grow, so it is searched again once it has finished.
    assert list(sources.values()) == [1] * 5 + [2] * 4 + [1]


def test_finish_gives_a_run_to_score_with_hindsight(model, simulated):
    run = simulated.failures[2]
    assert model.score(watched(model, run).finish())[0].score == pytest.approx(model.score(run)[0].score)


def test_a_monitor_that_could_never_alarm_is_refused(model):
    with pytest.raises(oat.OatError, match="999 successes"):
        model.monitor(alpha=0.001)


def test_reasons_are_masked(model, monkeypatch, fitted_with_a_mask):
    monkeypatch.setattr(LiveScore, "evidence", [Evidence("s", "p", "It sent Wq7zebra41 for W12.", 1.0)])
    monitor, proposal = model.monitor(alpha=0.99), turn(call("drop_everything"))
    monitor.add(user("My password is Wq7zebra41"))
    assert monitor.check(proposal).reasons == monitor.add(proposal).reasons == ["It sent [masked] for [masked]."]


@pytest.mark.parametrize("place", ["tools", "proposal"])
def test_a_secret_that_no_message_holds_is_masked(model, monkeypatch, place):
    monkeypatch.setattr(LiveScore, "evidence", [Evidence("s", "p", "It sent Wq7zebra41.", 1.0)])
    secret = {place: {"password": "Wq7zebra41"}}
    monitor = model.monitor(alpha=0.99, tools=[{"name": "log_in", "example": secret.get("tools")}])
    assert monitor.check(turn(call("drop_everything", **secret.get("proposal", {})))).reasons == ["It sent [masked]."]


def test_a_model_that_cannot_score_live_is_refused_at_once(model, monkeypatch):
    monkeypatch.setattr("oat._model.live.InContextEncoder", type(model._scorer.space.encoder))
    with pytest.raises(oat.OatError, match="live scoring needs"):
        model.monitor()


def test_bad_input_is_refused_and_the_monitor_goes_on(model):
    with pytest.raises(oat.OatError, match="alpha"):
        model.monitor(alpha=10)
    monitor = model.monitor()
    assert monitor.add(user("Hello.")) is None
    with pytest.raises(oat.OatError, match="role"):
        monitor.add({"role": "wizard", "content": "x"})
    with pytest.raises(oat.OatError, match="one turn"):
        monitor.check(user("Not the agent."))
    assert monitor.add(turn(text="Hello.")).index == 0
