"""`oat diagnose`."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from oat._apps import diagnose as diagnosing
from oat._apps.diagnose import Judging, kind_named_by
from oat._apps.report import DETAIL_RUNS
from oat._checks.rules.reading import read_rules
from oat._cli import console
from oat._cli.console import note, open_output, warn
from oat._cli.filter import option, wrong_usage
from oat._cli.findings import findings
from oat._cli.inputs import SOME_SKIPPED, Inputs, reads_runs
from oat._cli.judge import Criteria, Extra, KeyVariable, request_fields
from oat._cli.options import Alpha, Masks, NoMask, Rules, progress_bar
from oat._cli.report import arguments_of
from oat._data.masking import Masker
from oat._io.kinds import Kind
from oat._model.fitting import FitOptions
from oat._model.format import pack
from oat._model.scorer import DEFAULT_ALPHA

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
    context: typer.Context,
    inputs: Inputs,
    output: _Output = None,
    save_model: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Also save the fitted model, for `oat score`.")
    ] = None,
    alpha: Alpha = DEFAULT_ALPHA,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same runs and seed give the same result.")] = 0,
    base_url: Annotated[str, option("Have a judge grade some runs, on this OpenAI-compatible server.", "URL")] = "",
    judge_model: Annotated[str, option("The name of the judge's model on that server.", "NAME")] = "",
    budget: Annotated[
        float | None, option("The share of the runs with no outcome that the judge reads. [default: 0.2]", "SHARE")
    ] = None,
    criteria: Criteria = "",
    extra: Extra = "{}",
    api_key_env: KeyVariable = None,
    rules: Rules = None,
    mask: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Find the commonest faults in a set of runs.

    It fits its own model, and takes runs with outcomes or without.
    """
    kind = kind_named_by(output) if output else Kind.PATTERNS
    if save_model and (str(save_model) == "-" or (output and save_model.resolve() == output.resolve())):
        raise typer.BadParameter("it must name a file, and not the one that --output names.", param_hint="--save-model")
    with wrong_usage():
        fields = request_fields(extra)
        judging = Judging.of(base_url, judge_model, budget, api_key_env, criteria=criteria, extra=fields, tell=note)
    masker, read = Masker(mask or (), defaults=not no_mask), [*inputs.files(), *filter(None, [rules])]
    file = read_rules(rules)
    # The outputs are opened first, so that a bad path is found before the work, and neither appears without the other.
    with ExitStack() as stack:
        model_file = save_model and stack.enter_context(open_output(save_model, read, Kind.MODEL))
        stream = output and stack.enter_context(open_output(output, read, kind))
        items = list(inputs.stream())
        inputs.report()
        shown = DETAIL_RUNS if kind == Kind.REPORT else 0
        with progress_bar() as progress:
            options = FitOptions(seed=seed, masker=masker, progress=progress)
            all_shown = kind == Kind.SCORES or len(items) <= shown
            found = diagnosing.diagnose(
                items, alpha, options, file, judging, needs_model=bool(save_model), needs_comparisons=all_shown
            )
        report = found.report(shown, arguments_of(context, save_model, inputs))
        if stream and kind == Kind.SCORES:
            found.write_scores(stream, output)
        elif stream and output:
            stream.write(report._content(output))
        if model_file and found.scorer:
            model_file.write(pack(found.scorer.stored))

    for caveat in found.caveats:
        warn(caveat)
    screen = console.errors if str(output) == "-" else console.output
    for line in (f"{found}.", *findings(report)):
        screen.print(line, soft_wrap=True)
    if written := [str(path) for path in (output, save_model) if path and str(path) != "-"]:
        note(f"Wrote {' and '.join(written)}.")
    elif report.patterns and not output:
        note("Add -o report.html to see these runs step by step.")
    if found.unjudged:
        raise typer.Exit(SOME_SKIPPED)
