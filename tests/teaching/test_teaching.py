"""Learning from failures, from verdicts, and from flagged runs that were fine."""

import copy
import json

import numpy as np
import pytest

import oat
from oat._data.runs import Grade
from oat._model.fitting import FitOptions
from oat._model.fitting.holding import as_typical, gathered
from oat._model.source import Source
from oat._ranking.outcome_regression import BY_A_JUDGE, CERTAIN, Examples, regression
from tests.teaching.bookings import booking

pytestmark = pytest.mark.filterwarnings("ignore::oat.OatWarning")
FARES = ["flex", "plus", "basic", "flex", "plus", "business", "flex", "plus", "business", "first", "first", "flex"]
SUCCESSES = [booking(number, FARES[number % len(FARES)], True) for number in range(60)]
FAILURES = [booking(number, "basic", None) for number in range(100, 130)]
SECRET = "sk-" + "a1B2c3D4" * 5


def verdicts(runs, failed, reason=""):
    return {run["id"]: {"failed": failed, "reason": reason, "judge": "small", "p_value": 0.1} for run in runs}


@pytest.fixture(scope="module")
def taught():
    labels = verdicts(FAILURES, True, f"Basic has no bag. Key: {SECRET}")
    return oat.fit(oat.read(SUCCESSES + FAILURES, labels=labels), with_failures=True)


def test_a_run_like_earlier_failures_is_flagged_and_says_which_and_why(taught, tmp_path):
    taught.save(tmp_path / "taught.oat")
    runs = [booking(200 + number, fare, None) for number, fare in enumerate(["basic", "first", "flex", "plus"])]
    basic, *others = oat.load(tmp_path / "taught.oat").score(runs, explain=True)
    assert basic.flagged
    assert basic.score > max(other.score for other in others)
    assert basic.score == taught.score(runs[:1])[0].score
    [reason] = [evidence.reason for evidence in basic.suspect.evidence if evidence.signal == "similar_failures"]
    named = [run["id"] for run in FAILURES if run["id"] in reason]
    assert f"Like {len(named)} earlier failures" in reason
    assert "The judge said" in reason
    assert "Basic has no bag" in reason
    assert SECRET not in reason
    assert "no bag" not in taught.gate(limit=1).select(runs).picks[0].packet
    assert taught.info()["outcomes"] == {
        "file": {"successes": 60, "failures": 0},
        "judge": {"successes": 0, "failures": 30},
    }


def test_alpha_holds_also_on_tasks_that_had_only_failed(taught):
    good = [booking(100 + number, FARES[number % len(FARES)], True) for number in range(120)]
    assert 0.05 <= np.mean([diagnosis.p_value <= 0.2 for diagnosis in taught.score(good)]) <= 0.3


def test_a_fault_that_no_graded_run_had_is_still_flagged(taught):
    run = booking(300, "flex", None)
    run["messages"][2]["content"] = "Error: the flight is full."
    assert taught.score([run])[0].flagged


def test_failures_count_only_with_labels_and_wait_until_there_are_five():
    model, failures = oat.fit(SUCCESSES[:10]), [run | {"success": False} for run in FAILURES]
    with pytest.raises(oat.OatError, match="successful run"):
        model.extend(failures[:2])
    with pytest.warns(oat.OatWarning, match="at least 5, and the model has 2"):
        waiting = model.extend(oat.read(FAILURES[:3], labels={"r100": False, "r101": False}))
    assert waiting.info()["outcomes"]["none"] == {"typical": 0, "other": 1}
    assert waiting.score(FAILURES[9:10])[0].score == model.score(FAILURES[9:10])[0].score
    assert waiting.extend(failures[2:5])._scorer.parts.method.outcome_model


def test_the_papers_method_takes_no_failures():
    with pytest.raises(oat.OatError, match="successes alone"):
        oat.fit(SUCCESSES, with_failures=True, method="paper")


