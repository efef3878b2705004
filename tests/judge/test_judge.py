"""`oat judge` against a server on loopback that misbehaves to order."""

import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import oat
from oat._apps.judge import judging
from oat._apps.judge.connection import Connection
from oat._apps.judge.endpoint import Endpoint
from oat._apps.judge.journal import Journal
from oat._apps.judge.prompt import verdict_in
from oat._apps.judge.replies import NoReplyError

KEY = "test-key-0123456789"
STORED = Path(__file__).parents[1] / "release" / "version-2" / "stored"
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
            server.requests.append((self.path, self.headers, body))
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
        server.waits = []
        monkeypatch.setattr("openai._base_client.time", SimpleNamespace(**vars(time) | {"sleep": server.waits.append}))
        server.hanging, server.released = threading.Event(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def command(server, model_path, simulated, tmp_path):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(run) + "\n" for run in simulated.failures[:5]))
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
    done = judge("--api-key-env", "OPENAI_API_KEY", "--summary", "summary.json", "--extra", '{"temperature": 0}')
    assert done.status == 0, done.err
    assert [(row["failed"], row["step"]) for row in done.verdicts] == [(True, 1), (False, None), (True, 1), (True, 1)]
    _, headers, body = server.requests[0]
    assert (headers["Authorization"], body["model"], body["temperature"]) == (f"Bearer {KEY}", "small", 0)
    assert json.loads(Path("summary.json").read_text())["judge"]["prompt_tokens"] == 40
    assert judge("--limit", "5", "--extra", '{"temperature": 0}').verdicts[:4] == done.verdicts
    assert len(server.requests) == 5
    judge("--judge-model", "other")
    assert len(server.requests) == 9


def test_a_failed_run_names_its_step_s_message_and_a_passed_run_none(judge, server):
    server.script = [FAILED, says('{"failed": false, "step": 1, "reason": "Fine."}')]
    failed, passed = judge("--limit", "2").verdicts
    [run] = [run for run in oat.read("in.jsonl") if run.id == failed["id"]]
    assert failed["source"] == run.steps[1].source != 1
    assert (passed["step"], passed["source"]) == (None, None)


def test_an_unread_run_gets_no_verdict_and_no_call(judge, server):
    Path("in.jsonl").write_text(Path("in.jsonl").read_text() + "{cut\n")
    done = judge("--limit", "1", "--summary", "summary.json")
    counts = json.loads(Path("summary.json").read_text())["judge"]
    assert (set(done.verdicts[-1]), counts["errors"], counts["passed"], counts["calls"]) == ({"id", "error"}, 1, 0, 1)


