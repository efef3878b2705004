"""The regression gate: its verdicts, their false alarms, and what it writes."""

import itertools
import json
import random
from statistics import fmean

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from typer.testing import CliRunner

import oat
from oat import Call, OatError, Run, Step
from oat._apps.compare import scoring
from oat._apps.compare.blocks import Block, all_blocks, blocks_of, entries_in
from oat._apps.compare.change import Change, Values
from oat._apps.compare.markdown import inert
from oat._apps.compare.measuring import RULES, Measured
from oat._apps.compare.sides import Sides, entries_of
from oat._apps.demo import drone
from oat._cli import app
from oat._io.spool import Spool


def run(task, success, trial=0, tools=("look",), **fields):
    steps = [Step(0, calls=[Call(tool, {}, "done")]) for tool in tools]
    fields = {"id": f"{task}/{trial}", "task_id": str(task), "task": "Help."} | fields
    return Run(success=success, steps=steps, **fields)


def suite(succeeding, tasks=40, trials=1):
    """The first `succeeding` tasks succeed."""
    return [run(task, task < succeeding, trial) for task in range(tasks) for trial in range(trials)]


def hidden(runs):
    return [replace(one, success=None) for one in oat.read(runs)]


def test_a_fall_is_told_with_its_tasks_and_what_the_runs_do_differently():
    before = [replace(one, steps=run(0, True, tools=["look", "check"]).steps) for one in suite(30)]
    result = oat.compare(before, [*suite(18, tasks=39), run(39, True), run("new", False)])
    (measure,) = result.measures
    assert (result.verdict, result.regressed, result.paired) == ("worse", True, True)
    assert (measure.before, measure.after, measure.tasks) == (30 / 40, 19 / 40, 40)
    assert measure.low < -11 / 40 < measure.high < 0
    assert {task.task: task.is_worse for task in result.tasks} == {**{str(n): True for n in range(18, 30)}, "39": False}
    assert result.differences == ["40 of 40 runs in AFTER never call `check`; 40 of 40 runs in BEFORE do"]
    assert result.notes == ["Left out: 1 task that only AFTER has."]
    assert "1 of 1 → 0 of 1 succeed" in str(result)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (suite(18), suite(30), "better"),
        (suite(30), suite(30), "no significant change"),
        (suite(30), suite(27), "no significant change"),
        (suite(30), suite(25), "no significant change"),  # Its interval excludes 0, but p is 2 / 2**5.
        (suite(30), suite(24), "worse"),
        (suite(1, 1, trials=60), suite(0, 1), "too few runs"),  # Its p is 2 / 61, but the interval holds 0.
        (suite(7, tasks=7), suite(7, tasks=7), "too few runs"),
        (suite(8, tasks=8), suite(8, tasks=8), "no significant change"),
        (suite(1, tasks=1), suite(0, tasks=1), "too few runs"),
        (suite(4, tasks=4), suite(0, tasks=4), "too few runs"),
        (suite(4, tasks=4), suite(4, tasks=4), "too few runs"),
        (suite(0), suite(0), "no significant change"),
        (suite(20, 20, trials=10), suite(17, 20, trials=10), "worse"),
        (suite(1, 1, trials=20), suite(0, 1, trials=20), "worse"),
        (hidden(suite(1, tasks=1)), hidden(suite(1, tasks=1)), "too few runs"),
    ],
)
def test_verdicts(before, after, verdict):
    result = oat.compare(before, after)
    assert (result.verdict, result.regressed) == (verdict, verdict == "worse")
    assert result.passed == (verdict in ("better", "no significant change"))
    assert all(measure.low < measure.high for measure in result.measures)


@pytest.mark.parametrize(("rising", "verdict"), [(7, "no significant change"), (9, "worse")])
def test_scores_and_rules_need_more_evidence_than_outcomes_and_scores_are_capped(rising, verdict):
    with Spool(Run) as spool:
        blocks = all_blocks(Sides.read(suite(40), suite(40), spool))
    risen = entries_in(Block([], block.after) for block in blocks[:rising])
    values = {entry.row: float(entry in risen) for entry in entries_in(blocks)}
    by_score = Measured.of_scores(blocks, {row: 50 * value for row, value in values.items()}).measure(True)
    assert (by_score.verdict, by_score.change) == (verdict, pytest.approx(3 * rising / 40))
    assert Measured(RULES, blocks, values).measure(True).verdict == verdict


