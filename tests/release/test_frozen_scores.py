"""Models of each format keep their scores, and the frozen runs would show it if any term or cue were lost."""

import gzip
import json
import re

import pytest
from msgspec.structs import asdict, replace

import oat
from oat._features.cues import shipped_cues
from oat._model.fitting import read_cues
from oat._signals import WEIGHTS
from tests.release.wide import ALPHA, FORMAT_2, FORMATS, load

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
    "error_phrases": "error phrase",
    "error_fields": "error field",
    "unknown_outcomes": "unknown outcome",
    "common_words": "common word",
    "path_arguments": "path argument",
}
"""For each list of cues, how the ids of the runs that use it begin."""
WORD_LISTS = "read_verbs", "write_verbs", "shell_tools", "reading_programs"
"""Each of their words has a run with no other word of the list, so they can all be lost at once."""
COVERED_CUES = {(2, "error_phrases"): ["could not"]}
"""By format and list, the cues that no run could miss: `could ?n.t` matches all that `could not` does."""

pytestmark = pytest.mark.filterwarnings("ignore::oat.OatWarning")


def for_each(name, values_of):
    """Run a test on each format, with each of that format's own values."""
    cases = [(wide, value) for wide in FORMATS for value in values_of(wide)]
    return pytest.mark.parametrize(("wide", name), cases, ids=str)


@for_each("name", lambda wide: wide.model_names)
def test_a_frozen_model_gives_its_frozen_scores_even_when_saved_again(wide, name, tmp_path):
    model, runs = wide.model(name), wide.runs_scored_by(name)
    assert len(runs) == len(wide.scores[name])
    assert wide.changed_runs(model, name, runs) == []
    model.save(tmp_path / "again.oat")
    assert wide.changed_runs(load(tmp_path / "again.oat", name), name, wide.runs("terms")) == []


@for_each("name", lambda wide: [name for name in wide.model_names if name.endswith("-adapted")])
def test_a_frozen_model_adapts_as_it_did(wide, name):
    runs = wide.runs("terms")
    assert wide.changed_runs(wide.model(name.removesuffix("-adapted")).adapt(runs), name, runs) == []


def test_a_model_that_is_stored_as_ungraded_stays_uncalibrated():
    marked = FORMAT_2.model("default", lambda parts: parts["calibration"].update(ungraded=True))
    run = FORMAT_2.runs("terms")[:1]
    assert [model.score(run)[0].calibrated for model in (FORMAT_2.model("default"), marked)] == [True, False]


def test_each_term_with_a_weight_is_in_a_frozen_model():
    frozen = {term for wide in FORMATS for term in wide.stored_parts("default")["method"]["weights"]}
    assert [term for term, weight in WEIGHTS.items() if any(weight) and term not in frozen] == []


@for_each("term", lambda wide: wide.stored_parts("default")["method"]["weights"])
def test_losing_a_term_changes_a_frozen_score(wide, term):
    assert wide.notices(wide.without_terms(term), "default", wide.runs_scored_by("default"))


def unnoticed_cues(wide, name, field, cues):
    """Those of a model's cues whose loss changes none of its frozen scores."""
    scorer, prefix = wide.model(name)._scorer, f"{CUE_RUNS[field]}: "
    runs = {run.id.removeprefix(prefix): run for run in wide.runs_scored_by(name) if run.id.startswith(prefix)}

    def without(*lost):
        features = scorer.parts.features
        kept = {field: tuple(cue for cue in getattr(features.cues, field) if cue not in lost)}
        parts = replace(scorer.parts, stated_features=replace(features, cues=replace(features.cues, **kept)))
        return oat.Model(type(scorer)(parts, fingerprint="without a cue"))

    def is_noticed(cue):
        # Most cues have a run whose name they match, which saves scoring the rest.
        likely = [run for text, run in runs.items() if re.search(cue, text, re.IGNORECASE)]
        return any(wide.notices(without(cue), name, some) for some in (likely, list(runs.values())))

    if field in WORD_LISTS:
        changed = wide.changed_runs(without(*cues), name, runs.values())
        return [cue for cue in cues if prefix + cue not in changed]
    return [cue for cue in cues if not is_noticed(cue)]


@for_each("field", lambda wide: [field for field, cues in asdict(shipped_cues(wide.version)).items() if cues])
def test_losing_a_cue_changes_a_frozen_score(wide, field):
    cues = getattr(shipped_cues(wide.version), field)
    assert unnoticed_cues(wide, "default", field, cues) == COVERED_CUES.get((wide.version, field), [])


def test_a_frozen_file_of_cues_opens_and_each_of_its_cues_counts():
    path = FORMAT_2.folder / "own-cues.json"
    read = asdict(shipped_cues(2).with_more(read_cues(path)))
    assert {field: list(cues) for field, cues in read.items()} == FORMAT_2.stored_parts("own-cues")["features"]["cues"]
    for field, cues in json.loads(path.read_text("utf-8")).items():
        assert unnoticed_cues(FORMAT_2, "own-cues", field, cues) == []


@for_each("name", lambda wide: ["patterns.json", "report.html"])
def test_frozen_patterns_open_as_a_baseline(wide, name, tmp_path):
    (tmp_path / "report.html").write_bytes(gzip.decompress((wide.folder / "report.html.gz").read_bytes()))
    baseline = tmp_path / name if name == "report.html" else wide.folder / name
    wide.model("default").report(wide.runs("terms"), alpha=ALPHA, baseline=baseline).save(tmp_path / "now.json")
    then, now = (json.loads(path.read_text()) for path in (wide.folder / "patterns.json", tmp_path / "now.json"))
    # A reworded pattern has a new id, and its old one is then listed as gone.
    carried = [pattern["baseline_runs"] for pattern in now["patterns"] + now["gone"] if pattern["baseline_runs"]]
    assert sorted(carried) == sorted(pattern["runs"] for pattern in then["patterns"])
    assert now["baseline_runs"] == then["runs"]
    assert any(pattern["trend"] == "steady" for pattern in now["patterns"])
