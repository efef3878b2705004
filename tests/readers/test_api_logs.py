"""Logs of requests: the last reply of each provider, whole or streamed, chained responses, and batches."""

import json

import pytest

from oat._data.runs import Call
from tests.readers.traces import answer, calls, found, only, refusal, said, save, user

PORT = {"port": "Hull"}
HALVES = ['{"port": ', '"Hull"}']
CHAT = said("Let me see.", ("c", "tide", PORT))
ITEMS = [
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Let me see."}]},
    {"type": "function_call", "call_id": "c", "name": "tide", "arguments": json.dumps(PORT)},
]
BLOCKS = [{"type": "text", "text": "Let me see."}, {"type": "tool_use", "id": "c", "name": "tide", "input": PORT}]
OLLAMA_CALLS = [{"function": {"name": "tide", "arguments": PORT}}]


def chunk(stream="x", finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"object": "chat.completion.chunk", "id": stream, "choices": [choice]}


def fragment(given, call_id=None, name=None, index=0):
    return chunk(tool_calls=[{"index": index, "id": call_id, "function": {"name": name, "arguments": given}}])


def gemini(*parts):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}}]}


def block_delta(index, **delta):
    return {"type": "content_block_delta", "index": index, "delta": delta}


WHOLE = {
    "chat": {"choices": [{"message": CHAT}]},
    "chat over HTTP": {"status_code": 200, "body": json.dumps({"choices": [{"message": CHAT}]})},
    "responses": {"object": "response", "output": ITEMS},
    "anthropic": {"type": "message", "role": "assistant", "content": BLOCKS},
    "gemini": gemini({"text": "Let me see."}, {"functionCall": {"name": "tide", "args": PORT}}),
    "bedrock": {
        "output": {
            "message": {
                "role": "assistant",
                "content": [{"text": "Let me see."}, {"toolUse": {"toolUseId": "c", "name": "tide", "input": PORT}}],
            }
        }
    },
    "ollama": {"message": {"role": "assistant", "content": "Let me see.", "tool_calls": OLLAMA_CALLS}, "done": True},
}
STREAMS = {
    "chat": [chunk(content="Let me "), chunk(content="see."), fragment(HALVES[0], "c", "tide"), fragment(HALVES[1])],
    "responses": [
        {"type": "response.created", "response": {"id": "r", "output": []}},
        {"type": "response.completed", "response": {"id": "r", "output": ITEMS}},
    ],
    "responses with no last event": [
        {"type": "response.output_item.done", "output_index": 0, "item": ITEMS[0]},
        {"type": "response.output_item.added", "output_index": 1, "item": ITEMS[1] | {"arguments": ""}},
        *({"type": "response.function_call_arguments.delta", "output_index": 1, "delta": half} for half in HALVES),
    ],
    "anthropic": [
        {"type": "message_start", "message": {"role": "assistant", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "ping"},
        *(block_delta(0, type="text_delta", text=text) for text in ("Let me ", "see.")),
        {"type": "content_block_start", "index": 1, "content_block": BLOCKS[1] | {"input": {}}},
        *(block_delta(1, type="input_json_delta", partial_json=half) for half in HALVES),
        {"type": "message_stop"},
    ],
    "gemini": [gemini({"text": "Let me "}), gemini({"text": "see."}, {"functionCall": {"name": "tide", "args": PORT}})],
    "bedrock": [
        {"messageStart": {"role": "assistant"}},
        *({"contentBlockDelta": {"delta": {"text": text}}} for text in ("Let me ", "see.")),
        {"contentBlockStop": {}},
        {"contentBlockStart": {"start": {"toolUse": {"toolUseId": "c", "name": "tide"}}}},
        *({"contentBlockDelta": {"delta": {"toolUse": {"input": half}}}} for half in HALVES),
    ],
    "ollama": [
        {"message": {"role": "assistant", "content": "Let me "}, "done": False},
        {"message": {"role": "assistant", "content": "see.", "tool_calls": OLLAMA_CALLS}, "done": True},
    ],
}
REQUEST = {"model": "m", "messages": [user("When?"), said("Where?"), user("Hull.")]}


def last_step(source):
    runs, errors, tally = found(source)
    assert ([len(run.steps) for run in runs], errors, tally.notes) == ([2], [], {})
    return runs[0].steps[-1].text, runs[0].steps[-1].calls


@pytest.mark.parametrize("response", [*WHOLE.values(), *STREAMS.values()], ids=[*WHOLE, *STREAMS])
def test_last_reply_wherever_it_is_logged(response):
    following = response if isinstance(response, list) else [response]
    for log in (
        [{"request": REQUEST, "response": response}],
        [{"id": "run", **REQUEST, "response": response}],
        [REQUEST, *following],
    ):
        assert last_step(log) == ("Let me see.", [Call("tide", PORT)])


@pytest.mark.parametrize("name", STREAMS)
def test_stream_saved_as_server_sent_events(name):
    text = "".join(f"event: piece\r\ndata: {json.dumps(event)}\r\n\r\n" for event in STREAMS[name]) + "data: [DONE]\n"
    assert last_step({"request": REQUEST, "response": text}) == ("Let me see.", [Call("tide", PORT)])


def test_reply_as_bare_text():
    assert last_step({"id": "run", **REQUEST, "response": "At six."}) == ("At six.", [])


def test_response_that_oat_cannot_read_is_reported():
    _, _, tally = found({"request": REQUEST, "response": {"utterance": "At six."}})
    assert "the last step may be missing" in next(iter(tally.notes))


@pytest.mark.parametrize(
    ("fragments", "ports"),
    [
        ([fragment(HALVES[0], "a", "tide"), fragment(HALVES[1]), fragment('{"port": "Rye"}', "b", "tide")], "Hull Rye"),
        ([fragment('{"port": "Hull"}', "", "tide"), fragment('{"port": "Rye"}', "", "tide")], "Hull Rye"),
        (
            [fragment(HALVES[0], "a", "tide"), fragment('{"port": "Rye"}', "b", "tide"), fragment(HALVES[1], "a")],
            "Hull Rye",
        ),
        ([fragment(HALVES[0], "a", "tide"), fragment(HALVES[1], "a", "tide"), fragment("", "a", "tide")], "Hull"),
        ([fragment(HALVES[0], "a", "tide"), fragment(HALVES[1], "new id")], "Hull"),
    ],
)
def test_streamed_calls_that_share_an_index(fragments, ports):
    assert last_step({"request": REQUEST, "response": fragments})[1] == [
        Call("tide", {"port": port}) for port in ports.split()
    ]


def test_conversations_that_begin_alike_keep_their_own_ends():
    def exchange(messages, reply):
        return {"request": {"messages": messages}, "response": {"choices": [{"message": reply}]}}

    asked = [user("When?")]
    log = [
        exchange(asked, said("No idea.")),
        exchange(asked, CHAT),
        exchange([*asked, CHAT, answer("c", "6")], said("Six.")),
    ]
    assert [[step.text for step in run.steps] for run in found(log)[0]] == [["No idea."], ["Let me see.", "Six."]]


def test_request_that_was_sent_again_after_an_error():
    log = [{"request": REQUEST, "response": response} for response in ({"error": {"code": 429}}, WHOLE["chat"])]
    assert last_step(log)[0] == "Let me see."


def chained(name, port, link):
    """Two exchanges, of which the second sends only the result."""
    call = {"type": "function_call", "call_id": name, "name": "tide", "arguments": json.dumps({"port": port})}
    result = {"type": "function_call_output", "call_id": name, "output": f"six at {port}"}
    opening = {"conversation": name} if link == "conversation" else {}
    return [
        {"request": {"model": "m", "input": "When?", **opening}, "response": {"id": name, "output": [call]}},
        {"request": {"model": "m", "input": [result], link: name}, "response": {"id": f"{name}2", "output": ITEMS[:1]}},
    ]


@pytest.mark.parametrize("link", ["previous_response_id", "conversation"])
def test_interleaved_conversations_kept_on_the_server(link):
    (hull, hull_end), (rye, rye_end) = chained("h", "Hull", link), chained("r", "Rye", link)
    runs, errors, tally = found([hull, rye, rye_end, hull_end])
    assert [(run.task, len(run.steps), calls(run)) for run in runs] == [
        ("When?", 2, [("tide", {"port": port}, f"six at {port}")]) for port in ("Hull", "Rye")
    ]
    assert (errors, tally.notes) == ([], {})


def test_chain_that_branches_or_has_lost_its_start():
    start, end = chained("h", "Hull", "previous_response_id")
    other_end = end | {"response": {"id": "h3", "output": ITEMS}}
    assert [len(calls(run)) for run in found([end, start, other_end])[0]] == [1, 2]
    assert "not in the file" in next(iter(found([end])[2].notes))


def batch_request(name):
    return {"custom_id": name, "method": "POST", "body": {"model": "m", "messages": [user(f"Tide at {name}?")]}}


def batch_result(name, text):
    body = {"choices": [{"message": said(text)}]}
    return {"id": f"batch_req_{name}", "custom_id": name, "response": {"status_code": 200, "body": body}, "error": None}


def test_batch_files_are_joined_by_custom_id(tmp_path):
    save(tmp_path / "input.jsonl", [batch_request(name) for name in ("Hull", "Rye", "Deal", "Leith")])
    save(tmp_path / "answers.jsonl", [batch_result("Rye", "Seven."), batch_result("Hull", "Six.")])
    save(tmp_path / "errors.jsonl", [{"custom_id": "Deal", "response": None, "error": {"message": "expired"}}])
    runs, errors, _ = found(tmp_path)
    assert [(run.id, run.task, run.steps[0].text) for run in runs] == [
        ("Hull", "Tide at Hull?", "Six."),
        ("Rye", "Tide at Rye?", "Seven."),
    ]
    assert ("(id Deal): the request failed (expired)" in errors[0], "has no result" in errors[1]) == (True, True)


def test_anthropic_batch():
    asked = {"custom_id": "a", "params": {"system": "Be kind.", "messages": [user("When?")]}}
    run = only([asked, {"custom_id": "a", "result": {"type": "succeeded", "message": WHOLE["anthropic"]}}])
    assert (run.id, run.context, calls(run)) == ("a", "Be kind.", [("tide", PORT, None)])


def test_half_of_a_batch_asks_for_the_other():
    assert "output file" in refusal([batch_request("Hull")])
    assert "input file" in next(iter(found([batch_result("Hull", "Six.")])[2].notes))
