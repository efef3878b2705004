"""Which runs the gate passes on, in the library and as `oat filter`."""

import asyncio
import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import oat
from oat._apps.judge.options import GateOptions
from oat._apps.judge.selecting import Selector
from oat._data.masking import Masker
from oat._io import spool


@pytest.fixture(scope="module")
def runs(simulated):
    return simulated.unseen + simulated.failures[:40]


@pytest.fixture(scope="module")
def ranked(model, runs):
    return sorted(model.score(runs), key=lambda diagnosis: -diagnosis.score)


@pytest.fixture(scope="module")
def worst_and_best(runs, ranked):
    return [next(run for run in runs if run["id"] == diagnosis.id) for diagnosis in (ranked[0], ranked[-1])]


def ids(items):
    return [item.id for item in items]


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 20),
        ({"budget": 0.07}, 7),
        ({"budget": 0.001}, 1),
        ({"budget": 0}, 0),
        ({"limit": 3}, 3),
        ({"limit": 999}, 100),
    ],
)
def test_the_worst_share_or_number_is_kept(model, runs, ranked, options, count):
    assert ids(model.gate(**options).select(runs).picks) == ids(ranked[:count])


def test_alpha_keeps_the_flagged_runs_and_sums_them_up(model, runs, ranked):
    selection = model.gate(alpha=0.03, packet_chars=1500).select(runs)
    picks, summary = selection.picks, selection.summary
    assert ids(picks) == ids(d for d in ranked if d.p_value <= 0.03)
    assert len(picks) == summary["flagged"] < sum(d.flagged for d in ranked)
    assert (summary["runs"], summary["kept"], summary["rest"]) == (100, len(picks), 100 - len(picks))
    assert summary["packet_chars"] == sum(len(pick.packet) for pick in picks)
    assert summary["text_saved"] == 1 - summary["packet_chars"] / summary["trace_chars"]
    assert summary["drift"] == pytest.approx(1, abs=0.4)
    assert not summary["drifted"]


def test_a_batch_that_spills_to_disk_gives_the_same(model, runs, ranked, monkeypatch):
    monkeypatch.setattr(spool, "_MOST_BYTES_IN_MEMORY", 1000)
    assert [pick.diagnosis.run for pick in model.gate(limit=5).select(iter(runs)).picks] == [d.run for d in ranked[:5]]


def test_one_regression_cannot_use_up_the_budget(model, runs, worst_and_best):
    flooded = runs + [worst_and_best[0] | {"id": f"copy{n}"} for n in range(30)]
    assert len({pick.pattern for pick in model.gate(limit=8).select(flooded).picks}) == 1
    selection = model.gate(limit=8, per_pattern=2).select(flooded)
    assert len(selection.picks) == 8
    assert max(Counter(pick.pattern for pick in selection.picks).values()) == 2
    assert selection.summary["capped"][selection.picks[0].pattern] >= 29


def test_the_sample_is_of_the_rest_and_follows_only_the_seed(model, runs, ranked):
    def sampled(runs, seed):
        picks = model.gate(limit=10, sample=0.3, seed=seed).select(runs).picks
        assert len(set(ids(picks))) == len(picks)
        return {pick.id for pick in picks if pick.why == "sample"}

    first = sampled(runs, 0)
    assert 12 < len(first) < 42
    assert first.isdisjoint(ids(ranked[:10]))
    assert first == sampled(runs[::-1], 0) != sampled(runs, 1)


def test_what_cannot_be_scored_is_passed_on(model, runs):
    broken = {"id": "broken", "messages": [{"role": "user", "content": "Anyone there?"}]}
    with pytest.warns(oat.OatWarning, match="broken"):
        last = model.gate(limit=1).select([*runs[:3], broken]).picks[-1]
    assert (last.id, last.why, last.diagnosis) == ("broken", "unscored", None)
    assert "Anyone there?" in model.gate().wrap(lambda packet: packet, packet=True)(broken)


def test_what_cannot_be_scored_is_masked_too(model):
    pick = model.gate(masks="wizard").check([{"role": "wizard", "content": "Hello."}])
    assert all("[masked]" in text and "wizard" not in text for text in (pick.error, pick.packet))


def test_a_varied_quota_samples_the_same_runs_in_any_order(model, runs):
    def picked(runs):
        selector = Selector(model._scorer, GateOptions(limit=10, varied=True), Masker())
        return [(pick.why, pick.id) for pick in selector.picks(oat.read(runs))]

    picks = picked(runs[50:80])
    assert [why for why, _ in picks] == ["suspect"] * 6 + ["sample"] * 4
    assert picks == picked(runs[50:80][::-1])


