"""Which runs of each side break the user's rules."""

from __future__ import annotations

from itertools import chain

from oat._apps.compare.blocks import all_blocks
from oat._apps.compare.measuring import RULES, Measured
from oat._apps.compare.result import BrokenRule
from oat._apps.compare.sides import Sides, entries_of
from oat._checks.rules.checker import Rulebook
from oat._checks.rules.reading import RuleFile
from oat._checks.rules.vocabulary import Vocabulary
from oat._data.masking import Masker
from oat._features.settings import FeatureSettings
from oat._io.text import one_line
from oat._model.rules import known_runs, with_rules
from oat._model.scorer import Scorer

_LONGEST_ID = 160


def rulebook_of(file: RuleFile, model: Scorer | None, sides: Sides) -> Rulebook | None:
    """The model's rules and the file's. None where there are none."""
    Vocabulary(file).check(chain((sides.run(entry.row) for entry in sides.entries), known_runs(model)))
    model = model and with_rules(model, file, is_checked=True)
    if model and model.stored.source.recipe.rules:
        return model.rules
    return Rulebook(file.rules, FeatureSettings.shipped()) if file.rules else None


def broken_rules(book: Rulebook, sides: Sides, masker: Masker) -> tuple[Measured, list[BrokenRule]]:
    """Every run counts, with an outcome or without."""
    counts = {rule.name: BrokenRule(name=rule.name) for rule in book.rules}
    by_row, before = {}, {entry.row for entry in entries_of(sides.before)}
    for entry in sides.entries:
        first_steps = book.first_steps(run := sides.run(entry.row))
        by_row[entry.row] = float(bool(first_steps))
        for name, step in first_steps.items():
            count = counts[name]
            count.runs_before += entry.row in before
            count.runs_after += entry.row not in before
            if count.runs_after and count.run is None:
                count.run, count.step = one_line(masker.run(run).id, _LONGEST_ID), step
    ordered = sorted(counts.values(), key=lambda count: count.runs_before - count.runs_after)
    return Measured(RULES, all_blocks(sides), by_row), ordered
