"""A real `oat serve`, driven by the real SDK's exporter."""

import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import SpanExportResult

from tests.serve.traffic import as_records, eventually, from_file, lines_in, verdict


@contextmanager
def oat_serve(*arguments):
    command = [sys.executable, "-c", "from oat._cli import main; main()", "serve", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.port = next(found[1] for line in process.stderr if (found := re.search(r"0\.1:(\d+)", line)))
            yield process
        finally:
            process.kill()


def test_a_kill_halfway_leaves_one_right_result_for_each_trace(model, model_path, traces, tmp_path):
    output = tmp_path / "results.jsonl"
    # Four agents at a time, so that several traces are open whenever the server is killed.
    spans = [
        span
        for start in range(0, len(traces), 4)
        for _, _, span in sorted(
            (place, agent, span) for agent in range(4) for place, span in enumerate(traces[start + agent])
        )
    ]
    batches = [spans[start : start + 7] for start in range(0, len(spans), 7)]
    half = len(batches) // 2

    def send(some):
        for batch in some:
            # The exporter retries a few times by itself, which a slow start can outlast.
            eventually(lambda batch=batch: exporter.export(batch) is SpanExportResult.SUCCESS)

    with ThreadPoolExecutor(1) as agent, oat_serve(model_path, "-o", output, "--port", 0, "--settle", 0) as first:
        exporter = OTLPSpanExporter(
            f"http://127.0.0.1:{first.port}/v1/traces", timeout=10, compression=Compression.Gzip
        )
        send(batches[: half - 3])
        eventually(lambda: lines_in(output))
        send(batches[half - 3 : half])
        first.kill()
        first.wait()
        assert len(lines_in(output)) < len(traces)
        # Two batches come again, as if their answers had been lost.
        sending = agent.submit(send, [batches[0], *batches[half - 1 :]])
        with oat_serve(model_path, "-o", output, "--port", first.port, "--settle", 600) as second:
            sending.result()
            # The traces that ended in this server have not settled, so it is stopping that must score them.
            second.send_signal(signal.SIGHUP)
            second.terminate()
            assert second.wait(60) == 0
            assert second.stderr.read() == "Stopped.\n"
    lines = lines_in(output)
    assert len(lines) == len(traces)
    assert {line["id"]: verdict(line) for line in lines} == from_file(model, as_records(spans), tmp_path)
