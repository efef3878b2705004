"""OTLP as protobuf and as requests; ids; and traces that are unfinished, repeated or cut by a limit."""

import gzip
import json
import random

import pytest
from google.protobuf import json_format
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from oat._data.readers import converted_line
from oat._data.readers.spans.history import History
from oat._data.readers.spans.span import messages_of
from oat._data.readers.spans.truncation import repaired
from tests.readers import traces
from tests.readers.traces import (
    EXPECTED,
    START,
    answer,
    calls,
    flat_spans,
    found,
    genai,
    only,
    refusal,
    said,
    save,
    scored,
    user,
)

TRACE = "00ab" * 8
ROOT = "f0" * 8
AGENT = {"gen_ai.operation.name": "invoke_agent"}


def trace_of(attributes, trace=TRACE, *, has_root=True):
    """Spans with real ids beneath one root, which comes last as it does in an export."""
    spans = [
        span | {"span_id": f"{n + 1:016x}", "parent_span_id": ROOT}
        for n, span in enumerate(flat_spans(attributes, trace))
    ]
    root = flat_spans([AGENT], trace, START - 1)[0] | {"span_id": ROOT, "parent_span_id": None, "end_time": START + 99}
    return [*spans, root] if has_root else spans


def protobuf(spans):
    request = TracesData()
    resource_spans = request.resource_spans.add()
    resource_spans.resource.attributes.add(key="suite.case").value.string_value = "renewal"
    for given in spans:
        span = resource_spans.scope_spans.add().spans.add(
            name=given["name"],
            start_time_unix_nano=given["start_time"],
            end_time_unix_nano=given.get("end_time", 0),
            **{key: bytes.fromhex(given[key] or "") for key in ("trace_id", "span_id", "parent_span_id")},
        )
        for key, value in given["attributes"].items():
            json_format.ParseDict(traces.otlp_value(value), span.attributes.add(key=key).value)
    return request.SerializeToString()


def length_prefixed(*bodies):
    return b"".join(len(body).to_bytes(4) + body for body in bodies)


SPANS = trace_of(genai())


@pytest.mark.parametrize(
    "data",
    [protobuf(SPANS), gzip.compress(protobuf(SPANS)), length_prefixed(protobuf(SPANS[:3]), protobuf(SPANS[3:]))],
    ids=["request", "compressed", "collector's file"],
)
def test_protobuf_file(data, tmp_path):
    save(tmp_path / "spans.pb", data)
    save(tmp_path / "saved_model.pb", b"\x08\x01\x12\x00 no spans")
    run = only(tmp_path, task_id="suite.case")
    assert (scored(run), run.id, run.task_id) == (EXPECTED, TRACE, "renewal")


def test_protobuf_that_was_cut_off(tmp_path):
    assert "protobuf is damaged or cut off" in refusal(save(tmp_path / "spans.pb", protobuf(SPANS)[:-9]))
    runs, errors, _ = found(save(tmp_path / "more.pb", length_prefixed(protobuf(SPANS), protobuf(SPANS))[:-9]))
    assert ([scored(run) for run in runs], len(errors)) == ([EXPECTED], 1)


def test_protobuf_holds_what_its_json_does(tmp_path):
    request = TracesData.FromString(protobuf(SPANS))
    *_, tool, _, root = (scope.spans[0] for scope in request.resource_spans[0].scope_spans)
    tool.status.code, tool.status.message = 2, "timed out"
    values = [{"intValue": 0}, {"doubleValue": 0.5}, {"boolValue": False}, {"stringValue": ""}, {"bytesValue": "AQ=="}]
    listed = {"arrayValue": {"values": [*values, traces.otlp_value({"key": [1]})]}}
    event = root.events.add(name="gen_ai.evaluation.result")
    event.attributes.add(key="gen_ai.evaluation.name").value.string_value = "all"
    json_format.ParseDict(listed, event.attributes.add(key="gen_ai.evaluation.score.value").value)
    run = only(save(tmp_path / "spans.pb", request.SerializeToString()))
    as_json = only(json_format.MessageToDict(request))
    assert run.steps == as_json.steps
    assert run.metadata["scores"] == as_json.metadata["scores"] == {"all": [0, 0.5, False, "", "AQ==", {"key": [1]}]}


@pytest.mark.parametrize("spell", [str, str.upper, "0x{}".format, lambda digits: int(digits, 16)])
def test_ids_in_any_spelling_survive_conversion(spell):
    keys = ("trace_id", "span_id", "parent_span_id")
    run = only([span | {key: spell(span[key]) for key in keys if span[key]} for span in SPANS])
    models = [span["span_id"] for span in SPANS if span["attributes"]["gen_ai.operation.name"] == "chat"]
    assert (run.trace_id, run.span_id) == (TRACE, ROOT)
    assert [(step.trace_id, step.span_id) for step in run.steps] == [(TRACE, span_id) for span_id in models]
    assert only(json.loads(converted_line(run))) == run


def test_runs_without_spans_convert_without_ids():
    assert b"_id" not in converted_line(only(traces.brief())).replace(b"task_id", b"")


@pytest.mark.parametrize(("written", "labelled"), [(TRACE, f"0x{TRACE}"), (f"0x{TRACE}", TRACE.upper())])
def test_label_finds_a_trace_with_or_without_0x(written, labelled):
    assert only(trace_of(genai(), written), labels={labelled: True}).success is True


def test_plain_task_id_attribute_needs_no_option():
    assert only(trace_of([span | {"task_id": 7} for span in genai()])).task_id == "7"


@pytest.mark.parametrize("length", [1, 3])
def test_trace_that_stops_at_a_call_without_its_root_is_unfinished(length):
    running = trace_of(genai()[:length], has_root=False)
    assert "it is unfinished" in refusal(running)
    assert len(only(running, unfinished=True).steps) == 1
    assert only(running, labels={TRACE: False}).success is False
    assert len(only(trace_of(genai()[:length])).steps) == 1


