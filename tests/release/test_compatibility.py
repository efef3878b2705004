"""Released files keep opening, and released names keep working."""

import json
from pathlib import Path

import pytest

from tests.release.freeze import ALPHA, FROZEN, SURFACE, surface

VERSIONS = sorted(Path(__file__).parent.glob("version-*"))


def test_the_public_names_signatures_and_flags_are_the_recorded_ones():
    recorded, current = set(SURFACE.read_text().splitlines()), set(surface())
    assert sorted(recorded - current) == [], "these were released, and must keep working"
    assert sorted(current - recorded) == [], "record additions with `python -m tests.release.freeze`"


def assert_keeps(old, new, place="row"):
    """New fields may appear, and reasons may be reworded."""
    if isinstance(old, dict):
        for key in old:
            assert_keeps(old[key], new[key], key)
    elif place == "reasons":
        assert new
    elif isinstance(old, list):
        for before, after in zip(old, new, strict=True):
            assert_keeps(before, after, place)
    else:
        assert new == (pytest.approx(old, abs=2e-3) if isinstance(old, float) else old), place


def decoded(text):
    return [json.loads(line) for line in text.splitlines()]


def test_the_current_format_has_a_sample():
    assert FROZEN in VERSIONS


@pytest.mark.parametrize("runs", ["runs.jsonl", "converted.jsonl"])
@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_released_model_gives_the_scores_it_gave(cli, folder, runs):
    done = cli("score", folder / "model.oat", folder / runs, "--explain", "--alpha", ALPHA)
    assert done.returncode == 0, done.stderr
    assert_keeps(decoded((folder / "scores.jsonl").read_text()), decoded(done.stdout))


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_plain_input_converts_as_it_did(cli, folder):
    assert_keeps(
        decoded((folder / "converted.jsonl").read_text()), decoded(cli("convert", folder / "runs.jsonl").stdout)
    )
