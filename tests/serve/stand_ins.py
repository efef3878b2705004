"""Local servers that follow the published APIs of Langfuse, of Phoenix and of an OTLP receiver."""

import base64
import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from urllib.parse import parse_qs, urlsplit

from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

from oat._data.readers.spans.conventions import Traces


def page(items, query, longest):
    """Some items, and the cursor of the rest."""
    start, limit = int(query.get("cursor", [0])[0]), min(int(query["limit"][0]), longest)
    return items[start : start + limit], str(start + limit) if start + limit < len(items) else None


def iso(nanoseconds):
    return datetime.fromtimestamp(int(nanoseconds) / 1e9, UTC).isoformat(timespec="microseconds")


def attributes_of(record):
    return {pair["key"]: pair["value"]["stringValue"] for pair in record["attributes"]}


class Langfuse:
    """A score is replaced only by one with the same id and timestamp. While `is_lagging`, none can be read."""

    def __init__(self):
        self.scores, self.observations, self.is_lagging, self.unknown = {}, [], False, set()

    def receive(self, records):
        for record in records:
            span, fields = Traces([record]).popitem()[1][0].span, attributes_of(record)
            is_model = span.kind == "model"
            self.observations.append(
                {
                    "core": {
                        "id": span.id,
                        "traceId": span.trace,
                        "parentObservationId": span.parent,
                        "projectId": "p",
                        "type": "GENERATION" if is_model else span.kind.upper(),
                        "startTime": iso(span.start),
                        "endTime": iso(span.end),
                    },
                    "basic": {"name": span.name, "sessionId": fields.get("session.id"), "environment": "staging"},
                    "io": {
                        "input": json.dumps(span.inputs) if is_model else span.given,
                        "output": json.dumps(span.outputs) if is_model else span.returned,
                    },
                    "metadata": {"metadata": {"task_id": fields.get("task_id")}},
                    "trace_context": {"tags": []},
                }
            )

    def answer(self, request, path, query, body):
        if request.headers["authorization"] != "Basic " + base64.b64encode(b"public:secret").decode():
            return 401, {"message": "Invalid credentials"}
        if (request.command, path) == ("POST", "/api/public/scores"):
            self.scores |= {(score["id"], score["timestamp"]): score for score in json.loads(body)}
            return 202, {"message": "Accepted"}
        if path == "/api/public/projects":
            return 200, {
                "data": [{"id": "p", "name": "shop", "organization": {"id": "o", "name": "o"}, "metadata": {}}]
            }
        find, most = {
            "/api/public/v2/observations": (self._observations, 1000),
            "/api/public/v3/scores": (self._scores, 100),
        }[path]
        assert int(query["limit"][0]) <= most
        data, cursor = page(list(find({key: values[0] for key, values in query.items()})), query, 90)
        return 200, {"data": data, "meta": {"limit": 100} | ({"cursor": cursor} if cursor else {})}

    def _observations(self, query):
        for groups in reversed(self.observations):
            whole, start = groups["core"] | groups["basic"], datetime.fromisoformat(groups["core"]["startTime"])
            earliest = datetime.fromisoformat(query.get("fromStartTime", "2020-01-01T00:00Z"))
            latest = datetime.fromisoformat(query.get("toStartTime", "2999-01-01T00:00Z"))
            conditions = json.loads(query.get("filter", "[]"))
            is_wanted = earliest <= start < latest and all(whole[one["column"]] in one["value"] for one in conditions)
            if is_wanted and whole["traceId"] not in self.unknown:
                yield {
                    key: value for name in ("core", *query["fields"].split(",")) for key, value in groups[name].items()
                }

    def _scores(self, query):
        assert not {"traceId", "sessionId"} <= query.keys()
        for (_, at), score in () if self.is_lagging else self.scores.items():
            if all(
                score.get(key) in query[key].split(",") for key in {"id", "name", "traceId", "sessionId"} & set(query)
            ):
                kind = next(kind for kind in ("observation", "trace", "session") if f"{kind}Id" in score)
                found = {key: score[key] for key in ("id", "name", "value", "dataType", "timestamp")}
                found |= {"projectId": "p", "source": "API", "environment": "default", "createdAt": at, "updatedAt": at}
                if "subject" in query.get("fields", ""):
                    found["subject"] = {"kind": kind, "id": score[f"{kind}Id"], "traceId": score.get("traceId")}
                yield found | ({"metadata": score.get("metadata")} if "details" in query.get("fields", "") else {})

    def grade(self, kind, place, name, value):
        score = {"id": place + name, f"{kind}Id": place, "name": name, "value": value, "dataType": "NUMERIC"}
        self.scores[place + name, iso(0)] = score | {"timestamp": iso(0)}

    def held(self):
        return [
            (score["name"], score.get("observationId", score["traceId"]), score["value"], score["comment"])
            for score in self.scores.values()
        ]


