"""`oat report`."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from oat._apps.report import Pattern, build_report
from oat._cli.console import note, open_output
from oat._cli.inputs import Inputs, reads_runs
from oat._cli.options import Adapt, Alpha, Masks, ModelPath, NoMask, open_model
from oat._io.text import counted
from oat._model.scorer import DEFAULT_ALPHA

_NAMED_PATTERNS = 5
_NEWS = ("new", "growing")
# Explain has no such options, or they may spell out what the page must hide.
_NOT_FOR_EXPLAIN = ("output", "json", "baseline", "ignore", "title", "detail_runs", "masks", "no_mask")


@reads_runs
def report(
    context: typer.Context,
    model: ModelPath,
    inputs: Inputs,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The HTML file. A name that ends in .json gets only the patterns."
        ),
    ],
    json: Annotated[
        Path | None,
        typer.Option("--json", metavar="FILE", help="Also write the patterns as JSON; - for standard output."),
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An earlier report, to show what is new or growing.")
    ] = None,
    ignore: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Ids of patterns to ignore, one per line.")
    ] = None,
    title: Annotated[str, typer.Option(metavar="TEXT", help="The page's title.")] = "oat report",
    detail_runs: Annotated[int, typer.Option(metavar="N", min=0, help="Most runs shown step by step.")] = 1000,
    alpha: Alpha = DEFAULT_ALPHA,
    adapt: Adapt = False,
    masks: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Write an HTML report of the flagged and failed runs.

    It groups them into patterns, and shows each run beside a success.
    """
    if json is not None and json.resolve() == output.resolve():
        raise typer.BadParameter("it names the same file as --output. Choose another.", param_hint="--json")
    read = [model, *inputs.files(), *filter(None, (baseline, ignore))]
    # The outputs are opened first, so that a bad path is found before the work and not after it.
    with ExitStack() as stack:
        page = stack.enter_context(open_output(output, read))
        patterns = json and stack.enter_context(open_output(json, read))
        built = build_report(
            open_model(model, alpha, inputs if adapt else None),
            inputs.stream(),
            alpha=alpha,
            title=title,
            baseline=baseline,
            ignore=ignore or (),
            detail_runs=detail_runs,
            masks=masks or (),
            mask_secrets=not no_mask,
            explain_arguments=_explain_arguments(context, model, inputs),
        )
        page.write(built._content(output))
        page.flush()
        if patterns:
            patterns.write(built._json())
    inputs.report()
    if built._summary.contrasts:
        note("What sets the failures apart:")
    for contrast in built._summary.contrasts:
        note(f"  {contrast.sentence}")
    if built.patterns:
        note("Patterns, largest first:")
    for rank, pattern in enumerate(built.patterns):
        if rank < _NAMED_PATTERNS or pattern.trend in _NEWS:
            note(_described(pattern))
    note(f"{built}. Wrote {'standard output' if str(output) == '-' else output}.")


def _explain_arguments(context: typer.Context, model: Path, inputs: Inputs) -> list[str]:
    """What makes `oat explain` read and score the runs as this command did."""
    arguments = [str(model), *("RUNS" if path == "-" else path for path in inputs.paths)]
    for parameter in context.command.params:
        flag, value = parameter.opts[0], context.params.get(parameter.name or "")
        if flag.startswith("-") and parameter.name not in _NOT_FOR_EXPLAIN and value not in (None, parameter.default):
            values = value if isinstance(value, list | tuple) else [value]
            arguments += [flag] if value is True else [f"{flag}={one}" for one in values]
    return arguments


def _described(pattern: Pattern) -> str:
    described = f"  {pattern.id}  {pattern.title}: {counted(pattern.runs, 'run')}"
    if pattern.trend not in _NEWS:
        return described
    return f"{described} ({pattern.trend}: {pattern.share:.1%} of runs, was {pattern.baseline_share:.1%})"
