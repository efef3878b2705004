"""`oat compare`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from oat._apps import compare as comparing
from oat._apps.compare.result import HEADLINES
from oat._checks.rules.reading import read_rules
from oat._cli.console import is_standard_output, note, open_output
from oat._cli.inputs import SOME_SKIPPED, Inputs, reads_runs
from oat._cli.options import Masks, NoMask, Rules, load_showing_progress
from oat._data.masking import Masker
from oat._data.readers import chunks, decode, nothing_read
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.kinds import Kind
from oat._io.spool import Spool

REGRESSED = 5
_SIDES = typer.Argument(
    metavar="BEFORE AFTER", help="The runs of each build: a file, a folder, a quoted glob, or - for standard input."
)


@reads_runs
def compare(
    inputs: Annotated[Inputs, _SIDES],
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Score with this model, in place of fitting one.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Markdown; or JSON, if it ends in .json.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON, as for an output named *.json.")] = False,
    subset: Annotated[
        bool, typer.Option("--subset", help="AFTER was meant to run or grade only some of the tasks.")
    ] = False,
    labels_before: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Outcomes by id, for BEFORE.")
    ] = None,
    labels_after: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Outcomes by id, for AFTER.")] = None,
    rules: Rules = None,
    masks: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Test whether an agent got worse between two sets of runs.

    The exit status is 5 if it got significantly worse or results went missing, and 1 if the runs are too few to tell.
    """
    before, after = _sides(inputs, labels_before, labels_after)
    protected = [*before.files(), *after.files(), *filter(None, [model, rules])]
    file, masker = read_rules(rules), Masker(masks or (), defaults=not no_mask)
    with open_output(output, protected, Kind.COMPARISON) as stream, Spool(Run) as spool:
        scorer = load_showing_progress(model) if model else None
        sides = comparing.Sides.read(_unchecked(before), _unchecked(after), spool)
        if inputs.options.labels and not (labels_before or labels_after):
            _share_labels(before, after)
        for name, side in ("BEFORE", before), ("AFTER", after):
            _report(name, side)
        result = comparing.compare(sides, scorer, file, masker, subset=subset, progress=note)
        stream.write(result._content(output or "", as_json))
    if output is not None and not is_standard_output(output):
        note(f"{HEADLINES[result.verdict]}. Wrote {output}.")
    if not result.passed:
        raise typer.Exit(REGRESSED if result.regressed else 1 if result.verdict == "too few runs" else SOME_SKIPPED)


def _sides(inputs: Inputs, *labels: list[Path] | None) -> list[Inputs]:
    if len(inputs.paths) != len(labels):
        raise typer.BadParameter(f"give two paths, not {len(inputs.paths)}. Put a glob in quotes, or name its folder.")
    if inputs.paths == ["-", "-"]:
        raise typer.BadParameter("only one side can come from standard input. Save the other to a file.")
    if inputs.options.labels and all(labels):
        raise typer.BadParameter("--labels would go unused beside --labels-before and --labels-after. Leave it out.")
    return [
        Inputs([path], replace(inputs.options, labels=own or inputs.options.labels, keep_crashed=True))
        for path, own in zip(inputs.paths, labels, strict=True)
    ]


def _unchecked(side: Inputs) -> Iterator[Run | Skipped]:
    """A file of labels need match only one side, so the options are checked once both are read."""
    for chunk in chunks(side.paths, side.options):
        yield from decode(chunk, side.options, side.tally)
    if not side.tally.runs:
        raise nothing_read(side.tally)


def _report(name: str, side: Inputs) -> None:
    try:
        side.tally.check(side.options)
    except OatError as error:
        raise OatError(f"{name}: {error}") from None
    note(f"{name}:")
    side.report()


def _share_labels(before: Inputs, after: Inputs) -> None:
    """One file may grade both sides, but a label that fits both would make them agree."""
    used = before.tally.labels_used, after.tally.labels_used
    if both := sorted(used[0].keys() & used[1].keys()):
        raise OatError(
            f"the label of {both[0][:80]!r} matches a run on each side, which would hide any change. "
            "Give each side its own file, with --labels-before and --labels-after."
        )
    before.tally.labels_used = after.tally.labels_used = used[0] + used[1]
