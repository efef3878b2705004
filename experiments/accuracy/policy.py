"""The runs that rules flag: those written from the airline's policy, and those that oat suggests."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from experiments import sets
from experiments.accuracy.page import Page
from experiments.accuracy.settings import Setting
from oat._checks.rules.checker import Rulebook
from oat._checks.rules.reading import read_rules
from oat._checks.rules.suggesting import suggestions
from oat._data.runs import Run
from oat._features.batch import Batch
from oat._features.effects import with_effects
from oat._features.settings import FeatureSettings


def write(page: Page) -> None:
    rows = [_written(page.data), *map(_suggested, page.named("airline:new", "retail:new", "car:new"))]
    page.table("rules", ["Rules", "Failures flagged", "Successes flagged"], rows)


def _written(folder: Path) -> list[str]:
    book = Rulebook(read_rules(Path(__file__).with_name("airline_rules.toml")).rules, FeatureSettings.shipped())
    runs = sets.load("airline", folder)
    return ["airline, written", *_flagged(runs, [bool(book.broken_in(run)) for run in runs])]


def _suggested(setting: Setting) -> list[str]:
    flags = []
    for successes, unseen in setting.splits:
        features = with_effects(Batch(successes, {}))
        book = Rulebook([found.rule for found in suggestions(successes, features, {})], features)
        flags += [bool(book.broken_in(run)) for run in unseen]
    return [f"{setting.set}, suggested", *_flagged(setting.tested, flags)]


def _flagged(runs: Sequence[Run], flags: Sequence[bool]) -> list[str]:
    """Among the failures, and among the successes."""
    sides = ([flag for run, flag in zip(runs, flags, strict=True) if run.success == side] for side in (False, True))
    return [f"{sum(own)} of {len(own)}" for own in sides]
