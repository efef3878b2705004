"""`oat report`."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from oat._apps.report import DETAIL_RUNS, Arguments, build_report, kind_of_report
from oat._cli import console
from oat._cli.console import note, open_output
from oat._cli.findings import findings
from oat._cli.inputs import Inputs, reads_runs
from oat._cli.options import Adapt, Alpha, Masks, ModelPath, NoMask, Rules, open_model
from oat._io.kinds import Kind
from oat._model.scorer import DEFAULT_ALPHA

_SCORING = ("--alpha", "--adapt")
# Other commands have no such options, or they may spell out what the page must hide.
_NOT_PASSED_ON = (
    *("--output", "--json", "--baseline", "--ignore", "--title", "--detail-runs", "--save-model", "--seed"),
    "--rules",
    *("--mask", "--no-mask", "--base-url", "--judge-model", "--budget", "--criteria", "--extra", "--api-key-env"),
)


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
    detail_runs: Annotated[int, typer.Option(metavar="N", min=0, help="Most runs shown step by step.")] = DETAIL_RUNS,
    alpha: Alpha = DEFAULT_ALPHA,
    adapt: Adapt = False,
    rules: Rules = None,
    masks: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Write an HTML report of the flagged and failed runs.

    It groups them by cause, shows the evidence in each, and takes your marks.
    """
    if json is not None and json.resolve() == output.resolve():
        raise typer.BadParameter("it names the same file as --output. Choose another.", param_hint="--json")
    read = [model, *inputs.files(), *filter(None, (baseline, ignore, rules))]
    # The outputs are opened first, so that a bad path is found before the work and not after it.
    with ExitStack() as stack:
        page = stack.enter_context(open_output(output, read, kind_of_report(output)))
        patterns = json and stack.enter_context(open_output(json, read, Kind.PATTERNS))
        built = build_report(
            open_model(model, alpha, inputs if adapt else None, rules),
            inputs.stream(),
            alpha=alpha,
            title=title,
            baseline=baseline,
            ignore=ignore or (),
            detail_runs=detail_runs,
            masks=masks or (),
            mask_secrets=not no_mask,
            arguments=arguments_of(context, model, inputs),
        )
        inputs.report()
        page.write(built._content(output))
        page.flush()
        if patterns:
            patterns.write(built._json())
    for line in findings(built):
        console.errors.print(line)
    note(f"{built}. Wrote {'standard output' if str(output) == '-' else output}.")


def arguments_of(context: typer.Context, model: Path | None, inputs: Inputs) -> Arguments:
    """What makes another command read and score the runs as this one did."""
    reading, scoring = ["RUNS" if path == "-" else path for path in inputs.paths], list[str]()
    for parameter in context.command.params:
        flag, value = parameter.opts[0], context.params.get(parameter.name or "")
        if flag.startswith("-") and flag not in _NOT_PASSED_ON and value not in (None, parameter.default):
            values = value if isinstance(value, list | tuple) else [value]
            words = [flag] if value is True else [f"{flag}={one}" for one in values]
            (scoring if flag in _SCORING else reading).extend(words)
    return Arguments(str(model) if model else None, reading, scoring)
