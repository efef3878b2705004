"""`oat filter`, and the options of the gate, which `oat judge` shares."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from oat._apps.judge.options import DEFAULT_EXCERPT_CHARS, GateOptions
from oat._apps.judge.selecting import Selector
from oat._cli.console import note, open_output, warn
from oat._cli.inputs import Inputs, reads_runs
from oat._cli.options import Adapt, Masks, ModelPath, NoMask, open_model
from oat._data.masked_diagnosis import masked_diagnosis
from oat._data.masking import Masker
from oat._errors import OatError
from oat._io.jsonout import json_line
from oat._io.kinds import Kind
from oat._io.text import counted


def option(text: str, metavar: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, **limits)


Output = Annotated[Path | None, option("Write here instead of to standard output.", "FILE", "--output", "-o")]
Budget = Annotated[float | None, option("Keep the worst share of the runs. [default: 0.2]", "SHARE")]
GateAlpha = Annotated[float | None, option("Instead, keep the runs with a p-value up to this.", "P")]
Limit = Annotated[int | None, option("Instead, keep the worst N runs.", "N")]
PerPattern = Annotated[int | None, option("Keep at most this many runs with the same kind of fault.", "N")]
Sample = Annotated[
    float, option("Also keep this share of the other runs, at random, to estimate missed failures.", "SHARE")
]
Seed = Annotated[int, option("The seed of the sample.", "N")]
PacketChars = Annotated[int, option("The most characters in a run's excerpt.", "N")]
SummaryPath = Annotated[Path | None, option("Write a summary here, as JSON.", "FILE", "--summary")]


@reads_runs
def filter_runs(
    model: ModelPath,
    inputs: Inputs,
    output: Output = None,
    budget: Budget = None,
    alpha: GateAlpha = None,
    limit: Limit = None,
    per_pattern: PerPattern = None,
    sample: Sample = 0.0,
    seed: Seed = 0,
    packet_chars: PacketChars = DEFAULT_EXCERPT_CHARS,
    runs: Annotated[Path | None, option("Write the chosen runs here, whole and masked.", "FILE")] = None,
    summary: SummaryPath = None,
    adapt: Adapt = False,
    mask: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Choose the runs that an LLM judge should read.

    It writes them worst first, each with a short excerpt for the judge in its field `packet`.
    """
    with wrong_usage():
        gate_options = GateOptions(alpha, budget, limit, per_pattern, sample, seed, packet_chars)
        refuse_sharing({"--output": output or Path("-"), "--runs": runs, "--summary": summary})
    selector = open_selector(model, gate_options, inputs if adapt else None, mask, no_mask)
    protected = [model, *inputs.files()]
    with ExitStack() as files:
        summary_file, runs_file = (
            path and files.enter_context(open_output(path, protected, kind))
            for path, kind in ((summary, Kind.SUMMARY), (runs, Kind.RUNS))
        )
        rows = files.enter_context(open_output(output, protected, Kind.PICKS))
        for pick in selector.picks(inputs.stream()):
            if pick.diagnosis is None:
                rows.write(json_line({"id": pick.id, "error": pick.error}))
                continue
            shown = masked_diagnosis(pick.diagnosis, selector.masker)
            shown.run = msgspec.structs.replace(shown.run, id=pick.id)  # Other tools join on it.
            added = {field: getattr(pick, field) for field in ("why", "pattern", "packet", "packet_steps")}
            rows.write(json_line(shown.to_dict(mask_secrets=False) | added))
            if runs_file:
                runs_file.write(json_line(shown.run))
        if summary_file:
            summary_file.write(json_line(selector.summary()))
    report(selector, inputs, adapt)


def open_selector(
    model: Path, gate_options: GateOptions, adapt_to: Inputs | None, masks: list[str] | None, no_mask: bool
) -> Selector:
    scorer = open_model(model, gate_options.flag_alpha if gate_options.alpha is None else None, adapt_to)
    return Selector(scorer, gate_options, Masker(masks or (), defaults=not no_mask).plus(scorer.masks))


@contextmanager
def wrong_usage() -> Iterator[None]:
    """Give the library's errors about options the exit status of wrong usage."""
    try:
        yield
    except OatError as error:
        raise typer.BadParameter(str(error)) from None


def refuse_sharing(outputs: dict[str, Path | None]) -> None:
    given = [(name, path.resolve()) for name, path in outputs.items() if path and not path.is_char_device()]
    for (first, one), (second, other) in combinations(given, 2):
        if one == other:
            raise OatError(f"{first} and {second} would be written to the same place. Give each its own file.")


def report(selector: Selector, inputs: Inputs, adapted: bool) -> None:
    inputs.report()
    found = selector.summary()
    note(
        f"Kept {found['kept']:,} of {counted(found['runs'], 'run')}: {found['suspects']:,} suspect, "
        f"{found['sampled']:,} sampled, {found['unscored']:,} unscored. "
        f"Their excerpts have {found['packet_chars']:,} characters, and all the traces {found['trace_chars']:,}."
    )
    for pattern, count in list(found["capped"].items())[:5]:
        note(f"--per-pattern left out {counted(count, 'more run')} of the kind: {pattern}")
    for warning in [] if adapted else selector.drift.warnings():
        warn(warning)