def test_threads_share_a_gate(model, runs):
    gate = model.gate(sample=0.2)
    with ThreadPoolExecutor(8) as threads:
        together = list(threads.map(gate.check, runs[::3]))
    assert together == [gate.check(run) for run in runs[::3]]
    assert {pick and pick.why for pick in together} == {None, "suspect", "sample"}


def test_wrap_guards_sync_and_async_judges(model, worst_and_best):
    worst, best = worst_and_best
    gate = model.gate()

    def judge(run, rubric="none"):
        return run, rubric

    class AsyncJudge:
        async def __call__(self, run):
            return run

    assert gate.wrap(judge)(worst, rubric="strict") == (worst, "strict")
    assert gate.wrap(judge, packet=True)(run=worst) == (gate.check(worst).packet, "none")
    assert gate.wrap(judge)(best) is None
    assert asyncio.run(gate.wrap(AsyncJudge())(worst["messages"])) is worst["messages"]
    assert asyncio.run(gate.wrap(AsyncJudge())(best)) is None


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0.1, "budget": 0.1},
        {"alpha": 0},
        {"budget": 5},
        {"budget": float("nan")},
        {"limit": 0.5},
        {"per_pattern": 0},
        {"sample": "all"},
        {"packet_chars": 10},
    ],
)
def test_bad_options_are_named(model, options):
    with pytest.raises(oat.OatError, match=next(iter(options))):
        model.gate(**options)


def test_one_run_is_not_mistaken_for_a_batch(model, runs):
    with pytest.raises(oat.OatError, match="ranks a batch"):
        model.gate(budget=0.1).wrap(print)
    with pytest.raises(oat.OatError, match="several"):
        model.gate().check(runs[:2])


def test_a_gate_that_could_pass_nothing_on_is_refused(model, runs, monkeypatch):
    with pytest.raises(oat.OatError, match="999 successes"):
        model.gate(alpha=0.001)
    monkeypatch.setattr("oat._apps.judge.options.DEFAULT_ALPHA", 0.001)
    for decide in model.gate().wrap, model.gate().check:
        with pytest.raises(oat.OatError, match="999 successes"):
            decide(runs[0])
    assert model.gate().select(runs[:5]).picks  # A budget needs no alpha.


def test_every_output_is_masked(oat_here, model, model_path, worst_and_best, tmp_path, fitted_with_a_mask):
    run = worst_and_best[0] | {"id": "token=kept4joins", "metadata": {"api_key": "abc"}}
    (row,) = oat_here("filter", model_path, "-", "--runs", "runs.jsonl", input=json.dumps(run).encode()).rows
    assert (row["id"], row["metadata"]) == (run["id"], {"api_key": "[masked]"})
    packet = model.gate(mask_secrets=False).check(run).packet
    for text in json.dumps(row), (tmp_path / "runs.jsonl").read_text(), packet:
        assert "[masked]" in text
        assert not re.search(r'W\d|"abc"', text)


def test_the_command_writes_rows_runs_and_a_summary(oat_here, model_path, runs, ranked, tmp_path):
    lines = "".join(json.dumps(run) + "\n" for run in runs) + "{broken\n"
    options = ["--budget", "0.05", "--runs", "runs.jsonl", "--summary", "summary.json"]
    done = oat_here("filter", model_path, "-", *options, input=lines.encode())
    assert done.status == 3, done.err
    *rows, unscored = done.rows
    assert [row["id"] for row in rows] == ids(ranked[:5])
    assert all(row["suspect"]["index"] in row["packet_steps"] and row["why"] == "suspect" for row in rows)
    assert set(unscored) == {"id", "error"}
    assert oat.read(tmp_path / "runs.jsonl") == [diagnosis.run for diagnosis in ranked[:5]]
    assert json.loads((tmp_path / "summary.json").read_text())["kept"] == 6


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--alpha", "0.1", "--limit", "2"], 2),
        (["-o", "kept", "--runs", "./kept"], 2),
        (["-o", "kept", "--summary", "in.jsonl"], 1),
        (["--runs", "missing/runs"], 1),
        (["-o", "kept"], 1),
        (["--runs", "kept"], 1),
        (["--summary", "kept"], 1),
        (["--alpha", "0.001", "-o", "new"], 1),
    ],
)
def test_a_refused_command_changes_no_file(oat_here, model_path, runs, tmp_path, options, status):
    before = {"in.jsonl": json.dumps(runs[0]), "kept": "earlier"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    assert oat_here("filter", model_path, "in.jsonl", *options).status == status
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before
