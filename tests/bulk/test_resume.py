"""Stopping `oat score`, in every way, and going on."""

import os
import resource
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from oat._apps.bulk import shards
from oat._apps.bulk.job import Job
from oat._cli import app
from oat._model.storage import load

SHARDS = 4
OLDER = '{"id": "older", "error": "It was cut short."}\n'


def score(*arguments):
    return CliRunner().invoke(app, ["score", *map(str, arguments)])


@pytest.fixture
def stopped(model_path, many, tmp_path, monkeypatch):
    """`stopped(name)` runs a job of four shards, which Ctrl-C stops in the last."""
    monkeypatch.setattr(shards, "_BYTES", 1)
    folder = tmp_path / "runs"
    folder.mkdir()
    lines = many.read_text().splitlines()
    for number in range(SHARDS):
        (folder / f"{number}.jsonl").write_text("\n".join(lines[5 * number : 5 * number + 5]))
    work, calls = Job.__call__, []

    def counted(job, shard):
        calls.append(shard)
        if len(calls) == SHARDS:
            raise KeyboardInterrupt
        return work(job, shard)

    def stop(name="out.jsonl"):
        output = tmp_path / name
        arguments = [shutil.copy(model_path, tmp_path), folder, "-o", output]
        assert score(*arguments).exit_code == 3
        whole = output.read_bytes()
        output.write_text(OLDER)
        monkeypatch.setattr(Job, "__call__", counted)
        assert "run the command again" in score(*arguments).stderr
        assert output.read_text() == OLDER
        journal = Path(f"{output}.partial")
        return SimpleNamespace(arguments=arguments, output=output, journal=journal, whole=whole, calls=calls)

    return stop


@pytest.mark.parametrize(("name", "options"), [("out.jsonl", ["--resume"]), ("out.csv", []), ("out.parquet", [])])
def test_resuming_scores_only_the_rest_and_reports_on_the_whole(stopped, name, options):
    job = stopped(name)
    done = score(*job.arguments, *options)
    assert len(job.calls) == SHARDS + 1
    assert job.output.read_bytes() == job.whole
    assert not list(job.output.parent.glob("*.partial*"))
    assert done.exit_code == 3
    for words in ("Resuming after 14 runs", "Read 19 runs", "1.jsonl, line 3", "Scored 19 runs"):
        assert words in done.stderr


def test_a_damaged_journal_is_named_and_costs_no_output(stopped):
    job = stopped()
    os.truncate(job.journal, job.journal.stat().st_size // 2)
    assert "delete it to start again" in str(score(*job.arguments).exception)
    assert job.output.read_text() == OLDER


def stored(journal):
    with closing(sqlite3.connect(journal)) as database:
        return sorted(database.iterdump())


def edit_unnoticeably(path):
    before = path.stat()
    path.write_text(path.read_text().replace('"r6"', '"r0"'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "options", "named"),
    [
        (None, ["--alpha", "0.2"], "the options"),
        (None, ["--explain"], "the options"),
        (None, ["--mask", "x"], "the options"),
        (None, ["--max-steps", "3"], "the options"),
        (lambda folder: (folder / "3.jsonl").write_text("{}"), [], "the input"),
        (lambda folder: (folder / "4.jsonl").write_text("{}"), [], "the input"),
        (lambda folder: edit_unnoticeably(folder / "1.jsonl"), [], "the input"),
    ],
)
def test_a_change_is_refused_and_costs_nothing(stopped, change, options, named):
    job = stopped()
    kept = stored(job.journal)
    if change:
        change(job.arguments[1])
    assert f": {named} changed" in str(score(*job.arguments, *options, "--resume").exception)
    assert (stored(job.journal), job.output.read_text()) == (kept, OLDER)
    assert score(*job.arguments, *options).exit_code == 3
    assert job.output.read_text() == score(*job.arguments[:2], *options).stdout


def test_another_model_is_refused(stopped, monkeypatch):
    job = stopped()
    other = load(job.arguments[0])
    other.fingerprint = "another"
    monkeypatch.setattr("oat._cli.options.load", lambda *_, **__: other)
    assert ": the model changed" in str(score(*job.arguments, "--resume").exception)


def test_resuming_needs_a_file(model_path, many):
    assert score(model_path, many, "--resume").exit_code == 2


def test_a_full_disk_is_reported_and_can_be_resumed_from(cli, model_path, many, expected, tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(expected) // 2,) * 2)

    arguments = model_path, many, "-o", tmp_path / "out.jsonl"
    done = cli("score", *arguments, preexec_fn=little_room)
    assert (done.returncode, "Free some space" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert "Resuming after" in score(*arguments, "--resume").stderr
    assert (tmp_path / "out.jsonl").read_bytes() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")
@pytest.mark.parametrize("stop", ["kill", "ctrl-c", "dead worker"])
def test_a_stopped_process_leaves_no_worker_and_can_be_resumed(
    start, until, model_path, many, expected, tmp_path, stop
):
    output, journal, data = tmp_path / "out.jsonl", tmp_path / "out.jsonl.partial-wal", many.read_bytes()
    arguments = "score", model_path, "-", "-o", output
    process = start(*arguments, "--workers", 2)
    process.stdin.write(data)  # The pipe stays open, so the job cannot end by itself.
    until(lambda: journal.exists() and journal.stat().st_size > 100_000)
    assert "another oat is writing" in str(score(model_path, many, "-o", output).exception)
    if stop == "kill":
        process.kill()
    elif stop == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(int(children[-1]), signal.SIGKILL)
        until(lambda: not Path("/proc", children[-1]).exists())
    # Standard error ends only when every worker has.
    errors = process.communicate(timeout=300)[1].decode()
    assert process.returncode == {"kill": -signal.SIGKILL, "ctrl-c": 130, "dead worker": 1}[stop]
    assert "Traceback" not in errors
    assert not output.exists()
    assert "Resuming after" in CliRunner().invoke(app, [*map(str, arguments), "--resume"], input=data).stderr
    assert output.read_bytes() == expected.replace(b"many.jsonl:", b"stdin:").replace(bytes(many), b"stdin")
