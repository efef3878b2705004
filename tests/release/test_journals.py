"""The journals of `oat judge` and `oat score`, which are SQLite files since 0.3, still open."""

import gzip
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest

import oat
from oat._apps.judge.endpoint import Endpoint
from tests.release.outputs import MODEL, RUNS, lines_of, printed

SAMPLES = Path(__file__).with_name("journals-2")
JUDGE = "judge", MODEL, "runs.jsonl", "--base-url", "http://127.0.0.1:41441", "--judge-model", "stand-in", "--budget", 1
SCORE = "score", MODEL, "runs.jsonl", "-o", "scores.jsonl"


@pytest.fixture(autouse=True)
def as_0_3_left_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Endpoint, "ask", Mock(side_effect=oat.OatError("the judge was asked again")))
    shutil.copy(RUNS, tmp_path)
    shutil.copy(SAMPLES / "verdicts.jsonl", tmp_path)
    for packed in SAMPLES.glob("*.gz"):
        Path(packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))


def verdicts_in(path):
    lines = lines_of(path.read_text())
    return {line["id"]: [line[field] for field in ("failed", "step", "source", "reason", "judge")] for line in lines}


def test_every_verdict_is_reused_though_the_excerpts_have_changed(monkeypatch):
    monkeypatch.setattr("oat._apps.judge.prompt._REMINDER", "Other words.")
    printed(*JUDGE, "-o", "verdicts.jsonl")
    assert verdicts_in(Path("verdicts.jsonl")) == verdicts_in(SAMPLES / "verdicts.jsonl")


def test_verdicts_serve_as_labels():
    failed = {run.id: not run.success for run in oat.read("runs.jsonl", labels="verdicts.jsonl")}
    assert failed == {name: verdict[0] for name, verdict in verdicts_in(SAMPLES / "verdicts.jsonl").items()}


def test_a_stopped_job_is_known_for_one_and_is_not_resumed_on_other_input():
    """Only the release that began a job resumes it, so a later one need not read its results."""
    with pytest.raises(oat.OatError, match=r"cannot resume from .*the input changed"):
        printed(*SCORE, "--resume")
    printed(*SCORE)
    assert len(lines_of(Path("scores.jsonl").read_text())) == len(lines_of(RUNS.read_text()))


def test_neither_command_takes_the_other_s_journal_for_its_own():
    with pytest.raises(oat.OatError, match="not a journal of `oat judge`"):
        printed(*JUDGE, "--journal", "scores.jsonl.partial")
    Path("verdicts.jsonl.journal").replace("scores.jsonl.partial")
    with pytest.raises(oat.OatError, match="in the way"):
        printed(*SCORE)
    printed(*JUDGE, "--journal", "scores.jsonl.partial")
