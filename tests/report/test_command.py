"""`oat report` and the notebook display, with a fitted model."""

import copy
import json
import re
import shlex

import msgspec
import pytest
from typer.testing import CliRunner

import oat
from oat._apps.report import build_report, diagnosis_html
from oat._cli import app
from oat._data.runs import Call, Run, Step
from tests.report.scripted import Scripted, batch, report, run

pytestmark = pytest.mark.filterwarnings("ignore::oat.OatWarning")
KEY = "sk-" + "Zq8vT3mWx1Lr6Yb0Hn4Kd7Fs2Gc9Jp5U"


@pytest.fixture(scope="module")
def leaky(simulated):
    """Failures whose every call carries secrets that no success used, so that reasons and differences quote them."""
    runs = copy.deepcopy(simulated.failures)
    for message in (message for failure in runs for message in failure["messages"]):
        for call in message.get("tool_calls") or ():
            arguments = dict.fromkeys(json.loads(call["function"]["arguments"]), KEY * 3)
            call["function"]["arguments"] = json.dumps(arguments | {"password": "tr0ub4dor", "staff": "EMP-4821"})
    return oat.read(runs)


def in_process(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_a_run_late_in_a_large_batch_is_shown_as_an_early_one_is(model, simulated, monkeypatch):
    def details():
        return re.findall(rb'id="run-\d+">[^<]*', model.report(simulated.failures[:8])._html)

    early = details()
    monkeypatch.setattr("oat._apps.report.building.DETAIL_RUNS", 2)
    assert details() == early
    assert sum(b'"sameTask":true' in detail for detail in early) > 2


def test_the_command_writes_the_page_and_the_patterns_the_library_gives(model, model_path, files, tmp_path):
    mixed = tmp_path / "runs.jsonl"
    mixed.write_text(files.failures.read_text() + "{broken\n")
    build_report(model._scorer, oat.read(files.unseen), detail_runs=0).save(before := tmp_path / "before.html")
    expected = build_report(model._scorer, oat.read(files.failures), baseline=before, detail_runs=0).patterns
    options = ["--json", "-", "--baseline", before, "--title", "Night"]
    done = in_process("report", model_path, mixed, "-o", tmp_path / "report.html", *options)
    assert done.exit_code == 3, done.output
    summary = json.loads(done.stdout)
    assert summary["patterns"] == json.loads(msgspec.json.encode(expected))
    assert (summary["failures"], summary["skipped"]) == (sum(pattern.failures for pattern in expected), 1)
    assert expected[0].id in done.stderr
    assert "<title>Night</title>" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--baseline report.html", "both an input"),
        ("--json report.html", "same file"),
        ("--mask (", "regular expression"),
        ("--json traces.json", "left as it is"),
        ("--outcome no_such_field", "no_such_field"),
        ("--task-id no_such_field", "no_such_field"),
    ],
)
def test_a_refusal_leaves_every_file_alone(model_path, files, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    report(batch(loop=1)).save("report.html")
    (tmp_path / "traces.json").write_text('[{"messages": []}]')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = in_process("report", model_path, files.few_successes, "-o", "report.html", *options.split())
    assert done.exit_code
    assert message in f"{done.exception} {done.stderr}"
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_saving_replaces_nothing_but_a_report(tmp_path):
    (mine := tmp_path / "index.html").write_text("<!doctype html><p>My own page")
    with pytest.raises(oat.OatError, match="left as it is"):
        report(batch(loop=1)).save(mine)
    assert mine.read_text().endswith("own page")


def test_secrets_are_masked_and_no_score_moves(model, leaky, tmp_path):
    masked = build_report(model._scorer, leaky, masks=[r"EMP-\d+"])
    bare = build_report(model._scorer, leaky, mask_secrets=False)
    pieces = [KEY[3:11].lower(), KEY[-8:].lower(), "tr0ub4dor", "emp-4821"]
    for made, name, found in [(masked, "a.html", []), (masked, "a.json", []), (bare, "b.html", pieces)]:
        made.save(tmp_path / name)
        assert [piece for piece in pieces if piece in (tmp_path / name).read_text().lower()] == found

    def scores(made):
        return [(p.id, p.run_ids, [example.score for example in p.examples]) for p in made.patterns]

    assert scores(masked) == scores(bare) != []


def test_a_notebook_shows_the_reasons_and_no_secret(model, leaky):
    shown = diagnosis_html(max(model.score(leaky, explain=True), key=lambda diagnosis: diagnosis.score))
    assert "⚑ flagged" in shown
    assert "<li>" in shown
    assert KEY[3:11] not in shown
    assert "tr0ub4dor" not in shown
    assert "explain=True" in diagnosis_html(model.score(leaky[:1])[0])


def test_a_notebook_hides_what_the_model_was_told_to():
    diagnosis = Scripted().diagnosis(run("EMP-4821", 5, {1: "loop"}))
    assert "EMP-4821" in diagnosis_html(diagnosis)
    assert "EMP-4821" not in diagnosis_html(msgspec.structs.replace(diagnosis, masks=[r"EMP-\d+"]))


def test_a_notebook_shows_only_the_highest_steps_of_a_long_run():
    long = run("long", 5, {900: "loop"})
    long.steps = [Step(number, calls=[Call("look", {"page": number})]) for number in range(1000)]
    shown = diagnosis_html(Scripted(rows=[]).diagnosis(long))
    assert "40 highest of 1000 steps" in shown
    assert "look(page=900)" in shown


def test_the_command_that_a_page_offers_prints_a_step_of_one_repeated_run_uncut(model_path, tmp_path):
    texts = [f"{name}\n{'Some words. ' * 900}{KEY} the end" for name in ("First", "Second")]
    (runs := tmp_path / "my runs.jsonl").write_bytes(
        b"{broken\n"
        + b"".join(msgspec.json.encode(Run(id="twin", steps=[Step(0, text=text)])) + b"\n" for text in texts)
    )
    options = ["--alpha", 0.2, "--max-steps", 50, "--mask", "private", "--title", "Night"]
    in_process("report", model_path, runs, "-o", tmp_path / "report.html", *options)
    overview = json.loads(re.search(r'id="overview">([^<]*)', (tmp_path / "report.html").read_text())[1])
    _, *offered = shlex.split(overview["commands"]["explain"])
    assert offered == ["explain", str(model_path), str(runs), "--max-steps=50", "--alpha=0.2"]
    marked = [str(runs), "--max-steps=50", "--labels", "oat-marks.csv"]
    assert shlex.split(overview["commands"]["fit"])[2:-2] == [*marked, "--extend", str(model_path)]
    for name in ("#2", "twin (2)"):
        printed = " ".join(in_process(*offered, f"--run={name}", "--step", 0).stdout.split())
        assert " ".join(texts[1].replace(KEY, "[masked]").split()) in printed
        assert "First" not in printed
    assert "has no step 1" in str(in_process(*offered, "--run=#2", "--step", 1).exception)
    assert in_process(*offered, "--step", 0).exit_code == 2


def test_an_adapted_report_says_so_and_points_at_no_step_of_the_other_agent(model, simulated, tmp_path):
    runs = [msgspec.structs.replace(run, task_id="new") for run in oat.read(simulated.failures[:3])]
    model.adapt(simulated.unseen).report(runs).save(tmp_path / "report.html")
    blocks = dict(re.findall(r'json" id="([^"]+)">([^<]*)', (tmp_path / "report.html").read_text()))
    assert "was adapted to this agent" in json.loads(blocks["overview"])["caveats"][0]
    assert not any("precedents" in step for step in json.loads(blocks["run-0"])["steps"])
