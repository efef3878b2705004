"""A coding run's files, set against those of its task's successes. No model is fitted."""

import pytest

from oat._checks.files import file_findings
from oat._features.batch import Batch
from oat._precedents.summary import summarise, summarise_work
from tests.checks.runs import do, is_in, run_of

TASK = "Put a Payment with an amount in schema.txt."


def write(content="Payment amount", name="schema.txt", result="ok"):
    return do("bash", result, command=f"cat > /srv/{name} <<EOF\nrecord {content}\nEOF")


GOOD, POOR = write(), write("Payment total")
NOTES, POOR_NOTES = write(name="notes.txt"), write("Payment", "notes.txt")
REMOVE = do("bash", command="rm /srv/backups")
OMITTED = [("omitted_words", 0, "amount")]
CASES = {
    "the same": ([GOOD], [[GOOD]], []),
    "a word of the task left out": ([POOR], [[GOOD]], OMITTED),
    "a word that one success left out too": ([POOR], [[GOOD], [POOR]], []),
    "written again, in full": ([POOR, GOOD], [[GOOD]], []),
    "a write that failed": ([write("Payment", result="Error: read-only")], [[GOOD]], []),
    "a file that one success lacks": ([POOR], [[GOOD], [NOTES]], []),
    "a file that the task does not name": ([POOR_NOTES], [[NOTES]], []),
    "the same, where two successes write it": ([POOR_NOTES], [[NOTES], [NOTES]], OMITTED),
    "a change with no content": ([do("bash", command="rm /srv/schema.txt")], [[GOOD]], []),
    "a file that successes leave alone": ([GOOD, REMOVE], [[GOOD]], [("other_file", 1, "/srv/backups")]),
    "a file that one success changes": ([GOOD, REMOVE], [[GOOD], [GOOD, REMOVE]], []),
    "a new file": ([GOOD, NOTES], [[GOOD]], []),
    "a scratch file": ([GOOD, do("bash", command="rm /tmp/try.txt")], [[GOOD]], []),
}


@pytest.mark.parametrize(("ours", "successes", "expected"), CASES.values(), ids=CASES)
def test_a_run_is_compared_by_its_files(ours, successes, expected):
    batch = Batch([run_of(*steps, task=TASK) for steps in (ours, *successes)], {})
    theirs = [summarise(batch, number + 1) for number in range(len(successes))]
    found = list(file_findings(TASK, summarise_work(batch, 0)[1], theirs))
    assert [(check.name, own.step, own.worded()[1][-1].text) for check, own in found] == expected
    assert all(is_in(batch.runs[0], quote) for _, own in found for quote in own.worded()[1])
