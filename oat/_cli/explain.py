"""`oat explain`."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

from oat._cli.console import note, output, warn
from oat._cli.inputs import Inputs, reads_runs
from oat._cli.options import Adapt, Alpha, Masks, ModelPath, NoMask, open_model
from oat._cli.rendering import CAUTION, show
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.text import counted, one_line
from oat._model.adapting import Drift
from oat._model.scorer import DEFAULT_ALPHA

_IDS_NAMED = 3


@reads_runs
def explain(
    model: ModelPath,
    inputs: Inputs,
    run: Annotated[list[str] | None, typer.Option(metavar="ID", help="Explain only this run. Repeatable.")] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="Explain at most this many runs.")] = 10,
    alpha: Alpha = DEFAULT_ALPHA,
    adapt: Adapt = False,
    mask: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Show where the worst runs went wrong, and what a successful run did there."""
    masker = Masker(mask or (), defaults=not no_mask)
    scorer = open_model(model, alpha, inputs if adapt else None)
    items = _only(run, inputs.stream()) if run else inputs.stream()
    drift, scored, flagged = Drift(), 0, 0

    def diagnoses() -> Iterator[Diagnosis]:
        nonlocal scored, flagged
        for item in scorer.stream(items, alpha, False):
            if isinstance(item, Diagnosis):
                drift.add(item.distance)
                scored, flagged = scored + 1, flagged + item.flagged
                yield item

    # Only the worst are kept, and only they pay for an explanation.
    worst = heapq.nlargest(max(top, len(run or ())), diagnoses(), key=lambda diagnosis: diagnosis.score)
    inputs.report()
    if not adapt and (warning := drift.warning()):
        warn(warning)
    for diagnosis in scorer.diagnose([diagnosis.run for diagnosis in worst], alpha, explain=True):
        show(diagnosis, masker)
    output.print(CAUTION, soft_wrap=True)
    more = f" These are the worst {len(worst):,}; use --top N or --run ID for others." if scored > len(worst) else ""
    note(f"Scored {counted(scored, 'run')}; {flagged:,} flagged at alpha {alpha:g}.{more}")


def _only(ids: list[str], items: Iterable[Run | Skipped]) -> Iterator[Run]:
    absent = dict.fromkeys(ids, "")
    examples: list[str] = []
    for item in items:
        if isinstance(item, Skipped):
            if item.id in absent:
                absent[item.id] = item.error
        elif item.id in ids:
            absent.pop(item.id, None)
            yield item
        elif len(examples) < _IDS_NAMED:
            examples.append(repr(one_line(item.id, 80)))
    for run_id, error in absent.items():
        if error:
            raise OatError(f"the run {run_id!r} could not be read: {error}")
        hint = f" Ids there look like {', '.join(examples)}." if examples else ""
        raise OatError(f"no run in the input has the id {run_id!r}.{hint} `oat score` lists them all.")
