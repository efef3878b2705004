"""Fitting, saving, other encoders, adapting and extending."""

import json
import re
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

import oat
from oat._apps.demo import simulate
from tests.engine.altering import forecast_of

pytestmark = pytest.mark.filterwarnings("ignore::oat.OatWarning")
ROOT = Path(__file__).parents[2]


def rows(model, runs):
    return [diagnosis.to_dict() for diagnosis in model.score(runs, explain=True)]


class CountingEncoder:
    """A hashed bag of words."""

    def __init__(self, size=48):
        self.size = size

    def encode(self, texts):
        cells = [[zlib.crc32(word.encode()) % self.size for word in text.split()] for text in texts]
        return [np.bincount(np.array(row, int), minlength=self.size) for row in cells]


@pytest.fixture(scope="module")
def few(simulated):
    return simulated.successes[:15]


@pytest.fixture(scope="module")
def small(few):
    return oat.fit(few)


def test_a_saved_and_reloaded_model_scores_and_explains_the_same(small, simulated, tmp_path):
    small.save(tmp_path / "model.oat")
    assert rows(oat.load(tmp_path / "model.oat"), simulated.failures) == rows(small, simulated.failures)


def test_the_seed_decides_the_model(small, few, simulated):
    assert rows(oat.fit(few), simulated.failures) == rows(small, simulated.failures)
    assert oat.fit(few, seed=1).score(simulated.failures)[0].score != small.score(simulated.failures)[0].score


def test_failures_ids_and_metadata_teach_the_model_nothing(small, few, simulated):
    renamed = [run | {"id": f"x{n}", "success": None, "metadata": {"n": n}} for n, run in enumerate(few)]
    model = oat.fit([*simulated.failures, *renamed], assume_success=True)
    assert [d.score for d in model.score(simulated.failures)] == [d.score for d in small.score(simulated.failures)]


def test_the_cde_predicts_unseen_choices_better_than_a_bigram(model, simulated):
    scorer = model._scorer
    ensemble = scorer.parts.method.learned.ensemble
    training, unseen = (scorer.measure(oat.read(runs)) for runs in (simulated.successes, simulated.unseen))

    def pairs(batch):
        classes = ensemble.classes.of(batch.kind, batch.trace.steps["family"])
        return np.where(batch.trace.steps["position"] == 0, 0, np.roll(classes, 1)), classes

    counts = np.full((len(ensemble.classes),) * 2, 0.1)
    np.add.at(counts, pairs(training.batch), 1)
    bigram = -np.log(counts / counts.sum(axis=1, keepdims=True))[pairs(unseen.batch)].mean()
    by_cde = forecast_of(scorer, unseen).votes[:, 0, 3]
    assert -np.log(by_cde[by_cde > 0]).mean() < 0.8 * bigram


def test_a_users_own_encoder_is_used_and_asked_for_again(few, simulated, tmp_path):
    model, path = oat.fit(few, encoder=CountingEncoder()), tmp_path / "model.oat"
    model.save(path)
    assert rows(oat.load(path, encoder=CountingEncoder()), simulated.failures) == rows(model, simulated.failures)
    with pytest.raises(oat.OatError, match="encoder="):
        oat.load(path).score(simulated.failures)
    with pytest.raises(oat.OatError, match=r"size 7, .* size 48"):
        oat.load(path, encoder=CountingEncoder(7)).score(simulated.failures)


@pytest.mark.parametrize(
    "encode",
    [
        lambda texts: np.full((len(texts), 4), np.nan),
        lambda texts: np.ones((1, 4)),
        lambda texts: np.ones(len(texts)),
        lambda texts: np.ones((len(texts), 0)),
        lambda texts: [[1.0] * len(text) for text in texts],
    ],
    ids=["nan", "one row", "flat", "no columns", "ragged"],
)
def test_an_encoder_that_gives_nonsense_is_refused(few, encode):
    with pytest.raises(oat.OatError, match="encoder"):
        oat.fit(few, encoder=type("Broken", (), {"encode": staticmethod(encode)})())


@pytest.mark.slow
def test_a_sentence_transformers_model_is_used_in_full(few, simulated, tmp_path):
    model = oat.fit(few[:6], encoder="sentence-transformers/all-MiniLM-L6-v2")
    model.save(tmp_path / "model.oat")
    assert re.fullmatch("[0-9a-f]{40}", model.info()["encoder_revision"])
    run = simulated.failures[0]
    # The static table is blind to word order, so only the full model can tell these apart.
    turned = json.loads(json.dumps(run))
    turned["messages"][1]["content"] = " ".join(run["messages"][1]["content"].split()[::-1])
    plain, other = model.score([run, turned])
    assert abs(plain.score - other.score) > 1e-4
    assert oat.load(tmp_path / "model.oat").score([run])[0].score == pytest.approx(plain.score, abs=1e-3)


def test_the_kernels_folder_does_not_shadow_the_package_that_transformers_imports():
    script = "import importlib.util as u; print(u.find_spec('kernels').origin)"
    origin = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip()
    assert not Path(origin).is_relative_to(ROOT / "kernels")
    assert not any((ROOT / folder / "__init__.py").exists() for folder in ("kernels", "embed"))


def foreign(runs):
    """The same runs with every longer word spelled backwards, as if from an agent in another trade."""

    def turned(text):
        return re.sub(r"[a-z]{3,}", lambda word: word.group()[::-1], text)

    converted = oat.read(runs)
    for run in converted:
        run.task, run.task_id = turned(run.task), None
        for step in run.steps:
            step.text, step.reply = turned(step.text), turned(step.reply)
            for call in step.calls:
                call.name, call.result = turned(call.name), turned(call.result)
                call.arguments = json.loads(turned(json.dumps(call.arguments)))
    return converted


def test_adapting_calms_a_foreign_agents_scores_and_can_be_saved(model, simulated, tmp_path):
    runs = foreign(simulated.unseen)
    adapted = model.adapt(runs)
    before, after = model.score(runs), adapted.score(runs)
    assert np.median([d.distance for d in before]) > 1.6
    assert np.median([d.score for d in after]) < 1.5 < np.median([d.score for d in before])
    assert {d.calibrated for d in after} == {False}
    adapted.save(tmp_path / "adapted.oat")
    assert rows(oat.load(tmp_path / "adapted.oat"), runs[:3]) == rows(model.adapt(runs[::-1]), runs)[:3]


def test_too_small_a_batch_is_not_adapted_to(model, simulated):
    with pytest.raises(oat.OatError, match="at least 20 runs"):
        model.adapt(simulated.unseen[:19])


def test_extending_adds_precedent_for_new_tasks_and_leaves_the_original(small, few):
    runs = simulate(120, 42, seed=5, tasks=30)
    known = {run["task_id"] for run in few}
    successes = [run for run in runs[:120] if run["task_id"] not in known]
    added = {run["task_id"] for run in successes}
    wrong = [run for run in runs if run["task_id"] in added and run["metadata"].get("fault") == "wrong_argument"]
    before = rows(small, wrong)
    after = small.extend(successes).score(wrong)
    assert wrong
    assert not any(row["has_precedent"] for row in before)
    assert all(d.has_precedent and d.flagged and d.suspect.index == d.run.error_steps[0] for d in after)
    assert rows(small, wrong) == before
