"""Scoring graded runs, and comparing the model's figures with those of the simple rules."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from oat._apps.evaluation.bootstrap import Estimate, best_of, draws
from oat._apps.evaluation.outline import Outline, outline_of
from oat._apps.evaluation.result import MODEL, Evaluation
from oat._apps.evaluation.rules import MOST_COMPARED, guesses
from oat._apps.evaluation.sheet import Truth, Verdict, task_numbers
from oat._apps.fitted_runs import FittedRuns
from oat._data.diagnosis import Diagnosis
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.text import counted
from oat._model.drift import Drift
from oat._model.scorer import DEFAULT_ALPHA, Scorer
from oat._precedents.library import task_key

_FEW = 20
_SAMPLED_SUCCESSES = 5_000
"""Enough to tell how a model's successes usually end."""


def evaluate(scorer: Scorer, runs: Iterable[Run | Skipped], *, alpha: float = DEFAULT_ALPHA) -> Evaluation:
    """Runs that the model was fitted on are left out, as are those with neither an outcome nor step labels."""
    fitted, tasks = FittedRuns(scorer), set()
    truths, verdicts, outlines = [], [], []
    drift, ungraded, seen = Drift(), 0, Counter[str]()
    for diagnosis in (item for item in scorer.stream(runs, alpha) if isinstance(item, Diagnosis)):
        run = diagnosis.run
        if run.success is None and not run.error_steps:
            ungraded += 1
        elif run.success is not None and run in fitted:
            seen["successes" if run.success else "failures"] += 1
        else:
            truths.append(Truth.of(run))
            verdicts.append(Verdict.of(diagnosis))
            outlines.append(outline_of(run, scorer))
            tasks.add(task_key(run))
            drift.add(diagnosis)
    if seen and not truths:
        raise OatError("the model was fitted on every graded run here, which would flatter it. Evaluate on other runs.")
    if not truths:
        raise OatError(
            f"there is nothing to measure against: of {counted(ungraded, 'run')}, none has an outcome or step labels. "
            "Give each a `success` field, or use --labels FILE or --outcome FIELD."
        )
    rules = guesses(outlines, [] if scorer.reads_episodes else _successes(scorer, tasks))
    drawn = {method: draws(truths, own) for method, own in {MODEL: verdicts, **rules}.items()}
    figures = {
        method: {measure: Estimate.of(values) for measure, values in own.items() if not math.isnan(values[0])}
        for method, own in drawn.items()
    }
    best = {measure: rule for measure in figures[MODEL] if (rule := best_of(rules, measure, drawn))}
    doubts = drift.warnings(of_fitted=False) if scorer.reads_episodes or scorer.parts.offsets is None else []
    return Evaluation(
        model=scorer.fingerprint,
        alpha=alpha,
        successes=sum(truth.success is True for truth in truths),
        failures=sum(truth.success is False for truth in truths),
        labelled=sum(bool(truth.errors) for truth in truths),
        figures=figures,
        best_rules=best,
        gains={measure: Estimate.of(drawn[MODEL][measure] - drawn[rule][measure]) for measure, rule in best.items()},
        warnings=[*_warnings(truths, ungraded, seen), *doubts],
    )


def _successes(scorer: Scorer, tasks: set[int]) -> list[Outline]:
    """A sample of the model's successes, and the latest ones of each of these tasks."""
    library = scorer.parts.library
    of_tasks = (library.by_task.get(task, [])[-MOST_COMPARED:] for task in tasks)
    rows = set(range(min(len(library), _SAMPLED_SUCCESSES))).union(*of_tasks)
    return [outline_of(library.run(row), scorer) for row in sorted(rows)]


def _warnings(truths: list[Truth], ungraded: int, seen: Counter[str]) -> Iterator[str]:
    for outcome, count in seen.items():
        yield f"the model was fitted on {count:,} of these {outcome}, so they are left out."
    if ungraded:
        yield f"left out {counted(ungraded, 'run')} with no outcome and no step labels."
    if not {True, False} <= {truth.success for truth in truths}:
        yield "ranking runs needs both successes and failures, so those measures are left out."
    if not any(truth.errors for truth in truths):
        yield "no failure has step labels, so steps are not measured. List the wrong steps in `error_steps`."
    groups = {
        "failures": [truth for truth in truths if truth.success is False],
        "successes": [truth for truth in truths if truth.success],
        "step labels": [truth for truth in truths if truth.errors],
    }
    tasks = {name: int(task_numbers(group).max()) + 1 for name, group in groups.items() if group}
    if few := [f"{name} come from only {counted(count, 'task')}" for name, count in tasks.items() if count < _FEW]:
        yield f"{' and '.join(few)}, so the intervals may be too narrow. Add tasks."
