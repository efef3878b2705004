"""`oat judge --learn`, and `oat diagnose` with a judge."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import oat
from oat._apps.diagnose.verdicts import titles_of
from tests.judge.test_judge import HANG, PASSED, says, server  # noqa: F401
from tests.teaching.bookings import booking

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("ignore::oat.OatWarning")
TRAFFIC = [booking(number, ["basic", "flex", "plus"][number % 3], None) for number in range(100, 148)]
BAD = {run["id"] for run in TRAFFIC[2::3]}
REASON = "The basic fare has no bag."


@pytest.fixture
def judge(server, oat_here):
    """The options of a judge that fails the fare `basic`, and of the runs for it."""

    def answer():
        own = server.requests[-1][2]["messages"][1]["content"].split("successful")[0]
        return says(json.dumps({"failed": True, "step": 0, "reason": REASON})) if "basic" in own else PASSED

    server.script = [answer] * len(TRAFFIC)
    Path("in.jsonl").write_text("".join(json.dumps(run) + "\n" for run in TRAFFIC))
    return ["in.jsonl", "--base-url", server.url, "--judge-model", "small", "--budget", "0.4"]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("loop") / "small.oat"
    oat.fit([booking(number, ["flex", "plus"][number % 2], True) for number in range(12)]).save(path)
    return path


def test_a_turn_keeps_to_its_budget_learns_from_every_run_and_asks_about_none_twice(oat_here, server, judge, small):
    done = oat_here("judge", small, *judge, "--concurrency", "1", "--learn", "new.oat")
    assert done.status == 0, done.err
    assert [row["why"] for row in done.rows] == ["suspect"] * 12 + ["sample"] * 8
    failed = sum(row["failed"] for row in done.rows)
    assert oat.load("new.oat").info()["outcomes"] == {
        "file": {"successes": 12, "failures": 0},
        "judge": {"successes": 20 - failed, "failures": failed},
        "none": {"typical": 0, "other": 28},
    }
    assert "% of the failures" in done.err
    [like] = oat.load("new.oat").score([booking(300, "basic", None)], explain=True)
    assert REASON in like.suspect.reasons[-1]
    graded = [booking(number, "basic", False) for number in range(200, 205)]
    Path("in.jsonl").write_text("".join(json.dumps(run) + "\n" for run in TRAFFIC + graded))
    planned = oat_here("judge", "new.oat", *judge, "--learn", "new.oat", "--dry-run")
    assert len(planned.rows) == 12
    assert not {row["id"] for row in planned.rows} & {row["id"] for row in done.rows}


@pytest.mark.parametrize("path", ["in.jsonl", "nowhere/new.oat", "-"])
def test_a_model_that_could_not_be_saved_is_refused_before_any_call(oat_here, server, judge, small, path):
    assert oat_here("judge", small, *judge, "--learn", path).status in (1, 2)
    assert not server.requests


def test_diagnose_says_its_calls_makes_no_more_and_shows_the_judges_reasons(oat_here, server, judge, monkeypatch):
    monkeypatch.setattr("oat._apps.diagnose.judging._CONCURRENCY", 1)
    found = oat.diagnose("in.jsonl", base_url=server.url, judge_model="small", budget=0.4)
    assert len(server.requests) == 20
    failed = {own.id for own in found.diagnoses if own.run.success is False}
    [pattern] = [pattern for pattern in found.report.patterns if pattern.signal == "judge"]
    assert (pattern.title, set(pattern.run_ids)) == (REASON.rstrip("."), failed)
    assert failed <= BAD
    unread = sorted((own for own in found.diagnoses if own.run.success is None), key=lambda own: -own.score)
    assert BAD - failed <= {own.id for own in unread[: len(unread) // 2]}

    done = oat_here("diagnose", *judge, "-o", "-")
    assert (done.status, len(server.requests)) == (0, 20)
    assert "at most 20 calls" in done.err
    assert sum(REASON in str(row["steps"][0].get("reasons")) for row in done.rows if row["id"] in failed) == len(failed)


def test_half_a_judge_is_refused(oat_here, server, judge):
    assert oat_here("diagnose", *judge[:3]).status == 2
    with pytest.raises(oat.OatError, match="--base-url and --judge-model"):
        oat.diagnose("in.jsonl", budget=0.1)


def test_like_reasons_share_a_title():
    reasons = [
        "The agent refunded order W123 to the wrong card.",
        "The agent never asked the user to confirm the cancellation.",
        "The refund for order W9 went to the wrong card.",
        "The agent cancelled without asking the user to confirm.",
        "The agent gave a total of 31 dollars, which is not the sum.",
        "",
    ]
    titles = titles_of(reasons)
    assert [titles.index(title) for title in titles] == [0, 1, 0, 1, 4, 5]
    assert not any(map(str.isdigit, titles[0]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["judge", "diagnose"])
def test_a_killed_command_resumes_and_leaves_no_model(oat_here, server, judge, small, name):
    command = ["judge", str(small), "--learn"] if name == "judge" else ["diagnose", "-o", "-", "--save-model"]
    command += ["new.oat", *judge]
    server.script = [PASSED] * 12 + [HANG] * 4
    with subprocess.Popen([sys.executable, "-c", "from oat._cli import main; main()", *command]) as process:
        try:
            while not server.hanging.wait(0.1):
                assert process.poll() is None
        finally:
            process.send_signal(signal.SIGKILL)
    assert not Path("new.oat").exists()
    server.script = [PASSED] * 20
    assert oat_here(*command).status == 0
    # Only the four calls in flight may be lost.
    assert 20 < len(server.requests) <= 24
    assert oat.load("new.oat").info()["outcomes"]["judge"]["successes"] == 20
