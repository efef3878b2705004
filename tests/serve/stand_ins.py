"""Local servers that follow the published APIs of Langfuse, of Phoenix's annotations and of an OTLP receiver."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from opentelemetry.proto.logs.v1.logs_pb2 import LogsData


class Langfuse:
    """A score is replaced only by one with the same id and timestamp."""

    def __init__(self):
        self.scores = {}

    def answer(self, request, path, query, body):
        if request.headers["authorization"] != "Basic " + base64.b64encode(b"public:secret").decode():
            return 401, {"message": "Invalid credentials"}
        if (request.command, path) == ("POST", "/api/public/scores"):
            self.scores |= {(score["id"], score["timestamp"]): score for score in json.loads(body)}
            return 202, {"message": "Accepted"}
        assert (request.command, path) == ("GET", "/api/public/v3/scores")
        assert int(query["limit"][0]) <= 100
        found = [
            score | {"projectId": "p", "source": "API", "environment": "default", "createdAt": at, "updatedAt": at}
            for (key, at), score in self.scores.items()
            if key in query["id"][0].split(",")
        ]
        return 200, {"data": found, "meta": {"limit": 100}}

    def held(self):
        return [
            (score["name"], score.get("observationId", score["traceId"]), score["value"], score["comment"])
            for score in self.scores.values()
        ]


class Phoenix:
    """It refuses a whole request that names a trace or span in `unknown`."""

    def __init__(self):
        self.annotations, self.unknown = {}, set()

    def answer(self, request, path, query, body):
        field = {"/v1/trace_annotations": "trace_id", "/v1/span_annotations": "span_id"}[path]
        given = json.loads(body)["data"]
        if any(one[field] in self.unknown for one in given):
            return 404, {"detail": "do not exist"}
        self.annotations |= {(one["name"], one[field]): one["result"] for one in given}
        return 200, {"data": []}

    def held(self):
        return [(*place, result["score"], result["explanation"]) for place, result in self.annotations.items()]


class Receiver:
    """It keeps every event that it is sent."""

    def __init__(self):
        self.events = []

    def answer(self, request, path, query, body):
        assert path == "/v1/logs"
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
    """Gives the stand-in a `url`. While its `outage` is a status, every request gets that."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
            status, content = (
                (stand_in.outage, {}) if stand_in.outage else stand_in.answer(self, url.path, parse_qs(url.query), body)
            )
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b"" if content is None else json.dumps(content).encode())

        def do_GET(self):
            self.do_POST()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        stand_in.url, stand_in.outage = f"http://127.0.0.1:{server.server_port}", None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield stand_in
        finally:
            server.shutdown()