def test_garbage_is_an_error_and_is_asked_again_only_on_request(judge, server):
    server.script = [
        says("Looks fine."),
        says('{"failed": false, "step": 99, "reason": ""}'),
        says("{}"),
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
    assert server.waits[0] == pytest.approx(1.1, abs=0.1)


def test_what_the_environment_holds_for_openai_goes_to_no_other_server(judge, server, monkeypatch):
    for name in "ORG_ID", "PROJECT_ID", "ADMIN_KEY":
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Team: {KEY}\nAuthorization: Bearer {KEY}")
    monkeypatch.setenv("OTHER_KEY", "other")
    judge("--limit", "1")
    judge("--limit", "2", "--api-key-env", "OTHER_KEY")
    assert [headers["Authorization"] for _, headers, _ in server.requests] == [None, "Bearer other"]
    assert not any(KEY in str(headers) for _, headers, _ in server.requests)
    assert Connection("https://api.openai.com/v1").key() == Connection("https://eu.api.openai.com/v1").key() == KEY
    for address in "http://api.openai.com/v1", "https://api.openai.com.example/v1", "https://x.example/api.openai.com":
        assert Connection(address).key() == ""


def test_the_model_s_masks_and_secrets_in_metadata_are_hidden(judge, server, simulated, fitted_with_a_mask):
    Path("in.jsonl").write_text(json.dumps(simulated.failures[0] | {"metadata": {"api_key": KEY, "of": "W1", "n": 1}}))
    assert judge().verdicts[0]["metadata"] == {"api_key": "[masked]", "of": "[masked]", "n": 1}
    judge("--no-mask", "--criteria", "Be strict.")
    assert [re.search(r"W\d", json.dumps(body)) for *_, body in server.requests] == [None, None]
    assert "[masked]" in json.dumps(server.requests[1][2])


def test_an_address_from_azure_s_portal_works_as_it_is(judge, server):
    path = "/openai/deployments/small/chat/completions?api-version=2024-10-21"
    address = server.url.removesuffix("/v1") + path
    assert judge("--limit", "1", "--base-url", address, "--api-key-env", "OPENAI_API_KEY").status == 0
    assert [(asked, headers["api-key"]) for asked, headers, _ in server.requests] == [(path, KEY)]


def gemini_s_limit(period):
    details = [{"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"}]}, {"retryDelay": "26s"}]
    return 429, json.dumps([{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": details}}]), {}


def test_gemini_s_wait_is_read_from_the_body_and_an_empty_reply_is_asked_again(judge, server):
    server.script = [gemini_s_limit("Minute"), says(None, finish_reason="stop"), (200, '{"choices": []}', {})]
    assert (judge("--limit", "1").status, len(server.requests)) == (0, 4)
    assert server.waits[0] == pytest.approx(27, abs=0.1)


@pytest.mark.parametrize(
    ("answer", "remedy"),
    [
        (errs(429, "You exceeded your current quota.", code="insufficient_quota"), "balance"),
        (errs(400, "Your credit balance is too low to access the Anthropic API."), "balance"),
        (gemini_s_limit("Day"), "tomorrow"),
        (errs(400, "Unsupported parameter: 'max_tokens' is not supported with this model."), "--extra"),
        (errs(404, 'model "small" not found, try pulling it first'), "--judge-model"),
    ],
)
def test_a_fault_that_would_hit_every_call_is_met_once(judge, server, answer, remedy):
    server.script = [answer]
    done = judge()
    assert (done.status, len(server.requests), remedy in done.err) == (1, 1, True)


def test_a_model_with_no_json_mode_and_no_system_message_is_asked_plainly(judge, server):
    server.script = [errs(400, "JSON mode is not enabled"), errs(400, "Developer instruction is not enabled")]
    assert judge("--limit", "2").status == 0
    first, _, plain, later = (body for *_, body in server.requests)
    assert plain["messages"] == [{"role": "user", "content": "\n\n".join(m["content"] for m in first["messages"])}]
    assert (len(later["messages"]), "response_format" in later) == (1, False)


def test_an_answer_that_vllm_took_for_reasoning_counts_but_a_draft_does_not(judge, server):
    server.script = [
        (200, json.dumps({"choices": [{"message": {"content": None, field: text}, "finish_reason": ending}]}), {})
        for field, text, ending in [
            ("reasoning", VERDICT, "stop"),
            ("reasoning_content", VERDICT, "stop"),
            ("reasoning", DRAFT, "length"),
            ("reasoning", f"Perhaps {DRAFT}", "stop"),
        ]
    ]
    assert [row.get("failed") for row in judge("--retries", "0").verdicts] == [True, True, None, None]


def test_a_prompt_that_was_filtered_is_not_sent_again(judge, server):
    server.script = [
        errs(400, "The prompt triggered the content management policy.", code="content_filter"),
        says(None, finish_reason="content_filter: PROHIBITED_CONTENT"),
    ]
    for _ in range(2):
        assert ["content filter" in row["error"] for row in judge("--limit", "2").verdicts] == [True, True]
    assert len(server.requests) == 2


def test_a_time_out_is_retried_and_then_recorded(judge, server):
    server.script = [HANG, HANG]
    done = judge("--timeout", "0.1", "--retries", "1", "--limit", "1")
    assert (done.status, len(server.requests)) == (3, 2)
    assert "time-out" in done.verdicts[0]["error"]
    assert judge("--limit", "1").verdicts[0]["failed"]


def test_the_time_out_bounds_a_reply_that_trickles(judge, server):
    server.script = [b"HTTP/1.1 200 OK\r\nContent-Length: 3000\r\n\r\n"]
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
    assert (done.status, len(server.requests), "--api-key-env" in done.err) == (1, 1, True)


def test_a_refusal_of_one_packet_is_no_refusal_of_the_key(judge, server):
    server.script = [
        errs(403, "Your input was flagged by moderation."),
        errs(400, "Invalid request: too many tokens."),
        errs(400, "Too long: <trace-1>| Error: invalid API key"),
    ]
    assert ["failed" in row for row in judge().verdicts] == [False, False, False, True]


def test_an_error_inside_a_200_is_retried_and_never_kept(judge, server):
    server.script = [
        errs(200, "Upstream overloaded", code=502),
        (200, '[{"error": "busy"}]', {}),
        says("", error={"message": "lost"}),
        says('{"fail', finish_reason="error"),
        says("", error={"message": "lost again"}),
    ]
    (row,) = judge("--limit", "1", "--retries", "4").verdicts
    assert (len(server.requests), "lost again" in row["error"]) == (5, True)
    server.script = [errs(200, "Rate limited", code=429)]
    assert (judge("--limit", "1").verdicts[0]["failed"], len(server.requests)) == (True, 7)


def test_reasoning_in_a_content_part_is_not_the_verdict(judge, server):
    thoughts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]},
        {"type": "reasoning", "text": DRAFT},
        {"text": DRAFT, "thought": True},
    ]
    server.script = [says([thought, {"type": "text", "text": VERDICT}]) for thought in thoughts] + [
        says(thoughts, finish_reason="length")
    ]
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


