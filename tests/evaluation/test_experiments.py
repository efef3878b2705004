"""The sets, the protocols, the cache and the tables that the benchmarks rest on."""

import shutil

import numpy as np
import pytest
from msgspec.structs import replace

import oat
from experiments import cache, sets
from experiments.accuracy import comparison, rules
from experiments.accuracy.page import Page
from experiments.accuracy.settings import Setting
from experiments.protocols import splits, unlabelled
from experiments.tables import write_table
from experiments.tune import terms
from experiments.tune.verdicts import verdicts_of
from oat import OatError, Run, Step
from oat._ranking.weights import WEIGHTS


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("retail", (73, 29, 29)),
        ("airline", (84, 116, 70)),
        ("hotpot", (163, 87, 87)),
        ("whowhen", (0, 184, 184)),
        ("bfcl", (590, 340, 335)),
    ],
)
def test_sets(shared, name, counts):
    runs = sets.load(name, shared / "data")
    outcomes = [run.success for run in runs]
    assert (outcomes.count(True), outcomes.count(False), sum(bool(run.error_steps) for run in runs)) == counts
    assert len({run.id for run in runs}) == len(runs)


def test_a_missing_set_says_how_to_get_it(tmp_path):
    with pytest.raises(OatError, match=r"experiments\.download"):
        sets.load("retail", tmp_path)


@pytest.mark.parametrize("protocol", ["new", "few", "taught", "known", "known-no-ids"])
def test_no_scored_run_is_fitted_on(shared, protocol):
    for train, test in splits("airline", protocol, shared / "data"):
        fitted, scored = ({run.metadata["task"] for run in runs} for runs in (train, test))
        assert all(run.success for run in train) == (protocol != "taught")
        assert (len(train) == 25) == (protocol == "few")
        assert not {run.id for run in train} & {run.id for run in test}
        assert scored <= fitted if protocol.startswith("known") else not fitted & scored
        assert all((run.task_id is None) == (protocol == "known-no-ids") for run in train + test)


@pytest.mark.parametrize(
    ("name", "rule", "measure", "figure"),
    [
        ("retail:new", "best guess", "root@1", 0.24),
        ("airline:new", "last write", "root@1", 0.69),
        ("whowhen:foreign", "best guess", "f1@3", 0.27),
        ("airline:known", "run length", "task_auroc", 0.54),
        ("airline:known-no-ids", "run length", "run_auroc", 0.51),
        ("bfcl:known", "diff", "run_auroc", 0.85),
        ("bfcl:known", "diff", "any@1", 0.42),
        ("hotpot:known", "diff", "run_auroc", 0.91),
        ("hotpot:ungraded", "vote", "run_auroc", 0.82),
    ],
)
def test_rules_score_what_an_independent_script_gave(shared, name, rule, measure, figure):
    setting = Setting(name, shared / "data")
    assert setting.draw(rules.verdicts(setting)[rule], resamples=0)[measure][0] == pytest.approx(figure, abs=0.005)


def test_a_method_sees_no_label():
    run = Run(id="set/7/False", success=False, error_steps=[0], metadata={"task": "7"}, steps=[Step(1)])
    (scored,), (fitted,) = unlabelled([run]), unlabelled([run], graded=True)
    assert (scored.success, scored.error_steps, scored.metadata) == (None, None, {})
    assert (fitted.success, fitted.error_steps, fitted.metadata) == (False, None, {})
    assert "False" not in scored.id


def test_the_cache_follows_the_key_and_the_source(tmp_path, monkeypatch):
    monkeypatch.setenv("OAT_CACHE", str(tmp_path))
    values = iter(range(9))

    def get(key):
        return cache.cached(int, key, cache.ENGINE, lambda: next(values))

    assert [get("a"), get("a"), get("b")] == [0, 0, 1]
    for edited, expected in [("oat/_cli/evaluate.py", 0), ("oat/_ranking/weights.json", 2)]:
        monkeypatch.setitem(cache._DIGESTS, cache.Path(edited), b"edited")
        assert get("a") == expected
    assert all((cache.ROOT / source).exists() for source in cache.ENGINE)


def test_a_table_is_replaced_and_nothing_else(tmp_path):
    page = tmp_path / "page.md"
    rest = "<!-- table: b -->\nkept\n<!-- /table -->\n"
    page.write_text(f"<!-- table: a -->\nold\n<!-- /table -->\n<!-- table: open -->\n{rest}")
    write_table(page, "a", ["x", "y", "z"], [["a|b", 0.126, float("nan")]])
    table = "| x | y | z |\n|---|---|---|\n| a\\|b | 0.13 | - |"
    assert page.read_text() == f"<!-- table: a -->\n\n{table}\n\n<!-- /table -->\n<!-- table: open -->\n{rest}"
    for name in ("open", "absent"):
        with pytest.raises(OatError, match=name):
            write_table(page, name, ["x"], [])


def test_a_method_that_is_a_rule_gains_nothing_over_it(shared, tmp_path):
    (tmp_path / "docs").mkdir()
    path = shutil.copy(cache.ROOT / "docs" / "accuracy.md", tmp_path / "docs" / "accuracy.md")
    page = Page(tmp_path, shared / "data", ["capy"])
    page.method = lambda setting: rules.verdicts(setting)["run length"]
    comparison.write_runs(page)
    assert "| capy | - | - | - | 0.73 | 0.73 (run length) | +0.00 [+0.00, +0.00] |" in path.read_text()


@pytest.mark.filterwarnings("ignore::oat.OatWarning")
def test_verdicts_from_stored_terms_are_those_of_a_fitted_model(simulated):
    """The figures on new tasks rest on this, as they share their fits with the tuning."""
    runs = oat.read(simulated.successes + simulated.failures)
    runs = [replace(run, metadata={"task": run.task_id}) for run in runs]
    train = [run for run in runs if run.success and run.task_id < "d"]
    test = [run for run in runs if run.task_id > "d"][::3]
    ours = list(verdicts_of(terms._of_split(train, test, "new"), test, WEIGHTS, alpha=0.1))
    theirs = oat.fit(unlabelled(train, graded=True)).score(unlabelled(test))
    assert [own.score for own in ours] == pytest.approx([found.score for found in theirs], abs=1e-3)
    assert [own.flagged for own in ours] == [found.flagged for found in theirs]
    assert len({found.flagged for found in theirs}) == 2
    suspects = [
        (np.argmax(own.steps), found.suspect.index) for own, found in zip(ours, theirs, strict=True) if own.steps
    ]
    assert suspects
    assert all(own == found for own, found in suspects)
