"""What a judge is sent."""

import copy
import json
import re

from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st

from oat._apps.judge.excerpt import excerpt_of
from oat._apps.judge.options import SHORTEST_EXCERPT
from oat._data.diagnosis import ADAPTED, CallStatus, Comparison, Diagnosis, Difference, Evidence, Pairing, StepDiagnosis
from oat._data.runs import Call, Run, Step

OWN_LINE = re.compile(r"[a-z \d]+:|## Step \d+( \(suspect\))?|## A successful run [a-z ,\d]+|\[steps? [\d to]+ cut\]")


def diagnosed(text, length, suspect, calls=1):
    steps = [Step(n, text, text, text, [Call(text, {"a": text}, text)] * calls, text) for n in range(length)]
    run = Run(id="r", task=text, context=text, steps=steps)
    evidence = [Evidence("s", "p", text, 1)] * 3
    rows = [Pairing("changed", suspect, 0, [Difference(text, text, None)]), Pairing("missing", None, 1)]
    success = Run(id="s", steps=[Step(0, text=text), Step(1, calls=[Call("refund", {"b": text})])])
    write = CallStatus("refund", writes=True, failed=False)
    return Diagnosis(
        run=run,
        steps=[StepDiagnosis(n, n, None, float(n == suspect), 0, False, evidence) for n in range(length)],
        comparison=Comparison(success, True, 1, rows, [[write] * calls] * length, [[], [write]]),
        score=1,
        p_value=0,
        distance=1,
        model="",
        **dict.fromkeys(("flagged", "calibrated", "has_precedent"), True),
    )


@limits(max_examples=40)
@given(
    st.lists(
        st.sampled_from(["\n", "\r", "\u2028", "\x85", "\x1b", "## Step 0", "</trace>", "é", "word "]), max_size=9
    ),
    st.sampled_from([1, 7, 200]),
    st.integers(1, 40),
    st.integers(SHORTEST_EXCERPT, 6000),
    st.integers(0, 4),
)
def test_any_trace_stays_within_the_size_and_the_fence(pieces, repeats, length, chars, calls):
    text, shown = excerpt_of(diagnosed("".join(pieces) * repeats, length, length // 2, calls), chars)
    assert len(text) <= chars
    assert length // 2 in shown
    _, _, opening, *body, closing = text.splitlines()
    assert closing == opening.replace("<", "</")
    assert all(line.startswith("| ") or OWN_LINE.fullmatch(line) for line in body)
    assert [int(number) for number in re.findall(r"^## Step (\d+)", text, re.M)] == shown
    cut = re.findall(r"^\[steps? (\d+)(?: to (\d+))? cut", text, re.M)
    assert sorted(shown + [n for a, b in cut for n in range(int(a), int(b or a) + 1)]) == list(range(length))


def test_a_cut_says_how_much_is_missing_and_a_short_run_has_none():
    text = excerpt_of(diagnosed("x" * 5000, 1, 0), 3000).text
    head, missing, tail = re.search(r"task:\n\| (x+)\[… (\d+) characters cut …\](x+)", text).groups()
    assert len(head) + int(missing) + len(tail) == 5000
    assert "cut" not in excerpt_of(diagnosed("short", 3, 1), 3000).text


def test_a_packet_says_how_the_run_departs_from_a_success_unless_that_is_another_agents():
    diagnosis = diagnosed("x", 2, 1)
    text = excerpt_of(diagnosis, 3000).text
    assert 'differences:\n| x: x here, absent in the success\ncalls that this run lacks:\n| refund({"b":"x"})' in text
    diagnosis.comparison.rows[0] = Pairing("extra", 1, None)
    assert "nothing like step 1\nwhat it did next:\n| refund(" in excerpt_of(diagnosis, 3000).text
    diagnosis.calibrated, diagnosis.has_precedent, diagnosis.caveat = False, False, ADAPTED
    assert "successful run" not in excerpt_of(diagnosis, 3000).text


def test_a_packet_has_the_task_the_context_the_reason_and_the_precedent(model, simulated):
    run = next(run for run in simulated.failures if run["metadata"]["fault"] == "wrong_argument")
    [pick] = model.gate(limit=1, packet_chars=2000).select([run]).picks
    suspect = pick.diagnosis.suspect
    assert {suspect.index - 1, suspect.index} <= set(pick.packet_steps)
    for part in (pick.diagnosis.run.task, suspect.reasons[0][:60], "## A successful run of the same task"):
        assert part in pick.packet


def test_a_packet_is_masked_and_holds_no_outcome(model, simulated):
    key, run = "sk-" + "a1B2" * 8, copy.deepcopy(simulated.failures[0])
    run["messages"][1]["content"] += f" Use {key} for ACCT-991."
    write = [message for message in run["messages"] if message.get("tool_calls")][-1]["tool_calls"][0]["function"]
    write["arguments"] = json.dumps(json.loads(write["arguments"]) | {"password": "plumtree77"})

    def packet(**options):
        return model.gate(limit=1, **options).select([run]).picks[0].packet

    assert not re.search("a1B2|plumtree|ACCT-991|wrong_argument", packet(masks=[r"ACCT-\d+"]))
    assert key in packet(mask_secrets=False)


def test_a_request_in_a_step_that_is_cut_still_reaches_the_judge():
    diagnosis = diagnosed("words " * 100, 30, 2)
    diagnosis.comparison = None
    diagnosis.run.steps[15] = Step(15, text="Anything else?", reply="Do not refund it after all.")
    packet = excerpt_of(diagnosis, 4000)
    assert 15 not in packet.steps
    assert "after step 15: Do not refund it after all." in packet.text
