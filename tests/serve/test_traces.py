"""When a trace is scored, and that it is scored once."""

import json
import random
import time

import pytest

from oat._apps.serve import traces as gathering
from oat._apps.serve.output import Output
from oat._apps.serve.settings import Settings
from oat._apps.serve.store import open_store
from oat._apps.serve.traces import Root, Span, StoreFullError, TraceBuffer
from oat._model.scorer import Scorer
from tests.serve.traffic import attribute, eventually, from_file, lines_in, verdict


def test_spans_in_any_order_and_twice_give_one_result(serving, model, records, tmp_path):
    everything = [record for trace in records for record in trace]
    shuffled = random.Random(0).sample(everything, len(everything))
    # Nothing settles in the first server, however slow the machine, and nothing waits in the second.
    with serving(settle=600) as client:
        for start in range(0, len(shuffled), 3):
            for _ in range(2):
                assert client.export(shuffled[start : start + 3]).json() == {}
    with open_store(tmp_path / "results.jsonl.store", 1 << 30) as store, store.transaction() as database:
        database.execute("UPDATE waiting SET due = last_span")
    with serving() as client:
        client.results(4)
        assert client.export(everything).json() == {}
        late = client.export([records[0][0] | {"spanId": "1" * 16}]).json()["partialSuccess"]
    assert late["rejectedSpans"] == "1"
    lines = lines_in(client.output)
    assert len(lines) == 4
    assert {line["id"]: verdict(line) for line in lines} == from_file(model, everything, tmp_path)


def test_a_root_that_comes_alone_waits_for_the_rest(serving, model, records, tmp_path):
    with serving() as client:
        client.export(records[0][-1:] + records[1])
        assert [line["id"] for line in client.results(1)] == [records[1][0]["traceId"]]
        client.export(records[0][:-1])
        line = client.results(2)[1]
    assert {line["id"]: verdict(line)} == from_file(model, records[0], tmp_path)


def test_a_trace_with_no_root_is_unfinished_and_one_with_no_agent_is_dropped(serving, records):
    health_check = {"traceId": "1" * 32, "spanId": "1" * 16, "name": "GET /health"}
    unmarked_remote_parent = [*records[1][:-1], records[1][-1] | {"parentSpanId": "2" * 16}]
    with serving(unfinished_after=0.3) as client:
        client.export([*records[0][:-1], health_check, *unmarked_remote_parent])
        eventually(lambda: client.metric("oat_runs_total") == 3)
        assert client.metric("oat_runs_total", outcome="no_agent") == 1
    lines = {line["trace_id"]: line for line in lines_in(client.output)}
    assert len(lines) == 2
    assert "score" in lines[records[1][0]["traceId"]]
    unfinished = lines[records[0][0]["traceId"]]
    assert unfinished["unfinished"]
    assert "0.3 s" in unfinished["error"]
    assert "score" not in unfinished


def conversation(trace):
    """One run's spans as two traces of a session."""
    *work, root = trace
    root["attributes"].append(attribute("session.id", "chat-1"))
    cut = [n for n, record in enumerate(work) if record["name"] == "llm"][2]
    return [*work[:cut], root], [record | {"traceId": "2" * 32} for record in (*work[cut:], root)]


def test_each_trace_of_a_conversation_is_scored_with_those_before_it(serving, model, records, tmp_path):
    first, second = conversation(records[0])
    with serving() as client:
        client.export(first)
        client.results(1)
        client.export(second)
        lines = client.results(2)
    assert [line["trace_id"] for line in lines] == [first[0]["traceId"], "2" * 32]
    assert {"chat-1": verdict(lines[1])} == from_file(model, first + second, tmp_path)


