"""What a release left on disk for `serve` and `annotate`: nothing in it is lost or sent twice."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest import mock

import httpx

import oat
from oat._apps.serve.settings import Settings
from oat._apps.serve.store import open_store
from tests.serve.simulation import Simulation
from tests.serve.traffic import attribute, lines_in

STORED = Path(__file__).resolve().parents[1] / "release" / "version-2" / "stored"


def unpacked(name, folder, samples=STORED):
    folder.mkdir(parents=True)
    (folder / name).write_bytes(gzip.decompress((samples / f"{name}.gz").read_bytes()))
    return folder / name


def stored_spans():
    request = json.loads(gzip.decompress((STORED / "spans.json.gz").read_bytes()))
    return request["resourceSpans"][0]["scopeSpans"][0]["spans"]


def test_a_server_finishes_what_its_store_holds(model, tmp_path):
    """The store has a line that was not written, annotations that were not sent, and a trace without its root."""
    unpacked("store.sqlite", tmp_path / "store")
    written, waiting = lines_in(STORED / "spans.scores.jsonl")
    for _ in range(2):
        with open_store(tmp_path / "store", 1 << 30) as store:
            server = Simulation(model._scorer, store, Settings(output=tmp_path / "results.jsonl", annotate="otlp"))
            server.now = 1e10
            server.export(stored_spans())
            lines = server.wait(3600)
            sent = set(server.viewer)
        assert [(line["id"], len(line["steps"])) for line in lines] == [
            (line["id"], len(line["steps"])) for line in (written, waiting)
        ]
        assert lines[0]["score"] == written["score"]
        expected = {("oat", written["id"]), ("oat_suspect", written["suspect"]["span_id"]), ("oat", waiting["id"])}
        assert sent >= expected if _ == 0 else not sent


def test_a_conversation_in_the_store_goes_on(model, tmp_path):
    *work, root = [span for span in stored_spans() if span["traceId"] == stored_spans()[-1]["traceId"]]
    root["attributes"].append(attribute("session.id", "chat"))
    with closing(sqlite3.connect(unpacked("store.sqlite", tmp_path / "store"))) as database, database:
        database.execute("DELETE FROM results")
        database.execute(
            "INSERT INTO spans VALUES (?, ?, NULL, ?)", [root["traceId"], root["spanId"], json.dumps(root)]
        )
        database.execute("INSERT INTO finished SELECT id, 'chat', size, last_span, '' FROM waiting")
        database.execute("DELETE FROM waiting")
    with open_store(tmp_path / "store", 1 << 30) as store:
        server = Simulation(model._scorer, store, Settings(output=tmp_path / "results.jsonl"))
        assert server.wait(1e10) == []
        later = {"traceId": "2" * 32, "startTimeUnixNano": str(2 * 10**18), "endTimeUnixNano": str(2 * 10**18)}
        server.export([work[0] | later, root | later])
        (line,) = server.wait(10)
    assert (line["id"], len(line["steps"])) == ("chat", 1 + sum(span["name"] == "llm" for span in work))


def test_a_store_of_version_2_opens(model, tmp_path):
    """It is the store above, migrated, with two more copies of its last trace: one sent as JSON, one as protobuf."""
    unpacked("store.sqlite", tmp_path / "store", STORED.parents[1] / "store-2")
    written, waiting = lines_in(STORED / "spans.scores.jsonl")
    with open_store(tmp_path / "store", 1 << 30) as store:
        lines = Simulation(model._scorer, store, Settings(output=tmp_path / "results.jsonl")).wait(1e10)
    steps = dict.fromkeys([waiting["id"], "a" * 32, "b" * 32], len(waiting["steps"]))
    assert {line["id"]: len(line["steps"]) for line in lines} == steps | {written["id"]: len(written["steps"])}
    assert len({line["score"] for line in lines[1:]}) == 1


def test_events_that_were_sent_are_not_sent_again(tmp_path):
    unpacked("sent-events.sqlite", tmp_path / "state" / "oat")
    with mock.patch.object(httpx.Client, "send") as export:
        assert oat.annotate(STORED / "spans.scores.jsonl", "otlp=http://receiver.invalid", wait=0) == 2
    export.assert_not_called()
