"""Benchmarks and training sets."""

import json

import pytest

from oat._data.readers import converted_line
from oat._data.runs import Call
from tests.readers import traces
from tests.readers.traces import EXPECTED, calls, found, only, refusal, save, scored, user


def turns(*pairs, **fields):
    return {"conversations": [{"from": speaker, "value": value} for speaker, value in pairs], **fields}


@pytest.mark.parametrize(
    ("speaker", "written", "result", "text", "call"),
    [
        ("function_call", '{"name": "sky", "arguments": {"at": 1}}', "observation", "", Call("sky", {"at": 1}, "dry")),
        ("function_call", '{"name": "sky", "argu', "observation", "", Call("sky", '{"name": "sky", "argu', "dry")),
        (
            "gpt",
            "Hm.\n<function=sky>\n<parameter=at>\n a\n</parameter>\n</function>",
            "human",
            "Hm.",
            Call("sky", {"at": " a"}, "dry"),
        ),
        ("gpt", "Hm.\n<function=sky>\n<parameter=at>a</parameter>", "human", "Hm.", Call("sky", {"at": "a"}, "dry")),
        (
            "gpt",
            'Thought: hm\nAction: sky\nAction Input: {"at": 1}',
            "human",
            "Thought: hm",
            Call("sky", {"at": 1}, "dry"),
        ),
        ("gpt", "Thought 1: hm\nAction 1: sky[north]", "human", "Thought 1: hm", Call("sky", "north", "dry")),
    ],
)
def test_sharegpt_dialects(speaker, written, result, text, call):
    example = "Call so: <function=example></function>"
    run = only(
        turns(
            ("system", example),
            ("human", "Rain?"),
            (speaker, written),
            (result, "OBSERVATION:\ndry"[13 * (result != "human") :]),
        )
    )
    assert scored(run) == ("Rain?", example, [(None, text, "", [call], "")])


def test_sharegpt_chat_has_real_replies_and_reasoning():
    run = only(
        turns(
            ("human", "A plan?"),
            ("gpt", "<think>Easy.</think>A plan.\nAction: walk"),
            ("human", "Thanks."),
            resolved=True,
        )
    )
    assert (run.success, scored(run)[2]) == (True, [(None, "A plan.\nAction: walk", "Easy.", [], "Thanks.")])


def test_commands_in_the_last_fence():
    trajectory = [
        {"role": "system", "system_prompt": "Rules.", "text": None},
        {"role": "user", "text": "Mend it."},
        {"role": "ai", "text": "See:\n```python\nx = 1\n```\nNow:\n```\nopen a.py\n```"},
        {"role": "user", "text": "x = 2"},
    ]
    run = only({"instance_id": "i", "target": False, "trajectory": trajectory, "eval_logs": "ANSWER KEY"})
    assert (run.task_id, run.success, run.context) == ("i", False, "Rules.")
    assert calls(run) == [("open", {"command": "open a.py"}, "x = 2")]


def test_typed_parts():
    parts = [{"type": "reasoning", "value": "Hm."}, {"type": "tool_call", "value": '{"name": "sky", "arguments": {}}'}]
    messages = [
        {"role": "assistant", "content": parts},
        {"role": "tool", "content": [{"type": "text", "value": "dry"}]},
    ]
    assert scored(only({"messages": messages}))[2] == [(None, "", "Hm.", [Call("sky", {}, "dry")], "")]


@pytest.mark.parametrize(
    ("fields", "success"),
    [({"reward": 1.0}, True), ({"reward": 0.5}, False), ({"reward": 0, "info": {"error": "x"}}, None)],
)
def test_tau_bench_outcome(fields, success):
    run = only([{"task_id": 3, "trial": 1, "traj": traces.openai(), **fields}])
    assert (run.task_id, run.success, run.metadata) == ("3", success, {"trial": 1})


