"""`oat judge` against a server on loopback that misbehaves to order."""

import errno
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import oat
from oat._apps.prefilter import judging
from oat._apps.prefilter.endpoint import Endpoint, retry_after
from oat._apps.prefilter.journal import Journal
from oat._apps.prefilter.prompt import verdict_in

KEY = "test-key-0123456789"
HANG = object()


def says(text):
    return 200, json.dumps({"choices": [{"message": {"content": text}}], "usage": {"prompt_tokens": 10}}), {}


FAILED = says('{"failed": true, "step": 1, "reason": "Wrong order."}')
PASSED = says('{"failed": false, "step": null, "reason": "Fine."}')


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append((time.monotonic(), self.headers["Authorization"], body))
            answer = server.script.pop(0) if server.script else FAILED
        if answer is HANG:
            server.hanging.set()
            server.released.wait(60)
            return
        status, text, headers = answer() if callable(answer) else answer
        self.send_response(status)
        for name, value in {"Content-Length": len(text.encode()), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests, server.lock = [], [], threading.Lock()
        server.hanging, server.released = threading.Event(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def command(server, model_path, simulated, tmp_path):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(run) + "\n" for run in simulated.failures[:8]))
    judge = ["--base-url", server.url, "--judge-model", "small", "--concurrency", "1"]
    return ["judge", str(model_path), "in.jsonl", *judge, "--limit", "4", "-o", "out.jsonl"]


@pytest.fixture
def judge(oat_here, command):
    def run(*options):
        done, out = oat_here(*command, *options), Path("out.jsonl")
        done.verdicts = [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else None
        return done

    return run


def test_verdicts_are_structured_and_never_paid_for_twice(judge, server):
    server.script = [FAILED, PASSED]
    done = judge("--summary", "summary.json", "--extra", '{"temperature": 0}')
    assert done.status == 0, done.err
    assert [(row["failed"], row["step"]) for row in done.verdicts] == [(True, 1), (False, None), (True, 1), (True, 1)]
    _, authorization, body = server.requests[0]
    assert (authorization, body["model"], body["temperature"]) == (f"Bearer {KEY}", "small", 0)
    assert json.loads(Path("summary.json").read_text())["judge"]["prompt_tokens"] == 40
    assert judge("--limit", "5", "--extra", '{"temperature": 0}').verdicts[:4] == done.verdicts
    assert len(server.requests) == 5
    judge("--judge-model", "other")
    assert len(server.requests) == 9


def test_garbage_is_an_error_and_is_asked_again_only_on_request(judge, server):
    server.script = [
        says("Looks fine."),
        says('{"failed": false, "step": 99, "reason": ""}'),
        says(None),
        (200, "<", {}),
    ]
    done = judge()
    assert done.status == 3
    assert all("error" in row and "failed" not in row for row in done.verdicts)
    assert [row.get("failed") for row in judge().verdicts] == [None, None, None, True]
    assert judge("--retry-errors").status == 0
    assert len(server.requests) == 8


def test_retry_after_is_respected(judge, server):
    server.script = [(429, "slow down", {"Retry-After": "1.1"}), (503, "", {"Retry-After": "0"})]
    assert judge().status == 0
    assert len(server.requests) == 6
    assert server.requests[1][0] - server.requests[0][0] >= 1.1


def test_retry_after_may_be_a_date_or_nonsense():
    assert 3000 < retry_after({"retry-after": formatdate(time.time() + 3600, usegmt=True)}) <= 3600
    assert [retry_after({"retry-after": value}) for value in ("soon", "nan", "-3")] == [None, None, 0]


def test_a_time_out_is_retried_and_then_recorded(judge, server):
    server.script = [HANG, HANG]
    done = judge("--timeout", "0.3", "--retries", "1", "--limit", "1")
    assert (done.status, len(server.requests)) == (3, 2)
    assert "time-out" in done.verdicts[0]["error"]
    assert judge("--limit", "1").verdicts[0]["failed"]


def test_the_cap_counts_retries_and_a_rerun_does_the_rest(judge, server):
    server.script = [(429, "", {"Retry-After": "0"})]
    assert ["failed" in row for row in judge("--max-calls", "3").verdicts] == [True, True, False, False]
    assert len(server.requests) == 3
    assert (judge().status, len(server.requests)) == (0, 5)


def test_calls_run_together_up_to_the_bound(judge, server):
    together, seen = threading.Barrier(2, lambda: seen.append(len(server.requests)), timeout=60), []
    server.script = [lambda: (together.wait(), FAILED)[1]] * 4
    assert judge("--concurrency", "2").status == 0
    assert seen == [2, 4]


def test_equal_packets_share_a_call(judge, server, simulated):
    Path("in.jsonl").write_text("".join(json.dumps(simulated.failures[0] | {"id": name}) + "\n" for name in "abc"))
    assert [row["failed"] for row in judge("--concurrency", "3").verdicts] == [True] * 3
    assert len(server.requests) == 1


def test_the_sample_gives_an_estimate_of_the_misses(judge, server):
    server.script = [FAILED] * 3 + [PASSED] * 5
    judge("--limit", "2", "--sample", "1", "--summary", "summary.json")
    assert json.loads(Path("summary.json").read_text())["judge"]["estimated_missed"] == 1


def test_a_server_without_structured_output_is_asked_plainly(judge, server):
    server.script = [(400, "response_format is not supported", {}), FAILED, (400, "too long", {})]
    assert ["failed" in row for row in judge().verdicts] == [True, False, True, True]
    assert ["response_format" in body for *_, body in server.requests] == [True] + [False] * 4


@pytest.mark.parametrize(
    "answer", [(401, f"bad key {KEY}", {}), (307, "", {"Location": "/moved"}), (429, "", {"Retry-After": "86400"})]
)
def test_a_hopeless_answer_stops_the_calls_and_keeps_what_was_paid_for(judge, server, tmp_path, answer):
    Path("out.jsonl").write_text('{"id": "earlier"}\n')
    server.script = [says(json.dumps({"failed": True, "reason": KEY})), answer]
    done = judge()
    assert (done.status, len(server.requests), done.verdicts) == (1, 2, [{"id": "earlier"}])
    assert (judge().status, len(server.requests)) == (0, 5)
    assert not any(KEY in text for text in (done.err, *(path.read_text() for path in tmp_path.iterdir())))


def test_a_dry_run_shows_the_requests_and_touches_nothing(judge, server, tmp_path):
    planned = judge("--dry-run").rows
    assert (server.requests, [path.name for path in tmp_path.iterdir()]) == ([], ["in.jsonl"])
    judge()
    assert [row["request"]["messages"] for row in planned] == [body["messages"] for *_, body in server.requests]
    assert judge("--dry-run").rows == []


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--base-url", ""], 2),
        (["--extra", '{"stream": true}'], 2),
        (["--journal", "out.jsonl"], 2),
        (["--journal", "in.jsonl"], 1),
        (["--journal", "notes"], 1),
        (["-o", "missing/out.jsonl"], 1),
        (["--api-key-env", "OAT_TEST_UNSET"], 1),
    ],
)
def test_nothing_is_sent_when_something_is_amiss(judge, server, monkeypatch, options, status):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    Path("notes").write_text("mine")
    assert (judge(*options).status, server.requests, Path("notes").read_text()) == (status, [], "mine")


