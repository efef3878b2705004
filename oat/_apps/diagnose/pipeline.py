"""All the stages of `oat diagnose`, for the command and for the library."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from oat._apps.diagnose.diagnosing import fit_and_score
from oat._apps.diagnose.findings import Diagnosed
from oat._apps.diagnose.judging import Judging
from oat._checks.rules.checker import Rulebook
from oat._checks.rules.flagging import flag
from oat._checks.rules.reading import RuleFile
from oat._checks.rules.vocabulary import Vocabulary
from oat._data.runs import Run, Skipped
from oat._features.settings import FeatureSettings
from oat._model.fitting import FitOptions
from oat._model.rules import with_rules


def diagnose(
    items: Iterable[Run | Skipped],
    alpha: float,
    options: FitOptions,
    rules: RuleFile,
    judging: Judging | None,
    *,
    needs_model: bool = False,
    needs_comparisons: bool = True,
) -> Diagnosed:
    """Without `needs_comparisons`, only the runs that a report shows are compared with a success."""
    given, compares = list(Vocabulary(rules).noting(items)), needs_comparisons or judging is not None
    score = partial(fit_and_score, alpha=alpha, options=options, needs_model=needs_model, compares=compares)
    found = judging.rounds(given, score, options) if judging else score(given, None)
    # The user's rules come last, so that neither the vote nor a lack of outcomes can take their flags away.
    if not rules.rules:
        return found
    scorer = found.scorer and with_rules(found.scorer, rules, is_checked=True)
    book = scorer.rules if scorer else Rulebook(rules.rules, FeatureSettings.shipped())
    for diagnosis in found.diagnoses:
        flag(diagnosis, book.broken_in(diagnosis.run))
        diagnosis.model = scorer.fingerprint if scorer else diagnosis.model
    return replace(found, scorer=scorer)
