"""`oat explain`."""

from __future__ import annotations

import heapq
from collections import Counter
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
from oat._model.drift import Drift
from oat._model.scorer import DEFAULT_ALPHA

_IDS_NAMED = 3


@reads_runs
def explain(
    model: ModelPath,
    inputs: Inputs,
    run: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Explain only this run; '#N' means the Nth run of the input. Repeatable."),
    ] = None,
    step: Annotated[int | None, typer.Option(metavar="N", min=0, help="Also print this step of --run, uncut.")] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="Explain at most this many runs.")] = 10,
    alpha: Alpha = DEFAULT_ALPHA,
    adapt: Adapt = False,
    mask: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Show where the worst runs went wrong, beside a successful run."""
    if step is not None and not run:
        raise typer.BadParameter("it needs --run, to say which run's step to print.", param_hint="--step")
    scorer = open_model(model, alpha, inputs if adapt else None)
    masker = Masker(mask or (), defaults=not no_mask).plus(scorer.masks)
    items = _only(run, inputs.stream()) if run else inputs.stream()
    drift, scored, flagged = Drift(), 0, 0

    def diagnoses() -> Iterator[Diagnosis]:
        nonlocal scored, flagged
        for item in scorer.stream(items, alpha, False):
            if isinstance(item, Diagnosis):
                drift.add(item)
                scored, flagged = scored + 1, flagged + item.flagged
                yield item

    # Only the worst are kept, and only they pay for an explanation.
    worst = heapq.nlargest(max(top, len(run or ())), diagnoses(), key=lambda diagnosis: diagnosis.score)
    inputs.report()
    for warning in [] if adapt else drift.warnings(of_caveats=False):
        warn(warning)
    for diagnosis in scorer.diagnose([diagnosis.run for diagnosis in worst], alpha, explain=True):
        if step is not None and step >= len(diagnosis.steps):
            last = len(diagnosis.steps) - 1
            raise OatError(f"the run {one_line(masker.text(diagnosis.id), 80)!r} has no step {step}. Give 0 to {last}.")
        show(diagnosis, masker, step)
    output.print(CAUTION, soft_wrap=True)
    more = (
        f" Showed the worst {counted(len(worst), 'run')}; use --top N or --run ID for others."
        if scored > len(worst)
        else ""
    )
    note(f"Scored {counted(scored, 'run')}; {flagged:,} flagged at alpha {alpha:g}.{more}")


def _only(ids: list[str], items: Iterable[Run | Skipped]) -> Iterator[Run]:
    """A run answers to its id, to `#` and its number, and, as in a report, to `ID (2)` if it is the second."""
    absent = dict.fromkeys(ids, "")
    seen: Counter[str] = Counter()
    number = 0
    examples: list[str] = []
    for item in items:
        if isinstance(item, Skipped):
            if item.id in absent:
                absent[item.id] = item.error
            continue
        number += 1
        seen[item.id] += 1
        if names := [name for name in (item.id, f"{item.id} ({seen[item.id]})", f"#{number}") if name in ids]:
            for name in names:
                absent.pop(name, None)
            yield item
        elif len(examples) < _IDS_NAMED:
            examples.append(repr(one_line(item.id, 80)))
    for run_id, error in absent.items():
        if error:
            raise OatError(f"the run {run_id!r} could not be read: {error}")
        hint = f" Ids there look like {', '.join(examples)}." if examples else ""
        raise OatError(f"no run in the input has the id {run_id!r}.{hint} `oat score` lists them all.")
