"""`oat serve` beside `oat score` on the same traces, its memory as traffic grows, and what overload costs.

It reads the server's CPU time and memory from /proc, so it needs Linux.
"""

from __future__ import annotations

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.trace.v1.trace_pb2 import Span, TracesData

from experiments.speed.bench import Bench, Table, figure
from experiments.speed.spans import CONVENTIONS, Convention, copy_of, request_of, requests_of, trace_of
from experiments.speed.timing import usage
from oat._errors import OatError

_TIMED_COPIES = 2
_TIMED_STEPS = 2500
_WARMING_TRACES = 10
_OVERLOADING_SENDERS = 16
_TRACES_A_REQUEST = 20
_OVERLOADED_STORE_MB = 2
_LONGEST_WAIT_SECONDS = 600
_DIRECT = build_opener(ProxyHandler({}))


@dataclass
class _Server:
    process: subprocess.Popen[str]
    url: str
    output: Path

    def post(self, body: bytes) -> int:
        request = Request(f"{self.url}/v1/traces", body, {"Content-Type": "application/x-protobuf"})
        try:
            with _DIRECT.open(request):
                return 200
        except HTTPError as error:
            return error.code

    def metric(self, name: str) -> float:
        with _DIRECT.open(f"{self.url}/metrics") as answer:
            return sum(map(float, re.findall(rf"^{name}(?:\{{.*\}})? (\S+)", answer.read().decode(), re.M)))

    def wait_for(self, lines: int) -> None:
        """It watches the file, since asking the server would add to the CPU time that is measured."""
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while self.output.read_bytes().count(b"\n") < lines:
            if time.monotonic() > deadline:
                raise OatError("the server did not score every trace that it acknowledged.")
            time.sleep(0.05)

    def score(self, requests: list[bytes], traces: int, copies: range) -> None:
        lines = self.output.read_bytes().count(b"\n") + traces * len(copies)
        for body in (copy_of(request, copy) for copy in copies for request in requests):
            while self.post(body) != 200:
                time.sleep(1)
        self.wait_for(lines)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


@contextmanager
def _serving(bench: Bench, oat: str, model: Path, *options: object) -> Iterator[_Server]:
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        output = Path(folder, "results.jsonl")
        command = [oat, "serve", model, "--port", 0, "--settle", 0, "-o", output, *options]
        with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
            try:
                urls = (url for line in process.stderr or () for url in re.findall(r"Listening on (\S+)", line))
                yield _Server(process, next(urls), output)
            finally:
                process.terminate()


def spans_per_second(bench: Bench, command: str, model: Path, name: str, convention: Convention) -> float:
    """The spans that `command serve` takes from the socket to the line in a second of CPU time, start-up aside."""
    runs = bench.runs(name)[:: max(1, round(bench.steps(name) / bench.sized(_TIMED_STEPS, 100)))]
    traces = [trace_of(run, number, convention) for number, run in enumerate(runs)]
    spans = list(chain(*traces))
    requests = requests_of(spans)
    with _serving(bench, command, model) as server:
        # Patterns are compiled when they are first needed, which is a part of starting up.
        first = traces[:_WARMING_TRACES]
        server.score(requests_of(list(chain(*first))), len(first), range(_TIMED_COPIES, _TIMED_COPIES + 1))
        start = server.metric("process_cpu_seconds_total")
        server.score(requests, len(runs), range(_TIMED_COPIES))
        return _TIMED_COPIES * len(spans) / (server.metric("process_cpu_seconds_total") - start)


def serving(bench: Bench) -> Iterator[tuple[str, Table]]:
    runs = bench.runs("airline")[: bench.sized(200, 5)]
    rates, memory = [], []
    for convention in CONVENTIONS:
        spans = [span for number, run in enumerate(runs) for span in trace_of(run, number, convention)]
        requests = requests_of(spans)
        from_file = _file_seconds(bench, requests, request_of(trace_of(runs[0], 0, convention)))
        with _serving(bench, bench.own.command, bench.model("airline")) as server:
            start, cpu_start = time.perf_counter(), server.metric("process_cpu_seconds_total")
            server.score(requests, len(runs), range(_TIMED_COPIES))
            served = time.perf_counter() - start, server.metric("process_cpu_seconds_total") - cpu_start
            for clock, own, other in zip(("wall", "CPU"), served, from_file, strict=True):
                count = len(spans) * _TIMED_COPIES
                rates.append((convention, clock, figure(count / own), figure(count / other), f"{other / own:.2f}"))
            if convention == CONVENTIONS[0]:
                memory.append((f"{len(spans) * _TIMED_COPIES:,}", figure(server.peak_megabytes())))
                server.score(requests, len(runs), range(_TIMED_COPIES, 10 * _TIMED_COPIES))
                memory.append((f"{len(spans) * _TIMED_COPIES * 10:,}", figure(server.peak_megabytes())))
    yield "serve-rate", Table(("Spans", "Clock", "`oat serve`, spans/s", "`oat score`, spans/s", "Ratio"), rates)
    yield "serve-memory", Table(("Spans received", "Peak memory, MB"), memory)
    whole_traces = [trace_of(run, number, CONVENTIONS[0]) for number, run in enumerate(runs)]
    yield "serve-overload", _overload(bench, whole_traces)


def _file_seconds(bench: Bench, requests: list[bytes], one_trace: bytes) -> tuple[float, float]:
    """Wall and CPU time for OTLP JSON, as a collector writes it. Start-up is left out, as it is for the server."""
    path, used = bench.folder / "spans.jsonl", []
    for bodies in ([one_trace], [copy_of(request, copy) for copy in range(_TIMED_COPIES) for request in requests]):
        path.write_text("".join(json.dumps(MessageToDict(TracesData.FromString(body))) + "\n" for body in bodies))
        used.append(usage(bench.own.command, "score", bench.model("airline"), path))
    start_up, whole = used
    if bench.quick:  # So small a sample takes less time than start-up varies by.
        return whole.seconds, whole.cpu_seconds
    return whole.seconds - start_up.seconds, whole.cpu_seconds - start_up.cpu_seconds


def _overload(bench: Bench, traces: list[list[Span]]) -> Table:
    """Many senders post batches of whole traces as fast as they can, to a small store, and never retry."""
    batches = [traces[at : at + _TRACES_A_REQUEST] for at in range(0, len(traces), _TRACES_A_REQUEST)]
    requests = [request_of([span for trace in batch for span in trace]) for batch in batches]

    def send(copy: int) -> set[str]:
        pairs = zip(batches, requests, strict=True)
        accepted = (batch for batch, request in pairs if server.post(copy_of(request, copy)) == 200)
        return {copy_of(trace[0].trace_id, copy).hex() for batch in accepted for trace in batch}

    with _serving(bench, bench.own.command, bench.model("airline"), "--max-store-mb", _OVERLOADED_STORE_MB) as server:
        with ThreadPoolExecutor(_OVERLOADING_SENDERS) as senders:
            acknowledged = set().union(*senders.map(send, range(_OVERLOADING_SENDERS)))
        server.wait_for(len(acknowledged))
        peak = server.peak_megabytes()
        server.process.terminate()
        server.process.wait()
        scored = [line["id"] for line in map(json.loads, server.output.read_bytes().splitlines()) if "score" in line]
    header = "Traces sent", "Acknowledged", "Lost", "Scored twice", "Peak memory, MB"
    counts = len(traces) * _OVERLOADING_SENDERS, len(acknowledged), len(acknowledged - set(scored))
    return Table(header, [(*counts, len(scored) - len(set(scored)), figure(peak))])
