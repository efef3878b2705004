"""`oat compare` on a real regression, and on random splits of runs that do not differ."""

from __future__ import annotations

import json
import lzma
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from unittest.mock import patch

from msgspec.structs import replace

import oat
from experiments import sets
from experiments.accuracy.page import Page
from experiments.cache import ENGINE, cached
from experiments.protocols import fitted, unlabelled
from oat import Run, Step
from oat._apps.compare import change, scoring
from oat._apps.compare.blocks import blocks_of
from oat._apps.compare.measuring import Measured
from oat._apps.compare.result import Measure
from oat._apps.compare.sides import Sides
from oat._features.settings import FeatureSettings
from oat._io.spool import Spool
from oat._model.fitting import FitOptions
from oat._model.scorer import Scorer

_BUILDS_BEFORE = 4
_SPLITS = 200
_SHUFFLES_A_SPLIT = 1_999
"""Fewer than a real comparison makes, to save time. The test holds its level with any number."""
_HIDDEN_FIELDS = {
    "Outcomes": (),
    "Scores": ("success",),
    "Outcomes, unpaired": ("task_id",),
    "Scores, unpaired": ("success", "task_id"),
}
_SOURCES = (*ENGINE, "oat/_apps/compare")


def write(page: Page) -> None:
    runs = sets.load("bfcl", page.data)
    with lzma.open(page.data / "bfcl" / "regressed.jsonl.xz") as lines:
        regressed = oat.read(list(map(json.loads, lines)))
    regressed = [replace(run, task_id=f"bfcl/{run.task_id}", metadata={}) for run in regressed]
    page.table("gate", ["Build", "Succeeds", "By outcomes", "By scores", "By the rule"], _builds(runs, regressed))
    page.table("gate-splits", list(_HIDDEN_FIELDS), [list(_false_alarms(runs))])


def _builds(runs: list[Run], regressed: list[Run]) -> Iterator[list[str]]:
    builds = defaultdict(list)
    for run in runs + regressed:
        builds[run.id.split("/")[1]].append(run)
    names = list(builds)
    before = [run for name in names[:_BUILDS_BEFORE] for run in builds[name]]
    for name in names[_BUILDS_BEFORE:]:
        after = builds[name]
        pairs = (
            (before, after),
            (before, unlabelled(after)),
            (_graded_by_rule(before), _graded_by_rule(after)),
        )
        share = sum(bool(run.success) for run in after) / len(after)
        verdicts = ("**fails**" if _compared(*pair).verdict == "worse" else "passes" for pair in pairs)
        yield [f"`{name}`", f"{share:.0%}", *verdicts]


def _compared(before: list[Run], after: list[Run]) -> Measure:
    def fit_once(runs: Iterable[Run], _: FitOptions) -> Scorer:
        return fitted(sorted(runs, key=lambda run: run.id))._scorer

    with patch.object(scoring, "fit_scorer", fit_once):
        return cached(Measure, [before, after], _SOURCES, lambda: oat.compare(before, after).measures[0])


def _graded_by_rule(runs: list[Run]) -> list[Run]:
    has_failed = FeatureSettings.shipped().cues.reports_failure
    return [
        replace(run, success=not any(has_failed(call.result or "") for step in run.steps for call in step.calls))
        for run in runs
    ]


def _false_alarms(runs: list[Run]) -> Iterator[str]:
    """To fit once, the runs that are learnt from stay the same, and only the others are dealt out anew."""
    learnt, others = _halves(runs, random.Random(0))
    model = fitted([run for run in learnt if run.success])
    scores = cached(list[float], [model.fingerprint, others], ENGINE, lambda: [d.score for d in model.score(others)])
    bare = [
        Run(id=str(number), task_id=run.task_id, success=run.success, steps=[Step(0)])
        for number, run in enumerate(others)
    ]
    for hidden in _HIDDEN_FIELDS.values():
        dealt = [replace(run, **dict.fromkeys(hidden)) for run in bare]
        verdicts = [_verdict(*_halves(dealt, random.Random(seed)), scores) for seed in range(1, _SPLITS + 1)]
        yield f"{verdicts.count('worse')} of {_SPLITS}"


def _halves(runs: Sequence[Run], chance: random.Random) -> tuple[list[Run], list[Run]]:
    shuffled = chance.sample(runs, len(runs))
    return shuffled[::2], shuffled[1::2]


def _verdict(before: list[Run], after: list[Run], scores: list[float]) -> str:
    with Spool(Run) as spool:
        sides = Sides.read(before, after, spool)
    by_outcome, by_score = blocks_of(sides)
    by_row = {row: scores[int(run.id)] for row, run in enumerate(before + after)}
    measured = Measured.of_outcomes(by_outcome) if by_outcome else Measured.of_scores(by_score, by_row)
    with patch.object(change, "_MOST_SHUFFLES", _SHUFFLES_A_SPLIT):
        return measured.measure(sides.is_paired).verdict
