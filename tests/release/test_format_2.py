"""The frozen scores of format 2 depend on each field and each rule that came with it."""

from functools import reduce

import pytest

from tests.release.wide import FORMAT_2, are_close, scores_in

SCORES = FORMAT_2.scores["default"]

pytestmark = pytest.mark.filterwarnings("ignore::oat.OatWarning")


def ids_in(group):
    found = [run_id for run_id in SCORES if run_id.startswith(f"{group}: ")]
    assert found
    return found


@pytest.mark.parametrize(
    ("name", "path", "blank"),
    [
        ("default", "declared", {}),
        ("default", "features.tools.names", []),
        ("default", "features.tools.defaults", {}),
        ("default", "features.tools.required", []),
        ("default", "method.known_weights", None),
        ("default", "library.work_words", None),
        ("default", "calibration.single", None),
        ("default-extended", "method.allowances", {}),
        ("default-extended", "calibration.is_new_task", None),
        ("default-adapted", "offsets", None),
        ("own-cues", "declared.stamp", -1),
        ("own-cues", "declared.send_receipt", 1),
        ("own-cues", "declared.bash reindex", 0.3),
        ("taught", "method.lessons.facts.trust", [0, 0]),
        ("taught", "method.lessons.words.trust", [0, 0]),
        ("taught", "method.lessons.biases", [0, 0]),
        ("taught", "method.lessons.task_folds", {}),
        ("taught", "method.lessons.row_folds", {}),
        ("taught-extended", "method.allowances", {}),
        ("taught-extended", "method.lessons", None),
        ("paper-adapted", "offsets", None),
    ],
)
def test_losing_a_stored_field_changes_a_frozen_score(name, path, blank):
    def lose(parts):
        *outer, field = path.split(".")
        holder = reduce(dict.get, outer, parts)
        assert field in holder
        holder[field] = blank

    assert FORMAT_2.notices(FORMAT_2.model(name, lose), name, FORMAT_2.runs_scored_by(name))


def test_a_frozen_model_searches_approximately():
    assert FORMAT_2.model("approximate").info()["search"] == "approximate"


@pytest.mark.parametrize(("group", "is_same"), [("same", True), ("other", False)])
def test_a_call_that_is_written_another_way_has_the_same_frozen_scores_and_another_call_has_not(group, is_same):
    plain = scores_in(SCORES["plain: room"])
    assert [run_id for run_id in ids_in(group) if are_close(scores_in(SCORES[run_id]), plain) != is_same] == []


def test_only_a_try_that_a_later_one_supersedes_has_the_frozen_score_of_no_evidence():
    forgiven, counted = (
        {SCORES[run_id]["steps"][1] for run_id in ids_in(group)} for group in ("superseded", "not superseded")
    )
    assert len(forgiven) == 1
    assert not forgiven & counted


def test_losing_track_of_files_changes_the_frozen_scores_of_just_the_runs_that_damage_one():
    model = FORMAT_2.without_terms("precedent.untouched", "work.file", "work.asked")
    runs = [run for run in FORMAT_2.runs("rules") if run.id in ids_in("damaged file") + ids_in("sound file")]
    assert FORMAT_2.changed_runs(model, "default", runs) == ids_in("damaged file")