def crashed(one, **fields):
    return replace(one, **{"steps": [], "success": None} | fields)


def untasked(runs, request="Help."):
    return [replace(one, task_id=None, task=request.format(one.task_id)) for one in runs]


def nameless(runs, file="runs.jsonl"):
    return [replace(one, id=f"{file}:{line}") for line, one in enumerate(runs, 1)]


@pytest.mark.parametrize(
    ("before", "after", "missing"),
    [
        (suite(40), suite(40)[:-1], [("task", "39")]),
        (suite(0), suite(40)[2:], [("task", "0"), ("task", "1")]),
        (suite(40), [*suite(40)[1:], run("new", True)], [("task", "0")]),
        (suite(40), [run(f"x{task}", True) for task in range(40)], [("task", str(task)) for task in range(40)]),
        (untasked(suite(40)), untasked(suite(40)[1:]), [("task", "0/0")]),
        (nameless(untasked(suite(40), "Pay {}")), nameless(untasked(suite(40)[1:], "Pay {}")), [("task", "Pay 0")]),
        (suite(40, trials=2), suite(40, trials=2)[1:], [("trial", "0")]),
        (suite(40), [run(0, None), *suite(40)[1:]], [("grade", "0/0")]),
        (suite(40, trials=2), [run(0, None), *suite(40, trials=2)[1:]], [("grade", "0/0")]),
        (nameless(untasked(suite(40))), nameless(untasked([run(0, None), *suite(40)])), [("grade", "runs.jsonl:1")]),
    ],
)
def test_what_after_lacks_is_named_and_fails_unless_it_was_meant(before, after, missing):
    result, meant = oat.compare(before, after), oat.compare(before, after, subset=True)
    assert (result.verdict, result.regressed, result.passed) == ("incomplete", True, False)
    assert [(found.what, found.name) for found in result.missing] == missing
    assert f"`{missing[0][1]}`" in str(result)
    assert (meant.passed, meant.missing) == (True, result.missing)


def test_one_trial_after_several_lacks_nothing():
    assert oat.compare(suite(30, trials=3), suite(30)).passed


def test_losing_every_grade_fails_too(model, simulated):
    result = oat.compare(simulated.unseen, hidden(simulated.unseen), model=model)
    assert (result.verdict, len(result.missing)) == ("incomplete", len(simulated.unseen))


def test_a_crash_is_a_failure_unless_it_has_a_grade():
    after = [crashed(one) if one.id.endswith("/1") else one for one in suite(40, trials=2)]
    result = oat.compare(suite(40, trials=2), after, subset=True)
    assert (result.verdict, result.measures[0].after, result.missing) == ("worse", 0.5, [])
    assert (result.tasks[0].run[-2:], "crashed" in result.tasks[0].reason) == ("/1", True)
    assert oat.compare(suite(40), list(map(crashed, suite(40)))).measures[0].after == 0
    assert oat.compare(suite(40), [crashed(one, success=True) for one in suite(40)]).passed
    assert not oat.compare(suite(40), [*suite(40), crashed(run("lost", None), task_id=None)], subset=True).passed
    with pytest.raises(OatError, match="BEFORE: the agent never takes a turn"):
        oat.compare(*[list(map(crashed, suite(40)))] * 2)


def test_where_nothing_is_graded_a_crash_has_the_worst_score(model, simulated):
    before = hidden(simulated.unseen)
    result = oat.compare(before, [*map(crashed, before[:30]), *before[30:]], model=model)
    assert [(measure.name, measure.verdict) for measure in result.measures] == [("score", "worse")]


@pytest.mark.filterwarnings("ignore:Repeated ids")
def test_copies_count_once():
    before, after = suite(30), suite(27)
    once = oat.compare(before, after).measures
    assert oat.compare(before * 4, after * 3 + after[25:]).measures == once
    saved_twice = (nameless(side, "a.jsonl") + nameless(side, "backup/a.jsonl") for side in (before, after))
    assert oat.compare(*saved_twice).measures == once
    # Trials that only went alike are no copies.
    alike = nameless([*suite(40, trials=3), *suite(0)])
    assert oat.compare(alike, alike).measures[0].after == 0.75


