"""A model of episodes that was stored by the first release to have them opens and scores as it did.

The files in `episodes-1` are never rewritten. They are `oat fit` and `oat score` on the demo's simulated drone.
"""

import json
from pathlib import Path

import pytest

import oat

FOLDER = Path(__file__).with_name("episodes-1")


def test_a_stored_model_of_episodes_gives_its_stored_scores():
    stored = [json.loads(line) for line in (FOLDER / "scores.jsonl").read_text().splitlines()]
    found = [diagnosis.to_dict() for diagnosis in oat.load(FOLDER / "model.oat").score(FOLDER / "episodes.csv")]
    assert {row["flagged"] for row in stored} == {True, False}
    for row, expected in zip(found, stored, strict=True):
        assert [row[name] for name in ("id", "model", "flagged", "suspect")] == [
            expected[name] for name in ("id", "model", "flagged", "suspect")
        ]
        for name in "score", "live_score":
            scores = [step[name] for step in expected["steps"]]
            assert [step[name] for step in row["steps"]] == pytest.approx(scores, rel=1e-3, abs=1e-3)
