"""Real files of each format, and the public data sets as their publishers lay them out."""

import csv
import re
from collections import Counter

import pytest

from tests.readers.traces import found

# A run with no step cannot be scored, so it is skipped with that reason.
STEPLESS = {"samples/mini_swe_agent/no_steps_timeout.traj.json", "samples/inspect/tool_errors.json"}
CATALOGUE = "samples/codex/record_catalogue_2026_08.jsonl"


def stated_outcomes(row):
    """The outcomes in a cell such as "first=reward=1.0; all: reward=1.0 x8, reward=0.0 x2"."""
    cell = "" if "not " in row["outcome"] else row["outcome"].rpartition("all:")[2]
    counts = Counter()
    for value, times in re.findall(r"(?<!type)=(\S+?)(?: x(\d+))?(?:,| |$)", cell):
        counts[value in ("1.0", "True", "C")] += int(times or 1)
    return counts or Counter({None: int(row["runs"])})


def test_samples(shared):
    with (shared / "formats" / "expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    for row in rows:
        runs, errors, tally = found(shared / "formats" / row["path"])
        if row["path"] in STEPLESS or row["runs"] == "0":
            assert (runs, len(errors)) == ([], 1), row["path"]
        elif row["path"] == CATALOGUE:
            assert runs
            assert not errors
        else:
            tools = [call.name for step in runs[0].steps for call in step.calls][:8]
            expected = (int(row["runs"]), int(row["tool_calls"]), row["first_run_tools"], stated_outcomes(row), [])
            assert (len(runs), tally.calls, ",".join(tools), tally.outcomes, errors) == expected, row["path"]
            assert found(runs)[0] == runs, row["path"]


@pytest.mark.parametrize(("folder", "calls"), [("atif/summarization", 7), ("claude_code/subagent", 2)])
def test_folder_that_holds_one_run(shared, folder, calls):
    _, errors, tally = found(shared / "formats" / "samples" / folder)
    assert (tally.runs, tally.calls, errors) == (1, calls, [])


@pytest.mark.parametrize(
    ("path", "labels", "successes", "failures", "labelled"),
    [
        ("retail/tau_dataset_full.json", None, 73, 27, 0),
        ("retail/tau_dataset_failed.json", "retail/tau_ground_truth.json", 0, 29, 29),
        ("airline", None, 84, 116, 0),
        ("hotpot", None, 163, 87, 87),
        ("whowhen", None, 0, 184, 184),
        ("terminal", None, 288, 81, 0),
    ],
)
def test_data_sets(shared, path, labels, successes, failures, labelled):
    runs, errors, tally = found(shared / "data" / path, labels=labels and shared / "data" / labels)
    assert (tally.outcomes[True], tally.outcomes[False], tally.outcomes[None], errors) == (successes, failures, 0, [])
    assert sum(bool(run.error_steps) for run in runs) == labelled
    assert all(run.task and run.task_id for run in runs)
    assert not tally.repeated_ids()
