"""`diagnose` and `rank`, which need no model."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from oat._api.model import Model
from oat._apps import diagnose as diagnosing
from oat._apps import groups
from oat._apps.groups import Ranking
from oat._apps.report import DETAIL_RUNS, Arguments, Contrast, Report
from oat._checks.rules.reading import RuleSource, read_rules
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.readers import ReadOptions, Source, stream, stream_runs
from oat._errors import OatError, OatWarning
from oat._io.files import replacing
from oat._io.kinds import Kind
from oat._model.fitting import FitOptions
from oat._model.scorer import DEFAULT_ALPHA


class Findings:
    """What `diagnose` found. The diagnoses hold the traces' text unmasked; all else is masked."""

    def __init__(self, found: diagnosing.Diagnosed) -> None:
        self._found = found
        self.diagnoses: list[Diagnosis] = found.diagnoses
        """One for each run that could be read, explained, and in input order."""
        self.model: Model | None = Model(found.scorer) if found.scorer else None
        """For runs that come later. None where there was too little to fit on."""
        self.caveats: list[str] = found.caveats

    def __repr__(self) -> str:
        return f"<oat.Findings: {self._found}>"

    @cached_property
    def report(self) -> Report:
        """The patterns, and the page that shows them."""
        return self._found.report(DETAIL_RUNS, Arguments())

    @property
    def contrasts(self) -> list[Contrast]:
        """What the failures do more or less often than the successes. Each has a `sentence`."""
        return self.report._summary.contrasts

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report (.html), the patterns (.json) or the scores (.jsonl, .csv, .parquet)."""
        if diagnosing.kind_named_by(path) != Kind.SCORES:
            self.report.save(path)
            return
        with replacing(path, Kind.SCORES) as stream:
            self._found.write_scores(stream, Path(path))


def diagnose(
    source: Source,
    *,
    alpha: float = DEFAULT_ALPHA,
    seed: int = 0,
    base_url: str | None = None,
    judge_model: str | None = None,
    budget: float | None = None,
    criteria: str = "",
    extra: Mapping[str, Any] | None = None,
    api_key_env: str | None = None,
    rules: RuleSource | None = None,
    masks: Iterable[str] = (),
    mask_secrets: bool = True,
) -> Findings:
    """Find what went wrong in some runs, with outcomes or without.

    It fits its own model, and never compares a run with itself. With too few successes, runs of one task vote and the
    most typical runs stand in for successes. The results are then not calibrated, and an OatWarning says so.

    Only with `base_url` and `judge_model` is anything sent: that judge then grades the share `budget` (0.2) of the
    runs with no outcome.
    """
    options = FitOptions(seed=seed, masker=Masker(masks, defaults=mask_secrets))
    judging = diagnosing.Judging.of(base_url, judge_model, budget, api_key_env, criteria=criteria, extra=extra or {})
    found = diagnosing.diagnose(stream_runs(source), alpha, options, read_rules(rules), judging)
    for caveat in found.caveats:
        warnings.warn(caveat, OatWarning, stacklevel=2)
    return Findings(found)


def rank(
    source: Source,
    model: Model | None = None,
    *,
    rewards: Iterable[float] | None = None,
    alpha: float = DEFAULT_ALPHA,
    explain: bool = False,
) -> Ranking:
    """Compare the runs of one task with one another: which is best, and how much each step helped or hurt.

    A `model` adds what it knows of the agent. `rewards` has a number for each run, where higher is better; without
    it, outcomes serve where there are any, and scores where there are none. A run that cannot be read is an error.
    """
    if model is not None and not isinstance(model, Model):
        raise OatError(f"the model is a {type(model).__name__}. Give what oat.fit or oat.load returns, or None.")
    items = stream(source, ReadOptions(keep_crashed=True))
    return groups.rank(items, model._scorer if model else None, rewards, alpha, explain)
