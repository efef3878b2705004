"""`oat annotate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from oat._apps.annotate.annotating import DEFAULT_WAIT_SECONDS, annotate_all
from oat._cli.console import note, warn
from oat._cli.inputs import SOME_SKIPPED
from oat._cli.options import Masks, NoMask
from oat._data.masking import Masker
from oat._io.text import counted


def annotate(
    scores: Annotated[
        Path, typer.Argument(metavar="SCORES", help="The JSONL of `oat score --explain`; - for standard input.")
    ],
    to: Annotated[str, typer.Option(metavar="TARGET", help="phoenix, mlflow, langfuse or otlp, alone or as NAME=URL.")],
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to keep trying a target that is down.")
    ] = DEFAULT_WAIT_SECONDS,
    mask: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Attach scores and reasons to the traces in a trace viewer."""
    outcome = annotate_all(scores, to, wait, Masker(mask or (), defaults=not no_mask))
    note(f"Annotated {counted(outcome.traces, 'trace')} and {counted(outcome.spans, 'suspect span')}.")
    for text in outcome.warnings():
        warn(text)
    if not outcome.is_complete:
        raise typer.Exit(SOME_SKIPPED)
