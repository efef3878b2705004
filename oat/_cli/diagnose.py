"""`oat diagnose`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from oat._apps import diagnose as diagnosing
from oat._apps.diagnose import Diagnosed, is_for_scores, is_page
from oat._apps.report import Pattern, Report
from oat._apps.report.patterns import NO_EVIDENCE_ID
from oat._cli import console
from oat._cli.console import note, open_output, warn
from oat._cli.fit import progress_bar
from oat._cli.inputs import Inputs, reads_runs
from oat._cli.options import Alpha, Masks, NoMask
from oat._data.masking import Masker
from oat._io.text import counted, printable
from oat._model.fitting import FitOptions
from oat._model.format import pack
from oat._model.scorer import DEFAULT_ALPHA

_MOST_PATTERNS, _MOST_CONTRASTS = 5, 3

_Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="By its ending: the report (.html), the patterns (.json), or the scores (.jsonl, .csv, .parquet, or -).",
    ),
]


@reads_runs
def diagnose(
    inputs: Inputs,
    output: _Output = None,
    save_model: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Also save the fitted model, for `oat score`.")
    ] = None,
    alpha: Alpha = DEFAULT_ALPHA,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same runs and seed give the same result.")] = 0,
    mask: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Find the commonest faults in a set of runs.

    It fits its own model, and takes runs with outcomes or without.
    """
    writes_scores = output is not None and is_for_scores(output)
    if save_model and (str(save_model) == "-" or (output and save_model.resolve() == output.resolve())):
        raise typer.BadParameter("it must name a file, and another than --output.", param_hint="--save-model")
    masker, read = Masker(mask or (), defaults=not no_mask), inputs.files()
    # The outputs are opened first, so that a bad path is found before the work, and neither appears without the other.
    with ExitStack() as stack:
        model_file, stream = (path and stack.enter_context(open_output(path, read)) for path in (save_model, output))
        items = list(inputs.stream())
        inputs.report()
        with progress_bar() as progress:
            options = FitOptions(seed=seed, masker=masker, progress=progress)
            found = diagnosing.diagnose(items, alpha, options, needs_model=save_model is not None)
        arguments = [str(save_model or "MODEL"), *("RUNS" if path == "-" else path for path in inputs.paths)]
        report = found.report(mask or (), not no_mask, as_page=is_page(output or ""), explain_arguments=arguments)
        if stream and writes_scores:
            found.write_scores(stream, output, masker)
        elif stream and output:
            stream.write(report._content(output))
        if model_file and found.scorer:
            model_file.write(pack(found.scorer.stored))

    for caveat in found.caveats:
        warn(caveat)
    screen = console.errors if str(output) == "-" else console.output
    for line in _summary(found, report):
        screen.print(line, soft_wrap=True)
    if written := [str(path) for path in (output, save_model) if path and str(path) != "-"]:
        note(f"Wrote {' and '.join(written)}.")
    elif report.patterns and not output:
        note("Add -o report.html to see these runs step by step.")


def _summary(found: Diagnosed, report: Report) -> Iterator[Text]:
    yield Text(f"{found}.")
    if not report.patterns:
        yield Text("No run is flagged or known to have failed. That does not show that all went well.")
    specific = [pattern for pattern in report.patterns if pattern.id != NO_EVIDENCE_ID]
    if specific:
        yield Text("\nWhat to look at first", "bold")
    for rank, pattern in enumerate(specific[:_MOST_PATTERNS], 1):
        yield from _pattern(rank, pattern)
    if rest := specific[_MOST_PATTERNS:]:
        runs = len({run for pattern in rest for run in pattern.run_ids})
        yield Text(f"  And {counted(len(rest), 'smaller pattern')}, in {counted(runs, 'run')}.", "dim")
    if len(specific) < len(report.patterns):
        yield Text(f"  In {counted(report.patterns[-1].runs, 'run')}, oat found no specific evidence.", "dim")
    if contrasts := report._summary.contrasts[:_MOST_CONTRASTS]:
        yield Text("\nWhat sets the failures apart", "bold")
        yield from (Text(f"  - {printable(contrast.sentence)}") for contrast in contrasts)


def _pattern(rank: int, pattern: Pattern) -> Iterator[Text]:
    example = pattern.examples[0]
    yield Text.assemble(f"  {rank}. ", (printable(pattern.title), "bold"), f": {counted(pattern.runs, 'run')}")
    yield Text.assemble((f"     {printable(example.run)}, step {example.step}: ", "dim"), printable(example.reason))
