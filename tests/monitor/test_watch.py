"""`oat watch`."""

import gzip
import json
import signal
import subprocess
import sys

import pytest

from oat._apps.monitor import tailing
from oat._data.diagnosis import Evidence
from oat._data.readers import Limits
from oat._errors import OatError
from oat._model.live import LiveScore, LiveScorer

SECRET = "Wq7zebra41"


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def assert_ends_as_batch(rows, diagnosis):
    latest = {row["index"]: row["score"] for row in rows}
    assert list(latest.values()) == pytest.approx([step.live_score for step in diagnosis.steps], abs=1e-6)


@pytest.fixture(scope="module")
def faulty(simulated):
    return next(run for run in simulated.failures if run["metadata"]["fault"] == "wrong_argument")


def test_messages_on_standard_input_with_bad_lines_among_them(oat_here, model, model_path, faulty):
    given = lines(faulty["messages"][:3]) + b'{cut\n\n7\n{"role": "wizard"}\n' + lines(faulty["messages"][3:])
    done = oat_here("watch", model_path, "--task-id", faulty["task_id"], input=given)
    assert done.status == 3
    for fault in ("line 4: not valid JSON", "line 6: it is neither a message nor a run", "line 7: message"):
        assert f"standard input, {fault}" in done.err
    assert_ends_as_batch(done.rows, model.score(faulty)[0])


def test_whole_runs_are_replayed(oat_here, model, model_path, simulated, tmp_path):
    (tmp_path / "runs.jsonl").write_bytes(lines(simulated.failures[:3]))
    rows = oat_here("watch", model_path, "runs.jsonl", "--no-follow").rows
    for diagnosis in model.score(simulated.failures[:3]):
        assert_ends_as_batch([row for row in rows if row["id"] == diagnosis.id], diagnosis)


def test_a_claude_code_session(oat_here, model, model_path):
    messages = [
        {"role": "user", "content": "Cancel order W1."},
        {"role": "assistant", "id": "m1", "content": [{"type": "text", "text": "Looking."}]},
        {"role": "assistant", "id": "m1", "content": [{"type": "tool_use", "id": "t", "name": "Read", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "W1"}]},
        {"role": "assistant", "id": "m2", "content": [{"type": "text", "text": "Done."}]},
    ]
    log = [{"type": "summary", "summary": "An order"}]
    log += [{"type": m["role"], "sessionId": "s", "uuid": str(n), "message": m} for n, m in enumerate(messages)]
    assert_ends_as_batch(oat_here("watch", model_path, input=lines(log)).rows, model.score(log)[0])


@pytest.fixture
def reasons_quote_secrets(monkeypatch):
    monkeypatch.setattr(LiveScore, "evidence", [Evidence("s", "p", f"It sent {SECRET} for W12 and C7.", 1.0)])


@pytest.mark.usefixtures("fitted_with_a_mask", "reasons_quote_secrets")
def test_stop_ends_at_the_first_alarm_whose_reasons_are_masked(oat_here, model_path, faulty):
    options = ["--task-id", faulty["task_id"], "--stop", "--mask", "C7", "--no-mask"]
    done = oat_here("watch", model_path, *options, input=lines(faulty["messages"]))
    assert done.status == 4
    assert [row["alarm"] for row in done.rows] == [False] * (len(done.rows) - 1) + [True]
    assert done.rows[-1]["reasons"] == [f"It sent {SECRET} for [masked] and [masked]."]


def test_stop_refuses_to_start_where_no_alarm_could_sound(oat_here, model_path, faulty):
    done = oat_here("watch", model_path, "--stop", "--alpha", "0.001", input=lines(faulty["messages"]))
    assert (done.status, done.rows, "999 successes" in done.err) == (1, [], True)


@pytest.mark.parametrize(
    ("given", "said"), [(b"", "no step"), (b'{"type": "session_meta", "payload": {}}\n', "cannot be followed")]
)
def test_a_log_with_nothing_to_watch_is_an_error(oat_here, model_path, given, said):
    done = oat_here("watch", model_path, input=given)
    assert done.status == 1
    assert said in done.err


