"""What a release kept on disk still opens, and no output has lost a field that a program may read."""

import gzip
import json
import shutil
from contextlib import closing

import pytest

import oat
from oat._apps.prefilter.journal import Journal
from tests.release.outputs import (
    ALPHA,
    EPISODES,
    MODEL,
    RUNS,
    STORED,
    checked_steps,
    lines_of,
    output_fields,
    printed,
)
from tests.release.serving import events_for, server_fields, server_in
from tests.release.test_compatibility import assert_keeps
from tests.release.wide import FORMAT_2
from tests.serve.conftest import no_outside_settings  # noqa: F401
from tests.serve.stand_ins import Receiver, listening
from tests.serve.traffic import eventually, verdict

pytestmark = pytest.mark.filterwarnings("ignore::oat.OatWarning")


def frozen_lines(name):
    return lines_of((STORED / name).read_text())


def lost_from(name, fields):
    return sorted(set((STORED / name).read_text().splitlines()).difference(fields))


def unpack(name, folder):
    folder.mkdir(parents=True)
    (folder / name).write_bytes(gzip.decompress((STORED / f"{name}.gz").read_bytes()))


def test_no_output_has_lost_a_field_or_changed_its_type(tmp_path):
    assert lost_from("fields.txt", output_fields(tmp_path)) == []


def test_the_monitor_gives_its_frozen_scores_before_each_call():
    assert_keeps(frozen_lines("checks.jsonl"), list(checked_steps(oat.load(MODEL))))


def test_frozen_spans_score_as_they_did():
    scores = printed("score", MODEL, STORED / "spans.json.gz", "--explain", *ALPHA)
    assert_keeps(frozen_lines("spans.scores.jsonl"), lines_of(scores))


def test_converted_episodes_hold_the_numbers_of_their_table():
    originals = {run.id: run for run in oat.read(EPISODES / "episodes.csv")}
    converted = list(oat.read(STORED / "episodes.jsonl"))
    assert [run.success for run in converted] == [True, False]
    model = oat.load(EPISODES / "model.oat")
    for run in converted:
        original = originals[run.id]
        assert (run.series.packed_values, run.error_steps) == (original.series.packed_values, original.error_steps)
        assert model.score([run])[0].steps == model.score([original])[0].steps


def test_a_server_finishes_what_a_frozen_store_holds(tmp_path):
    unpack("store.sqlite", tmp_path / "store")
    scores = frozen_lines("spans.scores.jsonl")
    expected = sorted(
        place for line in scores for place in [("oat", line["trace_id"]), ("oat_suspect", line["suspect"]["span_id"])]
    )
    with listening(Receiver()) as receiver, server_in(tmp_path, receiver) as client:
        client.export(frozen_lines("late-root.json"))
        assert_keeps([verdict(line) for line in scores], [verdict(line) for line in client.results(len(scores))])
        eventually(lambda: client.metric("oat_annotations_total") >= len(expected))
        assert sorted(annotation[:2] for annotation in receiver.held()) == expected
        assert lost_from("server-fields.txt", server_fields(client)) == []


def test_annotations_keep_their_fields_and_their_ids():
    assert_keeps(frozen_lines("events.jsonl"), events_for(STORED / "spans.scores.jsonl"))


def test_an_event_in_a_frozen_list_is_not_sent_again(tmp_path):
    unpack("sent-events.sqlite", tmp_path / "state" / "oat")
    assert events_for(STORED / "spans.scores.jsonl") == []


def test_a_frozen_journal_of_a_judge_gives_back_every_reply():
    _, *entries = frozen_lines("verdicts.jsonl.journal")
    with closing(Journal(STORED / "verdicts.jsonl.journal", read_only=True)) as journal:
        assert journal.replies == {entry["key"]: (entry["reply"], entry["ending"]) for entry in entries} != {}


def test_a_frozen_stopped_job_is_known_for_one_and_is_not_resumed_on_other_input(tmp_path):
    """Only the release that began a job resumes it, so a later one need not read its results."""
    shutil.copy(STORED / "scores.jsonl.partial", tmp_path)
    job = "score", MODEL, shutil.copy(RUNS, tmp_path), "-o", tmp_path / "scores.jsonl"
    with pytest.raises(oat.OatError, match=r"cannot resume from .*the input changed"):
        printed(*job, "--resume")
    assert (tmp_path / "scores.jsonl.partial").read_bytes() == (STORED / "scores.jsonl.partial").read_bytes()
    printed(*job)
    assert len(lines_of((tmp_path / "scores.jsonl").read_text())) == len(lines_of(RUNS.read_text()))


def test_a_frozen_list_of_patterns_to_ignore_still_sets_them_aside(tmp_path):
    report = FORMAT_2.model("default").report(FORMAT_2.runs("terms"), alpha=ALPHA[1], ignore=STORED / "ignore.txt")
    report.save(tmp_path / "now.json")
    now, listed = json.loads((tmp_path / "now.json").read_text()), (STORED / "ignore.txt").read_text()
    # A reworded pattern has a new id, so not all of them need be found.
    assert now["ignored"]
    assert [pattern["id"] for pattern in now["patterns"] if pattern["id"] in listed] == []