@pytest.mark.parametrize(
    ("fields", "success"),
    [
        ({}, True),
        ({"reward_info": None}, None),
        ({"reward_info": {"reward": 0}, "termination_reason": "max_steps"}, False),
        ({"reward_info": {"reward": 0}, "termination_reason": "infrastructure_error"}, None),
    ],
)
def test_tau2_outcome(fields, success):
    results = traces.tau2()
    results["simulations"][0] |= fields
    assert only(results).success is success


def test_tau2_with_a_file_for_each_simulation(tmp_path):
    results = traces.tau2()
    save(tmp_path / "simulations" / "s1.json", results["simulations"].pop())
    save(tmp_path / "results.json", results)
    assert scored(only(tmp_path)) == EXPECTED


def test_tau2_voice_ticks():
    ticks = [
        {"user_chunk": {"content": "Will it "}},
        {"user_chunk": {"content": "rain?"}},
        {"agent_chunk": {"content": "One "}},
        {"agent_chunk": {"content": "moment."}, "agent_tool_calls": [{"id": "c", "name": "sky", "arguments": {}}]},
        {"agent_tool_results": [{"id": "c", "content": "dry"}]},
    ]
    run = only({"ticks": ticks, "reward_info": None, "termination_reason": "user_stop"})
    assert scored(run) == ("Will it rain?", "", [(None, "One moment.", "", [Call("sky", {}, "dry")], "")])


def who_and_when(step):
    history = [
        {"role": "Planner (thought)", "content": "Count them."},
        {"role": "user", "name": "Coder", "content": "print(3)"},
        {"role": "user", "name": "Computer_terminal", "content": "3"},
    ]
    return {
        "id": "w",
        "question": "How many?",
        "question_ID": "q",
        "is_correct": False,
        "history": history,
        "mistake_step": step,
    }


def test_who_and_when():
    run = only(who_and_when("2"))
    assert (run.task_id, run.success, run.error_steps) == ("q", False, [1])
    assert scored(run) == (
        "How many?",
        "",
        [("Planner", "Count them.", "", [], ""), ("Coder", "print(3)", "", [], "3")],
    )


def test_label_past_the_last_message():
    assert "(id w): message 3 is labelled wrong" in refusal(who_and_when(3))


def test_agent_process_bench():
    labels = {"9": -1, "2": 1, "5": 0, "7": -1}
    run = only(
        {"messages": traces.openai(), "step_labels": labels, "final_label": -1, "data_source": "desk", "query_index": 0}
    )
    assert (run.task_id, run.success, run.error_steps, scored(run)) == ("desk/0", False, [2, 3], EXPECTED)


def test_tau2_tasks_of_two_domains_differ_and_keep_their_own_ids():
    both = [traces.tau2() for _ in range(2)]
    for results, domain in zip(both, ("library", "museum"), strict=True):
        results["info"]["environment_info"]["domain_name"] = domain
    runs, _, _ = found(both)
    assert [(run.task_id, run.task_alias) for run in runs] == [("library/7", "7"), ("museum/7", "7")]
    assert only(json.loads(converted_line(runs[0]))).task_alias == "7"
    assert only(both[0], labels={"7": {"resolved": False}}).success is False


def test_tau2_keeps_the_persons_calls_in_the_reply():
    made = [{"id": "u", "name": "toggle", "arguments": {"on": True}, "requestor": "user"}]
    messages = [
        user("No signal."),
        {"role": "assistant", "content": "Turn on roaming."},
        {"role": "user", "content": None, "tool_calls": made},
        {"role": "tool", "id": "u", "content": "It is locked.", "requestor": "user", "error": True},
        user("Done."),
    ]
    run = only({"messages": messages, "reward_info": None, "termination_reason": "user_stop"})
    reply = '[user calls toggle({"on":true})]\n[error] It is locked.\nDone.'
    assert scored(run) == ("No signal.", "", [(None, "Turn on roaming.", "", [], reply)])
