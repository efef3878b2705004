"""OTLP over gRPC, from the real SDK's exporter."""

import re
import socket

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace.export import SpanExportResult

from oat._apps.serve import server
from oat._apps.serve.gathering import Gatherer
from oat._errors import OatError
from tests.serve.traffic import as_protobuf

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def address_of(client):
    return re.search(r"gRPC on (\S+)", " ".join(client.said))[1]


def test_both_exporters_give_the_same_lines(serving, traces, tmp_path):
    spans, lines = [span for trace in traces[4:8] for span in trace], []
    for name in ("grpc", "http"):
        with serving(grpc_port=0, store=tmp_path / name, explain=True) as client:
            over_grpc = OTLPSpanExporter(f"http://{address_of(client)}", compression=grpc.Compression.Gzip)
            exporter = over_grpc if name == "grpc" else HttpExporter(str(client.base_url.join("/v1/traces")))
            assert exporter.export(spans) is SpanExportResult.SUCCESS
            over_grpc.shutdown()
        lines.append(client.results(4))
        client.output.unlink()
    assert lines[0] == lines[1]


def test_refusals_have_the_codes_of_the_specification(serving, traces, monkeypatch):
    good, token = as_protobuf(traces[0]), [("authorization", "Bearer right")]
    with (
        serving(grpc_port=0, token="right", max_request_mb=1) as client,
        grpc.insecure_channel(address_of(client)) as channel,
    ):

        def code(body, metadata=token, **options):
            return channel.unary_unary(EXPORT).future(body, metadata=metadata, **options).code().name

        assert code(good, ()) == code(good, [("authorization", "Bearer wrong")]) == "UNAUTHENTICATED"
        assert code(good[:-9]) == "INVALID_ARGUMENT"
        assert code(b" " * (2 << 20)) == "RESOURCE_EXHAUSTED"
        assert code(b" " * (2 << 20), compression=grpc.Compression.Gzip) == "RESOURCE_EXHAUSTED"
        assert code(good) == code(b"") == "OK"
        assert len(client.results(1)) == 1

        def full(*_):
            raise OatError("the store is full.")

        monkeypatch.setattr(Gatherer, "add", full)
        assert code(good) == "UNAVAILABLE"


def test_the_usual_port_is_left_to_a_viewer_that_has_it(serving, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as viewer:
        monkeypatch.setattr(server, "HTTP_PORT", 0)
        monkeypatch.setattr(server, "GRPC_PORT", port := viewer.getsockname()[1])
        with serving() as client:
            assert "gRPC is off" in client.said[0]
        with pytest.raises(server.OatError, match="--grpc-port"), serving(grpc_port=port):
            pass
    with serving() as client:
        assert address_of(client) == f"127.0.0.1:{port}"
