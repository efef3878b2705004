"""Histories of Vercel's AI SDK, pydantic-ai and smolagents, and the rollouts of trainers."""

import json

import pytest

from oat._data.runs import Call
from tests.readers.traces import answer, calls, found, only, said, save, user

HULL, RYE = {"port": "Hull"}, {"port": "Rye"}
ONE_FAILS = [("", [Call("tide", HULL, "six"), Call("tide", RYE, "no harbour", error=True)]), ("Six at Hull.", [])]
ONE_CALL = [("", [Call("tide", HULL, "six")]), ("Six at Hull.", [])]
TEXT = {"type": "text", "text": "Six at Hull."}


def steps(run):
    return [(step.text, step.calls) for step in run.steps]


def read_quietly(source, name):
    runs, errors, tally = found(source)
    assert (dict(tally.formats), errors, tally.notes, runs[0].task) == ({name: 1}, [], {}, "When?")
    return runs[0]


@pytest.mark.parametrize("marker", [[{"type": "step-start"}], []])
def test_vercel_ui_messages(marker):
    good = {"type": "tool-tide", "toolCallId": "a", "state": "output-available", "input": HULL, "output": "six"}
    bad = {"type": "dynamic-tool", "toolName": "tide", "toolCallId": "b", "state": "output-error", "input": RYE}
    parts = [*marker, good, bad | {"errorText": "no harbour"}, *marker, {"type": "source-url", "url": "u"}, TEXT]
    messages = [{"role": "user", "parts": [{"type": "text", "text": "When?"}]}, {"role": "assistant", "parts": parts}]
    assert steps(read_quietly(messages, "vercel-ai")) == ONE_FAILS


def test_vercel_ui_messages_of_version_4():
    made = {"state": "result", "toolCallId": "a", "toolName": "tide", "args": HULL, "result": "six"}
    parts = [{"type": "tool-invocation", "toolInvocation": made}, TEXT]
    for fields in ({"parts": parts}, {"toolInvocations": [made]}):
        assert steps(read_quietly([user("When?"), said("Six at Hull.") | fields], "vercel-ai")) == ONE_CALL


@pytest.mark.parametrize(
    ("fields", "result", "error"),
    [
        ({"output": {"type": "json", "value": {"at": 6}}}, '{"at": 6}', False),
        ({"output": {"type": "content", "value": [{"type": "image-data", "data": "AAAA"}]}}, "[image]", False),
        ({"output": {"type": "error-text", "value": "no harbour"}}, "no harbour", True),
        ({"output": {"type": "error-json", "value": {"code": 4}}}, '{"code": 4}', True),
        ({"output": {"type": "execution-denied", "reason": "not now"}}, "not now", True),
        ({"result": "no harbour", "isError": True}, "no harbour", True),
    ],
)
def test_vercel_model_messages(fields, result, error):
    named = {"toolCallId": "a", "toolName": "tide"}
    messages = [
        user("When?"),
        said([{"type": "tool-call", **named, "input": HULL}]),
        {"role": "tool", "content": [{"type": "tool-approval-response", "approved": True}]},
        {"role": "tool", "content": [{"type": "tool-result", **named, **fields}]},
    ]
    assert steps(read_quietly(messages, "vercel-ai")) == [("", [Call("tide", HULL, result, error)])]


@pytest.mark.parametrize("failure", [{"part_kind": "retry-prompt"}, {"part_kind": "tool-return", "outcome": "failed"}])
def test_pydantic_ai(failure):
    def request(*parts):
        return {"kind": "request", "instructions": "Be kind.", "parts": list(parts)}

    made = [
        {"part_kind": "tool-call", "tool_name": "tide", "tool_call_id": key, "args": given}
        for key, given in (("a", HULL), ("b", json.dumps(RYE)))
    ]
    history = [
        request({"part_kind": "user-prompt", "content": ["When?", {"kind": "cache-point"}]}),
        {"kind": "response", "parts": [{"part_kind": "thinking", "content": "Hm.", "signature": "c2ln"}, *made]},
        request(
            {"tool_name": "tide", "tool_call_id": "b", "content": "no harbour", **failure},
            {"part_kind": "tool-return", "tool_name": "tide", "tool_call_id": "a", "content": "six"},
        ),
        {"kind": "response", "parts": [{"part_kind": "text", "content": "Six at Hull."}]},
    ]
    run = read_quietly(history, "pydantic-ai")
    assert (steps(run), run.context) == (ONE_FAILS, "Be kind.")
    assert (run.steps[0].reasoning, run.steps[0].reply) == ("Hm.", "")


CODE_CALL = {"id": "call_1", "type": "function", "function": {"name": "python_interpreter", "arguments": "tide()"}}


