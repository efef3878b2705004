"""Parts of messages: tools that the provider runs, media, signatures, unknown parts, and calls written as text."""

import base64
import json

import pytest

from oat._data.readers import StepBuilder
from oat._data.runs import Call
from oat._errors import OatWarning
from tests.readers.traces import answer, calls, found, only, said, user

PICTURE = base64.b64encode(bytes(range(256))).decode()
SIGNATURE = "RXFZQkNrZ0lCUkFCR0FJaVFNc2lnbmF0dXJl"
TIDES = {"query": "tides"}


def turn(*parts):
    return [user("When is high tide?"), {"role": "assistant", "content": list(parts)}]


def quiet(messages):
    """The only run, which must bring no warning."""
    runs, errors, tally = found(messages)
    assert (len(runs), errors, tally.notes) == (1, [], {})
    return runs[0]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (
            [
                {"type": "server_tool_call", "id": "s", "name": "search", "server_tool_call": {"type": "web", **TIDES}},
                {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": {"type": "web", "at": 6}},
            ],
            Call("search", TIDES, '{"at": 6}'),
        ),
        (
            [{"type": "tool_use", "id": "s", "name": "search", "arguments": json.dumps(TIDES), "result": "six"}],
            Call("search", TIDES, "six"),
        ),
        (
            [{"type": "tool_use", "id": "s", "name": "search", "arguments": "{}", "result": "", "error": "quota"}],
            Call("search", {}, "quota", error=True),
        ),
        (
            [
                {"executable_code": {"code": "print(6)", "language": "PYTHON"}, "text": None},
                {"code_execution_result": {"outcome": "OUTCOME_OK", "output": "6"}},
            ],
            Call("code_execution", {"code": "print(6)"}, "6"),
        ),
        (
            [
                {"toolCall": {"id": "s", "toolType": "GOOGLE_SEARCH_WEB", "args": TIDES}},
                {"toolResponse": {"id": "s", "response": {"at": 6}}},
            ],
            Call("GOOGLE_SEARCH_WEB", TIDES, '{"at": 6}'),
        ),
        (
            [{"type": "code_interpreter_call", "id": "s", "code": "6", "outputs": [{"type": "logs", "logs": "6"}]}],
            Call("code_interpreter", {"code": "6"}, "6"),
        ),
        (
            [
                {"type": "server_tool_use", "id": "s", "name": "bash", "input": {}},
                {
                    "type": "bash_code_execution_tool_result",
                    "tool_use_id": "s",
                    "content": {"type": "bash_code_execution_result", "return_code": 2},
                },
            ],
            Call("bash", {}, '{"type": "bash_code_execution_result", "return_code": 2}', error=True),
        ),
    ],
)
def test_tool_that_the_provider_ran(parts, expected):
    (step,) = quiet(turn(*parts, {"type": "text", "text": "At six."})).steps
    assert (step.text, step.calls) == ("At six.", [expected])


def test_program_and_its_output():
    items = [
        user("Add."),
        {"type": "current_time_reminder", "current_time": "noon"},
        {"type": "program", "id": "p", "call_id": "c", "code": "2+2", "fingerprint": SIGNATURE},
        {"type": "program_output", "id": "o", "call_id": "c", "result": "4", "status": "completed"},
    ]
    assert calls(quiet(items)) == [("program", {"code": "2+2"}, "4")]


@pytest.mark.parametrize(
    ("part", "text", "reasoning"),
    [
        ({"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": SIGNATURE}}}, "", "Hm."),
        ({"reasoningContent": {"redactedContent": SIGNATURE}}, "", ""),
        ({"type": "reasoning_content", "reasoning_content": {"text": "Hm.", "signature": SIGNATURE}}, "", "Hm."),
        ({"thoughtSignature": SIGNATURE}, "", ""),
        ({"text": "Six.", "thought_signature": SIGNATURE, "part_metadata": {"n": 1}}, "Six.", ""),
        ({"cachePoint": {"type": "default"}}, "", ""),
        ({"type": "compaction", "encrypted_content": SIGNATURE}, "", ""),
        ({"type": "data-progress", "data": {"done": 1}}, "", ""),
        ({"citationsContent": {"content": [{"text": "Six."}], "citations": [{"title": "Almanac"}]}}, "Six.", ""),
        ({"guardContent": {"text": {"text": "Six."}}}, "Six.", ""),
        ({"image": {"format": "png", "source": {"bytes": PICTURE}}}, "[image]", ""),
        ({"document": {"name": "almanac", "source": {"bytes": PICTURE}}}, "[file]", ""),
        ({"inlineData": {"data": PICTURE}, "thoughtSignature": SIGNATURE}, "[file]", ""),
        ({"type": "file", "name": "almanac.pdf", "url": f"data:application/pdf;base64,{PICTURE}"}, "[file]", ""),
        (
            {"type": "text", "text": f"![](data:image/png;base64,{PICTURE})"},
            "![](data:image/png;base64,[binary data])",
            "",
        ),
    ],
)
def test_signatures_and_media_stay_out_of_the_text(part, text, reasoning):
    (step,) = quiet(turn(part)).steps
    assert (step.text, step.reasoning) == (text, reasoning)