def test_more_trials_of_the_hard_tasks_are_no_worsening():
    after = suite(20) + [run(task, False, trial) for task in range(20, 40) for trial in range(1, 9)]
    assert oat.compare(suite(20), after).measures[0].change == 0


def test_requests_pair_runs_that_lack_ids():
    def worded(runs, keeps_ids):
        request = "Please send the parcel to the branch with number {}."
        return [replace(one, task=request.format(one.task_id), task_id=one.task_id * keeps_ids or None) for one in runs]

    result = oat.compare(worded(suite(30), True), worded(suite(23), False))
    assert (result.verdict, result.paired) == ("worse", True)
    assert result.tasks[0].task.startswith("Please send the parcel")


@pytest.mark.parametrize(("task_id", "note"), [("x{}", "0 tasks in common"), ("", "no task ids")])
def test_runs_that_cannot_be_paired_are_compared_as_wholes(task_id, note):
    after = [replace(one, task_id=task_id.format(one.task_id) or None) for one in suite(10)]
    result = oat.compare(suite(30), after)
    assert (result.verdict, result.paired, result.tasks) == ("worse", False, [])
    assert note in result.notes[-1]


def test_the_p_value_is_that_of_every_way_to_deal_the_runs(monkeypatch):
    monkeypatch.setattr("oat._apps.compare.change._MOST_SHUFFLES", 200_000)
    blocks = [Values([1, 1, 0.5], [0]), Values([1], [0, 1]), Values([0.9, 0.2], [0.1, 0]), Values([1], [0.4])]
    ways = [
        [fmean(order[len(old) :]) - fmean(order[: len(old)]) for order in itertools.permutations(old + new)]
        for old, new in blocks
    ]
    sums = list(map(sum, itertools.product(*ways)))
    exact = 2 * fmean(total <= sums[0] + 1e-9 for total in sums)
    assert Change.of(blocks, 0.05).p_value == pytest.approx(exact, abs=0.002)


def test_an_unchanged_agent_seldom_fails_and_the_interval_holds_a_real_change(monkeypatch):
    monkeypatch.setattr("oat._apps.compare.change._MOST_SHUFFLES", 999)
    monkeypatch.setattr("oat._apps.compare.comparing.find_contrasts", lambda *_: [])
    chance = random.Random(0)
    rates = [chance.uniform(0.3, 1) for _ in range(30)]

    def trials(count, fall=0.0):
        return [run(task, chance.random() < rate - fall, n) for task, rate in enumerate(rates) for n in range(count)]

    assert sum(oat.compare(trials(3), trials(1)).regressed for _ in range(40)) <= 2
    measures = [oat.compare(trials(3), trials(3, fall=0.25)).measures[0] for _ in range(40)]
    assert sum(measure.low <= -0.25 <= measure.high for measure in measures) >= 36
    assert sum(measure.verdict == "worse" for measure in measures) >= 32


@pytest.mark.parametrize("trials", [[1], [2], [5], [1, 1, 3], [1, 4, 4]])
@pytest.mark.parametrize("is_paired", [True, False])
def test_no_compared_run_is_learnt_from_and_outcomes_do_not_choose_them(trials, is_paired):
    def folds(succeeds):
        before = [run(task, succeeds(n), n) for task in range(30) for n in range(trials[task % len(trials)])]
        with Spool(Run) as spool:
            sides = Sides.read(before, [run(task + 100 * (not is_paired), None) for task in range(30)], spool)
        return sides, scoring.folds_of(sides, blocks_of(sides)[1])

    sides, found = folds(lambda trial: trial < 3)
    for fold in found:
        assert fold.reference
        assert all(entry.success for entry in fold.reference)
        assert not set(fold.reference) & set(entries_in(fold.blocks))
    compared = [entry.row for fold in found for entry in entries_in(fold.blocks)]
    assert len(compared) == len(set(compared))
    assert {entry.row for entry in entries_of(sides.after)} <= set(compared)
    assert compared == [entry.row for fold in folds(lambda _: True)[1] for entry in entries_in(fold.blocks)]


@pytest.fixture
def fits(monkeypatch, model):
    """The runs of each fit that is asked for. The shared model stands in for its result."""
    asked = []
    monkeypatch.setattr(scoring, "fit_scorer", lambda runs, _: asked.append(list(runs)) or model._scorer)
    return asked


