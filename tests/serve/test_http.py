"""The server's answers, by the OTLP/HTTP specification."""

import gzip
import json
import socket
import sys

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

import oat
from oat._apps.serve import bodies
from tests.serve.traffic import (
    JSON,
    PROTOBUF,
    as_json,
    as_protobuf,
    as_records,
    attribute,
    eventually,
    from_file,
    verdict,
)

GZIP = {"content-encoding": "gzip"}


def test_protobuf_json_and_gzip_score_as_a_file_does(serving, model, traces, records, tmp_path):
    requests = [
        (as_protobuf(traces[0]), PROTOBUF),
        (gzip.compress(as_protobuf(traces[1])), PROTOBUF | GZIP),
        (as_json(records[2]), {"content-type": "application/json; charset=utf-8"}),
        (gzip.compress(as_json(records[3])), JSON | GZIP),
    ]
    with serving() as client:
        answers = [client.post("/v1/traces", content=body, headers=headers) for body, headers in requests]
        lines = client.results(4)
    assert [(a.status_code, a.headers["content-type"], a.content) for a in answers] == [
        *[(200, "application/x-protobuf", b"")] * 2,
        *[(200, "application/json", b"{}")] * 2,
    ]
    everything = [record for trace in records for record in trace]
    assert {line["id"]: verdict(line) for line in lines} == from_file(model, everything, tmp_path)
    line = next(line for line in lines if line["trace_id"] == records[0][0]["traceId"])
    model_calls = [record["spanId"] for record in records[0] if record["name"] == "llm"]
    assert [step["span_id"] for step in line["steps"]] == model_calls
    assert line["suspect"]["span_id"] == model_calls[line["suspect"]["index"]]
    assert line["span_id"] == records[0][-1]["spanId"]


def test_bad_requests_are_refused_and_harm_nothing(serving, traces, records):
    good, large = as_protobuf(traces[0]), b" " * (2 << 20)
    cases = [
        (400, "not an OTLP request", good[:-9], PROTOBUF),
        (400, "not an OTLP request", b'{"resourceSpans": [', JSON),
        (400, "not an OTLP request", b'{"resourceSpans": "many"}', JSON),
        (400, "not an OTLP request", b"[]", JSON),
        (400, "not an OTLP request", b'{"a":' + b"[" * 100_000, JSON),
        (400, "gzip", gzip.compress(good)[:-9], PROTOBUF | GZIP),
        (413, "as sent", large, JSON),
        (413, "as sent", iter([large]), JSON),
        (413, "once decompressed", gzip.compress(large), PROTOBUF | GZIP),
        (415, "Content-Type", good, {"content-type": "text/plain"}),
        (415, "Content-Encoding", good, PROTOBUF | {"content-encoding": "br"}),
        (403, "web pages", good, PROTOBUF | {"origin": "http://localhost"}),
    ]
    with serving(max_request_mb=1) as client:
        for status, words, body, headers in cases:
            answer = client.post("/v1/traces", content=body, headers=headers)
            is_protobuf = headers["content-type"] == PROTOBUF["content-type"]
            message = Status.FromString(answer.content).message if is_protobuf else answer.json()["message"]
            assert answer.status_code == status
            assert words in message
        assert client.post("/v1/traces", content=b"", headers=PROTOBUF).status_code == 200
        assert client.post("/v1/traces", content=b"{}", headers=JSON).status_code == 200
        assert client.export(records[0]).status_code == 200
        assert len(client.results(1)) == 1
        assert client.metric("oat_requests_total", status="413") == 3
        assert client.get("/health").json()["status"] == "ok"


def test_text_that_was_cut_inside_a_character_is_taken(serving, records):
    """JavaScript's exporters cut long attributes by UTF-16 units."""
    records[0][0]["attributes"].append(attribute("note", "half an emoji: \ud83d"))
    with serving() as client:
        assert client.export(records[0]).json() == {}
        assert "score" in client.results(1)[0]


def test_a_body_that_would_swell_in_memory_is_refused(serving, records):
    resource = {"attributes": [{"key": "large", "value": {"stringValue": "x" * (4 << 20)}}]}
    swelling = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": records[0] * 4}]}]}
    with serving(max_request_mb=8) as client:
        assert client.post("/v1/traces", json=swelling).status_code == 413
        assert client.post("/v1/traces", content=b"[" + b"{}," * 2_100_000 + b"{}]", headers=JSON).status_code == 413