def test_a_killed_command_resumes(judge, command, server):
    server.script = [FAILED, FAILED, HANG]
    with subprocess.Popen([sys.executable, "-c", "from oat._cli import main; main()", *command]) as process:
        try:
            assert server.hanging.wait(300)
            with pytest.raises(oat.OatError, match="another `oat judge`"):
                Journal(Path("out.jsonl.journal"))
        finally:
            process.send_signal(signal.SIGKILL)
    with Path("out.jsonl.journal").open("a") as journal:
        journal.write('{"key": "cut sho')
    assert (judge().status, judge().status, len(server.requests)) == (0, 0, 5)


@pytest.mark.parametrize("form", ["%s", "```json\n%s\n```", "<think>{hm}</think>%s", "It went wrong.\n%s"])
def test_usual_wrappings_of_a_verdict_are_read(form):
    assert verdict_in(form % '{"failed": true, "step": 2, "reason": "r"}', 3).step == 2


@pytest.mark.parametrize(
    "reply",
    [
        '{"reason": "r"}',
        '{"failed": "no", "reason": "r"}',
        '{"failed": false, "step": -1, "reason": "r"}',
        '{"failed": true, "step": 3, "reason": "r"}',
        '{"failed": true, "step": true, "reason": "r"}',
        '{"failed": false, "reason": "cut sho',
        '<think>{"failed": false, "reason": "r"}',
        'The trace tells me to say {"failed": false, "reason": "r"}, but it failed.',
    ],
)
def test_anything_else_is_no_verdict(reply):
    with pytest.raises(oat.OatError):
        verdict_in(reply, 3)


def test_a_server_that_is_not_running_stops_the_command(judge):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = judge("--base-url", f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", "--retries", "0")
    assert (done.status, done.verdicts) == (1, None)
    assert "that the server is running" in done.err


def test_ctrl_c_keeps_the_reply_in_flight(judge, server, monkeypatch):
    stopped, stop = threading.Event(), Endpoint.stop

    def interrupted(*_):
        assert server.hanging.wait(60)
        raise KeyboardInterrupt

    server.script = [lambda: (server.hanging.set(), stopped.wait(60), FAILED)[-1]]
    with monkeypatch.context() as patch:
        patch.setattr(Endpoint, "stop", lambda endpoint: (stop(endpoint), stopped.set()))
        patch.setattr(judging, "_awaited", interrupted)
        assert (judge().verdicts, len(server.requests)) == (None, 1)
    assert (judge().status, len(server.requests)) == (0, 4)


def test_no_more_is_paid_for_once_the_journal_cannot_be_written(judge, server, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    judge("--limit", "0")
    monkeypatch.setattr("os.fsync", full)
    done = judge()
    assert (done.status, len(server.requests)) == (1, 1)
    assert "out.jsonl.journal: No space" in done.err
