"""When a trace is scored, and that it is scored once."""

import copy
import json
import random
import re
from functools import partial

import pytest
from scipy.stats import binom

import oat
from oat._apps.serve import gathering, so_far
from oat._apps.serve.forgetting import forget_old
from oat._apps.serve.gathering import Gatherer, Span
from oat._apps.serve.output import Output
from oat._apps.serve.settings import Settings
from oat._apps.serve.store import open_store
from oat._model.scorer import Scorer
from tests.serve import agents
from tests.serve.simulation import standing
from tests.serve.traffic import as_records, attribute, eventually, from_file, verdict

HOUR = 3600


def verdicts(lines):
    return {key: verdict(line) for key, line in standing(lines).items()}


def test_spans_in_any_order_and_twice_give_one_result(simulation, model, records, tmp_path):
    server, everything = simulation(), [record for trace in records for record in trace]
    shuffled = random.Random(0).sample(everything, len(everything))
    for start in range(0, len(shuffled), 3):
        server.export(shuffled[start : start + 3])
        server.export(shuffled[start : start + 3])
    assert len(server.wait(10)) == 4
    assert server.export(everything) == {"repeated": len(everything)}
    # Nor does a late span that changes no step give another line.
    server.export(
        [{key: records[0][0][key] for key in ("traceId", "parentSpanId")} | {"spanId": "1" * 16, "name": "GET"}]
    )
    lines = server.wait(HOUR)
    assert len(lines) == 4
    assert verdicts(lines) == from_file(model, everything, tmp_path)


@pytest.mark.parametrize(
    ("agent", "count"),
    [
        (agents.a_trace_a_turn, 20),
        (agents.only_the_client, 6),
        (agents.a_downstream_service, 4),
        (agents.two_services, 4),
    ],
)
def test_good_runs_are_flagged_no_more_than_from_a_file(simulation, model, simulated, agent, count, tmp_path):
    server, runs = simulation(), simulated.unseen[:count]
    server.play(agent, runs)
    lines = server.wait(HOUR)
    assert verdicts(lines) == from_file(model, server.sent, tmp_path)
    assert sorted(line["score"] for line in standing(lines).values()) == sorted(one.score for one in model.score(runs))
    assert sum(not line.get("unfinished") for line in lines) == count
    was_flagged = {}
    for line in lines:
        was_flagged[line["id"]] = any([line["flagged"], *map(was_flagged.pop, line.get("replaces", ()))])
    assert sum(was_flagged.values()) <= binom.ppf(0.975, count, 0.1)


@pytest.mark.parametrize("agent", [agents.a_trace_a_turn, agents.only_the_client])
def test_a_fault_is_flagged_before_its_conversation_is_known_to_be_over(simulation, simulated, agent):
    server = simulation(explain=True)
    server.play(agent, simulated.failures[:8])
    lines = standing(server.wait(30)).values()
    assert [line["unfinished"] for line in lines] == [True] * 8
    flagged = [line for line in lines if line["flagged"]]
    assert flagged
    assert all(line["p_value"] <= 0.1 and line["steps"][line["suspect"]["index"]]["reasons"] for line in flagged)


def test_turns_that_name_no_session_join_by_their_history(simulation, model, simulated):
    server, agent = simulation(), partial(agents.a_trace_a_turn, session_key="note")
    # Nothing tells the very first turn from a whole run, so its line has to be corrected.
    server.play(agent, simulated.unseen[:1])
    earlier = len(server.wait(HOUR))
    server.play(agent, simulated.unseen[1:6])
    lines = server.wait(HOUR)
    assert sum(not line.get("unfinished") for line in lines[earlier:]) == 5
    scores = sorted(one.score for one in model.score(simulated.unseen[:6]))
    assert sorted(line["score"] for line in standing(lines).values()) == scores


def test_model_calls_join_in_any_order_however_late(simulation, model, simulated, tmp_path):
    server = simulation()
    calls = [call for run in simulated.unseen[:3] for call in as_records(agents.spans_of(agents.only_the_client, run))]
    for call in random.Random(0).sample(calls, len(calls)):
        server.export([call])
        server.wait(100)
    assert verdicts(server.wait(HOUR)) == from_file(model, calls, tmp_path)