@pytest.mark.parametrize(
    ("content", "result"),
    [
        ([{"json": {"at": 6}}], '{"at": 6}'),
        ([{"type": "resource", "resource": {"uri": "a", "blob": PICTURE}}], "[file]"),
        (
            {"chart": {"png": PICTURE}, "signature": "tide(port)"},
            '{"chart": {"png": "[binary data]"}, "signature": "tide(port)"}',
        ),
        (json.dumps({"mimeType": "image/png", "data": PICTURE}), '{"mimeType": "image/png", "data": "[binary data]"}'),
        ([{"type": "ferry", "at": 6}], '[{"type": "ferry", "at": 6}]'),
    ],
)
def test_a_tools_data_is_kept_without_its_base64(content, result):
    assert calls(quiet([user("Go."), said("", ("c", "look", {})), answer("c", content)])) == [("look", {}, result)]


@pytest.mark.parametrize(
    "part",
    [
        {"type": "hologram", "caption": "A harbour.", "frames": PICTURE, "signature": "c2ln"},
        {"hologram": {"caption": "A harbour.", "frames": PICTURE}},
    ],
)
def test_unknown_part_is_named_and_only_its_words_are_read(part):
    runs, _, tally = found(turn(part))
    assert runs[0].steps[0].text == "A harbour."
    assert ["'hologram'" in note for note in tally.notes] == [True]


def test_unknown_item_is_named():
    _, _, tally = found([*turn({"type": "text", "text": "Six."}), {"type": "item_reference", "id": "m1"}])
    assert "'item_reference'" in next(iter(tally.notes))


def test_unknown_part_warns_a_live_monitor():
    with pytest.warns(OatWarning, match="'hologram'"):
        StepBuilder().extend([user([{"type": "hologram"}])])


def test_system_instruction_of_gemini():
    contents = [{"role": "user", "parts": [{"text": "Hi."}]}, {"role": "model", "parts": [{"text": "Hello."}]}]
    assert only({"systemInstruction": {"parts": [{"text": "Be kind."}]}, "contents": contents}).context == "Be kind."


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ('Thought:\nLook.\nAction:\n{"name": "tide", "arguments": {"port": "Hull"}}', "API output: six"),
        (
            'Thought:\nLook.\nAction:\n```json\n{"action": "tide", "action_input": {"port": "Hull"}}\n```',
            "Observation: six",
        ),
        ('Thought:\nLook.\nAction: tide\nAction Input: {"port": "Hull"}', "Observation: six"),
        (
            "Thought:\nLook.\nCalling tools:\n[{'function': {'name': 'tide', 'arguments': {'port': 'Hull'}}}]",
            "Observation:\nsix",
        ),
    ],
)
def test_call_written_as_text(text, reply):
    (step,) = only([user("When?"), said(text), user(reply)]).steps
    assert (step.text, step.calls, step.reply) == ("Thought:\nLook.", [Call("tide", {"port": "Hull"}, "six")], "")


def test_action_that_responds_is_speech():
    text = 'Thought:\nAsk.\nAction:\n{"name": "respond", "arguments": {"content": "Which port?"}}'
    (step,) = only({"reward": 1, "traj": [user("When?"), said(text), user("Hull.")]}).steps
    assert (step.text, step.reasoning, step.calls, step.reply) == ("Which port?", "Thought:\nAsk.", [], "Hull.")


@pytest.mark.parametrize(
    "text", ["Action: call the harbour master.", 'Action:\n{"port": "Hull"}', "Calling tools:\n[soon]"]
)
def test_prose_is_no_call(text):
    (step,) = only([user("When?"), said(text)]).steps
    assert (step.text, step.calls) == (text, [])


def test_numbered_action_with_its_input_in_brackets():
    run = only([user("When?"), said("Thought 1: Look.\nAction 1: Tide[Hull]"), user("Observation 1: six")])
    assert calls(run) == [("Tide", "Hull", "six")]
