"""`oat score`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from oat._adapting import Drift
from oat._cli.console import note, open_output, warn
from oat._cli.inputs import Inputs, reads_runs
from oat._cli.options import Adapt, Alpha, Masks, ModelPath, NoMask, open_model
from oat._masking import Masker
from oat._runs import Skipped
from oat._text import counted


@reads_runs
def score(
    model: ModelPath,
    inputs: Inputs,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here instead of to standard output.")
    ] = None,
    alpha: Alpha = 0.1,
    explain: Annotated[bool, typer.Option("--explain", help="Add reasons and precedents to the suspects.")] = False,
    adapt: Adapt = False,
    mask: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Score each run and each of its steps."""
    masker = Masker(mask or (), defaults=not no_mask)
    scorer = open_model(model, alpha, inputs if adapt else None)
    drift, scored, flagged = Drift(), 0, 0
    with open_output(output, [model, *inputs.files()]) as stream:
        for item in scorer.stream(inputs.stream(), alpha, explain):
            if isinstance(item, Skipped):
                stream.write(msgspec.json.encode(item) + b"\n")
                continue
            row = item.to_dict()
            for step in row["steps"]:
                if "reasons" in step:
                    step["reasons"] = [masker.text(reason) for reason in step["reasons"]]
            stream.write(msgspec.json.encode(row) + b"\n")
            drift.add(item.distance)
            scored, flagged = scored + 1, flagged + item.flagged
    inputs.report()
    note(f"Scored {counted(scored, 'run')}; {flagged:,} flagged at alpha {alpha:g}.")
    if not adapt and (warning := drift.warning()):
        warn(warning)