def test_a_conversation_whose_start_never_came_is_not_called_calibrated(simulation, simulated):
    server, turns = simulation(), as_records(agents.spans_of(agents.a_trace_a_turn, simulated.unseen[0]))
    server.export([record for record in turns if record["traceId"] == turns[-1]["traceId"]])
    assert [line["calibrated"] for line in server.wait(HOUR)] == [False, False]


def test_a_late_span_corrects_the_line_and_its_annotations(simulation, model, traces, lines, tmp_path):
    server = simulation(annotate="phoenix")
    records = next(as_records(spans) for spans, line in zip(traces, lines, strict=True) if not line["flagged"])
    server.export(records[:1] + records[-1:])
    (early,) = server.wait(HOUR)
    assert server.viewer.flags() == {("oat", early["trace_id"]), ("oat_suspect", early["suspect"]["span_id"])}
    assert server.export(records[1:-1]) == {"accepted": len(records) - 2}
    both = server.wait(10)
    assert both[1]["replaces"] == [early["id"]]
    assert verdicts(both) == from_file(model, records, tmp_path, explain=True)
    assert server.viewer.flags() == set()


def test_a_root_that_comes_alone_waits_for_the_rest(simulation, model, records, tmp_path):
    server = simulation()
    server.export(records[0][-1:])
    assert server.wait(300) == []
    server.export(records[0][:-1])
    assert verdicts(server.wait(10)) == from_file(model, records[0], tmp_path)


@pytest.mark.filterwarnings("ignore:.*root span is missing")
def test_a_trace_with_no_root_is_scored_in_the_end(simulation, model, records, tmp_path):
    server = simulation()
    answered, calling = records[0][:-1], records[1][: [record["name"] != "llm" for record in records[1]].index(True)]
    unmarked_remote_parent = [*records[2][:-1], records[2][-1] | {"parentSpanId": "2" * 16}]
    remote_parent = [*records[3][:-1], records[3][-1] | {"parentSpanId": "2" * 16, "flags": 0x300}]
    health_check = {"traceId": "1" * 32, "spanId": "1" * 16, "name": "GET /health"}
    lone_tool = next(record for record in records[0] if record["name"] != "llm") | {
        "traceId": "2" * 32,
        "parentSpanId": "",
    }
    server.export([*answered, *calling, *unmarked_remote_parent, *remote_parent, health_check, lone_tool])
    assert [line["id"] for line in server.wait(590)] == [records[3][0]["traceId"]]
    lines = verdicts(server.wait(20))
    unfinished = lines.pop(records[1][0]["traceId"])
    assert (unfinished["unfinished"], len(unfinished["steps"])) == (True, len(calling))
    assert lines == from_file(model, [*answered, *unmarked_remote_parent, *remote_parent], tmp_path)


@pytest.mark.parametrize("reason", ["it is asked for", "the model has no live scores"])
def test_a_conversation_gets_one_line_where(reason, simulation, simulated, monkeypatch):
    def refuse(*_):
        raise oat.OatError("live scoring needs the default method.")

    if reason == "the model has no live scores":
        monkeypatch.setattr(so_far, "LiveScorer", refuse)
    server = simulation(conversation_wait=60 if reason == "it is asked for" else 0)
    server.play(agents.a_trace_a_turn, simulated.unseen[:1])
    assert server.wait(50) == []
    (line,) = server.wait(20 if reason == "it is asked for" else 600)
    assert "unfinished" not in line


def test_secrets_and_the_models_masks_reach_no_line_and_no_annotation(simulation, model, simulated):
    scorer, key = copy.copy(model._scorer), "sk-" + "a1B2" * 8
    scorer.masks = [r"[a-z]+_(order|item|customer|point)"]
    server = simulation(scorer, annotate="phoenix")
    server.play(agents.a_trace_a_turn, [run | {"id": f"{n} {key}"} for n, run in enumerate(simulated.failures[:4])])
    lines = server.wait(HOUR)
    shown = json.dumps([(line["metadata"], line["steps"]) for line in lines]) + str(server.viewer)
    assert "[masked]" in str(server.viewer)
    assert not re.search(f"{key}|{scorer.masks[0]}", shown)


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


