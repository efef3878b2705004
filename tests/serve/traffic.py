"""Spans of the example's agent, as the real SDK makes them, and ways to send them and to wait for what comes of it."""

import base64
import json
import sys
import time
from pathlib import Path
from unittest.mock import patch

import httpx
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client.parser import text_string_to_metric_families

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
with patch.object(sys, "path", [str(EXAMPLES), *sys.path]):
    import traced_agent
    from recordings import Recording

PROTOBUF = {"content-type": "application/x-protobuf"}
JSON = {"content-type": "application/json"}


def traced(run):
    """The SDK's spans of one run, in the order in which they end."""
    provider, ended = traced_agent.tracer_provider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(ended))
    traced_agent.run_agent(provider.get_tracer("test"), Recording(run))
    provider.shutdown()
    return list(ended.get_finished_spans())


def as_protobuf(spans):
    return encode_spans(spans).SerializeToString()


def as_records(spans):
    """Spans as OTLP JSON, whose ids are hex."""
    (resource,) = MessageToDict(encode_spans(spans), use_integers_for_enums=True)["resourceSpans"]
    records = [record for scope in resource["scopeSpans"] for record in scope["spans"]]
    for record in records:
        record |= {key: base64.b64decode(value).hex() for key, value in record.items() if key.endswith("Id")}
    return records


def as_json(records):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": records}]}]}).encode()


def attribute(key, text):
    return {"key": key, "value": {"stringValue": text}}


def trace_id(spans):
    return f"{spans[0].context.trace_id:032x}"


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def lines_in(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def from_file(model, records, folder, **options):
    """The lines that the same spans get from a file, by id."""
    path = folder / "exported.json"
    path.write_bytes(as_json(records))
    return {found.id: verdict(found.to_dict()) for found in model.score(path, **options)}


def verdict(line):
    """A line without `source`, which counts the records of a file."""
    steps = [step | {"source": None} for step in line["steps"]]
    return line | {"steps": steps, "suspect": line["suspect"] | {"source": None}}


class Client(httpx.Client):
    def __init__(self, url, output):
        super().__init__(base_url=url, timeout=120, trust_env=False, verify=False)
        self.output = output

    def export(self, records):
        return self.post("/v1/traces", content=as_json(records), headers=JSON)

    def results(self, count):
        eventually(lambda: len(lines_in(self.output)) >= count)
        return lines_in(self.output)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def expected_annotations(lines):
    """The name, place and score of each."""
    on_traces = [("oat", line["trace_id"], line["score"]) for line in lines]
    on_spans = [
        ("oat_suspect", line["suspect"]["span_id"], line["steps"][line["suspect"]["index"]]["score"])
        for line in lines
        if line["flagged"]
    ]
    assert 0 < len(on_spans) < len(on_traces)
    return sorted(on_traces + on_spans)


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path
