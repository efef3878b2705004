"""Each kind of claim that a reason makes, checked against the trace, over runs that were altered at random."""

import copy
import json
import random
import re
from collections import Counter

import pytest

import oat
from oat import Call, Run, Step

FAILURE = "Error: refused"


def altered(run, rng):
    """Drop, repeat, merge, refuse or change some steps."""
    run = copy.deepcopy(run)
    for _ in range(rng.randrange(1, 4)):
        place = rng.randrange(len(run.steps))
        step, way = run.steps[place], rng.randrange(8)
        if way == 0 and len(run.steps) > 1:
            del run.steps[place]
        elif way == 1:
            run.steps[place:place] = copy.deepcopy(run.steps[max(0, place - rng.randrange(2)) : place + 1])
        elif way == 2 and step.calls and place and run.steps[place - 1].calls:
            run.steps[place - 1].calls[rng.randrange(2) : 0] = run.steps.pop(place).calls
        elif way == 3 and step.calls:
            step.calls[-1].result = FAILURE
        elif way == 4 and step.calls and step.calls[0].arguments:
            refused = copy.deepcopy(step)
            refused.calls[0].result = FAILURE
            step.calls[0].arguments[rng.choice([*step.calls[0].arguments, "extra"])] = f"Z{rng.randrange(10**5)}"
            run.steps[place:place] = [refused][: rng.randrange(2)]
        elif way == 5:
            step.text += rng.choice([" That is 431.75 in all.", "\n10. Thanks", " Until May 12.", " Lo siento."])
        elif way == 6:
            run.steps.insert(
                place, Step(0, calls=[Call(rng.choice(["delete_all", "get_news"]), {}, "2031-05-12T06:00")])
            )
    run.task_id = rng.choice([run.task_id, "new"])
    return run


class Trace:
    """Plain questions about a run, up to a step."""

    def __init__(self, run, index, successes):
        self.run, self.index, self.step, self.all_successes = run, index, run.steps[index], successes
        self.successes = [success for success in successes if success.task_id == run.task_id]

    def calls(self, tool, run=None, until=None, accepted=False):
        made = (call for step in (run or self.run).steps[:until] for call in step.calls if call.name == tool)
        return [call for call in made if not (accepted and call.result.startswith("Error"))]

    def own(self, tool):
        return [call for call in self.step.calls if call.name == tool]

    def repeated(self, tool):
        """For each of the step's calls of a tool, the calls up to it that have its arguments."""
        earlier = self.calls(tool, until=self.index + 1)
        return [
            [other for other in earlier if other.arguments == call.arguments and other is not call]
            for call in self.own(tool)
        ]

    def text_before(self):
        steps = [
            [step.text, step.reply, [[call.arguments, call.result] for call in step.calls]]
            for step in self.run.steps[: self.index]
        ]
        return json.dumps([self.run.context, self.run.task, steps])


def differs(t, tool, path):
    theirs = [call.arguments for success in t.successes for call in t.calls(tool, success, accepted=True)]
    return any(
        call.arguments not in theirs and any(call.arguments.get(path) != other.get(path) for other in theirs)
        for call in t.own(tool)
    )


CLAIMS = {
    r"never uses `(\w+)`, which (\d+) of (\d+) successes use": lambda t, tool, users, runs: (
        not t.calls(tool)
        and (int(users), int(runs)) == (sum(bool(t.calls(tool, run)) for run in t.all_successes), len(t.all_successes))
    ),
    r"It states ([\d.]+), which no": lambda t, figure: (
        figure in t.step.text and figure not in t.text_before() and len(figure) > 2
    ),
    r"“(\w+)”, appears nowhere earlier": lambda t, value: value not in t.text_before(),
    r"`(\w+)` is used in none of the": lambda t, tool: not any(t.calls(tool, run) for run in t.all_successes),
    r"No call to `(\w+)` is accepted in the": lambda t, tool: (
        t.own(tool) and not any(t.calls(tool, run, accepted=True) for run in t.successes)
    ),
    r"`(\w+)` differs in `(\w+)`": differs,
    r"made (\d+) accepted calls? to `(\w+)`; .* more than (\d+)": lambda t, made, tool, most: (
        len(t.calls(tool, until=t.index, accepted=True))
        <= int(made)
        <= len(t.calls(tool, until=t.index + 1, accepted=True))
        and int(most) == max(len(t.calls(tool, run, accepted=True)) for run in t.successes)
    ),
    r"lacks an accepted call to `(\w+)`, which .* made\.": lambda t, tool: (
        not t.calls(tool, accepted=True) and all(t.calls(tool, run, accepted=True) for run in t.successes)
    ),
    r"has made no accepted call to `(\w+)` by here": lambda t, tool: (
        not t.calls(tool, until=t.index + 1, accepted=True)
    ),
    r"No call answers this request": lambda t: (
        not t.step.calls and (t.index == 0 or t.run.steps[t.index - 1].reply or not t.run.steps[t.index - 1].calls)
    ),
    r"earlier call to `(\w+)` with the same arguments was accepted": lambda t, tool: any(
        not other.result.startswith("Error") for same in t.repeated(tool) for other in same
    ),
    r"The same `(\w+)` call was made once before, with the same result": lambda t, tool: any(
        call.result in [other.result for other in same]
        for call, same in zip(t.own(tool), t.repeated(tool), strict=True)
    ),
    r"`(\w+)` was refused in the step before": lambda t, tool: (
        t.own(tool)
        and any(call.name == tool and call.result.startswith("Error") for call in t.run.steps[t.index - 1].calls)
    ),
    r"`(\w+)` failed, and never worked later": lambda t, tool: (
        any(call.result.startswith("Error") for call in t.own(tool))
        and t.calls(tool, accepted=True) == t.calls(tool, until=t.index + 1, accepted=True)
    ),
    r"`(\w+)` failed: ": lambda t, tool: any(call.result.startswith("Error") for call in t.own(tool)),
    r"for which successes called `(\w+)`, none set `(\w+)`": lambda t, tool, path: any(
        path in call.arguments for call in t.own(tool)
    ),
    r"The run took (\d+) steps; none of": lambda t, steps: (
        int(steps) == len(t.run.steps) > max(len(run.steps) for run in t.all_successes)
    ),
}


