"""How the time to explain a run, and to report on it, grows with the parallel calls in one step."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from experiments.speed.bench import COMPARISON, Bench, Table, compared
from experiments.speed.timing import cpu_seconds
from oat._apps.report import build_report
from oat._cli.console import output
from oat._cli.rendering import show
from oat._data.masking import Masker
from oat._data.runs import Call, Run, Step
from oat._model.fitting import fit_scorer
from oat._model.scorer import Scorer

_WIDTHS = 1_000, 100
_REPEATS = 5
_NARROW_SUCCESSES = 10


def parallel_calls(bench: Bench) -> Iterator[tuple[str, Table]]:
    """No call of the failure equals one of the success, which is the hardest case for pairing them."""
    narrow = [_run(f"narrow-{number}", 1, number, success=True) for number in range(_NARROW_SUCCESSES)]
    scorer = fit_scorer(narrow + [_run(f"wide-{width}", width, 0, success=True) for width in _WIDTHS])
    rows = []
    for command, work in (("explain", _explain), ("report", _report)):
        failures = (_run(f"wide-{width}", width, width, success=False) for width in _WIDTHS)
        wide, less_wide = (1e3 * cpu_seconds(partial(work, scorer, run), bench.sized(_REPEATS, 2)) for run in failures)
        measure = f"`oat {command}`, a step of {_WIDTHS[0]:,} parallel calls against {_WIDTHS[1]:,}"
        rows.append(compared(measure, wide, less_wide, "ms"))
    yield "parallel-calls", Table(COMPARISON, rows)


def _run(task: str, width: int, first_order: int, *, success: bool) -> Run:
    orders = range(first_order, first_order + width)
    calls = [Call("cancel_order", {"order_id": f"W{order:06}", "reason": "unwanted"}, "ok") for order in orders]
    steps = [Step(0, calls=calls), Step(1, text="Done.")]
    return Run(id=task, task_id=task, task="Cancel my orders.", success=success, steps=steps)


def _explain(scorer: Scorer, run: Run) -> None:
    with output.capture():
        show(scorer.diagnose([run], explain=True)[0], Masker())


def _report(scorer: Scorer, run: Run) -> None:
    build_report(scorer, [run])