def test_a_trace_that_breaks_scoring_costs_no_other(simulation, records, monkeypatch):
    poisoned, stream = records[1][0]["traceId"], Scorer.stream

    def failing(self, items, *arguments):
        items = list(items)
        assert all(item.id != poisoned for item in items)
        return stream(self, items, *arguments)

    monkeypatch.setattr(Scorer, "stream", failing)
    server = simulation()
    server.export([record for trace in records for record in trace])
    lines = server.wait(10)
    assert (len(lines), [line["id"] for line in lines if "error" in line]) == (4, [poisoned])


def test_a_new_model_is_taken_and_a_broken_one_is_not(serving, model, simulated, records, tmp_path):
    path, newer = tmp_path / "model.oat", oat.fit(simulated.successes[:12])
    model.save(path)
    with serving(path) as client:
        client.export(records[0][:-1] + records[1])
        client.results(1)
        path.write_bytes(b"not a model")
        eventually(lambda: any("stays in use" in text for text in client.said))
        assert client.get("/health").json() == {"status": "ok", "model": model.fingerprint}
        path.unlink()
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
    output = Output(store, path)
    path.write_bytes(earlier + lines[:written])
    with store.transaction() as database:
        database.execute("INSERT INTO results VALUES (?, ?)", [len(earlier), lines])
    output.flush()
    assert path.read_bytes() == earlier + lines


def test_results_are_not_appended_to_a_file_of_another_kind(store, files):
    with pytest.raises(oat.OatError, match="left as it is"):
        Output(store, files.failures)


def span(span_id, parent=None, trace="t", size=0):
    return Span(trace, span_id, parent, None, json.dumps({"noise": random.Random(0).randbytes(size).hex()}).encode())


@pytest.mark.parametrize(("parent", "wait"), [("root", 8), ("missing", 16)])
def test_the_wait_depends_on_what_is_missing_and_a_retry_does_not_prolong_it(store, parent, wait):
    gatherer = Gatherer(store, Settings())
    for now in (0, 1):
        gatherer.add([span("a", parent), span("root")], now)
    assert not gatherer.due(wait - 0.1)
    assert gatherer.due(wait)


def test_a_span_that_comes_during_scoring_voids_the_result(store):
    gatherer = Gatherer(store, Settings())
    gatherer.add([span("root")], now=0)
    (due,) = gatherer.due(8)
    gatherer.add([span("a", "root")], now=8)
    with store.transaction() as database:
        assert not gatherer.is_unchanged(database, due.run)
    assert len(gatherer.due(16)[0].records()) == 2


def test_neither_a_refusal_nor_downtime_cuts_a_trace_short(store):
    gatherer = Gatherer(store, Settings())
    gatherer.add([span("root", size=1 << 20)], now=0)
    with pytest.raises(oat.OatError, match="full"):
        gatherer.add([span("a", "root")], now=2)
    assert not gatherer.due(17)
    gatherer.resume(now=1000)
    assert not gatherer.due(1005)
    assert gatherer.due(1020)


@pytest.mark.parametrize(("size", "kept"), [(100_000, 23 * HOUR), (600_000, 0)])
def test_scored_spans_are_kept_for_a_day_or_until_their_room_is_needed(store, size, kept):
    gatherer = Gatherer(store, Settings())
    gatherer.add([span("root", size=size), span("root", trace="waiting")], now=0)
    with store.transaction() as database:
        gatherer.reschedule(database, gathering.StoredRun("t"), None)
    forget_old(store, now=kept)
    expected = {"repeated": 1, "accepted" if kept else "late": 1}
    assert gatherer.add([span("root"), span("a", "root")], now=0) == expected
    with store.transaction() as database:
        gatherer.reschedule(database, gathering.StoredRun("t"), None)
    forget_old(store, now=25 * HOUR)
    with store.transaction() as database:
        assert database.execute("SELECT trace FROM spans UNION SELECT id FROM forgotten").fetchall() == [("waiting",)]
