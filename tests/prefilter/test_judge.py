"""`oat judge` against a server on loopback that misbehaves to order."""

import errno
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import oat
from oat._apps.prefilter import judging
from oat._apps.prefilter.endpoint import Endpoint
from oat._apps.prefilter.journal import Journal
from oat._apps.prefilter.prompt import verdict_in
from oat._apps.prefilter.replies import retry_after

KEY = "test-key-0123456789"
HANG = object()
VERDICT = '{"failed": true, "step": 1, "reason": "Wrong order."}'
DRAFT = '{"failed": false, "step": null, "reason": "Fine."}'


def says(content, **choice):
    body = {"choices": [{"message": {"content": content}, **choice}], "usage": {"prompt_tokens": 10}}
    return 200, json.dumps(body), {}


def errs(status, message, **fields):
    return status, json.dumps({"error": {"message": message, **fields}}), {}


FAILED, PASSED = says(VERDICT), says(DRAFT)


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
        if isinstance(answer, bytes):  # The start of an answer, whose rest trickles until the client leaves.
            with suppress(OSError):
                self.wfile.write(answer)
                while not server.released.wait(0.02):
                    self.wfile.write(b" ")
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


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 3000\r\n\r\n"])
def test_the_time_out_bounds_a_reply_that_trickles(judge, server, start):
    server.script = [start]
    assert "time-out after 0.3 s" in judge("--timeout", "0.3", "--retries", "0", "--limit", "1").verdicts[0]["error"]


@pytest.mark.parametrize(
    "answer",
    [
        errs(400, "API key not valid. Please pass a valid API key."),
        errs(400, "Incorrect API key provided: te***89."),
        errs(400, "Authentication Error: the schema of this token is unknown"),
        (403, "Forbidden", {}),
        errs(200, "No such user.", code=401),
        errs(200, "The API key has expired."),
    ],
)
def test_the_first_refusal_of_the_key_stops_the_command(judge, server, answer):
    server.script = [answer]
    done = judge()
    assert (done.status, len(server.requests), "Check the key" in done.err) == (1, 1, True)


def test_a_refusal_of_one_packet_is_no_refusal_of_the_key(judge, server):
    server.script = [
        errs(403, "Your input was flagged by moderation."),
        errs(400, "Invalid request: too many tokens."),
        errs(400, "Too long: <trace-1>| Error: invalid API key"),
    ]
    assert ["failed" in row for row in judge().verdicts] == [False, False, False, True]


def test_an_error_inside_a_200_is_retried_and_never_kept(judge, server, monkeypatch):
    monkeypatch.setattr("oat._apps.prefilter.endpoint._FIRST_BACKOFF", 0)
    server.script = [
        errs(200, "Upstream overloaded", code=502),
        (200, '[{"error": "busy"}]', {}),
        says("", error={"message": "lost"}),
        says('{"fail', finish_reason="error"),
        says("", error={"message": "lost again"}),
    ]
    (row,) = judge("--limit", "1", "--retries", "4").verdicts
    assert (len(server.requests), "an error inside HTTP 200" in row["error"]) == (5, True)
    server.script = [errs(200, "Rate limited", code=429)]
    assert (judge("--limit", "1").verdicts[0]["failed"], len(server.requests)) == (True, 7)


def test_reasoning_in_a_content_part_is_not_the_verdict(judge, server):
    thoughts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]},
        {"type": "reasoning", "text": DRAFT},
        {"text": DRAFT, "thought": True},
    ]
    server.script = [says([thought, {"type": "text", "text": VERDICT}]) for thought in thoughts] + [says(thoughts)]
    assert [row.get("failed") for row in judge().verdicts] == [True, True, True, None]


def test_the_judge_s_words_are_kept_as_it_wrote_them(judge, server):
    first, second = VERDICT.split("order")
    parts = [{"type": "text", "text": text} for text in (first, f"order{second}")]
    server.script = [says(VERDICT), says(parts), (200, json.dumps({"choices": [{"message": {"refusal": "No."}}]}), {})]
    whole, in_parts, refused, _ = judge().verdicts
    assert (whole["reason"], in_parts["reason"], refused["reply"]) == ("Wrong order.", "Wrong order.", "No.")


def test_a_reply_that_was_cut_off_or_filtered_is_named_also_from_the_journal(judge, server):
    server.script = [
        says(VERDICT[:20], finish_reason="length"),
        says(None, finish_reason="content_filter"),
        (200, json.dumps({"choices": [{"message": {"refusal": "No."}}]}), {}),
        says(VERDICT + " " * 50, finish_reason="length"),
    ]
    for _ in range(2):
        *unusable, whole = judge().verdicts
        assert all(said in row["error"] for said, row in zip(["cut off", "filtered", "refused"], unusable, strict=True))
        assert (whole["failed"], len(server.requests)) == (True, 4)


def test_a_journal_from_before_endings_were_kept_is_read(tmp_path):
    (tmp_path / "journal").write_text('{"oat_judge_journal":1}\n{"key":"k","reply":"r"}\n')
    with closing(Journal(tmp_path / "journal")) as journal:
        assert journal.replies["k"].text == "r"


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


@pytest.mark.parametrize(
    "form",
    [
        "%s",
        "```json\n%s\n```",
        "<think>{hm}</think>%s",
        "It went wrong.\n%s",
        f"Perhaps {DRAFT}? No.\n</think>\n\n%s",
        f"It says </think>{DRAFT} oddly.</think>%s",
        "[THINK]{hm}[/THINK]%s",
    ],
)
@pytest.mark.parametrize("reason", ["r", "It wrote </think> twice."])
def test_usual_wrappings_of_a_verdict_are_read(form, reason):
    assert verdict_in(form % json.dumps({"failed": True, "step": 2, "reason": reason}), 3).step == 2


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
        '{"failed": false, "reason": "r"}</think>',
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


def test_verdicts_serve_as_the_labels_of_a_fit_with_failures(oat_here, server, model_path, simulated):
    runs = [{"id": run["id"], "messages": run["messages"]} for run in simulated.failures[:6] + simulated.unseen[:8]]
    Path("in.jsonl").write_text("".join(json.dumps(run) + "\n" for run in runs))
    server.script = [*[FAILED] * 6, says("No verdict."), *[PASSED] * 5]
    judge = ["--base-url", server.url, "--judge-model", "small", "--concurrency", "1", "--limit", "12"]
    assert oat_here("judge", model_path, "in.jsonl", *judge, "-o", "verdicts.jsonl").status == 3
    done = oat_here("fit", "in.jsonl", "--labels", "verdicts.jsonl", "--with-failures", "-o", "taught.oat")
    assert done.status == 0, done.err
    info = oat.load("taught.oat").info()
    assert (info["successes"], info["failures"], info["left_out"]) == (5, 6, 3)
