"""`oat diagnose` and its twin, on mixed, ungraded and scant input."""

import json
import re
import shutil
import warnings

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

import oat
from oat._apps.demo import drone, simulate
from oat._cli import app
from oat._data.diagnosis import Evidence
from oat._data.readers import converted_line
from oat._explain.typical import about_typical_runs
from tests.diagnose.rollouts import FIND, REFUND, good, run, wrong_card
from tests.report.scripted import batch, report

ROLLOUTS = simulate(successes=48, failures=12, seed=3, tasks=10)
FAILED = {rollout["id"] for rollout in ROLLOUTS if not rollout["success"]}


def command(*arguments):
    return CliRunner().invoke(app, ["diagnose", *map(str, arguments)])


def written(path, runs):
    path.write_bytes(b"".join(map(converted_line, runs)))
    return path


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def share_ranked_above(scores):
    """Of the pairs of a failure and a success."""
    pairs = [scores[lost] > scores[won] for lost in FAILED for won in scores.keys() - FAILED]
    return sum(pairs) / len(pairs)


def test_a_doubt_about_some_runs_says_how_many_and_is_told_once(tmp_path):
    stranger = oat.Run(id="odd", task="Brew.", steps=[oat.Step(0, calls=[oat.Call("boil", {}, "hot")])], success=False)
    found = oat.diagnose([*simulate(30, 3), stranger])
    [caveat] = [own for own in found.caveats if "tools that no success uses" in own]
    assert "for 1 run:" in caveat
    found.save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("tools that no success uses") == 1


def test_mixed_results_give_scores_a_model_and_things_to_fix(tmp_path):
    lines = [json.dumps(rollout) for rollout in ROLLOUTS]
    (tmp_path / "runs.jsonl").write_text("\n".join([*lines[:5], "{broken", *lines[5:]]))
    done = command(tmp_path / "runs.jsonl", "-o", tmp_path / "scores.jsonl", "--save-model", tmp_path / "agent.oat")
    assert done.exit_code == 3, done.output
    assert re.search(
        r"first\n  1\. .*: \d+ of 12 failures, \d+ of 48 successes.*\n(.*\n)? +sim3-\d+, step", done.stdout
    )
    rows = rows_of(tmp_path / "scores.jsonl")
    assert "error" in rows.pop(5)
    assert [row["id"] for row in rows] == [rollout["id"] for rollout in ROLLOUTS]
    assert share_ranked_above({row["id"]: row["score"] for row in rows}) > 0.85
    assert sum(row["flagged"] for row in rows if row["id"] not in FAILED) <= 8
    assert all(row["calibrated"] for row in rows if row["has_precedent"])
    explained = [(row["id"], row["steps"][row["suspect"]["index"]]) for row in rows]
    assert all(step["reasons"] and step["precedents"] for _, step in explained)
    assert not any(precedent["run"] == name for name, step in explained for precedent in step["precedents"])
    assert oat.load(tmp_path / "agent.oat").fingerprint == rows[0]["model"]

    again = CliRunner().invoke(app, ["score", str(tmp_path / "agent.oat"), str(tmp_path / "runs.jsonl")])
    assert "was fitted on some of these runs" in again.stderr


def test_score_does_not_warn_of_runs_that_the_model_never_saw(model_path, files):
    done = CliRunner().invoke(app, ["score", str(model_path), str(files.failures)])
    assert "Scored 42 runs" in done.stderr
    assert "fitted on" not in done.stderr


@pytest.fixture(scope="module")
def ungraded():
    with pytest.warns(oat.OatWarning, match="no run is known to have succeeded"):
        return oat.diagnose([replace(one, success=None) for one in oat.read(ROLLOUTS)])


def test_with_no_outcomes_failures_still_rank_first_and_nothing_is_promised(ungraded):
    assert share_ranked_above({diagnosis.id: diagnosis.score for diagnosis in ungraded.diagnoses}) > 0.85
    flagged = {diagnosis.id for diagnosis in ungraded.diagnoses if diagnosis.flagged}
    assert len(flagged & FAILED) > len(flagged - FAILED)
    for diagnosis in ungraded.diagnoses:
        assert (diagnosis.calibrated, diagnosis.run.success) == (False, None)
        assert diagnosis.flagged == (diagnosis.p_value <= 0.1) == any(step.flagged for step in diagnosis.steps)
        assert not re.search(r"\bsuccess(es|ful)?\b", " ".join(diagnosis.suspect.reasons))


def test_findings_are_saved_by_the_name_s_ending(ungraded, tmp_path):
    for name in ("report.html", "patterns.json", "scores.jsonl"):
        ungraded.save(tmp_path / name)
    assert "stand in for successes" in (tmp_path / "report.html").read_text()
    patterns = json.loads((tmp_path / "patterns.json").read_text())["patterns"]
    assert [pattern["id"] for pattern in patterns] == [pattern.id for pattern in ungraded.report.patterns] != []
    assert rows_of(tmp_path / "scores.jsonl") == [diagnosis.to_dict() for diagnosis in ungraded.diagnoses]
    with pytest.raises(oat.OatError, match=r"\.html for the report"):
        ungraded.save(tmp_path / "scores.txt")


def test_the_page_is_told_that_the_model_learnt_from_typical_runs(ungraded):
    assert b'"isFittedOnTypicalRuns":true' in ungraded.report._html


