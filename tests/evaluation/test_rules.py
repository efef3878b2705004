"""The simple rules, on runs small enough to work out by eye."""

import numpy as np
import pytest

from oat import Run, Step
from oat._apps.evaluation.outline import Action, Outline
from oat._apps.evaluation.rules import guesses
from oat._apps.evaluation.sheet import Sheet, Truth, Verdict


def outline(script, task="t", text=""):
    """A letter a step: a capital is an accepted write, `!` a refused one, a dot a message, and any other a read."""
    actions = [
        [] if letter == "." else [Action(letter, letter.isupper() or letter == "!", letter.isupper())]
        for letter in script
    ]
    return Outline.of(
        Run(id="r", task_id=task, steps=[Step(index, text=text) for index in range(len(script))]), actions
    )


def scores(verdicts):
    return [verdict.score for verdict in verdicts]


def suspects(verdicts):
    return [int(np.argmax(verdict.steps)) for verdict in verdicts]


@pytest.mark.parametrize(("script", "last_write", "best_guess"), [("rA!r.", 2, 1), ("r.r", 2, 2), ("...", 2, 0)])
def test_the_rules_of_steps(script, last_write, best_guess):
    verdicts = guesses([outline(script, text="equally long")], [])
    assert suspects(verdicts["last write"] + verdicts["best guess"] + verdicts["first steps"]) == [
        last_write,
        best_guess,
        0,
    ]


def test_diff_is_the_distance_from_the_nearest_success_and_blames_the_first_strange_write():
    runs = [outline("rBA!."), outline("AXY."), outline("rA."), outline("A.", task="other"), outline("A.", task=None)]
    diff = guesses(runs, [outline("AB."), outline("CD."), outline("A.", task=None)])["diff"]
    assert scores(diff) == [0, 0.75, 0.5, 0.5, 0.5]
    assert suspects(diff) == [4, 1, 2, 1, 1]


def test_a_run_has_no_vote_on_itself_and_its_rarest_write_is_blamed():
    vote = guesses([outline("A."), outline("AB."), outline("BX.")], [])["vote"]
    assert scores(vote) == pytest.approx([(1 / 2 + 1) / 2, (1 / 2 + 2 / 3) / 2, (1 + 2 / 3) / 2])
    assert suspects(vote) == [0, 0, 1]


def test_an_agent_that_seldom_writes_is_compared_by_its_answer():
    successes = [outline("r.", text="I found it. <final>Paris</final>")] * 9 + [outline("A.", task="other")]
    runs = [outline("r.", text=text) for text in ("Hm.\n<final>paris</final>\n", "<final>Rome</final>", "In Paris")]
    assert scores(guesses(runs, successes)["diff"]) == [0, 1, 0.5]


def test_an_odd_ending_comes_before_any_length_where_successes_end_alike():
    runs = [outline("r."), outline("rrrrs"), outline("rs")]
    odd, long, short = scores(guesses(runs, [outline("rs"), outline("s"), outline(".")])["odd ending"])
    assert odd > long > short
    assert "odd ending" not in guesses(runs, [outline("rs"), outline(".")])


def test_rows_of_numbers_get_only_the_rules_that_can_tell_them_apart():
    episodes = [outline("..."), outline("....")]
    assert guesses(episodes, episodes).keys() == {"random", "first steps", "run length"}


def test_best_of_n_counts_each_mixed_task_once_and_shares_ties():
    graded = [("a", True, 0), ("a", False, 1), ("a", False, 2), ("b", True, 1), ("b", False, 1), ("c", False, 0)]
    sheet = Sheet([Truth(task, success) for task, success, _ in graded], [Verdict(score=row[2]) for row in graded])
    assert sheet.figures()["best_of_n"] == 0.75
