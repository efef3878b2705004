"""Grouping, ids, baselines and ignored patterns."""

import json

import pytest

from oat._apps.report import build_report
from oat._apps.report.summary import trend
from oat._data.runs import Skipped
from oat._errors import OatError, OatWarning
from tests.report.scripted import Scripted, batch, run


def report(runs, **options):
    return build_report(Scripted(), runs, **options)


def saved(made, path):
    made.save(path)
    return path


def test_patterns_count_runs_and_steps_largest_first():
    made = report([*batch(rare=1, loop=5, clean=3), run("both", 9, {0: "loop", 1: "loop", 2: "rare"})])
    assert [(p.title, p.runs, p.steps) for p in made.patterns] == [("Loop", 6, 7), ("Rare", 2, 2)]
    assert [(e.run, e.step) for e in made.patterns[0].examples] == [("both", 0), ("loop-4", 1), ("loop-3", 1)]
    assert made.patterns[1].run_ids == ["rare-0", "both"]
    assert str(made) == "7 of 10 runs flagged, in 2 patterns"


def test_an_id_depends_on_the_wording_alone():
    # The first eight digits of the SHA-256 of "loop". Users keep ids in files, so this must never change.
    assert report(batch(loop=1)).patterns[0].id == "254637f7"
    assert report(batch(other=9, loop=4), alpha=0.2, masks=["oo"]).patterns[1].id == "254637f7"


def test_runs_with_one_id_are_told_apart():
    made = report([run(name, 3, {1: "loop"}) for name in ("a", "a (2)", "a", "a")])
    assert made.patterns[0].run_ids == ["a", "a (2)", "a (3)", "a (4)"]


@pytest.mark.parametrize("name", ["before.html", "before.json"])
def test_a_baseline_shows_what_is_new_growing_and_gone(tmp_path, name):
    before = saved(report(batch(up=2, level=10, down=20, mended=3, clean=15)), tmp_path / name)
    now = report(batch(up=30, level=20, down=4, fresh=1, clean=45), baseline=before)
    assert [(p.title, p.trend, p.baseline_runs) for p in now.patterns] == [
        ("Up", "growing", 2),
        ("Level", "steady", 10),
        ("Down", "shrinking", 20),
        ("Fresh", "new", 0),
    ]
    (gone,) = json.loads(saved(now, tmp_path / "now.json").read_text())["gone"]
    assert (gone["title"], gone["baseline_runs"]) == ("Mended", 3)


@pytest.mark.parametrize("counts", [(3, 100, 2, 100), (1100, 10_000, 1000, 10_000), (5, 5, 9, 9)])
def test_noise_and_slight_changes_are_no_trend(counts):
    assert trend(*counts) == "steady"


def test_a_baseline_at_another_alpha_and_drifted_runs_bring_warnings(tmp_path):
    before = saved(report(batch(loop=2)), tmp_path / "before.json")
    with pytest.warns(OatWarning, match="another model or alpha"):
        report(batch(loop=2), baseline=before, alpha=0.2)
    with pytest.warns(OatWarning, match="alpha may not hold"):
        build_report(Scripted(distance=5.0), batch(clean=50))


def test_ignored_patterns_are_set_aside_and_are_not_new_later(tmp_path):
    (tmp_path / "fine.txt").write_text("\ufeff# Known\n\n254637F7  retries are fine\n00000000 # no longer seen\n")
    made = report(batch(loop=3, rare=1), ignore=tmp_path / "fine.txt")
    assert [p.title for p in made.patterns] == ["Rare"]
    assert report(batch(loop=3, rare=1), ignore=["254637f7"]).patterns == made.patterns
    later = report(batch(loop=3, rare=1), baseline=saved(made, tmp_path / "before.html"))
    assert [p.trend for p in later.patterns] == ["steady", "steady"]


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("ignore", b"254637f7\nLoop\n", "given, line 2: 'loop' is not a pattern id"),
        ("ignore", None, "cannot read the list of patterns to ignore"),
        ("baseline", None, "cannot read the baseline"),
        ("baseline", b"<html>\xff", "given is not a report"),
        ("baseline", b'{"id": "r1"}', "given is not a report"),
        ("baseline", b'{"version":1,"model":"m","alpha":0.1,"runs":0,"flagged":0,"patterns":[]}', "is not a report"),
        ("baseline", b'{"version":2,"model":"m","alpha":0.1,"runs":1,"flagged":0,"patterns":[]}', "Upgrade oat"),
    ],
)
def test_a_bad_file_is_named_before_any_run_is_read(tmp_path, option, content, message):
    if content is not None:
        (tmp_path / "given").write_bytes(content)
    runs = iter(batch(loop=1))
    with pytest.raises(OatError, match=message):
        report(runs, **{option: tmp_path / "given"})
    assert len(list(runs)) == 1


def test_nothing_to_report_is_an_error_that_gives_the_cause():
    with pytest.raises(OatError, match=r"nothing to report.*line 1 is cut"):
        report([Skipped("x", "line 1 is cut")])