def test_every_claim_is_true_of_the_trace(model, simulated, monkeypatch):
    monkeypatch.setattr("oat._explain.evidence._MOST_REASONS", 100)
    rng, successes, checked = random.Random(0), oat.read(simulated.successes), Counter()
    runs = [altered(run, rng) for run in oat.read(simulated.unseen + simulated.failures) * 3]
    for diagnosis in model._scorer.diagnose(runs, explain=True, explain_top=100):
        for step in diagnosis.steps:
            for reason in step.reasons:
                elsewhere = re.match(r"See also step (\d+)", reason)
                trace = Trace(diagnosis.run, int(elsewhere[1]) if elsewhere else step.index, successes)
                for claim, holds in CLAIMS.items():
                    if found := re.search(claim, reason):
                        checked[claim] += 1
                        assert holds(trace, *found.groups()), (reason, step.index, diagnosis.run)
    assert set(checked) == set(CLAIMS), "each claim must have been made at least once"


def reasons_of(model, *steps):
    run = Run(id="r", task_id="new", task="Cancel order W100200.", steps=list(steps))
    [diagnosis] = model._scorer.diagnose([run], explain=True, explain_top=100)
    return " ".join(reason for step in diagnosis.steps for reason in step.reasons)


@pytest.mark.parametrize("said", ["Lo siento, no ha podido ser.", "Leider ging das nicht.", "抱歉,未能完成。", ""])
def test_a_message_that_oat_cannot_read_is_not_called_silence(model, said):
    refused = Step(0, calls=[Call("cancel_order", {"order_id": "W100200"}, FAILURE)])
    assert "does not mention" not in reasons_of(model, refused, Step(1, text=said))


@pytest.mark.parametrize("said", ["It left on May 12.", "10. Ask again", "It weighs 4,120 grams."])
def test_a_day_a_list_number_or_a_respelled_figure_is_not_called_invented(model, said):
    looked = Step(
        0, calls=[Call("get_order", {"order_id": "W100200"}, '{"sent": "2031-05-12T06:00", "weight": "4120g"}')]
    )
    assert "It states" not in reasons_of(model, looked, Step(1, text=said))


def test_an_adapted_model_cites_no_tool_of_the_agent_that_it_was_fitted_on(model):
    steps = [Step(0, calls=[Call("browse", {"page": "home"}, "A page.")]), Step(1, text="It is blue.")]
    runs = [Run(id=str(number), task=f"What colour is flag {number}?", steps=steps) for number in range(20)]
    explained = model.adapt(runs)._scorer.diagnose(runs, explain=True, explain_top=2)
    reasons = [reason for diagnosis in explained for step in diagnosis.steps for reason in step.reasons]
    assert reasons
    assert not [reason for reason in reasons if any(tool in reason for tool in model.info()["kinds"] if "_" in tool)]


def test_no_command_is_called_missing_since_it_may_be_spelled_otherwise_or_stand_later_in_a_line():
    def installing(number, *commands):
        steps = [Step(0, calls=[Call("bash", {"command": command}, f"ok {number}")]) for command in commands]
        return Run(id=str(number), task_id=str(number % 6), task="Set up the linter.", success=True, steps=steps)

    with pytest.warns(oat.OatWarning):
        model = oat.fit([installing(number, "ls", "pip3 install lint", "echo ready") for number in range(12)])
    run = installing(0, "ls", "pip install lint && echo ready")
    [diagnosis] = model._scorer.diagnose([run], explain=True, explain_top=9)
    reasons = " ".join(reason for step in diagnosis.steps for reason in step.reasons)
    assert reasons
    assert not re.search("never uses|lacks an|no accepted call|is used in", reasons, re.IGNORECASE)
