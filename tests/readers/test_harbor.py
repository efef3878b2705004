"""ATIF trajectories and Harbor's trial folders."""

import pytest

from oat._data.runs import Call
from tests.readers.traces import EXPECTED, atif, brief, calls, found, only, refusal, save, scored


def turn(text, **fields):
    return {"source": "agent", "message": text, **fields}


def delegating(**reference):
    results = [{"content": "done", "subagent_trajectory_ref": [reference]}]
    return turn("Delegate.", tool_calls=[{"function_name": "ask"}], observation={"results": results})


def trial(folder, result=None, **verifier):
    save(folder / "agent" / "trajectory.json", atif())
    save(folder / "agent" / "native.jsonl", [brief("the same run again")])
    (folder / "verifier").mkdir()
    if result is not None:
        save(folder / "result.json", {"task_name": "renew", "trial_name": "renew__1", **result})
    for ending, content in verifier.items():
        save(folder / "verifier" / f"reward.{ending}", content)


def graded(reward, exception=None, **fields):
    return {
        "verifier_result": {"rewards": {"reward": reward}},
        "exception_info": exception and {"exception_type": exception, **fields},
    }


@pytest.mark.parametrize(
    ("result", "verifier", "success"),
    [
        (graded(1.0), {}, True),
        (graded(0.5), {}, False),
        (graded(0, "AgentTimeoutError"), {}, False),
        (graded(0, "EnvironmentStartError"), {}, None),
        (graded(0, "ContextWindowExceededError"), {}, False),
        (graded(1, "OddError", policy={"has_valid_reward": True}), {}, True),
        (graded(0, "AgentTimeoutError", policy={"has_valid_reward": False}), {}, None),
        ({"verifier_result": None}, {"txt": "0"}, None),
        (None, {"txt": "1\n"}, True),
        (None, {"txt": "1", "json": {"reward": 0}}, False),
        (None, {"json": {"style": 1, "tests": 0}}, None),
        (None, {}, None),
    ],
)
def test_trial_folder(result, verifier, success, tmp_path):
    save(tmp_path / "result.json", {"n_total_trials": 1})
    trial(tmp_path / "renew__1", result, **verifier)
    run = only(tmp_path)
    assert (run.id, run.task_id, run.success) == ("renew__1", "renew" if result else None, success)
    assert scored(run) == EXPECTED


def test_trial_named_from_within(tmp_path, monkeypatch):
    trial(tmp_path, graded(1))
    monkeypatch.chdir(tmp_path / "agent")
    assert only("trajectory.json").success is True


def test_trial_of_several_steps(tmp_path):
    trial(tmp_path / "steps" / "plan")
    trial(tmp_path / "steps" / "write", txt="0")
    save(
        tmp_path / "result.json",
        {"task_name": "t", "trial_name": "t__1", "step_results": [{"step_name": "plan", **graded(1)}]},
    )
    runs = found(tmp_path)[0]
    assert [(run.id, run.task_id, run.success) for run in runs] == [
        ("t__1/plan", "t/plan", True),
        ("t__1/write", "t/write", False),
    ]


def test_continuation_and_summary_files_are_no_runs(tmp_path):
    steps = atif()["steps"]
    summary = {"observation": {"results": [{"subagent_trajectory_ref": [{"trajectory_path": "summary.json"}]}]}}
    housekeeping = {"source": "system", "message": "Summarised.", **summary}
    save(tmp_path / "main.json", atif(steps=[*steps[:3], housekeeping], continued_trajectory_ref="cont.json"))
    save(tmp_path / "cont.json", atif(steps=[step | {"is_copied_context": True} for step in steps[:3]] + steps[3:]))
    save(tmp_path / "summary.json", atif(steps=[turn("A summary.")]))
    assert scored(only(tmp_path)) == EXPECTED


def test_sub_agents_embedded_and_in_files(tmp_path):
    def helper(name):
        return atif(
            trajectory_id=name, agent={"name": name}, steps=[{"source": "user", "message": "Help."}, turn("Helped.")]
        )

    steps = [{"source": "user", "message": "Go."}, delegating(trajectory_id="a"), delegating(trajectory_path="b.json")]
    save(tmp_path / "main.json", atif(steps=steps, subagent_trajectories=[helper("a")]))
    save(tmp_path / "b.json", helper("b"))
    assert [(step.agent, step.reply) for step in only(tmp_path).steps] == [(None, ""), ("a", ""), (None, ""), ("b", "")]


@pytest.mark.parametrize("reference", ["../private.json", "{outside}", "link.json", "sub/../../private.json"])
@pytest.mark.parametrize("as_sub_agent", [False, True])
def test_paths_never_lead_outside_the_folder(reference, as_sub_agent, tmp_path):
    outside = save(tmp_path / "private.json", atif(steps=[turn("PRIVATE")]))
    reference = reference.format(outside=outside)
    steps = [delegating(trajectory_path=reference) if as_sub_agent else turn("Delegate.")]
    path = save(
        tmp_path / "trace" / "t.json", atif(steps=steps, continued_trajectory_ref=None if as_sub_agent else reference)
    )
    (path.parent / "link.json").symlink_to(outside)
    runs, _, tally = found(path)
    assert [step.text for step in runs[0].steps] == ["Delegate."]
    assert "outside the trace's folder" in next(iter(tally.notes))


def test_trace_in_memory_opens_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "private.json", atif(steps=[turn("PRIVATE")]))
    assert scored(only(atif(continued_trajectory_ref="private.json"))) == EXPECTED


def test_files_that_continue_each_other_in_a_ring(tmp_path):
    save(tmp_path / "a.json", atif(steps=[turn("A")], continued_trajectory_ref="b.json"))
    save(tmp_path / "b.json", atif(steps=[turn("B")], continued_trajectory_ref="a.json"))
    assert [step.text for step in only(tmp_path).steps] == ["A", "B"]


def test_unknown_source_is_named():
    assert "step 0 has the source 'robot'" in refusal(atif(steps=[{"source": "robot", "message": "Beep."}]))


def test_commands_written_only_in_the_message():
    step = turn('{"commands": [{"keystrokes": "ls\\n"}]}', observation={"results": [{"content": "a.txt"}]})
    assert calls(only(atif(steps=[step]))) == [("bash_command", {"keystrokes": "ls\n"}, "a.txt")]


def test_result_with_no_call_and_error_flag():
    unparsed = turn("Oops", observation={"results": [{"content": "not JSON"}]})
    failing = turn(
        "", tool_calls=[{"tool_name": "f"}], observation={"results": [{"content": "no"}]}, extra={"is_error": True}
    )
    run = only({"trial_name": "n", "task_name": "t", "reward": 0, "trajectory": atif(steps=[unparsed, failing])})
    assert (run.id, run.task_id, run.success) == ("n", "t", False)
    assert [(step.calls, step.reply) for step in run.steps] == [
        ([], "not JSON"),
        ([Call("f", {}, "no", error=True)], ""),
    ]
