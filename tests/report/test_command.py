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
from tests.report.scripted import Scripted, run

pytestmark = pytest.mark.filterwarnings("ignore:these runs lie")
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


def test_the_command_writes_the_page_and_the_patterns_the_library_gives(cli, model, model_path, files, tmp_path):
    mixed = tmp_path / "runs.jsonl"
    mixed.write_text(files.failures.read_text() + "{broken\n")
    build_report(model._scorer, oat.read(files.unseen)).save(before := tmp_path / "before.html")
    expected = build_report(model._scorer, oat.read(files.failures), baseline=before).patterns
    (tmp_path / "fine.txt").write_text(expected[0].id)
    options = ["--json", "-", "--baseline", before, "--ignore", tmp_path / "fine.txt", "--title", "Night"]
    done = cli("report", model_path, mixed, "-o", tmp_path / "report.html", *options)
    assert done.returncode == 3, done.stderr
    summary = json.loads(done.stdout)
    found = [(p["id"], p["runs"], p["trend"]) for p in summary["ignored"] + summary["patterns"]]
    assert found == [(p.id, p.runs, p.trend) for p in expected]
    assert summary["flagged"] == sum(diagnosis.flagged for diagnosis in model.score(files.failures))
    assert summary["skipped"] == 1
    assert expected[1].id in done.stderr
    assert "<title>Night</title>" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("option", "message"), [("--baseline", "both an input"), ("--json", "same file"), ("--mask", "regular expression")]
)
def test_a_refusal_leaves_the_earlier_report_alone(cli, model_path, files, tmp_path, option, message):
    (output := tmp_path / "report.html").write_text("earlier")
    done = cli("report", model_path, files.failures, "-o", output, option, "(" if option == "--mask" else output)
    assert done.returncode in (1, 2)
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("report.html", "earlier")]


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


def test_a_model_stores_masked_excerpts_and_scores_the_same(model, leaky):
    successes = [msgspec.structs.replace(run, success=True, task_id=f"new-{run.id}") for run in leaky[:3]]
    masked, bare = (model.extend(successes, mask_secrets=on).score(successes, explain=True) for on in (True, False))
    assert [[step.score for step in d.steps] for d in masked] == [[step.score for step in d.steps] for d in bare]
    assert KEY[3:11] in repr([diagnosis.comparison for diagnosis in bare])
    assert KEY[3:11] not in repr([diagnosis.comparison.success for diagnosis in masked])


def test_a_notebook_shows_the_reasons_and_no_secret(model, leaky):
    shown = diagnosis_html(max(model.score(leaky, explain=True), key=lambda diagnosis: diagnosis.score))
    assert "⚑ flagged" in shown
    assert "<li>" in shown
    assert KEY[3:11] not in shown
    assert "tr0ub4dor" not in shown
    assert "explain=True" in diagnosis_html(model.score(leaky[:1])[0])


def test_a_notebook_shows_only_the_highest_steps_of_a_long_run():
    long = run("long", 5, {900: "loop"})
    long.steps = [Step(number, calls=[Call("look", {"page": number})]) for number in range(1000)]
    shown = diagnosis_html(Scripted(rows=[]).diagnosis(long))
    assert "40 highest of 1000 steps" in shown
    assert "look(page=900)" in shown


def in_process(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_the_command_that_a_page_offers_prints_a_step_of_one_repeated_run_uncut(model_path, tmp_path):
    texts = [f"{name}\n{'Some words. ' * 900}{KEY} the end" for name in ("First", "Second")]
    (runs := tmp_path / "my runs.jsonl").write_bytes(
        b"{broken\n"
        + b"".join(msgspec.json.encode(Run(id="twin", steps=[Step(0, text=text)])) + b"\n" for text in texts)
    )
    options = ["--alpha", 0.2, "--max-steps", 50, "--mask", "private", "--title", "Night"]
    in_process("report", model_path, runs, "-o", tmp_path / "report.html", *options)
    overview = json.loads(re.search(r'id="overview">([^<]*)', (tmp_path / "report.html").read_text())[1])
    _, *offered = shlex.split(overview["command"])
    assert offered == ["explain", str(model_path), str(runs), "--alpha=0.2", "--max-steps=50"]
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
