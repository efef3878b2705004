"""What failures share or lack: it is found where it is planted, nowhere else, and told truly."""

import json
import lzma
import random
import re

import pytest
from msgspec.structs import replace

import oat
from oat import Call, Run, Step
from oat._data.masking import Masker
from oat._explain import contrasts
from oat._explain.contrasts import Sample, sample

SENTENCE = re.compile(r"(In .*?, )?(\d+) of (\d+) failures (never |do not )?(.*); (\d+) of (\d+) successes do(?:es)?")


def run(name, success, *calls, task_id=None, task="Please help."):
    calls = [Call(call, {}, "done") if isinstance(call, str) else call for call in calls]
    steps = [Step(0, text="One moment."), *(Step(0, calls=[call]) for call in calls), Step(0, text="Bye.")]
    return Run(id=str(name), task_id=task_id, task=task, success=success, steps=steps)


def noise(chance, tools=30):
    return [f"look_{number}" for number in range(tools) if chance.random() < 0.3]


def trials(extra, tasks=15, repeats=4, seed=0):
    """Half of each task's runs fail. `extra(success)` gives the calls that tell them apart."""
    chance = random.Random(seed)
    return [
        run(f"{task}/{trial}", trial % 2 == 0, *noise(chance), *extra(trial % 2 == 0), task_id=str(task))
        for task in range(tasks)
        for trial in range(repeats)
    ]


def find_contrasts(runs, masker=None):
    kept = Sample()
    for one in runs:
        kept.add(one, not one.success)
    return contrasts.find_contrasts(kept, masker or Masker())


def sentences(runs, masker=None):
    return [contrast.sentence for contrast in find_contrasts(runs, masker)]


def shuffled(runs, seed):
    outcomes = random.Random(seed).sample([one.success for one in runs], len(runs))
    return [replace(one, success=outcome) for one, outcome in zip(runs, outcomes, strict=True)]


def test_an_omission_is_told_once_though_many_facts_show_it():
    check = Call("check_policy", {"topic": "refunds", "depth": 2}, "fine")
    runs = trials(lambda success: [check] * success)
    (found,) = find_contrasts(runs)
    assert found.sentence == "30 of 30 failures never call `check_policy`; 30 of 30 successes do"
    assert (found.failures_with, found.failures, found.successes_with, found.successes) == (30, 30, 0, 30)
    assert sorted(found.run_ids) == sorted(one.id for one in runs if not one.success)


