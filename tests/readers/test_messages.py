"""How messages become steps."""

import copy

import pytest

from oat._data.readers import StepBuilder
from oat._data.readers.jsontext import plain
from oat._data.runs import Call
from oat._errors import OatError
from tests.readers import traces
from tests.readers.traces import EXPECTED, answer, calls, found, only, refusal, said, scored, user


def test_source_is_the_index_of_the_message():
    assert [step.source for step in only(traces.openai()).steps] == [2, 5, 7, 9]


def test_calls_with_one_id_get_the_nearest_result():
    run = only(
        [
            user("Go."),
            said(None, ("x", "never_answered", {})),
            said(None, ("x", "first", {}), ("x", "second", {})),
            answer("x", "1"),
            answer("x", "2"),
            said(None, ("x", "third", {})),
            answer("x", "3"),
        ]
    )
    assert calls(run) == [("never_answered", {}, None), ("first", {}, "1"), ("second", {}, "2"), ("third", {}, "3")]


def test_numeric_and_text_ids_are_one():
    run = only(
        {
            "id": 12,
            "task_id": 7.0,
            "messages": [said(None, (0, "a", {}), (1, "b", {})), answer("1", "B"), answer(0, "A")],
        }
    )
    assert (run.id, run.task_id, calls(run)) == ("12", "7", [("a", {}, "A"), ("b", {}, "B")])


def test_result_with_no_call_is_kept_as_the_reply():
    run = only([user("Go."), said(None, ("a", "look", {})), answer("b", "stray")])
    assert (calls(run), run.steps[0].reply) == ([("look", {}, None)], "stray")


def test_legacy_function_call():
    message = {"role": "assistant", "content": None, "function_call": {"name": "look", "arguments": '{"at": 1}'}}
    assert calls(only([message, {"role": "function", "name": "look", "content": "seen"}])) == [
        ("look", {"at": 1}, "seen")
    ]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ('{"a": 1}', {"a": 1}),
        ("{'a': True}", {"a": True}),
        ('{"a": NaN}', {"a": None}),
        ('{"a": "\\ud83d"}', {"a": "\ufffd"}),
        ('{"a": "x\ny"}', {"a": "x\ny"}),
        ("", {}),
        ('{"a": 1', '{"a": 1'),
        ("[1, 2]", "[1,2]"),
        ("ls -l", "ls -l"),
        ("{'a': exit()}", "{'a': exit()}"),
    ],
)
def test_arguments(written, expected):
    message = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": written}}]}
    assert only([user("Go."), message]).steps[0].calls[0].arguments == expected


def test_task_when_the_agent_speaks_first():
    run = only([said("Hello."), user("Renew it."), said("Done."), user("Thanks.")])
    assert (run.task, [step.reply for step in run.steps]) == ("Renew it.", ["Renew it.", "Thanks."])


def test_later_instructions_do_not_change_the_context():
    system = {"role": "developer", "content": "Be brief."}
    run = only([system, system, user("A"), user("B"), said("Hm."), system])
    assert (run.context, run.task, run.steps[0].reply) == ("Be brief.\nBe brief.", "A\nB", "Be brief.")


def test_media_leave_a_marker():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert only([user([{"type": "text", "text": "What?"}, image]), said("A cat.")]).task == "What?\n[image]"


def test_anthropic_blocks():
    blocks = [
        {"type": "thinking", "thinking": "Search.", "signature": "zzz"},
        {"type": "redacted_thinking", "data": "zzz"},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"q": "owls"}},
        {
            "type": "web_search_tool_result",
            "tool_use_id": "s",
            "content": [{"title": "Owls", "encrypted_content": "z"}],
        },
        {"type": "text", "text": "Owls "},
        {"type": "text", "text": "hoot.", "citations": [{"title": "Owls"}]},
        {"type": "tool_use", "id": "t", "name": "save", "input": {}},
    ]
    result = {
        "type": "tool_result",
        "tool_use_id": "t",
        "is_error": True,
        "content": [{"type": "text", "text": "full"}],
    }
    messages = [
        user("Owls?"),
        {"role": "assistant", "content": blocks},
        user([result, {"type": "text", "text": "Stop."}]),
    ]
    made = [Call("web_search", {"q": "owls"}, '[{"title": "Owls"}]'), Call("save", {}, "full", error=True)]
    assert scored(only(messages))[2] == [(None, "Owls hoot.", "Search.", made, "Stop.")]


