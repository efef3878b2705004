"""The measures against slow, obvious twins and against scikit-learn."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from oat._apps.evaluation.bootstrap import Estimate, draws
from oat._apps.evaluation.measures import Ranking, step_measures
from oat._apps.evaluation.sheet import Sheet, Truth, Verdict

ITEMS = st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.integers(0, 2), st.integers(0, 3)), min_size=2)


@given(st.lists(st.integers(0, 2), min_size=1, max_size=5), st.data())
def test_ties_give_the_mean_over_every_way_to_break_them(scores, data):
    errors = data.draw(st.lists(st.sampled_from(range(len(scores))), min_size=1, unique=True))
    rows = []
    for shuffled in itertools.permutations(range(len(scores))):
        top = sorted(shuffled, key=lambda step: -scores[step])[:3]
        hits = len(set(top) & set(errors))
        precision, recall = hits / len(top), hits / len(errors)
        f1 = hits and 2 * precision * recall / (precision + recall)
        rows.append([top[0] == errors[0], top[0] in errors, precision, recall, f1, hits > 0])
    figures = step_measures(scores, errors)
    names = ["root@1", "any@1", "precision@3", "recall@3", "f1@3", "hit@3"]
    assert [figures[name] for name in names] == pytest.approx(np.mean(rows, axis=0))


@given(ITEMS)
def test_weighted_ranking_agrees_with_scikit_learn(items):
    scores, failed, _, weights = map(np.array, zip(*items, strict=True))
    assume(weights[failed].any() and weights[~failed].any())
    ranking, copies = Ranking(scores, failed), (np.repeat(failed, weights), np.repeat(scores, weights))
    assert ranking.auroc(weights) == pytest.approx(roc_auc_score(*copies))
    assert ranking.auprc(weights) == pytest.approx(average_precision_score(*copies))
    assert ranking.caught(weights) == pytest.approx(Ranking(*copies[::-1]).caught())


@given(ITEMS)
def test_groups_compare_only_their_own_and_a_weight_copies_the_group(items):
    scores, failed, groups, _ = map(np.array, zip(*items, strict=True))
    pairs = [(a, b, g) for a, bad, g, _ in items for b, also, h, _ in items if bad and not also and g == h]
    assume(pairs)
    right = [(a > b) + (a == b) / 2 for a, b, _ in pairs]
    ranking = Ranking(scores, failed, groups)
    assert ranking.auroc() == pytest.approx(np.mean(right))
    copied = np.average(right, weights=[group + 1 for *_, group in pairs])
    assert ranking.auroc(groups + 1.0, whole_groups=True) == pytest.approx(copied)


@pytest.mark.parametrize(
    ("scores", "share"), [([1, 1, 0, 0], 1), ([0, 0, 0, 0], 0.1), ([2, 0, 1, 1], 0.5), ([0, 0, 1, 1], 0)]
)
def test_caught(scores, share):
    assert Ranking(scores, [True, True, False, False]).caught() == pytest.approx(share)


@pytest.mark.parametrize("failed", [[], [True, True], [False, False]])
def test_one_outcome_cannot_be_ranked(failed):
    ranking = Ranking(range(len(failed)), failed)
    assert all(map(math.isnan, (ranking.auroc(), ranking.auprc(), ranking.caught())))


def test_flags_and_agents():
    truths = [Truth("a", False, [0], ["x", "y", "x"]), Truth("b", False, [1]), Truth("a", True), Truth("b", True)]
    verdicts = [
        Verdict([1, 0, 2], 3, True, [0, 2]),
        Verdict([0, 1], 1, False, []),
        Verdict([0], 2, True, [0]),
        Verdict([0], 2, True, [0]),
    ]
    expected = {
        "root@1": 0.5, "agent@1": 1, "step_precision": 0.5, "step_recall": 0.5,
        "run_precision": 1 / 3, "run_recall": 0.5, "false_alarm": 1, "task_auroc": 0.5,
    }  # fmt: skip
    figures = Sheet(truths, verdicts).figures()
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_copies_of_a_task_do_not_narrow_the_interval():
    def interval(copies, task_ids):
        truths = [Truth(str(n) if task_ids else None, True) for n in range(100) for _ in range(copies)]
        verdicts = [Verdict(flagged=n < 50) for n in range(100) for _ in range(copies)]
        estimate = Estimate.of(draws(truths, verdicts, 400)["false_alarm"])
        return estimate.high - estimate.low

    binomial = 2 * 1.96 * math.sqrt(0.25 / 100)
    assert interval(1, True) == interval(4, True) == pytest.approx(binomial, rel=0.15)
    assert interval(4, False) == pytest.approx(binomial / 2, rel=0.15)
