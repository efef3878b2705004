"""What a score may depend on, and what it may not."""

import copy
import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

import oat
from oat._model.live import LiveScorer
from tests.engine.altering import altered, forecast_of

pytestmark = pytest.mark.filterwarnings("ignore::oat.OatWarning")


def figures(diagnoses):
    return [(d.score, d.p_value, [(step.score, step.live_score) for step in d.steps]) for d in diagnoses]


@pytest.fixture(scope="module")
def runs(simulated):
    """Of known tasks, of new ones, and with no task id."""
    rng = random.Random(1)
    return [altered(run, rng) for run in oat.read(simulated.failures[:20] + simulated.unseen[:40])]


def test_a_run_scores_the_same_alone_in_a_batch_and_in_any_order(model, runs):
    together = figures(model.score(runs))
    assert figures(model.score(runs[::-1]))[::-1] == together
    assert figures(model.score([run])[0] for run in runs) == together
    assert figures(model.score(runs * 4))[-len(runs) :] == together


def test_explaining_changes_no_score(model, runs):
    assert figures(model.score(runs, explain=True)) == figures(model.score(runs))


def test_ids_outcomes_labels_and_metadata_change_no_score(model, simulated, runs):
    disguised = [
        replace(run, id=simulated.successes[0]["id"], success=not run.success, error_steps=[0], metadata={"ok": True})
        for run in runs
    ]
    assert figures(model.score(disguised)) == figures(model.score(runs))


def test_live_scores_depend_on_nothing_later(model, runs):
    for run, whole in zip(runs[::2], model.score(runs[::2]), strict=True):
        prefixes = [replace(run, steps=run.steps[:length], error_steps=None) for length in range(1, len(run.steps) + 1)]
        assert [part.steps[-1].live_score for part in model.score(prefixes)] == [s.live_score for s in whole.steps]


def test_a_run_scored_step_by_step_has_its_live_scores_whatever_was_tried_between(model, runs):
    for run, whole in zip(runs[::2], model.score(runs[::2]), strict=True):
        live, scores = LiveScorer(model._scorer, run), []
        for step in run.steps:
            live.after(run.steps[0])
            branch = live.branch()
            branch.commit()
            branch.after(run.steps[-1])
            live.before(step)
            scores.append(live.after(step).score)
            live.commit()
        assert scores == [step.live_score for step in whole.steps], run


def test_every_step_reaches_the_later_forecasts_and_no_earlier_one(model, simulated):
    run = max(oat.read(simulated.unseen), key=lambda run: len(run.steps))
    original = model._scorer.measure([run])
    for index in range(len(run.steps)):
        changed = copy.deepcopy(run)
        changed.steps[index].text = "Penguins migrate across the frozen continent."
        ours, theirs = (
            forecast_of(model._scorer, m).votes[:, 0, 3] for m in (original, model._scorer.measure([changed]))
        )
        assert (ours != theirs).tolist() == [later > index for later in range(len(run.steps))]


def test_alpha_moves_only_the_flags(model, runs):
    strict, loose = model.score(runs, alpha=0.02), model.score(runs, alpha=0.5)
    assert figures(strict) == figures(loose)
    for alpha, diagnoses in ((0.02, strict), (0.5, loose)):
        for diagnosis in diagnoses:
            assert diagnosis.flagged == (diagnosis.p_value <= alpha) == any(step.flagged for step in diagnosis.steps)


def test_threads_may_share_a_model(model_path, runs):
    model, runs = oat.load(model_path), runs[:20]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda _: [d.to_dict() for d in model.score(runs, explain=True)], range(4))
    assert list(results) == [[d.to_dict() for d in model.score(runs, explain=True)]] * 4


def test_another_process_gives_the_same_lines_and_never_imports_torch(model, model_path, files):
    script = (
        "import json, sys, oat, oat._cli; found = oat.load(sys.argv[1]).score(sys.argv[2], explain=True); "
        "heavy = {'torch', 'transformers', 'ray', 'openai'} & {*sys.modules}; "
        "print(json.dumps([[d.to_dict() for d in found], [*heavy]]))"
    )
    other = os.environ | {"PYTHONHASHSEED": "1", "OMP_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script, model_path, files.failures], env=other)
    assert json.loads(printed) == [[d.to_dict() for d in model.score(files.failures, explain=True)], []]