class Phoenix:
    """It refuses a whole request that names a trace or span in `unknown`."""

    def __init__(self):
        self.annotations, self.spans, self.unknown = {}, [], set()

    def receive(self, records):
        self.spans += [
            {
                "name": record["name"],
                "context": {"trace_id": record["traceId"], "span_id": record["spanId"]},
                "parent_id": record.get("parentSpanId"),
                "start_time": iso(record["startTimeUnixNano"]),
                "end_time": iso(record["endTimeUnixNano"]),
                "attributes": attributes_of(record),
            }
            for record in records
        ]

    def answer(self, request, path, query, body):
        if request.command == "GET":
            data, cursor = page(self._listed(path.removeprefix("/v1/projects").removeprefix("/P1"), query), query, 90)
            return 200, {"data": data, "next_cursor": cursor}
        field = {"/v1/trace_annotations": "trace_id", "/v1/span_annotations": "span_id"}[path]
        given = json.loads(body)["data"]
        if any(one[field] in self.unknown for one in given):
            return 404, {"detail": "do not exist"}
        self.annotations |= {(one["name"], one[field]): one["result"] for one in given}
        return 200, {"data": []}

    def _listed(self, path, query):
        if not path:
            return [{"id": "P1", "name": "shop"}]
        if path == "/spans":
            return [span for span in reversed(self.spans) if span["context"]["trace_id"] in query["trace_id"]]
        if path == "/traces":
            return [
                span["context"]
                for span in reversed(self.spans)
                if not span["parent_id"]
                and query.get("start_time", "0")[0] <= span["start_time"] < query.get("end_time", "3")[0]
                and span["attributes"].get("session.id") in query.get("session_identifier", [mock.ANY])
            ]
        field = path.removeprefix("/").replace("annotations", "id")
        return [
            {"name": name, field: place, "result": result, "updated_at": iso(0)}
            for (name, place), result in self.annotations.items()
            if place in query[f"{field}s"]
        ]

    def grade(self, kind, place, name, value):
        self.annotations[name, place] = {"score": value, "label": None}

    def held(self):
        return [(*place, result["score"], result["explanation"]) for place, result in self.annotations.items()]


class Receiver:
    """It keeps every event that it is sent."""

    def __init__(self):
        self.events = []

    def receive(self, records):
        pass

    def answer(self, request, path, query, body):
        assert path == "/v1/logs"
        self.headers = request.headers
        for resource in LogsData.FromString(body).resource_logs:
            self.events += [event for scope in resource.scope_logs for event in scope.log_records]
        return 200, None

    def held(self):
        held = []
        for event in self.events:
            assert event.event_name == "gen_ai.evaluation.result"
            fields = {pair.key.removeprefix("gen_ai.evaluation."): pair.value for pair in event.attributes}
            name = fields["name"].string_value
            place = event.trace_id if name == "oat" else event.span_id
            held.append((name, place.hex(), fields["score.value"].double_value, fields["explanation"].string_value))
        return held


@contextmanager
def listening(stand_in):
    """Gives the stand-in a `url`. While its `outage` is a status, every request gets that.

    Its next `limited` requests get 429.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
            stand_in.limited -= 1
            outage = 429 if stand_in.limited >= 0 else stand_in.outage
            status, content = (outage, {}) if outage else stand_in.answer(self, url.path, parse_qs(url.query), body)
            self.send_response(status)
            self.send_header("Retry-After", "7")
            self.end_headers()
            self.wfile.write(b"" if content is None else json.dumps(content).encode())

        def do_GET(self):
            self.do_POST()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        stand_in.url, stand_in.outage, stand_in.limited = f"http://127.0.0.1:{server.server_port}", None, 0
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield stand_in
        finally:
            server.shutdown()
