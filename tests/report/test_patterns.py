"""Grouping, ids, baselines and ignored patterns."""

import gzip
import json
import random
from collections import Counter

import pytest

from oat._apps.report import Contrast, Origin, report_of
from oat._apps.report.patterns import NO_EVIDENCE, id_of
from oat._data.diagnosis import Evidence
from oat._data.runs import Skipped
from oat._errors import OatError, OatWarning
from tests.report.scripted import Scripted, batch, report, run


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
    now = report(batch(up=30, level=20, down=4, fresh=19, stray=1, clean=26), baseline=before)
    assert [(p.title, p.trend, p.baseline_runs) for p in now.patterns] == [
        ("Up", "growing", 2),
        ("Level", "steady", 10),
        ("Fresh", "new", 0),
        ("Down", "shrinking", 20),
        ("Stray", "steady", 0),
    ]
    assert (now.patterns[0].share, now.patterns[0].baseline_share) == (0.3, 0.04)
    (gone,) = json.loads(saved(now, tmp_path / "now.json").read_text())["gone"]
    assert (gone["title"], gone["baseline_runs"]) == ("Mended", 3)


def test_a_slight_change_is_no_trend_however_sure(tmp_path):
    before = json.loads(saved(report(batch(loop=1)), tmp_path / "before.json").read_text())
    before["runs"], before["patterns"][0]["runs"] = 10**6, 850_000
    (tmp_path / "before.json").write_text(json.dumps(before))
    assert report(batch(loop=200), baseline=tmp_path / "before.json").patterns[0].trend == "steady"


def test_two_batches_of_one_agent_seldom_show_any_trend(tmp_path):
    chance = random.Random(0)
    names = ["clean", *(f"fault{number}" for number in range(30))]

    def drawn(size):
        return batch(**Counter(chance.choices(names, [3, *(1 / rank for rank in range(1, 31))], k=size)))

    alarms = absent = 0
    for _ in range(30):
        before = saved(report(drawn(50), detail_runs=0), tmp_path / "before.json")
        patterns = report(drawn(98), baseline=before, detail_runs=0).patterns
        alarms += any(pattern.trend != "steady" for pattern in patterns)
        absent += any(pattern.baseline_runs == 0 for pattern in patterns)
    assert absent == 30
    assert alarms <= 2


def failed(name, hint=None):
    made = run(name, success=False)
    made.metadata |= {"hint": hint} if hint else {}
    return made


def test_every_known_failure_is_in_a_pattern_and_those_without_evidence_come_last():
    runs = [
        *(failed(f"quiet-{number}", f"vague {number}") for number in range(3)),
        failed("hinted", "loop"),
        run("loud", 5, {1: "loop", 2: "vague"}),
        run("odd", 4, {1: "vague"}),
        run("good", success=True),
        run("ungraded"),
    ]
    made = report(runs)
    assert [(p.title, p.run_ids, p.unflagged_runs) for p in made.patterns] == [
        ("Loop", ["hinted", "loud"], 1),
        (NO_EVIDENCE.pattern, ["quiet-0", "quiet-1", "quiet-2", "odd"], 3),
    ]
    assert all(example.reason.startswith("No specific evidence") for example in made.patterns[-1].examples)
    assert str(made) == "2 of 8 runs flagged and 4 more known to have failed, in 2 patterns"


def test_the_id_of_unspecific_evidence_can_still_be_ignored():
    key = id_of(Evidence("stakes", "vague write", "", 0))
    made = report([run("a", 4, {1: "vague write"}), run("b", 4, {1: "vague end"})], ignore=[key])
    assert [pattern.run_ids for pattern in made.patterns] == [["b"]]


def test_grading_a_batch_does_not_make_its_patterns_grow(tmp_path):
    def runs(success):
        made = [*batch(loop=5), *(failed(f"quiet-{number}", "loop") for number in range(40))]
        for one in made:
            one.success = success
        return made

    before = saved(report(runs(None)), tmp_path / "before.json")
    assert report(runs(False), baseline=before).patterns[0].trend == "steady"
    before = saved(report(runs(True)), tmp_path / "before.json")
    assert report(runs(False), baseline=before).patterns[0].trend == "growing"


def test_explained_diagnoses_and_contrasts_need_no_scorer(tmp_path):
    runs = [run("EMP-1", 5, {1: "loop"}, success=False), failed("quiet")]
    counts = {"failures_with": 2, "failures": 2, "successes_with": 0, "successes": 9}
    contrast = Contrast(sentence="All ask EMP-7", **counts, p_value=0.02, run_ids=["absent", "EMP-1", "quiet"])
    made = report_of(map(Scripted().diagnosis, runs), Origin(alpha=0.1), contrasts=[contrast], masks=[r"EMP-\d"])
    assert made.patterns == report(runs, masks=[r"EMP-\d"]).patterns
    assert json.loads(saved(made, tmp_path / "made.json").read_text())["contrasts"] == [
        {"sentence": "All ask [masked]", **counts, "p_value": 0.02, "run_ids": ["[masked]", "quiet"]}
    ]


@pytest.mark.parametrize("encode", [lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())])
def test_a_baseline_and_the_ids_to_ignore_may_be_in_any_encoding(tmp_path, encode):
    before = saved(report(batch(loop=2, rare=1)), tmp_path / "before.json")
    before.write_bytes(encode(before.read_text()))
    (tmp_path / "fine.txt").write_bytes(encode("254637f7 é\r\n"))
    made = report(batch(loop=2, rare=1), baseline=before, ignore=tmp_path / "fine.txt")
    assert [(pattern.title, pattern.baseline_runs) for pattern in made.patterns] == [("Rare", 1)]


def test_a_baseline_at_another_alpha_and_drifted_runs_bring_warnings(tmp_path):
    before = saved(report(batch(loop=2)), tmp_path / "before.json")
    with pytest.warns(OatWarning, match="another model or alpha"):
        report(batch(loop=2), baseline=before, alpha=0.2)
    with pytest.warns(OatWarning, match="alpha may not hold"):
        Scripted(distance=5.0).report(batch(clean=50))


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