def test_responses_items_of_one_turn_are_one_step():
    output = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Plan."}], "encrypted_content": "zzz"},
        {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "owls"}},
        {"type": "mcp_call", "id": "m", "name": "lookup", "arguments": "{}", "error": "denied"},
        {"type": "custom_tool_call", "call_id": "c", "name": "note", "input": "free text"},
        {"type": "local_shell_call", "call_id": "l", "action": {"command": ["ls"]}},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
    ]
    made = [
        Call("web_search", {"query": "owls"}, ""),
        Call("lookup", {}, "denied", error=True),
        Call("note", "free text"),
        Call("local_shell", {"command": ["ls"]}),
    ]
    run = only({"object": "response", "input": "Owls?", "output": output})
    assert scored(run) == ("Owls?", "", [(None, "Done.", "Plan.", made, "")])


def test_langchain_invalid_call_and_error_status():
    messages = [
        {
            "type": "ai",
            "content": "",
            "tool_calls": [],
            "invalid_tool_calls": [{"id": "c", "name": "f", "args": "{oops"}],
        },
        {"type": "tool", "tool_call_id": "c", "content": "bad JSON", "status": "error"},
    ]
    assert only(messages).steps[0].calls == [Call("f", "{oops", "bad JSON", error=True)]


def test_gemini_parts():
    contents = [
        {"role": "user", "parts": [{"text": "Rain?"}]},
        {
            "role": "model",
            "parts": [{"text": "Check.", "thought": True}, {"functionCall": {"name": "sky", "args": {"at": 1}}}],
        },
        {"role": "user", "parts": [{"functionResponse": {"name": "sky", "response": {"rain": False}}}]},
    ]
    made = [Call("sky", {"at": 1}, '{"rain": false}')]
    assert scored(only({"contents": contents})) == ("Rain?", "", [(None, "", "Check.", made, "")])


def test_request_log_keeps_interleaved_conversations_apart():
    first, second = [user("A"), said("a"), user("AA")], [user("B"), said("b"), user("BB")]
    requests = [{"model": "m", "messages": messages} for messages in (first[:1], second[:1], second, first)]
    runs, errors, _ = found(requests)
    assert ([(run.task, run.steps[0].reply) for run in runs], errors) == ([("A", "AA"), ("B", "BB")], [])


def test_runs_are_not_merged_because_one_begins_as_another():
    messages = traces.openai()
    runs, _, _ = found([{"messages": messages[:5]}, {"messages": messages}])
    assert [len(run.steps) for run in runs] == [1, 4]