def test_messages_sent_as_logs_join_their_spans(serving):
    ids = {"traceId": "1" * 32, "spanId": "1" * 16}

    def log(name, key, text):
        return ids | {"eventName": name, "body": {"kvlistValue": {"values": [attribute(key, text)]}}}

    logs = [log("gen_ai.user.message", "content", "Where is my order?"), log("gen_ai.choice", "message", "On its way.")]
    with serving() as client:
        assert client.post("/v1/logs", json={"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]}).json() == {}
        client.export([ids | {"name": "chat", "attributes": [attribute("gen_ai.operation.name", "chat")]}])
        (line,) = client.results(1)
    assert len(line["steps"]) == 1


def test_an_oversized_trace_is_reported_and_not_scored_in_part(serving, records, monkeypatch):
    monkeypatch.setattr(gathering, "MAX_TRACE_MB", 0.02)
    with serving() as client:
        assert "over" in client.export(records[0]).json()["partialSuccess"]["errorMessage"]
        assert "over the limit" in client.results(1)[0]["error"]


def test_a_trace_that_breaks_scoring_costs_no_other(serving, records, monkeypatch):
    poisoned, stream = records[1][0]["traceId"], Scorer.stream

    def failing(self, items, *arguments):
        items = list(items)
        assert all(item.id != poisoned for item in items)
        return stream(self, items, *arguments)

    monkeypatch.setattr(Scorer, "stream", failing)
    with serving() as client:
        client.export([record for trace in records for record in trace])
        assert [line["id"] for line in client.results(4) if "error" in line] == [poisoned]


def test_a_new_model_is_taken_and_a_broken_one_is_not(serving, model, simulated, records, tmp_path):
    path, newer = tmp_path / "model.oat", model.extend(simulated.unseen[:3])
    model.save(path)
    with serving(path) as client:
        client.export(records[0][:-1] + records[1])
        client.results(1)
        path.write_bytes(b"not a model")
        eventually(lambda: any("stays in use" in text for text in client.said))
        assert client.get("/health").json() == {"status": "ok", "model": model.fingerprint}
        newer.save(path)
        eventually(lambda: client.get("/health").json()["model"] == newer.fingerprint)
        client.export(records[0][-1:])
        lines = client.results(2)
    assert lines[0]["model"] == model.fingerprint
    assert {lines[1]["id"]: verdict(lines[1])} == from_file(newer, records[0], tmp_path)


def test_results_wait_while_the_output_cannot_be_written(serving, records):
    with serving() as client:
        client.output.unlink()
        client.output.mkdir()
        client.export(records[0])
        eventually(lambda: client.get("/health").status_code == 503)
        client.output.rmdir()
        assert len(client.results(1)) == 1
        eventually(lambda: client.get("/health").status_code == 200)
    assert any("cannot write" in text for text in client.said)


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "store", 1 << 20) as opened:
        yield opened


@pytest.mark.parametrize("written", [0, 5, 12, 22])
def test_a_write_that_was_cut_off_is_completed(store, tmp_path, written):
    path, earlier, lines = tmp_path / "out.jsonl", b'{"id": 0}\n', b'{"id": 11}\n{"id": 22}\n'
    path.write_bytes(earlier + lines[:written])
    with store.transaction() as database:
        database.execute("INSERT INTO results VALUES (?, ?)", [len(earlier), lines])
    Output(store, path).flush()
    assert path.read_bytes() == earlier + lines


def span(span_id, parent=None, trace="t", session=None, size=0, root=None):
    root = root or (Root.NONE if parent else Root.PARENTLESS)
    return Span(trace, span_id, parent, root, session, json.dumps("x" * size).encode())


@pytest.mark.parametrize(
    ("spans", "wait"),
    [
        ([span("a", "root"), span("root")], 3),
        ([span("b", "a"), span("root")], 15),
        ([span("root", "gateway", root=Root.REMOTE)], 15),
        ([span("a", "root")], 600),
    ],
)
def test_the_wait_depends_on_what_is_missing_and_a_retry_does_not_prolong_it(store, spans, wait):
    buffer = TraceBuffer(store, Settings())
    buffer.add(spans, now=0)
    buffer.add(spans, now=1)
    assert not buffer.due(wait - 0.1)
    assert buffer.due(wait)


def test_a_span_that_comes_during_scoring_voids_the_result(store):
    buffer = TraceBuffer(store, Settings())
    buffer.add([span("root")], now=0)
    (run,) = buffer.due(3)
    buffer.add([span("a", "root")], now=3)
    with store.transaction() as database:
        assert not buffer.is_unchanged(database, run)
    assert len(buffer.due(6)[0].records) == 2


def test_neither_a_refusal_nor_downtime_cuts_a_trace_short(store):
    buffer = TraceBuffer(store, Settings())
    buffer.add([span("root", size=1 << 20), span("a", "root", trace="running")], now=0)
    with pytest.raises(StoreFullError):
        buffer.add([span("a", "root")], now=2)
    assert not buffer.due(10)
    buffer.resume(now=1000)
    assert [run.traces[0].id for run in buffer.due(1500)] == ["t"]


def test_a_conversation_can_be_awaited(store):
    buffer = TraceBuffer(store, Settings(conversation_wait=60))
    buffer.add([span("root", trace="first", session="chat")], now=0)
    buffer.add([span("root", trace="second", session="chat")], now=50)
    assert not buffer.due(100, is_stopping=True)
    assert [len(run.traces) for run in buffer.due(110)] == [2]


def test_the_store_forgets_finished_traces(store):
    buffer, now = TraceBuffer(store, Settings()), time.time()
    buffer.add([span("root", session="chat", size=100_000)], now)
    (run,) = buffer.due(now + 3)
    with store.transaction() as database:
        buffer.finish(database, run, now)

    def rows_after(hours):
        buffer.forget_old(now + hours * 3600)
        with store.transaction() as database:
            return [database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("spans", "finished")]

    assert [rows_after(hours) for hours in (0.5, 2, 25)] == [[1, 1], [0, 1], [0, 0]]