def test_root_whose_own_parent_is_elsewhere():
    spans = trace_of(genai()[:3])
    spans[-1]["parent_span_id"] = "ee" * 8
    runs, _, tally = found(spans)
    assert (runs[0].span_id, tally.notes) == (ROOT, {})


def test_trace_that_has_answered_is_read_without_its_root():
    runs, _, tally = found(trace_of(genai(), has_root=False))
    assert (scored(runs[0]), runs[0].span_id) == (EXPECTED, None)
    assert "may be unfinished" in next(iter(tally.notes))


def test_export_that_leaves_out_every_root():
    whole = [span for trace in "ab" for span in trace_of(genai(), trace, has_root=False)]
    stopped = trace_of(genai()[:3], "c", has_root=False)
    runs, errors, tally = found(whole + stopped)
    assert (len(runs), errors, tally.notes) == (3, [], {})
    assert len(found(whole + stopped + SPANS)[1]) == 1


def test_langsmith_root_that_has_not_ended():
    root = {"id": "r", "trace_id": "r", "run_type": "chain", "start_time": START}
    model = root | {"id": "m", "parent_run_id": "r", "run_type": "llm", "end_time": START + 1}
    model |= {"inputs": {"messages": [user("Go.")]}, "outputs": said("", ("c", "look", {}))}
    assert "it is unfinished" in refusal([root, model])
    assert len(only([root | {"end_time": START + 2}, model]).steps) == 1


def test_copy_from_a_spans_start_never_replaces_the_whole():
    bare = [
        span | {"attributes": {"gen_ai.operation.name": span["attributes"]["gen_ai.operation.name"]}} for span in SPANS
    ]
    assert scored(only(SPANS + bare)) == scored(only(bare + SPANS)) == EXPECTED


def test_two_instrumentations_side_by_side():
    spans = [span | {"start_time": START + 10 * n, "end_time": START + 10 * n + 5} for n, span in enumerate(SPANS[:-1])]
    twins = [span | {"span_id": "e" + span["span_id"][1:], "start_time": span["start_time"] + 1} for span in spans]
    assert scored(only([*spans, *twins, SPANS[-1]])) == EXPECTED


def shelf_counting(limit, keep):
    """Five calls and an answer in OpenInference's attributes, of which each span keeps the first or last `limit`."""
    history, spans = [user("Count.")], []
    for n in range(6):
        reply = said("", (f"c{n}", "count", {"shelf": n})) if n < 5 else said("Done.")
        flat = {"openinference.span.kind": "LLM"}
        raw = {
            "input.value": json.dumps({"messages": history}),
            "output.value": json.dumps({"choices": [{"message": reply}]}),
        }
        flat |= raw if keep == "first" else {}
        for prefix, messages in (("llm.input_messages", history), ("llm.output_messages", [reply])):
            for index, message in enumerate(messages):
                fields = {key: message[key] for key in ("role", "content", "tool_call_id") if key in message}
                for call in message.get("tool_calls", []):
                    fields["tool_calls.0.tool_call.id"] = call["id"]
                    fields |= {f"tool_calls.0.tool_call.function.{k}": v for k, v in call["function"].items()}
                flat |= {f"{prefix}.{index}.message.{key}": value for key, value in fields.items()}
        flat |= raw
        if keep == "first" and 1 < n < 5:
            del flat["output.value"]
        kept = list(flat.items())[:limit] if keep == "first" else list(flat.items())[-limit:]
        spans.append((dict(kept), len(flat) - len(kept)))
        history = [*history, reply, answer(f"c{n}", f"{n} packets")]
    return [
        span | {"dropped_attributes_count": dropped}
        for span, (_, dropped) in zip(flat_spans([flat for flat, _ in spans]), spans, strict=True)
    ]


@pytest.mark.parametrize("keep", ["first", "last"])
@pytest.mark.parametrize("limit", [9, 12, 20, 23])
def test_limit_on_the_number_of_attributes(limit, keep):
    run = only(shelf_counting(limit, keep))
    assert calls(run) == [("count", {"shelf": n}, f"{n} packets") for n in range(5)]
    assert (run.task, run.steps[-1].text, [step.reply for step in run.steps]) == ("Count.", "Done.", [""] * 6)


@pytest.mark.parametrize("limit", range(125, 420, 7))
def test_limit_on_the_length_of_attributes(limit):
    spans = [{key: value[:limit] for key, value in span.items()} for span in genai()]
    runs, _, tally = found(flat_spans(spans))
    assert calls(runs[0]) == [call for _, made, _ in traces.TURNS for call in made]
    assert [step.text for step in runs[0].steps] == [text for text, _, _ in traces.TURNS]
    assert traces.TASK.startswith(runs[0].task)
    assert {step.reply for step in runs[0].steps} <= {"", traces.FOLLOW_UP}
    assert "cut short" in next(iter(tally.notes))


def test_a_history_gives_what_each_input_gives_alone():
    rng, history, messages = random.Random(0), History(), []
    choices = [user("a"), user("], {"), said("b"), {"role": "user", "parts": []}, {"no": "message"}, [user("c")], "d"]
    for _ in range(500):
        messages = [*messages[: rng.choice([None, None, None, -1, 0])], *rng.choices(choices, k=rng.randrange(3))]
        text = json.dumps(messages)[: rng.choice([None, None, None, -1, -9])]
        value, is_cut = repaired(text)
        assert history.decoded(text) == (messages_of(value, "user"), is_cut)
        groups = [{"text": str(message)} for message in messages]
        assert history.converted(groups, dict) == groups