@pytest.fixture
def judge_as_0_2_left_it(oat_here, monkeypatch):
    """The frozen journal, and the output that 0.2.0 gave from it. Nothing is contacted."""
    monkeypatch.setattr(Endpoint, "ask", Mock(side_effect=NoReplyError("not asked")))
    release = STORED.parent
    for stored in release / "runs.jsonl", STORED / "verdicts.jsonl.journal", STORED / "verdicts.jsonl":
        shutil.copyfile(stored, stored.name)
    with Path("verdicts.jsonl.journal").open("a") as journal:
        journal.write('{"key":"older","reply":"It has no ending."}\n{"key": "cut sho')
    # As when the method changes, no packet is what it was.
    monkeypatch.setattr("oat._apps.judge.prompt._REMINDER", "Other words.")
    options = "--base-url http://127.0.0.1:41441 --judge-model stand-in --limit 2 --sample 1"
    command = "judge", release / "model.oat", "runs.jsonl", *options.split(), "-o", "verdicts.jsonl"
    return lambda *more: oat_here(*command, *more)


def verdicts_of(path):
    rows = map(json.loads, path.read_text().splitlines())
    return {row["id"]: (row["failed"], row["step"], row["reason"]) for row in rows if "failed" in row}


def test_nothing_that_0_2_paid_for_is_lost_or_asked_again(judge_as_0_2_left_it):
    journal = Path("verdicts.jsonl.journal")
    stored = journal.read_text()
    assert "7 answered already" in judge_as_0_2_left_it("--dry-run").err
    assert journal.read_text() == stored
    for _ in range(2):
        assert "7 reused" in judge_as_0_2_left_it().err
        assert verdicts_of(Path("verdicts.jsonl")) == verdicts_of(STORED / "verdicts.jsonl")
    entries = map(json.loads, stored.splitlines()[1:-1])
    with closing(Journal(journal)) as now:
        assert all(now.get(entry["key"]) == (entry["reply"], entry.get("ending", "")) for entry in entries)


def test_verdicts_of_0_2_are_not_given_to_newer_runs_of_the_same_ids(judge_as_0_2_left_it):
    os.utime("verdicts.jsonl", (0, 0))
    assert "0 answered already" in judge_as_0_2_left_it("--dry-run").err


@pytest.mark.parametrize("options", [("--criteria", "Be strict."), ("--judge-model", "other")])
def test_verdicts_of_0_2_do_not_answer_another_question(judge_as_0_2_left_it, options):
    assert "0 answered already" in judge_as_0_2_left_it("--dry-run", *options).err


def test_a_verdict_outlasts_a_change_of_excerpt_but_not_of_question(judge, server, monkeypatch):
    verdicts = judge("--limit", "1").verdicts
    monkeypatch.setattr("oat._apps.judge.prompt._REMINDER", "Other words.")
    assert (judge("--limit", "1").verdicts, len(server.requests)) == (verdicts, 1)
    judge("--limit", "1", "--criteria", "Be strict.")
    judge("--limit", "1", "--packet-chars", "1500")
    judge("--limit", "1", "--extra", '{"temperature": 1}')
    judge("--limit", "1", "--base-url", server.url.replace("/v1", "/v2"))
    assert len(server.requests) == 5


