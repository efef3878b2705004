"""`oat fit`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from oat._cli.console import errors, note, refuse_overwriting
from oat._cli.inputs import Inputs, reads_runs
from oat._cli.options import Masks, NoMask
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.text import counted
from oat._model.describing import describe
from oat._model.fitting import FitOptions, adapted, extended, fit_scorer, read_cues
from oat._model.fitting.options import Progress as OnProgress
from oat._model.scorer import Scorer
from oat._model.storage import load, save


class Method(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


@reads_runs
def fit(
    inputs: Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    assume_success: Annotated[
        bool, typer.Option("--assume-success", help="Take runs with no outcome as successes.")
    ] = False,
    with_failures: Annotated[
        bool, typer.Option("--with-failures", help="Also learn from the runs that failed. Needs no step labels.")
    ] = False,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Embed text with this sentence-transformers model, or with the language model causal:NAME.",
        ),
    ] = None,
    method: Annotated[Method, typer.Option(help="`paper` is the published method, for comparison.")] = Method.DEFAULT,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same runs and seed give the same model.")] = 0,
    stakes: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL=X", help="X is 0 if the tool only reads, 1 if it writes. Repeatable."),
    ] = None,
    cues: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More verbs and error phrases, as JSON: for another language.")
    ] = None,
    extend: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Add the successes to this model, without retraining.")
    ] = None,
    adapt: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Adapt this model to another agent's runs, without retraining.")
    ] = None,
    mask: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Learn from the runs that succeeded, and write a model."""
    if (extend and adapt) or ((extend or adapt) and (encoder or stakes or method != Method.DEFAULT)):
        raise typer.BadParameter("--extend and --adapt go neither together nor with --encoder, --method or --stakes.")
    if (extend or adapt) and (with_failures or cues):
        raise typer.BadParameter("--with-failures and --cues need a new fit. Leave out --extend and --adapt.")
    refuse_overwriting(output, [*inputs.files(), *filter(None, [cues])])
    if output.is_dir() or not output.resolve().parent.is_dir():
        raise OatError(f"cannot write {output}: it must be a file in a folder that exists.")
    with progress_bar() as progress:
        options = FitOptions(
            assume_success=assume_success,
            with_failures=with_failures,
            cues=read_cues(cues) if cues else None,
            encoder=encoder,
            method=method.value,
            seed=seed,
            stakes=dict(map(_stake, stakes or ())),
            masker=Masker(mask or (), defaults=not no_mask),
            progress=progress,
        )
        if adapt:
            scorer = adapted(load(adapt), _reported(inputs))
        elif extend:
            scorer = extended(load(extend), _reported(inputs), options)
        else:
            scorer = fit_scorer(_reported(inputs), options)
    save(scorer, output)
    note(f"Wrote {output}, adapted to these runs." if adapt else _summary(scorer, output))


def _stake(given: str) -> tuple[str, float]:
    tool, _, number = given.rpartition("=")
    try:
        return tool, float(number if tool else "")
    except ValueError:
        raise typer.BadParameter(f"--stakes takes TOOL=NUMBER, such as sync=1; got {given!r}.") from None


def _reported(inputs: Inputs) -> Iterator[Run | Skipped]:
    yield from inputs.stream()
    inputs.report()


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Reading", total=1.001)
        yield lambda stage, share: bar.update(task, description=stage, completed=share)


def _summary(scorer: Scorer, output: Path) -> str:
    parts = scorer.stored
    text = f"Wrote {output}: {counted(scorer.successes, 'success')}, {counted(parts.corpus.steps, 'step')}"
    if failures := describe(scorer).get("failures"):
        text += f"; learned from {counted(failures, 'failure')}"
    if parts.corpus.left_out:
        text += f"; left out {counted(parts.corpus.left_out, 'run')} not known to have succeeded"
    return f"{text}."