def test_a_growing_file_gives_verdicts_at_once_and_ends_on_ctrl_c(model_path, faulty, tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_bytes(lines(faulty["messages"][:3]))
    start = "import signal; signal.signal(2, signal.default_int_handler); from oat._cli import main; main()"
    with subprocess.Popen([sys.executable, "-c", start, "watch", model_path, log], stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["stage"] == "before"
            with log.open("ab") as file:
                file.write(lines(faulty["messages"][3:4]))
            assert json.loads(process.stdout.readline())["stage"] == "after"
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_half_lines_wait_and_a_rewritten_or_rotated_file_starts_again(tmp_path, monkeypatch):
    log = tmp_path / "log"
    log.write_bytes(b"one\ntw")
    events = [
        lambda: log.write_bytes(b"one\ntwo\n" + b"x" * 2000 + b"\n"),
        lambda: log.write_bytes(b"rewritten\n"),
        lambda: log.rename(tmp_path / "old"),
        lambda: log.write_bytes(b"rotated\n"),
    ]
    monkeypatch.setattr(tailing.time, "sleep", lambda _: events.pop(0)())
    files = tailing.rotations(log, True, Limits(record_mb=0.001))
    *whole, too_long = (line for batch in next(files) for line in batch)
    assert whole == [b"one", b"two"]
    assert isinstance(too_long, OatError)
    assert list(next(files)) == [[b"rewritten"]]
    assert next(next(files)) == [b"rotated"]


def test_a_followed_file_may_grow_by_half_a_wide_character(tmp_path, monkeypatch):
    log, data = tmp_path / "log", "一\u0a0a\n二\n".encode("utf-16")
    sizes = iter(range(1, len(data) + 1))
    log.touch()
    monkeypatch.setattr(tailing.time, "sleep", lambda _: log.write_bytes(data[: next(sizes)]))
    batches = next(files := tailing.rotations(log, True, Limits()))
    assert [next(batches), next(batches)] == [["一\u0a0a".encode()], ["二".encode()]]
    files.close()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "gzip"])
def test_a_log_gives_the_same_however_it_was_saved(oat_here, model_path, faulty, tmp_path, encoding):
    text = "".join(json.dumps(message, ensure_ascii=False) + "\r\n" for message in faulty["messages"])
    saved = gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding)
    (tmp_path / "stdin").write_bytes(saved)
    expected = oat_here("watch", model_path, input=lines(faulty["messages"])).rows
    for done in (oat_here("watch", model_path, input=saved), oat_here("watch", model_path, "stdin", "--no-follow")):
        assert (done.status, done.rows) == (0, expected)


def test_a_compressed_log_that_was_cut_gives_what_it_has(oat_here, model_path, faulty):
    done = oat_here("watch", model_path, input=gzip.compress(lines(faulty["messages"]))[:-30])
    assert (done.status, "cut off" in done.err, bool(done.rows)) == (3, True, True)


def call(number, name="cancel_order"):
    return {"type": "function_call", "call_id": str(number), "name": name, "arguments": f'{{"order_id": "W{number}"}}'}


def result(number, text="ok"):
    return {"type": "function_call_output", "call_id": str(number), "output": text}


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("place", ["system prompt", "reply", "late result"])
def test_a_secret_from_earlier_in_the_run_is_masked_in_a_reason(
    oat_here, model_path, place, whole, reasons_quote_secrets
):
    def said(where):
        return f"DB_PASSWORD={SECRET}" if where == place else "Fine."

    refused = f"Error: {SECRET} was refused"
    messages = [
        {"role": "system", "content": said("system prompt")},
        {"role": "user", "content": "Cancel my order."},
        *(call(0), {"role": "user", "content": said("reply")}),
        *(call(1), result(1, "Error: no"), call(2), result(2, "Error: no"), result(0, said("late result"))),
        *(call(3, "return_item"), result(3, refused)),
    ]
    given, options = lines([{"messages": messages}] if whole else messages), ["--alpha", "0.9"]
    assert SECRET in json.dumps(oat_here("watch", model_path, *options, "--no-mask", input=given).rows[-1])
    assert SECRET not in json.dumps(oat_here("watch", model_path, *options, input=given).rows[-1])


def test_a_secret_in_a_replayed_run_s_metadata_is_masked(oat_here, model_path, faulty, reasons_quote_secrets):
    rows = oat_here("watch", model_path, input=lines([faulty | {"metadata": {"password": SECRET}}])).rows
    assert {reason for row in rows for reason in row["reasons"]} == {"It sent [masked] for W12 and C7."}


def test_a_step_is_not_scored_again_for_each_of_its_many_calls(oat_here, model, model_path, monkeypatch):
    scored, before = [], LiveScorer.before
    monkeypatch.setattr(LiveScorer, "before", lambda live, step: scored.append(len(step.calls)) or before(live, step))
    messages = [{"role": "user", "content": "Cancel them all."}, *map(call, range(200)), *map(result, range(199))]
    rows = oat_here("watch", model_path, input=lines(messages)).rows
    assert scored == [*range(1, 17), 32, 64, 128, 200]
    assert_ends_as_batch(rows, model.score({"messages": messages})[0])