@pytest.mark.parametrize("wrap", [lambda steps: {"state": "success", "steps": steps}, list])
def test_smolagents_memory(wrap):
    action = {"step_number": 1, "model_output": "Look.\n<code>tide()</code>", "code_action": "tide()"}
    memory = [
        {"task": "When?", "task_images": None},
        {"plan": "Ask the almanac.", "model_output_message": {}},
        action | {"tool_calls": [CODE_CALL], "observations": "opening", "error": {"message": "NameError"}},
        {"step_number": 2, "model_output": None, "action_output": "No idea.", "error": {"message": "Out of steps."}},
    ]
    run = read_quietly(wrap(memory), "smolagents")
    failed = Call("python_interpreter", "tide()", "opening\nNameError", error=True)
    assert (steps(run), run.success) == ([("Ask the almanac.", []), ("Look.", [failed]), ("No idea.", [])], None)


def test_smolagents_messages():
    def message(role, text):
        return {"role": role, "content": [{"type": "text", "text": text}]}

    advice = "Now let's retry: take care not to repeat previous errors!"
    run = only(
        [
            message("user", "When?"),
            message("assistant", "Look."),
            message("tool-call", f"Calling tools:\n{[CODE_CALL]}"),
            message("tool-response", "Observation:\nopening"),
            message("tool-response", f"Call id: call_1\nError:\nNameError\n{advice}\n"),
            message("tool-call", f"Calling tools:\n{[CODE_CALL, CODE_CALL]}"),
            message("tool-response", "Observation:\nsix\nseven"),
        ]
    )
    assert [(step.text, [(call.result, call.error) for call in step.calls], step.reply) for step in run.steps] == [
        ("Look.", [("opening\nNameError", True)], ""),
        ("", [("six", False), ("seven", False)], ""),
    ]


COMPLETION = [said("", ("c", "tide", HULL)), answer("c", "six"), said("Six at Hull.")]
WRITTEN_CALL = '<tool_call>\n{"name": "tide", "arguments": {"port": "Hull"}}\n</tool_call>'
WRITTEN_RESULT = "<tool_response>\nsix\n</tool_response>"


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": [user("When?")], "completion": COMPLETION, "reward": 1.0},
        {"prompt": json.dumps([user("When?")]), "completion": [json.dumps(one) for one in COMPLETION], "reward": 1},
        {
            "input": "system\nBe kind.\nuser\nWhen?\nassistant\n",
            "output": f"<think>Hm.</think>{WRITTEN_CALL}user\n{WRITTEN_RESULT}\nassistant\nSix at Hull.",
            "score": 1.0,
            "step": 3,
        },
        {
            "prompt": "<|im_start|>user\nWhen?<|im_end|>\n<|im_start|>assistant\n",
            "completion": f"{WRITTEN_CALL}<|im_end|>\n<|im_start|>user\n{WRITTEN_RESULT}<|im_end|>\n"
            "<|im_start|>assistant\nSix at Hull.<|im_end|>",
            "reward": 1.0,
        },
    ],
)
def test_rollouts_of_trl_and_verl(row):
    run = read_quietly(row, "rollouts")
    assert (steps(run), run.success) == (ONE_CALL, True)


def test_each_response_to_a_prompt_is_a_run():
    runs, _, _ = found({"example_id": 4, "prompt": [user("When?")], "responses": ["Six.", "Seven."]})
    assert [(run.task_id, run.steps[0].text) for run in runs] == [("4", "Six."), ("4", "Seven.")]


def art_trajectory(reward):
    made, result, last = COMPLETION
    choices = [{"index": 0, "finish_reason": "stop", "message": message} for message in (made, last)]
    return {"messages_and_choices": [user("When?"), choices[0], result, choices[1]], "reward": reward}


def test_art_group(tmp_path):
    group = {"trajectories": [art_trajectory(1.0), art_trajectory(0.0)], "metadata": {"scenario_id": "tides"}}
    runs, _, _ = found(save(tmp_path / "0001.jsonl", [group, group]))
    assert [(steps(run), run.task_id, run.success) for run in runs] == [
        (ONE_CALL, "tides", True),
        (ONE_CALL, "tides", False),
    ] * 2


def test_art_row_with_exchanges():
    exchanges = [
        {
            "request": {"messages": [user("When?"), *COMPLETION[:n]]},
            "response": {"choices": [{"message": COMPLETION[n]}]},
        }
        for n in (0, 2)
    ]
    trajectory = {"exchanges": {"chat_completions": exchanges}, "reward": 0.0}
    run = read_quietly({"group_index": 0, "trajectory_json": json.dumps(trajectory), "messages": None}, "art")
    assert (calls(run), len(run.steps), run.success) == ([("tide", HULL, "six")], 2, False)
