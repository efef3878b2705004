"""A full disk, Ctrl-C, a closed pipe or a kill damages nothing and shows no traceback."""

import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from oat._cli import app

OAT = [sys.executable, "-c", "from oat._cli import main; main()"]
PRINTING = "score", "explain", pytest.param("info", marks=pytest.mark.slow)
OLD = b"\n"
"""Any kind of output may replace a blank file."""


def small_disk():
    """Past 2 KB a write fails part of the way through, as it does on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))


@pytest.fixture
def earlier(tmp_path):
    """A file from an earlier command, which must be left as it is, with no draft beside it."""
    path = tmp_path / "results" / "earlier"
    path.parent.mkdir()
    path.write_bytes(OLD)
    yield path
    assert path.read_bytes() == OLD
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("command", [pytest.param("fit", marks=pytest.mark.slow), "score", "report"])
def test_a_full_disk_leaves_the_earlier_file(cli, files, model_path, earlier, command):
    arguments = [files.few_successes] if command == "fit" else [model_path, files.failures]
    done = cli(command, *arguments, "-o", earlier, preexec_fn=small_disk)
    assert done.returncode == 1
    assert f"cannot write {earlier}" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize("command", PRINTING)
def test_a_full_standard_output_is_an_error(cli, files, model_path, command):
    inputs = [] if command == "info" else [files.failures]
    with Path("/dev/full").open("w") as full:
        done = cli(command, model_path, *inputs, capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith("No space left on device")
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("command", PRINTING)
def test_a_closed_pipe_is_quiet(cli, files, model_path, command):
    inputs = [] if command == "info" else [files.failures]
    reading, writing = os.pipe()
    os.close(reading)
    done = cli(command, model_path, *inputs, capture_output=False, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.returncode in (0, 1, 128 + signal.SIGPIPE)
    assert not any(word in done.stderr for word in ("Traceback", "Broken", "Exception"))


@pytest.mark.parametrize("command", ["fit", "score"])
def test_ctrl_c_leaves_the_earlier_file(simulated, model_path, earlier, command):
    arguments = [command, *([] if command == "fit" else [model_path]), "-", "-o", earlier]
    with subprocess.Popen(
        [*OAT, *arguments],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A test runner started in the background ignores the signal, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # This is more than a pipe holds, so once it is written the command is at work.
        process.stdin.write("".join(json.dumps(run) + "\n" for run in simulated.successes).encode())
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=120)
    assert process.returncode in (130, -signal.SIGINT)
    assert b"Traceback" not in errors


def test_a_kill_during_a_save_leaves_the_earlier_model(model_path, tmp_path):
    target = tmp_path / "model.oat"
    target.write_bytes(OLD)
    # The system kills the process at the write that passes the limit, so no clean-up runs.
    script = (
        "import oat, resource, signal, sys; model = oat.load(sys.argv[1]); "
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL); resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); model.save(sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", script, model_path, target]).returncode == -signal.SIGXFSZ
    assert [draft.stat().st_size for draft in tmp_path.iterdir() if draft != target] == [100_000]
    assert target.read_bytes() == OLD


@pytest.mark.parametrize(
    "arguments",
    [
        "fit runs.jsonl -o runs.jsonl",
        "fit . -o runs.jsonl",
        "fit runs.jsonl --labels labels.csv -o labels.csv",
        "score model.oat runs.jsonl -o link.jsonl",
        "score model.oat runs.jsonl -o model.oat",
        "report model.oat runs.jsonl -o model.oat",
        "filter model.oat runs.jsonl -o runs.jsonl",
    ],
)
def test_an_output_that_is_an_input_is_refused(files, model_path, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    shutil.copy(files.few_successes, tmp_path / "runs.jsonl")
    shutil.copy(model_path, tmp_path / "model.oat")
    (tmp_path / "link.jsonl").symlink_to("runs.jsonl")
    (tmp_path / "labels.csv").write_text("id,success\nsim0-000,true\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "both an input and the output" in str(CliRunner().invoke(app, arguments).exception)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.slow
def test_kernels_work_when_their_cache_cannot_be_saved(tmp_path):
    script = (
        "import numpy as np, oat_kernels as k; print(k.cusum(np.ones((3, 1)), np.array([0, 3]), np.zeros((1, 1)))[-1])"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, preexec_fn=small_disk) == b"[3.]\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_past_a_limit_the_other_runs_are_scored_within_2_gb(cli, model_path, simulated, tmp_path):
    with gzip.open(tmp_path / "runs.jsonl.gz", "wt", compresslevel=1) as stream:
        stream.write(json.dumps(simulated.failures[0]) + '\n{"messages": [{"role": "user", "content": "')
        stream.writelines(["x" * 2**20] * 100)
        stream.write('"}]}\n' + json.dumps(simulated.failures[1]) + "\n")
    done = cli(
        "score",
        model_path,
        tmp_path / "runs.jsonl.gz",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
    )
    assert done.returncode == 3, done.stderr
    assert "--max-record-mb" in done.stderr
    assert ["score" in json.loads(line) for line in done.stdout.splitlines()] == [True, False, True]
