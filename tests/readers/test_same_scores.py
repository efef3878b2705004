"""How a run was written down never changes its scores."""

import msgspec

import oat
from tests.readers.traces import EVERY_FORMAT, save


def scores(diagnosis):
    return diagnosis.score, diagnosis.p_value, [(step.score, step.live_score) for step in diagnosis.steps]


def test_one_conversation_scores_the_same_in_every_format(model):
    by_format = {name: scores(*model.score(document)) for name, (_, document) in EVERY_FORMAT.items()}
    assert by_format == dict.fromkeys(EVERY_FORMAT, by_format["plain"])


def test_converted_runs_score_as_the_originals(model, simulated, tmp_path):
    original = save(tmp_path / "original.jsonl", simulated.failures)
    converted = save(tmp_path / "converted.jsonl", msgspec.json.Encoder().encode_lines(oat.read(original)))
    expected = [scores(diagnosis) for diagnosis in model.score(original)]
    assert [scores(diagnosis) for diagnosis in model.score(converted)] == expected
    assert len({score for score, _, _ in expected}) > 1
