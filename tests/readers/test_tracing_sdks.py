"""Spans as the SDKs of MLflow, Langfuse, Vercel and OpenAI Agents write them."""

import base64
import json

import pytest

from oat._data.runs import Call
from tests.readers.traces import START, answer, flat_spans, found, only, said, user

HULL = {"port": "Hull"}
ASKED, MADE, LAST = user("When?"), said("", ("c", "tide", HULL)), said("No tide.")
EXCHANGES = [([ASKED], MADE), ([ASKED, MADE, answer("c", "no harbour")], LAST)]
EXPECTED = ("When?", [("", [Call("tide", HULL, "no harbour", error=True)]), ("No tide.", [])])


def seen(run):
    return run.task, [(step.text, step.calls) for step in run.steps]


def spans_of(model, tool):
    return flat_spans([model(*EXCHANGES[0]), tool, model(*EXCHANGES[1])])


def test_vercel():
    def model(history, reply):
        listed = [{"toolCallId": "c", "toolName": "tide", "input": json.dumps(HULL)}] if reply is MADE else []
        return {
            "ai.operationId": "ai.streamText.doStream",
            "ai.prompt.messages": json.dumps(history),
            "ai.prompt.tools": [json.dumps({"name": "tide"})],
            "ai.response.text": reply["content"],
            "ai.response.toolCalls": json.dumps(listed),
            "ai.telemetry.metadata.task_id": "tides",
        }

    spans = spans_of(model, {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "tide", "ai.toolCall.id": "c"})
    spans[1]["status"] = {"code": 2, "message": "no harbour"}
    run = only(spans)
    assert (seen(run), run.tools, run.task_id) == (EXPECTED, [{"name": "tide"}], "tides")


@pytest.mark.parametrize("kind", ["tool", "span"])
def test_langfuse_sdk(kind):
    def observation(**fields):
        return {f"langfuse.observation.{key}": value for key, value in fields.items()}

    spans = spans_of(
        lambda history, reply: observation(type="generation", input=json.dumps(history), output=json.dumps(reply)),
        observation(type=kind, input=json.dumps(HULL), level="ERROR", status_message="no harbour"),
    )
    spans[1]["name"] = "tide"
    assert seen(only(spans)) == EXPECTED


def mlflow_trace():
    def attributes(**fields):
        return {f"mlflow.{key}": json.dumps(value) for key, value in {"traceRequestId": "tr-7", **fields}.items()}

    spans = spans_of(
        lambda history, reply: attributes(
            spanType="CHAT_MODEL", spanInputs={"messages": history}, spanOutputs={"choices": [{"message": reply}]}
        ),
        attributes(spanType="TOOL", spanInputs=HULL, spanOutputs=None),
    )
    spans[1] |= {"name": "tide", "status": {"code": "STATUS_CODE_ERROR", "message": "no harbour"}}
    assessments = [
        {"assessment_name": "correct", "feedback": {"value": "no"}},
        {"assessment_name": "correct", "feedback": {"value": "yes"}, "valid": False},
        {"assessment_name": "expected", "expectation": {"value": "Six."}},
    ]
    return {
        "info": {"trace_id": "tr-7", "tags": {"case": "tides"}, "assessments": assessments},
        "data": {"spans": [span | {"trace_id": base64.b64encode(bytes(range(16))).decode()} for span in spans]},
    }


@pytest.mark.parametrize("wrap", [dict, lambda trace: {"trace_id": "tr-7", "trace": json.dumps(trace)}])
def test_mlflow(wrap):
    run = only(wrap(mlflow_trace()), outcome="correct", task_id="case")
    assert (seen(run), run.id, run.trace_id) == (EXPECTED, "tr-7", bytes(range(16)).hex())
    assert (run.task_id, run.success, run.metadata["scores"]) == ("tides", False, {"correct": "no"})


def agents_items(*span_data):
    items = [{"object": "trace", "id": "trace_1", "metadata": {"task_id": "tides"}}]
    for n, data in enumerate(span_data):
        error = (
            {"message": "Error running tool", "data": {"error": "no harbour"}} if data["type"] == "function" else None
        )
        times = {"started_at": START + 2 * n, "ended_at": START + 2 * n + 1}
        items.append(
            {
                "object": "trace.span",
                "id": f"span_{n}",
                "trace_id": "trace_1",
                **times,
                "span_data": data,
                "error": error,
            }
        )
    return items


FUNCTION = {"type": "function", "name": "tide", "input": json.dumps(HULL), "output": None}


@pytest.mark.parametrize("wrap", [list, lambda items: {"data": items}])
def test_agents_sdk_generations(wrap):
    first, last = ({"type": "generation", "input": history, "output": [reply]} for history, reply in EXCHANGES)
    run = only(wrap(agents_items(first, FUNCTION, last)))
    assert (seen(run), run.id, run.task_id) == (EXPECTED, "trace_1", "tides")


def test_agents_sdk_responses_without_content():
    response, handoff = {"type": "response", "response_id": "r"}, {"type": "handoff", "to_agent": "Harbour master"}
    runs, _, tally = found(agents_items(response, FUNCTION, FUNCTION, response, handoff, response))
    assert [[call.name for call in step.calls] for step in runs[0].steps] == [
        ["tide"] * 2,
        ["transfer_to_harbour_master"],
        [],
    ]
    assert "hold no messages" in next(iter(tally.notes))
