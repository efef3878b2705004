"""`oat watch`."""

import json
import signal
import subprocess
import sys

import pytest

from oat._apps.prefilter import tailing
from oat._data.readers import Limits
from oat._errors import OatError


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


def test_stop_ends_at_the_first_alarm_whose_reasons_are_masked(oat_here, model_path, faulty):
    options = ["--task-id", faulty["task_id"], "--stop", "--mask", "new_item_id|refund_to|pickup_point"]
    done = oat_here("watch", model_path, *options, input=lines(faulty["messages"]))
    assert done.status == 4
    assert [row["alarm"] for row in done.rows] == [False] * (len(done.rows) - 1) + [True]
    assert "[masked]" in " ".join(done.rows[-1]["reasons"])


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
    files = tailing.generations(log, True, Limits(record_mb=0.001))
    *whole, too_long = next(files)
    assert whole == [b"one\n", b"two\n"]
    assert isinstance(too_long, OatError)
    assert list(next(files)) == [b"rewritten\n"]
    assert next(next(files)) == b"rotated\n"
