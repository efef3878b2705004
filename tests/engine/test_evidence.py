"""Small runs that each hold one piece of evidence, and twins that lack it."""

import pytest

import oat
from oat import Call, Run, Step
from oat._features.kinds import NO_CUE, kind_of_call, read_only_hints
from oat._features.settings import FeatureSettings
from oat._precedents.summary import conclusion

CUES = FeatureSettings.shipped().cues
CHANGE = Call("change_pickup_point", {"order_id": "W100200", "pickup_point": "P300"}, '{"status": "pending"}')
REFUSED = Call("cancel_order", {"order_id": "W100200"}, "Error: a changed order cannot be cancelled")


@pytest.fixture
def reasons(model):
    """Every step's reasons, as one text a step."""

    def of(*steps):
        run = Run(id="r", task_id="new", task="Move order W100200 to P300, or W999 to P301.", steps=list(steps))
        [diagnosis] = model._scorer.diagnose([run], alpha=0.99, explain=True, explain_top=100)
        return [" ".join(step.reasons) for step in diagnosis.steps]

    return of


def test_a_write_is_blamed_for_a_later_refusal_on_the_same_thing(reasons):
    assert "“W100200” was refused at step 1" in reasons(Step(0, calls=[CHANGE]), Step(1, calls=[REFUSED]))[0]
    other = Call("cancel_order", {"order_id": "W999"}, REFUSED.result)
    assert "refused" not in reasons(Step(0, calls=[CHANGE]), Step(1, calls=[other]))[0]


@pytest.mark.parametrize(("said", "ignored"), [("It is cancelled.", True), ("That did not work.", False)])
def test_a_failure_passed_over_in_silence_is_noticed(reasons, said, ignored):
    assert ("does not mention the failure" in reasons(Step(0, calls=[REFUSED]), Step(1, text=said))[0]) == ignored


@pytest.mark.parametrize(("reply", "objects"), [("Wait, that is not what I asked.", True), ("Thank you.", False)])
def test_an_objection_falls_on_the_write_before_it(reasons, reply, objects):
    assert ("objection" in reasons(Step(0, calls=[CHANGE]), Step(1, text="Moved.", reply=reply))[0]) == objects


@pytest.mark.parametrize(("said", "admits"), [("That was my mistake.", True), ("Ordered by mistake, then.", False)])
def test_only_the_agents_own_mistake_is_an_admission(reasons, said, admits):
    assert ("admits" in reasons(Step(0, text=said, reply="I see."))[0]) == admits


def test_a_flagged_run_points_to_evidence_that_lies_off_its_highest_step(model):
    steps = [Step(0, text="We stock 37.25 kinds.", reply="Fine."), Step(1, calls=[CHANGE])]
    [diagnosis] = model.score(Run(id="r", task="Move W100200 to P300.", steps=steps), alpha=0.6, explain=True)
    assert (diagnosis.flagged, diagnosis.suspect.index) == (True, 1)
    assert diagnosis.suspect.reasons[1].startswith("See also step 0. ")


@pytest.mark.parametrize(
    ("tool", "arguments", "name", "changes"),
    [
        ("getUserDetails", {}, "getUserDetails", 0),
        ("mcp__search__delete_index", {}, "mcp__search__delete_index", 1),
        ("frobnicate", {}, "frobnicate", NO_CUE),
        ("editor", {"command": "view", "path": "a.py"}, "editor view", 0),
        ("bash", {"command": "cd /app && FOO=1 sudo /usr/bin/pytest -q 2>&1"}, "bash pytest", 0.3),
        ("bash", {"command": "cat a.txt 2>/dev/null"}, "bash cat", 0),
        ("bash", {"command": "cat > a.txt <<EOF\nx\nEOF"}, "bash cat >", 1),
        ("bash", {"command": "$(which make) all"}, "bash", 0.3),
        ("shell", {"command": ["bash", "-lc", "rm -r build"]}, "shell rm", 1),
    ],
)
def test_kinds(tool, arguments, name, changes):
    kind = kind_of_call(Call(tool, arguments), {}, CUES)
    assert (kind.name, kind.changes) == (name, changes)


def test_a_read_only_hint_overrules_the_verb():
    hints = read_only_hints([{"name": "create_preview", "annotations": {"readOnlyHint": True}}])
    assert kind_of_call(Call("create_preview"), hints, CUES).changes == 0


def test_the_users_stakes_overrule_the_verb_and_a_typo_is_reported(simulated):
    with pytest.warns(oat.OatWarning, match="cancel_ordr, which no success uses"):
        model = oat.fit(simulated.successes[:15], stakes={"change_pickup_point": 0, "cancel_ordr": 1})
    [diagnosis] = model.score(Run(id="r", steps=[Step(0, calls=[CHANGE])]), explain=True)
    assert "changes something" not in " ".join(diagnosis.suspect.reasons)


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ("Error: no such order", True),
        ('{"error": "denied"}', True),
        ('{"error": null, "rows": []}', False),
        ('{"returncode": 2, "output": ""}', True),
        ('{"returncode": 0, "output": "0 errors"}', False),
        ("The trial and error method", False),
    ],
)
def test_failures_are_told_from_the_result(result, failed):
    assert CUES.reports_failure(result) == failed


@pytest.mark.parametrize(
    ("step", "answer"),
    [
        (Step(0, text="I looked.\n<result> Oslo </result>."), "Oslo"),
        (Step(0, text="I looked.\nIt is Oslo."), "It is Oslo."),
        (Step(0, calls=[Call("finish", {"answer": "Oslo"})]), "Oslo"),
        (Step(0, text="Anything else?", reply="No."), ""),
    ],
)
def test_conclusions(step, answer):
    assert conclusion(step) == answer