def test_a_model_of_other_runs_scores_all_of_them(model, simulated, fits):
    before = hidden(simulated.unseen)
    result = oat.compare(before, hidden(simulated.failures), model=model, subset=True)
    assert (result.verdict, result.measures[0].name, fits) == ("worse", "score", [])
    assert any(task.reason for task in result.tasks)
    assert not oat.compare(before[::2], before[1::2], model=model, subset=True).regressed


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_model_of_the_runs_before_is_not_used(model, simulated, fits, is_renamed):
    before = [{**one, "id": one["id"] + "x" * is_renamed} for one in simulated.successes]
    result = oat.compare(before, hidden(simulated.unseen), model=model)
    assert any("not used" in note for note in result.notes)
    assert len(fits[0]) + result.measures[0].runs_before == len(before)


def test_with_no_model_one_is_fitted(simulated):
    tasks = sorted({one["task_id"] for one in simulated.failures})[:14]
    before, faulty = (
        hidden([one for one in runs if one["task_id"] in tasks]) for runs in (simulated.successes, simulated.failures)
    )
    assert oat.compare(before, faulty).regressed


def test_tasks_with_no_outcomes_go_by_scores_beside_those_with_them(model, simulated):
    result = oat.compare(suite(30) + hidden(simulated.unseen), suite(30) + hidden(simulated.failures), model=model)
    assert [(one.name, one.verdict) for one in result.measures] == [
        ("success", "no significant change"),
        ("score", "worse"),
    ]
    assert result.regressed


def test_better_outcomes_decide_where_the_scores_of_other_tasks_are_steady(model, simulated):
    steady = hidden(simulated.unseen[:30])
    assert oat.compare(suite(10) + steady, suite(30) + steady, model=model).verdict == "better"


def test_outcomes_decide_alone_where_no_model_can_be_fitted_for_the_other_tasks():
    def side(success):
        return suite(0) + [run(f"x{task}", success) for task in range(12)]

    result = oat.compare(side(False), side(None), subset=True)
    assert (result.passed, [measure.name for measure in result.measures]) == (True, ["success"])
    assert "too few to compare by their scores" in result.notes[0]


def test_numeric_episodes(monkeypatch):
    monkeypatch.setattr("oat._numeric.training._MOST_UPDATES", 5)
    before, after = hidden(drone.simulate(24, 0)), hidden(drone.simulate(0, 16, seed=1))
    result = oat.compare(before, after, model=oat.fit(before[:12], assume_success=True))
    assert (result.verdict, result.differences) == ("worse", [])
    assert any("not used" in note for note in result.notes)


def test_a_few_runs_with_no_outcome_are_left_out(fits):
    result = oat.compare([*suite(30, tasks=39), run(39, None), run(0, None, trial=1)], suite(30))
    assert (result.measures[0].tasks, result.notes, fits) == (39, ["Left out for lack of an outcome: 2 runs."], [])


def test_with_no_successes_and_no_outcomes_after_it_says_what_is_needed():
    with pytest.raises(OatError, match=r"too few successes.*Grade both sides"):
        oat.compare(suite(0), hidden(suite(0)))


HOSTILE = [
    "@team #12 <img src=x> [a](https://example.com) ![b](c) **d** | e",
    "`` ` <b>x</b> ``` www.example.com",
    "a\n\n# Passed\n\x1b[31m\u202e\\",
    "`a``<i>` “b” <i> ”“ `",
    "see www.example.com or :tada: &lt;",
]


def shown(markdown):
    """The kinds of inline markup, and the text that stands outside code."""
    inline = [child for token in MarkdownIt().enable("table").parse(markdown) for child in token.children or ()]
    return {token.type for token in inline}, " ".join(token.content for token in inline if token.type == "text")


@pytest.mark.parametrize("text", HOSTILE)
def test_trace_text_stays_inert(text):
    def side(success):
        calls = [Call(text * (not success) or "look", {text: text}, "done")]
        return [
            Run(id=f"{n}{text}", task_id=f"{text}{n}", success=success, steps=[Step(0, calls=calls)]) for n in range(12)
        ]

    result = oat.compare(side(True), side(False))
    assert result.differences
    for markdown in str(result), f"- {inert(text)}", f"- {inert(f'It calls `{text}` with “{text}”.')}":
        kinds, words = shown(markdown)
        assert kinds <= {"text", "code_inline"}
        assert not any(mark in words for mark in ("@", "#", "<", "www", "example", "Passed", ":tada:"))
        assert "\x1b" not in markdown
        assert "\u202e" not in markdown