def test_spans_without_valid_ids_are_a_partial_success(serving, traces, records):
    broken = [records[1][0] | {"traceId": "0" * 32}, records[1][1] | {"spanId": ""}, records[1][2] | {"traceId": "ab"}]
    request = TracesData.FromString(as_protobuf(traces[2]))
    request.resource_spans[0].scope_spans[0].spans.add(name="no ids")
    with serving() as client:
        partial = client.export(broken + records[0]).json()["partialSuccess"]
        answer = client.post("/v1/traces", content=request.SerializeToString(), headers=PROTOBUF)
        assert all("score" in line for line in client.results(2))
    assert partial["rejectedSpans"] == "3"
    assert "trace id" in partial["errorMessage"]
    assert ExportTraceServiceResponse.FromString(answer.content).partial_success.rejected_spans == 1


def test_a_full_store_asks_for_a_retry_and_loses_nothing(serving, traces):
    everything = [as_records(spans) for spans in traces]
    with serving(max_store_mb=0.2, settle=0.05) as client:
        # With no roots, nothing is scored, so the store must fill.
        answers = [client.export(trace[:-1]) for trace in everything]
        refused = [trace for trace, answer in zip(everything, answers, strict=True) if answer.status_code != 200]
        assert 0 < len(refused) < len(everything)
        assert {(a.status_code, a.headers.get("retry-after")) for a in answers} == {(200, None), (503, "2")}
        assert client.metric("oat_store_fullness") < 1
        for trace in everything:
            if trace not in refused:
                assert client.export(trace[-1:]).status_code == 200
        for trace in refused[:3]:
            eventually(lambda trace=trace: client.export(trace).status_code == 200)
        lines = client.results(len(everything) - len(refused) + 3)
    steps = {trace[0]["traceId"]: sum(record["name"] == "llm" for record in trace) for trace in everything}
    assert all(len(line["steps"]) == steps[line["id"]] for line in lines)


def test_a_busy_server_asks_for_a_retry(serving, records, monkeypatch):
    monkeypatch.setattr(bodies, "_MOST_REQUESTS", 1)
    start = b"POST /v1/traces HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{"
    with serving() as client:
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as slow_sender:
            slow_sender.sendall(start)
            eventually(lambda: client.export([]).status_code == 429)
            assert client.export(records[0]).headers["retry-after"] == "1"
        eventually(lambda: client.export(records[0]).status_code == 200)
        assert len(client.results(1)) == 1
        # With room for only a few bytes, a small request passes and a larger one must wait.
        monkeypatch.setattr(bodies, "_FULL_BODIES_IN_MEMORY", 1e-5)
        assert [client.export(spans).status_code for spans in ([], records[1])] == [200, 429]


def test_posted_runs_get_their_lines(serving, model, simulated, files):
    runs = simulated.failures[:3]
    expected = [found.to_dict() for found in model.score(runs, alpha=0.3, explain=True)]
    with serving() as client:

        def lines(**body):
            answer = client.post("/v1/score?alpha=0.3&explain=true", **body)
            return [json.loads(line) for line in answer.text.splitlines()]

        assert lines(json=runs) == lines(content="\n".join(map(json.dumps, runs))) == expected
        assert lines(json=runs[0]) == expected[:1]
        assert ["error" in line for line in lines(json=[runs[0], {"what": 1}])] == [False, True]
        # A string is never taken for the path of a file on the server.
        for body in (b"", b"{", json.dumps(str(files.failures)), json.dumps([str(files.failures)])):
            assert client.post("/v1/score", content=body).status_code == 400
        for query in ("alpha=2", "alpha=low", "explian=true"):
            assert client.post(f"/v1/score?{query}", json=runs).status_code == 400


def test_a_token_guards_all_but_health(serving, records, monkeypatch):
    monkeypatch.setenv("OAT_SERVE_TOKEN", "right")
    with serving() as client:
        for given in ("", "Bearer wrong", "Basic right"):
            client.headers["authorization"] = given
            answers = [client.export(records[0]), client.post("/v1/score"), client.get("/metrics")]
            assert [answer.status_code for answer in answers] == [401] * 3
        assert client.get("/health").status_code == 200
        client.headers["authorization"] = "Bearer right"
        assert client.metric("oat_spans_total") == 0
        assert client.export(records[0]).status_code == 200


def test_another_address_needs_a_token(model, tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it went on to listen"))
    with pytest.raises(oat.OatError, match="needs a bearer token"):
        oat.serve(model, host="0.0.0.0", store=tmp_path / "store")


def test_a_second_server_may_share_neither_port_nor_store(serving, model, tmp_path):
    with serving() as client:
        with pytest.raises(oat.OatError, match="Choose another --host or --port"):
            oat.serve(model, port=client.base_url.port, store=tmp_path / "other")
        with pytest.raises(oat.OatError, match="another server is using"):
            oat.serve(model, port=0, output=client.output)


def test_a_missing_extra_gives_its_install_command(model, monkeypatch):
    monkeypatch.delitem(sys.modules, "oat._apps.serve.server")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(oat.OatError, match=r"pip install '\.\[serve\]'"):
        oat.serve(model)
