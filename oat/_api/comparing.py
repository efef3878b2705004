"""`compare`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator

from oat._api.model import Model, load
from oat._apps import compare as comparing
from oat._checks.rules.reading import RuleSource, read_rules
from oat._data.masking import Masker
from oat._data.readers import ReadOptions, Source, Tally, nothing_read, stream
from oat._data.runs import Run, Skipped
from oat._errors import OatWarning
from oat._io.spool import Spool


def compare(
    before: Source,
    after: Source,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    subset: bool = False,
    rules: RuleSource | None = None,
    masks: Iterable[str] = (),
    mask_secrets: bool = True,
) -> comparing.ComparisonResult:
    """Tell whether an agent got worse: by outcomes where both sides have them, and otherwise by scores.

    Runs are paired by task. Scores come from `model`, or else from one that is fitted on some of `before`. Tasks or
    grades that `after` lacks fail the gate, unless `subset` says that it was meant to be partial. So does a rise in
    the share of runs that break `rules`, or those of the model.
    """
    file, masker = read_rules(rules), Masker(masks, defaults=mask_secrets)
    if model is not None and not isinstance(model, Model):
        model = load(model)
    with Spool(Run) as spool:
        sides = comparing.Sides.read(_read(before), _read(after), spool)
        scorer = model._scorer if model else None
        return comparing.compare(sides, scorer, file, masker, subset=subset)


def _read(source: Source) -> Iterator[Run | Skipped]:
    options, tally = ReadOptions(keep_crashed=True), Tally()
    yield from stream(source, options, tally)
    if not tally.runs:
        raise nothing_read(tally)
    for text in tally.skip_report() + tally.warnings(options):
        warnings.warn(text, OatWarning, stacklevel=5)
