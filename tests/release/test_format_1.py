"""Models of format 1 keep their scores, and the frozen runs would show it if any term or cue were lost."""

import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import asdict, replace

import oat
from oat._features.cues import shipped_cues
from oat._features.settings import FeatureSettings
from oat._model.scorer import Scorer
from tests.release.forging import opened, sealed

FOLDER = Path(__file__).parent / "version-1" / "wide"
ALPHA = 0.25
TOLERANCE = 1e-4
"""Room for another processor's rounding."""
DEFAULT_MODEL = (FOLDER / "default.oat").read_bytes()
TERMS = list(opened(DEFAULT_MODEL)[0]["parts"]["method"]["weights"])
CUE_RUNS = {
    "read_verbs": "read",
    "write_verbs": "write",
    "shell_tools": "shell",
    "command_arguments": "command argument",
    "reading_programs": "reading program",
    "writing_programs": "change",
    "error_openings": "error",
    "crashes": "error",
    "setbacks": "setback",
    "setback_hints": "setback",
    "objections": "objection",
    "bad_news": "bad news",
}
"""For each list of cues, how the ids of the runs that use it begin."""

pytestmark = pytest.mark.filterwarnings("ignore::oat.OatWarning")


@cache
def frozen_runs(*names):
    return {run.id: run for run in oat.read([FOLDER / f"{name}.jsonl" for name in names])}


@cache
def frozen_scores(model_name):
    rows = map(json.loads, (FOLDER / f"{model_name}.scores.jsonl").read_text().splitlines())
    return {row["id"]: row for row in rows}


def changed_runs(model, model_name, runs):
    """The ids of the runs whose results are not the frozen ones."""
    changed = []
    for diagnosis in model.score(list(runs), alpha=ALPHA):
        row, steps = frozen_scores(model_name)[diagnosis.id], diagnosis.steps
        now = [diagnosis.flagged, diagnosis.has_precedent, diagnosis.p_value, diagnosis.score]
        now += [step.score for step in steps] + [step.live_score for step in steps]
        then = [row["flagged"], row["has_precedent"], row["p_value"], row["score"], *row["steps"], *row["live"]]
        if not np.allclose(now, then, rtol=TOLERANCE, atol=TOLERANCE):
            changed.append(diagnosis.id)
    return changed


@pytest.mark.parametrize("variant", ["", "-extended", "-adapted"])
@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_frozen_model_gives_its_frozen_scores_even_when_saved_again(method, variant, tmp_path):
    name = method + variant
    runs = [frozen_runs("terms", "cues")[run_id] for run_id in frozen_scores(name)]
    model = oat.load(FOLDER / f"{name}.oat")
    assert changed_runs(model, name, runs) == []
    model.save(tmp_path / "again.oat")
    assert changed_runs(oat.load(tmp_path / "again.oat"), name, runs) == []


@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_frozen_model_adapts_as_it_did(method):
    runs = list(frozen_runs("terms").values())
    assert changed_runs(oat.load(FOLDER / f"{method}.oat").adapt(runs), f"{method}-adapted", runs) == []


@pytest.mark.parametrize("term", TERMS)
def test_losing_a_term_changes_a_frozen_score(term, tmp_path):
    header, tensors = opened(DEFAULT_MODEL)
    header["parts"]["method"]["weights"][term] = [0, 0]
    (tmp_path / "model.oat").write_bytes(sealed(header, tensors))
    assert changed_runs(oat.load(tmp_path / "model.oat"), "default", frozen_runs("terms").values())


@pytest.mark.parametrize("field", [field for field, cues in asdict(shipped_cues(1)).items() if cues])
def test_losing_a_cue_changes_a_frozen_score(field):
    scorer, cues = oat.load(FOLDER / "default.oat")._scorer, shipped_cues(1)
    runs = {
        run.id.partition(": ")[2]: run
        for run in frozen_runs("cues").values()
        if run.id.startswith(f"{CUE_RUNS[field]}:")
    }
    unnoticed = []
    for cue in getattr(cues, field):
        others = tuple(other for other in getattr(cues, field) if other != cue)
        parts = replace(scorer.parts, stated_features=FeatureSettings(1, replace(cues, **{field: others})))
        model = oat.Model(Scorer(parts, fingerprint="without a cue"))
        # Most cues have a run of their name, which saves scoring the rest.
        if not (cue in runs and changed_runs(model, "default", [runs[cue]])) and not changed_runs(
            model, "default", runs.values()
        ):
            unnoticed.append(cue)
    assert unnoticed == []


@pytest.mark.parametrize("name", ["patterns.json", "report.html"])
def test_frozen_patterns_open_as_a_baseline(name, tmp_path):
    (tmp_path / "report.html").write_bytes(gzip.decompress((FOLDER / "report.html.gz").read_bytes()))
    baseline = tmp_path / name if name == "report.html" else FOLDER / name
    model, runs = oat.load(FOLDER / "default.oat"), list(frozen_runs("terms").values())
    model.report(runs, alpha=ALPHA, baseline=baseline).save(tmp_path / "now.json")
    then, now = (json.loads(path.read_text()) for path in (FOLDER / "patterns.json", tmp_path / "now.json"))
    # A reworded pattern has a new id, and its old one is then listed as gone.
    carried = [pattern["baseline_runs"] for pattern in now["patterns"] + now["gone"] if pattern["baseline_runs"]]
    assert sorted(carried) == sorted(pattern["runs"] for pattern in then["patterns"])
    assert now["baseline_runs"] == then["runs"]
    assert any(pattern["trend"] == "steady" for pattern in now["patterns"])