def test_a_tool_of_one_set_up_is_no_contrast_where_the_other_set_up_fails_more():
    alone = [run(f"a{n}", True, "toggle", task_id=str(n // 3), task="A ticket.") for n in range(45)]
    together = [run(f"t{n}", False, task_id=str(n // 3)) for n in range(45)]
    assert sentences(alone + together) != []
    for one in together:
        one.steps[0].reply = "I have toggled it myself."
    assert sentences(alone + together + trials(lambda success: [], tasks=30)[60:]) == []


def test_forty_runs_with_no_task_ids_are_enough():
    chance = random.Random(1)
    made = [(False, False)] * 18 + [(False, True)] * 4 + [(True, True)] * 15 + [(True, False)] * 3
    chance.shuffle(made)
    runs = [run(n, success, *noise(chance, 10), *["check"] * checks) for n, (success, checks) in enumerate(made)]
    assert sentences(runs) == ["18 of 22 failures never call `check`; 15 of 18 successes do"]


@pytest.mark.parametrize(
    ("bad", "good", "phrase"),
    [
        (Call("pay", {}, "Error: no funds"), Call("pay", {}, "paid"), "get an error from `pay`"),
        (Call("find", {}, "[]"), Call("find", {}, "[1]"), "get an empty result from `find`"),
        (Call("pay", {"force": False}, "paid"), Call("pay", {}, "paid"), "give `pay` a value for `force`"),
    ],
)
def test_results_and_arguments(bad, good, phrase):
    runs = trials(lambda success: [good if success else bad])
    assert sentences(runs) == [f"30 of 30 failures {phrase}; 0 of 30 successes do"]


def test_calls_that_a_person_makes(tmp_path):
    def simulation(task, success):
        restart = [
            {"role": "user", "tool_calls": [{"id": "1", "name": "restart", "arguments": {}, "requestor": "user"}]},
            {"role": "tool", "id": "1", "content": "Restarted.", "requestor": "user"},
        ]
        talk = [{"role": "user", "content": "No signal."}, {"role": "assistant", "content": "Try a restart."}]
        messages = [*talk, *restart * success, {"role": "user", "content": "Done."}]
        return {"id": f"{task}{success}", "task_id": task, "messages": messages, "reward_info": {"reward": +success}}

    simulations = [simulation(str(task), success) for task in range(12) for success in (False, True)]
    (tmp_path / "results.json").write_text(json.dumps({"tasks": [], "simulations": simulations}))
    assert sentences(oat.read(tmp_path / "results.json")) == [
        "12 of 12 failures never have the user call `restart`; 12 of 12 successes do"
    ]


def test_a_tool_of_hard_tasks_is_no_contrast():
    runs = [
        run(f"{task}/{trial}", trial < (1 if task % 2 else 7), *["rebook"] * (task % 2), task_id=str(task))
        for task in range(40)
        for trial in range(8)
    ]
    assert not sentences(runs)
    assert sentences([replace(one, task_id=None) for one in runs]), "without the tasks it would be one"


def test_nor_is_it_where_only_the_requests_tell_tasks_apart():
    chance, requests = random.Random(0), ["Track the parcel with my order", "Move this flight to another day"]
    runs = [
        run(n, chance.random() < (0.15 if n % 2 else 0.85), *["rebook"] * (n % 2), task=f"{requests[n % 2]}, ref A{n}")
        for n in range(200)
    ]
    assert not sentences(runs)
    assert sentences([replace(one, task="Hello") for one in runs])


def test_many_runs_of_a_few_tasks_are_little_evidence():
    assert not sentences(trials(lambda success: ["check"] * success, tasks=3, repeats=100))


@pytest.mark.parametrize("repeats", [1, 2, 6])
def test_shuffled_outcomes_almost_never_give_one(repeats):
    chance = random.Random(repeats)
    runs = [run(n, n % 4 > 0, *noise(chance, 12), task_id=str(n // repeats)) for n in range(96)]
    assert sum(bool(find_contrasts(shuffled(runs, seed))) for seed in range(40)) <= 3


@pytest.mark.parametrize(
    "runs",
    [[], [run(1, False)], [run(n, True, "a") for n in range(20)], [run(n, n % 2 == 0) for n in range(20)]],
    ids=["none", "one", "no failures", "no calls"],
)
def test_runs_with_nothing_to_contrast(runs):
    assert find_contrasts([*runs, Run(id="empty", success=False)]) == []


@pytest.mark.parametrize(("argument", "masks"), [("password", ()), ("note", ()), ("customer", ["hunter2.*"])])
def test_secrets_are_masked(argument, masks):
    secret = "hunter2-Zq81-" + "k7Lm" * 20
    runs = trials(lambda success: [Call("log_in", {argument: random.choice("abcdefgh") if success else secret}, "ok")])
    runs[-1].context = f"password: {secret}" * (argument == "note")
    runs = [replace(one, task=" ".join([secret, *"abcdefgh"])) for one in runs]
    assert sentences(runs, Masker(masks)) == [
        f"30 of 30 failures call `log_in` with `{argument}` = “[masked]”; 0 of 30 successes do"
    ]


def test_a_large_input_is_sampled_by_task_and_says_so(monkeypatch):
    monkeypatch.setattr(sample, "MOST_RUNS_A_SIDE", 40)
    runs, kept = trials(lambda success: ["check"] * success, tasks=200), Sample()
    for one in random.Random(0).sample(runs, len(runs)):
        kept.add(one, not one.success)
    assert sorted(one.task_id for one in kept.side(True)) == sorted(one.task_id for one in kept.side(False))
    assert sentences(runs) == ["In a sample of the runs, 40 of 40 failures never call `check`; 40 of 40 successes do"]


def test_the_report_finds_them_and_links_runs_that_share_an_id(model, tmp_path):
    runs = [replace(one, id="same") for one in trials(lambda success: ["check"] * success)]
    model.report([*runs, run("ungraded", None)], detail_runs=2).save(tmp_path / "patterns.json")
    (found,) = json.loads((tmp_path / "patterns.json").read_text())["contrasts"]
    assert found["sentence"] == "30 of 30 failures never call `check`; 30 of 30 successes do"
    assert len(set(found["run_ids"])) == 30


def does(one, phrase):
    """Read a sentence's phrase with no help from the code that wrote it."""
    calls = [call for step in one.steps for call in step.calls]
    tool, argument, *_ = *re.findall("`(.*?)`", phrase), None, None
    own = [call for call in calls if call.name == tool]
    turns = "".join("c" * len(step.calls) + "." + "|" * bool(step.reply) for step in one.steps).strip("|").split("|")
    readings = {
        "call a tool": lambda: calls,
        "call X": lambda: own,
        "call X successfully": lambda: any("error" not in call.result.lower()[:20] for call in own),
        "get an empty result from X": lambda: any(call.result in ("", "[]", "{}", "None") for call in own),
        "give X a value for X": lambda: any(call.arguments.get(argument) is not None for call in own),
        "call X with X = X": lambda: any(phrase.endswith(f"“{call.arguments.get(argument)}”") for call in own),
        "answer a request without any call": lambda: any("c" not in turn for turn in turns),
    }
    return bool(readings[re.sub("`.*?`|“.*”", "X", phrase)]())


@pytest.mark.parametrize("name", ["bfcl", "workbench"])
def test_on_real_runs_every_sentence_is_true_and_shuffling_leaves_none(shared, name):
    with lzma.open(shared / "data" / name / "runs.jsonl.xz") as lines:
        runs = oat.read(list(map(json.loads, lines)))
    mixed = {one.task_id for one in runs if one.success} & {one.task_id for one in runs if not one.success}
    found = find_contrasts(runs)
    assert len(found) >= 2
    for contrast in found:
        scope, with_, failures, never, phrase, doing, successes = SENTENCE.fullmatch(contrast.sentence).groups()
        counted = runs
        if scope:
            tasks = mixed & {one.task_id for one in runs if does(one, phrase)}
            assert scope == f"In {len(tasks)} tasks where this comes up, "
            counted = [one for one in runs if one.task_id in tasks]
        failed, good = ([one for one in counted if one.success is outcome] for outcome in (False, True))
        marked = {one.id for one in failed if does(one, phrase) != bool(never)}
        assert (int(with_), int(failures), int(successes)) == (len(marked), len(failed), len(good))
        assert int(doing) == sum(does(one, phrase) for one in good)
        assert set(contrast.run_ids) <= marked
    assert sum(bool(find_contrasts(shuffled(runs, seed))) for seed in range(2)) <= 1
