"""The commands, on episodes."""

import io
import json
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import oat
from oat._apps.demo.drone import as_csv, simulate
from oat._cli import app


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def refusal(*arguments):
    with pytest.raises(oat.OatError) as raised:
        run(*arguments)
    return str(raised.value)


def test_fit_learns_from_the_successes_of_a_table(brief_training, drone_files, tmp_path):
    assert "20 successes" in run("fit", drone_files[1], "-o", tmp_path / "m.oat").stderr
    facts = json.loads(run("info", tmp_path / "m.oat", "--json").stdout)
    assert (facts["left_out"], facts["actions"]) == (8, ["action.push", "action.lift"])


def test_score_gives_a_step_for_each_row_whatever_the_container(drone_files, flights, tmp_path):
    model, table = drone_files
    scored = lines(run("score", model, table).stdout)
    assert [(row["id"], len(row["steps"])) for row in scored] == [(f["episode"], len(f["time"])) for f in flights]
    assert all(row["flagged"] for row in scored[20:])
    pd.read_csv(table).rename(columns={"time": "t"}).to_parquet(tmp_path / "t.parquet")
    run("convert", table, "-o", tmp_path / "t.jsonl")
    assert lines(run("score", model, tmp_path / "t.parquet", "--column", "time=t").stdout) == scored
    assert lines(run("score", model, tmp_path / "t.jsonl").stdout) == scored


def test_explain_names_the_channel_the_band_and_a_success(drone_files):
    printed = " ".join(run("explain", *drone_files, "--run", "sim1-020").stdout.split())
    for part in "`observation.climb` was", "below its forecast", "below the band from step", "similar sim0-":
        assert part in printed


def test_evaluate_measures_the_onset_and_knows_its_own_successes(drone_model, drone_files, flights):
    figures = json.loads(run("evaluate", *drone_files, "--json").stdout)["figures"]["oat"]
    found = drone_model.score(drone_files[1])[20:]
    onset = sum(-1 <= d.suspect.index - d.run.error_steps[0] <= 5 for d in found) / len(found)
    assert figures["onset"]["value"] == pytest.approx(onset)
    assert "root@1" not in figures
    with pytest.warns(oat.OatWarning) as warned:
        drone_model.evaluate(simulate(3, 0) + flights)
    assert any("fitted on 3 of these successes" in str(warning.message) for warning in warned)


def test_filter_passes_on_the_faulty_flights_with_their_values(drone_files):
    picks = lines(run("filter", *drone_files, "--limit", "8").stdout)
    assert sorted(pick["id"] for pick in picks) == [f"sim1-{number:03}" for number in range(20, 28)]
    assert all("values:" in pick["packet"] and "(successes " in pick["packet"] for pick in picks)


def test_watch_follows_rows_and_starts_again_with_each_episode(drone_model, drone_files):
    frame = pd.read_csv(drone_files[1]).query("episode in ('sim1-019', 'sim1-020')").groupby("episode").head(12)
    verdicts = lines(run("watch", drone_files[0], stdin=frame.to_json(orient="records", lines=True)).stdout)
    expected = [(found.id, step.index, step.live_score) for found in drone_model.score(frame) for step in found.steps]
    assert [(row["id"], row["index"]) for row in verdicts] == [row[:2] for row in expected]
    assert [row["score"] for row in verdicts] == pytest.approx([row[2] for row in expected], rel=1e-6)
    cut = run("watch", drone_files[0], stdin="{cut\n" + frame.head(1).to_json(orient="records", lines=True))
    assert "line 1: not valid JSON" in cut.stderr


def test_the_wrong_input_is_refused_by_file_row_and_column(drone_files, model_path, files, tmp_path):
    model, table = drone_files
    frame = pd.read_csv(table)
    frame.drop(columns="action.lift").to_csv(tmp_path / "less.csv", index=False)
    frame.assign(observation_z=1).to_csv(tmp_path / "more.csv", index=False)
    assert "less.csv, row 2: the episode has no column `action.lift`" in refusal("score", model, tmp_path / "less.csv")
    assert "more.csv, row 2: the episode has the column `observation_z`" in refusal(
        "score", model, tmp_path / "more.csv"
    )
    assert "flights.csv, row 2: the run 'sim1-000' is a numeric episode" in refusal("score", model_path, table)
    message = refusal("score", model, files.successes)
    assert str(files.successes) in message
    assert "is text" in message


def test_what_makes_no_sense_for_episodes_says_so(drone_files, tmp_path):
    model, table = drone_files
    assert "only for text runs" in refusal("score", model, table, "--adapt")
    assert "not for episodes" in refusal("fit", table, "--method", "paper", "-o", tmp_path / "m")


@pytest.mark.parametrize("hidden", [[], ["success", "wrong"]], ids=["graded", "ungraded"])
def test_diagnose_needs_no_model_and_no_outcomes(brief_training, tmp_path, hidden):
    table = pd.read_csv(io.StringIO(as_csv(simulate(30, 4))))
    table.drop(columns=hidden).to_csv(tmp_path / "t.csv", index=False)
    run("diagnose", tmp_path / "t.csv", "-o", tmp_path / "lines.jsonl", "--save-model", tmp_path / "m.oat")
    scores = [row["score"] for row in lines((tmp_path / "lines.jsonl").read_text())]
    assert len(scores) == 34
    assert min(scores[30:]) > sorted(scores[:30])[-4]
    assert oat.load(tmp_path / "m.oat").info()["method"] == "episodes"


def test_the_demo(brief_training, tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    assert "not written by the demo" in refusal("demo", "--numeric", "-o", tmp_path)
    printed = run("demo", "--numeric", "-o", tmp_path / "demo").stdout
    assert "The first run with the simulated fault weak_motor" in printed
    assert sum(row["flagged"] for row in lines((tmp_path / "demo/scores.jsonl").read_text())[-20:]) >= 18
    assert (tmp_path / "demo/report.html").stat().st_size


def test_text_users_do_not_import_the_method_and_scoring_needs_no_torch(drone_files):
    program = f"""
import sys, oat, oat._cli
assert not [name for name in sys.modules if name.startswith(("oat._numeric", "oat._model.episodes", "pyarrow"))]
assert oat.load({str(drone_files[0])!r}).score({str(drone_files[1])!r}, explain=True)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