def test_replies_are_kept_without_an_output_file(oat_here, command, server):
    assert oat_here(*command[:-2]).rows == oat_here(*command[:-2]).rows != []
    assert len(server.requests) == 4


@pytest.mark.parametrize("edit", ['"failed":false', '"note":"Not sure.","failed":true', '"failed":tru'])
def test_verdicts_that_a_person_edited_are_not_replaced(judge, oat_here, command, server, edit):
    judge()
    before, _, after = Path("out.jsonl").read_text().rpartition('"failed":true')
    Path("out.jsonl").write_text(before + edit + after)
    done = oat_here(*command, "--limit", "5")
    assert (done.status, len(server.requests), "line 4 of out.jsonl" in done.err) == (1, 4, True)
    assert Path("out.jsonl").read_text() == before + edit + after


def test_a_partial_result_does_not_replace_a_complete_one(judge, server):
    complete = judge().verdicts
    server.script = [PASSED] * 4
    done = judge("--criteria", "Be kind.", "--max-calls", "1")
    assert (done.status, done.verdicts) == (1, complete)
    assert ([row["failed"] for row in judge("--criteria", "Be kind.").verdicts], len(server.requests)) == (
        [False] * 4,
        8,
    )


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
    server.script = [FAILED] * 3 + [PASSED] * 2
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
    server.script = [says(json.dumps({"failed": True, "reason": KEY})), answer]
    done = judge("--api-key-env", "OPENAI_API_KEY")
    assert (done.status, len(server.requests), done.verdicts) == (1, 2, None)
    assert (judge().status, len(server.requests)) == (0, 5)
    assert not any(KEY in text for text in (done.err, *(path.read_text("latin-1") for path in tmp_path.iterdir())))


def test_a_dry_run_shows_the_requests_and_touches_nothing(judge, server, tmp_path):
    planned = judge("--dry-run").rows
    assert judge("--dry-run", "--max-calls", "1").rows == planned[:1]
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


@pytest.mark.slow
def test_a_killed_command_resumes(judge, command, server):
    server.script = [FAILED, FAILED, HANG]
    with subprocess.Popen([sys.executable, "-c", "from oat._cli import main; main()", *command]) as process:
        try:
            assert server.hanging.wait(300)
            with pytest.raises(oat.OatError, match="another `oat judge`"):
                Journal(Path("out.jsonl.journal"))
        finally:
            process.send_signal(signal.SIGKILL)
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
        "```json\n%s\n```\n\nThe agent changed the wrong order.",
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
        '```json\n{"failed": false, "reason": "r"}\n```</think>',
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
    class Full(sqlite3.Connection):
        def execute(self, statement, *values):
            if statement.startswith("REPLACE"):
                raise sqlite3.OperationalError("database or disk is full")
            return super().execute(statement, *values)

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Full))
    done = judge()
    assert (done.status, len(server.requests)) == (1, 1)
    assert "out.jsonl.journal: database or disk is full" in done.err


def test_verdicts_serve_as_the_labels_of_a_fit_with_failures(oat_here, server, model_path, simulated):
    runs = [{"id": run["id"], "messages": run["messages"]} for run in simulated.failures[:6] + simulated.unseen[:8]]
    Path("in.jsonl").write_text("".join(json.dumps(run) + "\n" for run in runs))
    server.script = [*[FAILED] * 6, says("No verdict."), *[PASSED] * 5]
    judge = ["--base-url", server.url, "--judge-model", "small", "--concurrency", "1", "--limit", "12"]
    assert oat_here("judge", model_path, "in.jsonl", *judge, "-o", "verdicts.jsonl").status == 3
    done = oat_here("fit", "in.jsonl", "--labels", "verdicts.jsonl", "--with-failures", "-o", "taught.oat")
    assert done.status == 0, done.err
    info = oat.load("taught.oat").info()
    assert info["outcomes"] == {"judge": {"successes": 5, "failures": 6}, "none": {"typical": 0, "other": 3}}