def test_each_run_is_held_once_with_the_latest_outcome_from_the_surest_origin(tmp_path):
    runs = [run | {"error_steps": [1]} for run in FAILURES[:5]]

    def held(source, **read):
        found = gathered(source, oat.read(runs, **read), FitOptions()).source
        outcomes = {run.id: run.success for own in (found.successes, found.failures, found.unknown) for run in own}
        assert len(found.successes) + len(found.failures) + len(found.unknown) == len(outcomes)
        assert not any(run.error_steps for run in found.failures)
        return found, [outcomes[run["id"]] for run in runs]

    first = [*oat.read(SUCCESSES[:2]), *map(as_typical, oat.read(runs[:1]))]
    source = gathered(Source(), first, FitOptions()).source
    (marks := tmp_path / "marks.csv").write_text("id,outcome,error_steps,note\nr101,pass,,Fine.\nr102,fail,,No bag.\n")
    source, outcomes = held(source, labels=[verdicts(runs[:4], True), marks])
    assert outcomes[:4] == [False, True, False, False]
    assert [run.grade for run in source.failures if run.id == "r102"] == [Grade("person", "No bag.")]
    source, outcomes = held(source, labels=verdicts(runs[2:4], False) | verdicts(runs[1:2], True))
    assert outcomes[:4] == [False, True, False, True]
    source, outcomes = held(source, labels=verdicts(runs[3:4], True))
    assert outcomes[:4] == [False, True, False, False]


def test_the_threshold_holds_on_traffic_although_the_judge_saw_mostly_suspects_and_erred():
    random = np.random.default_rng(0)
    failed = random.random(1_500) < 0.25
    scores = random.normal(size=len(failed)) + 1.2 * failed
    is_judged = (scores > np.quantile(scores, 0.88)) | (random.random(len(failed)) < 0.08)
    said = np.where(failed ^ (random.random(len(failed)) < 0.05), 1, -1) * is_judged
    runs, chosen = np.arange(len(failed)), np.flatnonzero(is_judged)

    def false_alarms(verdicts, calibrating):
        nothing = np.zeros((len(runs), len(chosen)), np.float32)
        examples = Examples(verdicts, np.ones(len(runs)), runs >= 0, runs, chosen, nothing)
        covariates = np.column_stack([np.ones(len(runs)), scores, nothing[:, :2]])
        fitted = regression(examples, covariates, nothing[:, :1], runs, calibrating)
        return np.mean(fitted.scale.p_values(covariates[~failed] @ fitted.slopes) <= 0.1)

    assert false_alarms(BY_A_JUDGE * said, runs >= 0) == pytest.approx(0.1, abs=0.025)
    assert false_alarms(CERTAIN * said, is_judged) < 0.05


def with_survey(run, result="Queued."):
    run, call = copy.deepcopy(run), {"name": "send_survey", "arguments": json.dumps({"channel": "email"})}
    last = max(place for place, message in enumerate(run["messages"]) if message["role"] == "tool") + 1
    run["messages"][last:last] = [
        {"role": "assistant", "tool_calls": [{"id": "survey", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "survey", "content": result},
    ]
    return run | {"id": f"{run['id']}-survey"}


def flags(model, runs):
    return [diagnosis.flagged for diagnosis in model.score(runs)]


def test_runs_marked_as_fine_clear_themselves_and_their_rare_tool_and_nothing_else(model, simulated):
    fine, *alike = map(with_survey, list({run["task_id"]: run for run in simulated.unseen}.values())[:16])
    failures = [run for run in simulated.failures if any(message["role"] == "tool" for message in run["messages"])]
    caught = [run for run, flagged in zip(failures, flags(model, failures), strict=True) if flagged]
    marked, others = [fine, *(run | {"success": True} for run in caught[:5])], caught[5:]
    assert sum(flags(model, alike)) >= 13
    extended = model.extend(marked)
    assert not any(flags(extended, marked))
    assert sum(flags(extended, alike)) <= 5
    assert sum(flags(extended, list(map(with_survey, others)))) >= 0.75 * len(others)
    [refused] = extended.score([with_survey(simulated.unseen[-1], "Error: no address.")], explain=True)
    assert any(evidence.tool == "send_survey" for step in refused.steps for evidence in step.evidence or ())