def test_streamed_chunks_are_joined():
    deltas = [
        {"role": "assistant", "content": "Look"},
        {"content": "ing.", "tool_calls": [{"index": 0, "id": "a", "function": {"name": "f", "arguments": '{"x"'}}]},
        {"tool_calls": [{"index": 1, "id": "b", "function": {"name": "g", "arguments": "{}"}}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": ": 1}"}}]},
    ]
    chunks = [{"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    run = only([{"model": "m", "messages": [user("Go.")]}, *chunks])
    assert scored(run) == ("Go.", "", [(None, "Looking.", "", [Call("f", {"x": 1}), Call("g")], "")])


def test_expected_answer_beside_the_messages_is_no_step():
    record = traces.brief(output=[said("ANSWER KEY")], choices=[{"label": "ANSWER KEY"}], response="ANSWER KEY")
    assert [step.text for step in only(record).steps] == ["Yes.", "Six."]


def test_history_with_no_step_is_an_error():
    assert "no step" in refusal({"id": "quiet", "success": True, "messages": [user("Anyone?")]})


def test_unknown_role_is_named():
    assert "message 1 has the role 'planner'" in refusal([user("Go."), {"role": "planner", "content": "Plan."}])


@pytest.mark.parametrize("hidden", [None, "[REDACTED]", "__REDACTED__", "<redacted>", "redacted-by-litellm"])
def test_null_or_redacted_content_is_never_a_run(hidden):
    assert "null or redacted" in refusal([user(hidden), said(hidden), user(hidden), said(hidden)])
    call = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": hidden}}]}
    assert "null or redacted" in refusal([user(hidden), call, answer("c", hidden)])


def test_empty_text_is_a_run():
    assert scored(only([user(""), said("")])) == ("", "", [(None, "", "", [], "")])


def test_redacted_results_are_reported():
    runs, _, tally = found([user("Go."), said("On it.", ("c", "f", {})), answer("c", "[REDACTED]")])
    assert len(runs) == 1
    assert "redacted" in next(iter(tally.notes))


class Dumpable:
    def __init__(self, fields):
        self._fields = fields

    def model_dump(self):
        return self._fields


@pytest.mark.parametrize("wrap", [dict, Dumpable])
@pytest.mark.parametrize("messages", [traces.openai(), traces.anthropic()["messages"], traces.responses()["input"]])
def test_live_steps_equal_those_of_every_prefix(messages, wrap):
    builder = StepBuilder()
    for n, message in enumerate(messages, 1):
        builder.extend([plain(wrap(message))])
        if builder.steps:
            run = only(messages[:n])
            assert (builder.task, builder.context, builder.steps) == (run.task, run.context, run.steps)
    assert len(builder.steps) == 4


def test_sdk_objects():
    lc = pytest.importorskip("langchain_core.messages")
    from openai.types.chat import ChatCompletionMessage

    objects = lc.convert_to_messages([m | {"content": m["content"] or ""} for m in traces.openai()])
    assert scored(only(objects)) == EXPECTED
    mixed = [ChatCompletionMessage(**m) if m["role"] == "assistant" else m for m in traces.openai()]
    assert scored(only(mixed)) == EXPECTED


def test_pairs_of_role_and_text():
    assert scored(only([("human", "Open?"), ("ai", "Yes.")])) == ("Open?", "", [(None, "Yes.", "", [], "")])


def test_builder_goes_on_after_a_bad_message():
    builder = StepBuilder()
    with pytest.raises(OatError, match="message 0 is 5"):
        builder.extend([5])
    builder.extend([said("Hi.")])
    assert builder.steps[0].source == 1


def test_reading_leaves_the_input_alone():
    record = {"messages": traces.anthropic()["messages"], "metadata": {"tags": ["a"]}}
    before = copy.deepcopy(record)
    run = only(record)
    run.metadata["tags"].append("b")
    run.steps[0].calls[0].arguments.clear()
    assert record == before


@pytest.mark.parametrize(
    ("rest", "outcome"),
    [
        ([], (None, False)),
        (
            [{"type": "mcp_approval_response", "approval_request_id": "r", "approve": False, "reason": "No."}],
            ("No.", True),
        ),
        (
            [
                {"type": "mcp_approval_response", "approval_request_id": "r", "approve": True},
                {"type": "mcp_call", "id": "c", "approval_request_id": "r", "name": "renew", "output": "Renewed."},
            ],
            ("Renewed.", False),
        ),
    ],
)
def test_call_that_needs_approval_counts_once_whatever_the_answer(rest, outcome):
    request = {"type": "mcp_approval_request", "id": "r", "name": "renew", "arguments": '{"loan": 7}'}
    [[call]] = [step.calls for step in only({"input": [user("Renew."), request, *rest]}).steps]
    assert (call.name, call.arguments, call.result, call.error) == ("renew", {"loan": 7}, *outcome)
