"""Each signal on the simulated fault that it is meant for."""

import pytest

import oat
from oat._apps.demo import FAULTS, simulate


@pytest.fixture(scope="module")
def explained(model, simulated):
    """The runs with one fault, with every step explained."""

    def diagnose(fault, **changes):
        runs = [run | changes for run in simulated.failures if run["metadata"]["fault"] == fault]
        return model._scorer.diagnose(oat.read(runs), explain=True, explain_top=100)

    return diagnose


def signals_at_fault(diagnosis):
    return {evidence.signal for index in diagnosis.run.error_steps for evidence in diagnosis.steps[index].evidence}


def test_simulated_outcomes_follow_from_the_faults():
    runs = simulate(100, 20 * len(FAULTS), seed=3)
    assert runs == simulate(100, 20 * len(FAULTS), seed=3)
    assert {(run["metadata"].get("fault"), run["success"], bool(run.get("error_steps"))) for run in runs} == {
        (None, True, False),
        *((fault, False, True) for fault in FAULTS),
    }


@pytest.mark.parametrize(
    ("fault", "signal"),
    [
        ("invented_id", "grounding"),
        ("ignored_error", "tool_error"),
        ("ignored_error", "content"),
        ("loop", "repetition"),
        ("loop", "ending"),
        ("skipped_write", "choice"),
    ],
)
def test_a_signal_fires_on_its_fault_in_a_new_task(explained, fault, signal):
    diagnoses = explained(fault, task_id="new")
    assert [signal in signals_at_fault(diagnosis) for diagnosis in diagnoses] == [True] * 6


def test_giving_up_with_an_apology_is_noticed(explained):
    apologies = [d for d in explained("early_stop", task_id="new") if "sorry" in d.run.steps[-1].text]
    assert apologies
    assert all("trouble" in signals_at_fault(diagnosis) for diagnosis in apologies)


@pytest.mark.parametrize("fault", ["invented_id", "ignored_error", "loop"])
def test_the_faulty_step_is_found_with_no_precedent(explained, fault):
    diagnoses = explained(fault, task_id="new")
    assert [(d.suspect.index in d.run.error_steps, d.has_precedent) for d in diagnoses] == [(True, False)] * 6


@pytest.mark.parametrize("fault", ["invented_id", "ignored_error", "loop"])
def test_plain_faults_are_flagged_with_no_precedent(explained, fault):
    assert [diagnosis.flagged for diagnosis in explained(fault, task_id="new")] == [True] * 6


@pytest.mark.parametrize("changes", [{}, {"task_id": None}], ids=["by task id", "by the values used"])
def test_precedent_names_a_wrong_argument(explained, changes):
    diagnoses = [diagnosis for diagnosis in explained("wrong_argument", **changes) if diagnosis.has_precedent]
    assert len(diagnoses) >= 4
    for diagnosis in diagnoses:
        suspect = diagnosis.suspect
        argument = list(diagnosis.run.steps[suspect.index].calls[0].arguments)[-1]
        assert [suspect.index] == diagnosis.run.error_steps
        assert suspect.evidence[0].signal == "precedent"
        assert argument in suspect.reasons[0]
        row = next(row for row in diagnosis.comparison.rows if row.index == suspect.index)
        assert [difference.argument for difference in row.differences] == [argument]


def test_precedent_names_a_skipped_write(explained):
    diagnoses = [diagnosis for diagnosis in explained("skipped_write") if diagnosis.has_precedent]
    assert len(diagnoses) >= 4
    for diagnosis in diagnoses:
        write = next(step.calls[0].name for step in diagnosis.comparison.success.steps[::-1] if step.calls)
        assert diagnosis.flagged
        assert any(e.signal == "omission" and write in e.reason for s in diagnosis.steps for e in s.evidence)
