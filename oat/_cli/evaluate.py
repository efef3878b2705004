"""`oat evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from oat._apps import evaluation as evaluating
from oat._cli.console import open_output, warn
from oat._cli.inputs import Inputs, reads_runs
from oat._cli.options import Adapt, Alpha, ModelPath, open_model
from oat._io.jsonout import json_line
from oat._io.kinds import Kind
from oat._model.scorer import DEFAULT_ALPHA


@reads_runs
def evaluate(
    model: ModelPath,
    inputs: Inputs,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here instead of to standard output.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON, as for an output named *.json.")] = False,
    alpha: Alpha = DEFAULT_ALPHA,
    adapt: Adapt = False,
) -> None:
    """Measure a model's accuracy, beside simple rules.

    Give it graded runs that the model was not fitted on. Measures of runs need outcomes. Those of steps need
    error_steps, and are averaged over the labelled runs.

    \b
    run_auroc, run_auprc    How well failures rank above successes. An AUROC of 0.5 is chance.
    task_auroc              The same among the runs of one task.
    caught@10%              The failures among the worst 10% of runs, if 10% of all runs failed.
    best_of_n               How often a task's lowest-scoring run is a success.
    run_precision, _recall  Of the flagged runs. false_alarm is the share of successes flagged.
    root@1, any@1           How often the suspect is the root cause, or any wrong step.
    precision@3, recall@3, f1@3, hit@3   The three highest steps against the wrong ones.
    step_auroc, step_auprc  How well the wrong steps rank above the others of their run.
    step_precision, _recall Of the flagged steps.
    agent@1                 How often the suspect is by the agent that made the root cause.
    onset                   How often an episode's suspect is 1 row before to 5 after the fault.

    The rules suspect the first steps, the last write, the first write or else the last step (best guess), the longest
    run, a run that ends unlike most successes (odd ending), and the run whose writes differ most from the nearest
    success of its task (diff) or from its task's other runs (vote).
    """
    with open_output(output, [model, *inputs.files()], Kind.EVALUATION) as stream:
        scorer = open_model(model, alpha, inputs if adapt else None)
        try:
            evaluation = evaluating.evaluate(scorer, inputs.stream(), alpha=alpha)
        finally:
            inputs.report()
        for warning in evaluation.warnings:
            warn(warning)
        if as_json or (output and output.suffix.lower() == ".json"):
            stream.write(json_line(evaluation, indent=True))
        else:
            stream.write(f"{evaluation}\n".encode())