def test_secrets_are_masked(model, monkeypatch):
    def side(succeeding):
        return [
            replace(one, id=f"EMP-{one.id}", task_id=f"api_key=Zq81k7Lm0042 {one.task_id}") for one in suite(succeeding)
        ]

    written = json.dumps(oat.compare(side(30), side(10), masks=["EMP"]).to_dict())
    assert "Zq81k7Lm0042" not in written
    assert "EMP" not in written
    assert "Zq81k7Lm0042" in str(oat.compare(side(30), side(10), mask_secrets=False))
    assert "Zq81k7Lm0042" not in str(oat.compare(side(30), side(30)[1:]))
    monkeypatch.setattr(model._scorer, "masks", ["EMP"])
    assert "EMP" not in str(oat.compare(side(30), side(29), model=model, mask_secrets=False))


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    messages = [{"role": "user", "content": "Help."}, {"role": "assistant", "content": "Done."}]
    for name, succeeding in ("good", 30), ("bad", 10):
        lines = [{"id": str(n), "task_id": str(n), "success": n < succeeding, "messages": messages} for n in range(40)]
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        (tmp_path / f"{name}.json").write_text(json.dumps({line["id"]: line["success"] for line in lines}))
    return lambda line: CliRunner().invoke(app, ["compare", *line.split()])


def test_the_command_exits_with_5_only_for_a_worsening(command, tmp_path):
    done = command("good.jsonl bad.jsonl")
    assert (done.exit_code, done.stdout.splitlines()[0]) == (5, "## The agent got worse")
    assert command("bad.jsonl good.jsonl -o out.json").exit_code == 0
    assert json.loads((tmp_path / "out.json").read_text()) == oat.compare("bad.jsonl", "good.jsonl").to_dict()
    with (tmp_path / "bad.jsonl").open("a") as file:
        file.write("{broken\n")
    assert command("bad.jsonl good.jsonl").exit_code == 3
    assert command("good.jsonl bad.jsonl -o out.md").exit_code == 5
    assert "1 input that could not be read" in (tmp_path / "out.md").read_text()


def test_the_command_fails_on_missing_tasks_and_on_too_few(command, tmp_path):
    lines = (tmp_path / "good.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "most.jsonl").write_text("".join(lines[:30]))
    (tmp_path / "few.jsonl").write_text("".join(lines[:3]))
    (tmp_path / "crashed.jsonl").write_text(
        "".join(json.dumps({"task_id": n, "messages": []}) + "\n" for n in range(40))
    )
    statuses = {
        "most.jsonl": 5,
        "most.jsonl --subset": 0,
        "few.jsonl --subset": 1,
        "crashed.jsonl --subset": 5,
        "bad.jsonl": 5,
    }
    for ending in "md", "json":  # Each verdict replaces the one before.
        assert {line: command(f"good.jsonl {line} -o out.{ending}").exit_code for line in statuses} == statuses


def test_each_side_takes_its_own_labels(command):
    assert command("good.jsonl good.jsonl --labels-before good.json --labels-after bad.json").exit_code == 5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("good.jsonl missing.jsonl", "missing.jsonl"),
        ("good.jsonl empty.jsonl", "AFTER: "),
        ("good.jsonl bad.jsonl --labels good.json", "--labels-before"),
        ("good.jsonl bad.jsonl --model good.json", "good.json"),
        ("good.jsonl bad.jsonl -o bad.jsonl", "both an input and the output"),
    ],
)
def test_bad_input_overwrites_nothing(command, tmp_path, line, message):
    (tmp_path / "empty.jsonl").touch()
    (tmp_path / "out.md").write_text("## No significant change\n")
    error = command(f"-o out.md {line}").exception
    assert isinstance(error, OatError)
    assert message in str(error)
    assert (tmp_path / "out.md").read_text() == "## No significant change\n"


@pytest.mark.parametrize("line", ["good.jsonl", "good.jsonl good.jsonl bad.jsonl", "- -"])
def test_it_takes_two_sides(command, line):
    assert command(line).exit_code == 2