def test_a_saved_model_remembers_that_its_runs_were_not_graded(ungraded, tmp_path):
    ungraded.model.save(tmp_path / "agent.oat")
    model, later = oat.load(tmp_path / "agent.oat"), simulate(successes=0, failures=14, seed=4, tasks=10)
    assert model.info()["ungraded"]
    with pytest.warns(oat.OatWarning, match="only typical runs"):
        diagnoses = model.score(later, explain=True)
    assert not any(diagnosis.calibrated for diagnosis in diagnoses)
    monitors = [model.monitor(task_id=one["task_id"]) for one in later]
    for monitor, one in zip(monitors, later, strict=True):
        monitor.add(*one["messages"])
    for verdicts in [diagnosis.suspect for diagnosis in diagnoses], [each.alarm for each in monitors if each.alarm]:
        reasons = " ".join(reason for verdict in verdicts for reason in verdict.reasons)
        assert "typical runs" in reasons
        assert not re.search(r"\bsuccess(es|ful)?\b", reasons)
    with warnings.catch_warnings(action="ignore"):
        assert b'"isFittedOnTypicalRuns":true' in model.report(later)._html
        assert model.extend(simulate(successes=3, failures=0, seed=5)).info()["ungraded"]


def test_with_no_outcomes_and_no_peers_a_first_fit_finds_the_runs_to_leave_out():
    runs = [replace(one, success=None, task_id=one.id) for one in oat.read(ROLLOUTS[:24] + ROLLOUTS[-4:])]
    with warnings.catch_warnings(action="ignore"):
        found = oat.diagnose(runs, alpha=0.15)
    assert "no two runs are of one task" in found.caveats[1]
    assert found.model.info()["successes"] < len(runs)
    assert sum(diagnosis.flagged for diagnosis in found.diagnoses) >= 4
    assert sum(diagnosis.flagged and not diagnosis.specific for diagnosis in found.diagnoses) <= 4


def test_only_oat_s_own_words_for_successes_are_changed():
    reason = "`success` is “success” in none of the 3 successes."
    evidence = about_typical_runs(Evidence("precedent", "Differs from successes", reason, 1.0))
    assert evidence.pattern == "Differs from typical runs"
    assert evidence.reason == "`success` is “success” in none of the 3 typical runs."


def test_a_few_runs_of_one_task_vote_without_a_model(tmp_path):
    done = command(written(tmp_path / "runs.jsonl", [*good(3), wrong_card()]), "-o", "-")
    assert done.exit_code == 0
    assert [json.loads(line)["flagged"] for line in done.stdout.splitlines()] == [False, False, False, True]
    assert "was left out" in done.stderr
    assert "odd, step 2: " in done.stderr


@pytest.mark.parametrize("count", [1, 15])
def test_failures_alone_still_get_a_step_and_a_pattern(count, tmp_path):
    refused = replace(REFUND, result="Error: closed")
    runs = [run(f"r{number}", FIND, refused, "Done.", success=False, task_id=None) for number in range(count)]
    done = command(written(tmp_path / "runs.jsonl", runs), "-o", tmp_path / "report.html")
    assert done.exit_code == 0, done.output
    assert re.search(rf"1\. .*: {count} of {count} failure.*\n(.*\n)? +r0, step \d", done.stdout)
    assert "a model needs 2 successes" in done.stderr
    assert (tmp_path / "report.html").exists()


def test_trace_text_is_masked_and_cannot_steer_the_terminal(tmp_path):
    odd = run("odd", FIND, replace(REFUND, arguments={"order": "A17", "card": "\x1b[2Jacme-771"}), "Done.")
    done = command(written(tmp_path / "runs.jsonl", [*good(3), odd]), "--mask", r"acme-\d+", "-o", "-")
    assert "[masked]" in done.stdout
    assert "[masked]" in done.stderr
    assert "acme" not in done.output
    assert "\x1b" not in done.output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["runs.jsonl", "-o", "kept.html", "--save-model", "kept.oat"], "a model needs 2 successes"),
        (["runs.jsonl", "-o", "runs.jsonl"], "both an input and the output"),
        (["runs.jsonl", "--save-model", "runs.jsonl"], "both an input and the output"),
        (["runs.jsonl", "-o", "kept.oat"], "cannot tell what to write"),
        (["runs.jsonl", "-o", "kept.html", "--save-model", "kept.html"], "--save-model"),
        (["runs.jsonl", "-o", "nowhere/report.html"], "nowhere"),
        (["runs.jsonl", "-o", "traces.jsonl"], "left as it is"),
        (["runs.jsonl", "--save-model", "traces.jsonl"], "left as it is"),
        (["runs.jsonl", "-o", "kept.html", "--outcome", "no_such_field"], "no_such_field"),
        (["empty.jsonl", "-o", "kept.html"], "no run"),
    ],
)
def test_nothing_is_overwritten_on_failure(arguments, words, model_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "runs.jsonl", good(2))
    written(tmp_path / "traces.jsonl", good(1))
    report(batch(loop=1)).save("kept.html")
    shutil.copy(model_path, "kept.oat")
    (tmp_path / "empty.jsonl").touch()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = command(*arguments)
    assert done.exit_code != 0
    assert words in f"{done.exception} {done.stderr}"
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_episodes_with_no_outcomes_are_trimmed_and_fitted_again(monkeypatch):
    monkeypatch.setattr("oat._numeric.training._MOST_UPDATES", 5)
    flights = oat.read(drone.simulate(24, 4, seed=1))
    with pytest.warns(oat.OatWarning, match="stand in for successes"):
        found = oat.diagnose([replace(flight, success=None) for flight in flights], alpha=0.15)
    flagged = [flight.success for flight, diagnosis in zip(flights, found.diagnoses, strict=True) if diagnosis.flagged]
    assert len(flagged) == 4
    assert flagged.count(False) >= 2
    assert found.report.patterns
    with pytest.warns(oat.OatWarning, match="only typical runs"):
        assert not found.model.score(flights[-1:])[0].calibrated
    assert sum(oat.rank(flights[-1:], found.model).credits[0]) == 0
    with pytest.raises(oat.OatError, match="Give a model"):
        oat.rank(flights[-1:])
