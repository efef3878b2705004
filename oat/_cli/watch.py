"""`oat watch`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from rich.text import Text

from oat._apps.alarms import require_alarms
from oat._apps.monitor.tailing import Batch, rotations
from oat._apps.monitor.verdicts import StepVerdict
from oat._apps.monitor.watching import UnwatchableError, Watcher
from oat._cli.console import note, output, warn
from oat._cli.inputs import SOME_SKIPPED
from oat._cli.options import Alpha, Masks, ModelPath, NoMask, Rules, open_model
from oat._data.masking import Masker
from oat._data.readers import Limits, ReadOptions
from oat._data.readers.documents import parse
from oat._errors import OatError
from oat._io.jsonout import json_line
from oat._io.text import counted, one_line, printable
from oat._model.scorer import DEFAULT_ALPHA

if TYPE_CHECKING:
    from oat._apps.monitor.episodes import EpisodeWatcher

ALARM = 4
_MOST_WARNINGS = 20


def watch(
    model: ModelPath,
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", help="A log with a message, or a whole run, on each line. By default, standard input."
        ),
    ] = None,
    alpha: Alpha = DEFAULT_ALPHA,
    task_id: Annotated[str | None, typer.Option(metavar="ID", help="Compare with the successes of this task.")] = None,
    follow: Annotated[bool, typer.Option(help="Wait for the file to grow, until Ctrl-C.")] = True,
    stop: Annotated[bool, typer.Option("--stop", help=f"Exit with status {ALARM} at the first alarm.")] = False,
    max_record_mb: Annotated[float, typer.Option(metavar="MB", help="Largest line.")] = Limits().record_mb,
    rules: Rules = None,
    mask: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Give a verdict on each step of a run while it is still going."""
    path = None if file is None or str(file) == "-" else file
    scorer, name = open_model(model, None if stop else alpha, None, rules), path.name if path else "stdin"
    if stop:
        require_alarms(scorer, alpha)
    masker = Masker(mask or (), defaults=not no_mask).plus(scorer.masks)
    options = ReadOptions(limits=Limits(record_mb=max_record_mb))
    log = _Log(str(path or "standard input"), options.limits, masker)
    steps = alarms = 0

    def new_watcher() -> Watcher | EpisodeWatcher:
        if not scorer.reads_episodes:
            return Watcher(scorer, alpha, name, task_id, options, masker)
        from oat._apps.monitor.episodes import EpisodeWatcher

        return EpisodeWatcher(scorer, alpha, name, masker)

    with suppress(KeyboardInterrupt):
        for count, batches in enumerate(rotations(path, follow, options.limits)):
            if count:
                note(f"{path} was replaced, so a new run begins.")
            elif path and follow and path.is_file():
                note(f"Following {path}. Ctrl-C ends it.")
            for run, verdict in log.verdicts(batches, new_watcher()):
                _show(run, verdict)
                steps, alarms = steps + 1, alarms + verdict.alarm
                if stop and verdict.alarm:
                    raise typer.Exit(ALARM)
        if not steps:
            record = "row" if scorer.reads_episodes else "chat message"
            raise OatError(f"{log.name} holds no step of an agent. Give one {record} a line, as JSON.")
    note(f"Gave {counted(steps, 'verdict')}, {alarms:,} of them alarms; skipped {counted(log.skipped, 'line')}.")
    if log.skipped:
        raise typer.Exit(SOME_SKIPPED)


class _Log:
    def __init__(self, name: str, limits: Limits, masker: Masker) -> None:
        self.name, self._limits, self._masker = name, limits, masker
        self.skipped = 0

    def verdicts(
        self, batches: Iterable[Batch], watcher: Watcher | EpisodeWatcher
    ) -> Iterator[tuple[str, StepVerdict]]:
        number = 0
        for batch in batches:
            for line in batch:
                number += 1
                try:
                    if isinstance(line, OatError) or line.strip():
                        yield from watcher.take(parse(line, self._limits))
                except UnwatchableError as error:
                    raise OatError(f"{self.name}, line {number}: {error}") from None
                except OatError as error:
                    self.skipped += 1
                    if self.skipped <= _MOST_WARNINGS:
                        warn(f"Skipped {self.name}, line {number}: {self._masker.text(str(error))}")
            yield from watcher.flush()
        yield from watcher.flush(ended=True)


def _show(run: str, verdict: StepVerdict) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(json_line({"id": run, **msgspec.structs.asdict(verdict)}))
        sys.stdout.buffer.flush()
        return
    line = f"{printable(one_line(run, 40))}  step {verdict.index:<3} {verdict.stage:<6}  p = {verdict.p_value:.3f}"
    output.print(Text.assemble(line, ("  ALARM" if verdict.alarm else "", "bold red")))
    for reason in verdict.reasons if verdict.alarm else ():
        output.print(Text(f"    {printable(one_line(reason, 400))}"))
