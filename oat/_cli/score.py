"""`oat score`."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from oat._apps.bulk.cluster import LOCAL, connected
from oat._apps.bulk.job import Job, Scored
from oat._apps.bulk.journal import Journal, journal_path, journalled, settings_of
from oat._apps.bulk.layouts import layout_for
from oat._apps.bulk.progress import Totals, shown
from oat._apps.bulk.shards import Shard, shards
from oat._apps.bulk.workers import cores, in_workers, worthwhile_workers
from oat._cli.console import errors, is_standard_output, note, open_output, refuse_overwriting, warn
from oat._cli.inputs import Inputs, reads_runs
from oat._cli.options import Adapt, Alpha, Masks, ModelPath, NoMask, Rules, open_model
from oat._data.masking import Masker
from oat._data.readers import ReadOptions, chunks, input_files, nothing_read
from oat._errors import OatError
from oat._io.files import refuse_other_kind
from oat._io.kinds import Kind
from oat._io.text import counted
from oat._model.scorer import DEFAULT_ALPHA

_ADDRESS = re.compile(r"auto|local|\w+://.*|[\w.:\[\]-]+:\d+")

_Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write JSONL here, or .parquet or .csv by the name's ending."),
]
_Workers = Annotated[
    int | None,
    typer.Option(
        min=0,
        metavar="N",
        help="How many processes to use; 0 for one per core. By default it depends on the input's size.",
    ),
]
_Peers = Annotated[
    bool, typer.Option("--peers", help="Also compare each run with the other runs of its task in the input.")
]
_Ray = Annotated[
    str | None,
    typer.Option(
        metavar="[ADDRESS]", help="Score on a Ray cluster: auto or HOST:PORT. With no address, start a local one."
    ),
]


class _WrongOptionError(OatError):
    """The corrected command is another job, so nothing of this one is worth keeping."""


class ScoreCommand(TyperCommand):
    """Lets --ray stand alone. typer has no option whose value is optional."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_bare = [
            arg == "--ray" and not _ADDRESS.fullmatch(after) for arg, after in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(
            ctx, [f"--ray={LOCAL}" if bare else arg for arg, bare in zip(args, is_bare, strict=True)]
        )


@reads_runs
def score(
    model: ModelPath,
    inputs: Inputs,
    output: _Output = None,
    alpha: Alpha = DEFAULT_ALPHA,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add reasons to flagged steps, and to each run's highest-scoring step.")
    ] = False,
    peers: _Peers = False,
    adapt: Adapt = False,
    workers: _Workers = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Refuse to start again if a stopped job cannot be continued.")
    ] = False,
    ray: _Ray = None,
    rules: Rules = None,
    mask: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Score each run and each of its steps, in input order."""
    files, protected = input_files(inputs.paths), [model, *inputs.files(), *filter(None, [rules])]
    is_file = output is not None and not is_standard_output(output) and (output.is_file() or not output.exists())
    if resume and not is_file:
        raise typer.BadParameter("it needs a file to write. Add -o FILE.", param_hint="--resume")
    if peers and (resume or ray or workers not in (None, 1)):
        raise typer.BadParameter(
            "it needs all the runs of a task in one process, so it goes with none of --workers, --ray and --resume. "
            "Split the input by task instead.",
            param_hint="--peers",
        )
    if output and is_file:
        refuse_overwriting(output, protected)
        refuse_other_kind(output, Kind.SCORES)
        refuse_overwriting(journal_path(output), protected)
    layout, scorer = layout_for(output), open_model(model, alpha, inputs if adapt else None, rules)
    masker = Masker(mask or (), defaults=not no_mask).plus(scorer.masks)
    job = Job(scorer=scorer, layout=layout, alpha=alpha, explain=explain, masker=masker, options=inputs.options)
    if peers:
        _score_with_peers(job, inputs, output, protected, is_adapted=adapt)
        return
    is_sized = "-" not in inputs.paths and all(file.is_file() for file in files)
    totals = Totals(sum(file.stat().st_size for file in files) if is_sized else None)
    pending = shards(chunks(inputs.paths, inputs.options), inputs.options)

    with ExitStack() as stack:
        journal = None
        if output and is_file:
            settings = settings_of(job, inputs.paths, [adapt, mask, no_mask])
            journal = stack.enter_context(journalled(output, settings, must_resume=resume))
            pending = journal.replay(pending, lambda scored: _count(scored, totals, inputs, resumed=True))
            if totals.runs:
                note(f"Resuming after {counted(totals.runs, 'run')}.")
        results = stack.enter_context(closing(_scored(job, pending, workers, ray, totals.expected)))
        counting = stack.enter_context(closing(_counted(results, totals, inputs, to_file=is_file)))
        if journal:
            _fill(journal, counting, inputs)
        with open_output(output, protected, Kind.SCORES) as stream:
            layout.write(stream, (scored.data for scored in (journal.results() if journal else counting)))

    _summarise(inputs, totals, alpha, is_adapted=adapt)


def _fill(journal: Journal, results: Generator[Scored], inputs: Inputs) -> None:
    try:
        with closing(results):
            for scored in results:
                journal.add(scored)
    except BaseException as error:
        journal.is_worth_keeping = inputs.tally.runs > 0 and not isinstance(error, _WrongOptionError)
        if journal.is_worth_keeping:
            note(f"Stopped. What is done is kept in {journal.path}; run the command again to go on.")
        raise


def _score_with_peers(
    job: Job, inputs: Inputs, output: Path | None, protected: list[Path], *, is_adapted: bool
) -> None:
    from oat._apps.groups import PeerScoring

    totals, scoring = Totals(None), PeerScoring(job)
    with open_output(output, protected, Kind.SCORES) as stream:
        job.layout.write_rows(stream, scoring.rows(inputs.stream(), totals))
    _summarise(inputs, totals, job.alpha, is_adapted=is_adapted)
    if scoring.compared:
        note(f"Compared {counted(scoring.compared, 'run')} with peers. Their scores are not calibrated.")
    else:
        warn(
            "--peers changed nothing. It compares runs of an LLM agent that have one task id (see --task-id) or the "
            "same request, and a failed run is no one's peer."
        )


def _summarise(inputs: Inputs, totals: Totals, alpha: float, *, is_adapted: bool) -> None:
    inputs.report()
    flagged = f"{totals.flagged:,} flagged at alpha {alpha:g}"
    note(f"Scored {counted(totals.runs, 'run')} in {totals.seconds:,.1f} s; {flagged}.")
    for warning in [] if is_adapted else totals.drift.warnings():
        warn(warning)


def _scored(
    job: Job, pending: Iterator[Shard], workers: int | None, ray: str | None, size: int | None
) -> Generator[Scored]:
    if ray is None:
        yield from in_workers(job, pending, worthwhile_workers(job, size) if workers is None else workers or cores())
        return
    from oat._apps.bulk.ray import on_ray

    with connected(ray, workers or None):
        yield from on_ray(job, pending, workers or None)


def _count(scored: Scored, totals: Totals, inputs: Inputs, *, resumed: bool = False) -> None:
    totals.add(scored, resumed=resumed)
    inputs.tally.merge(scored.tally)


def _counted(results: Iterable[Scored], totals: Totals, inputs: Inputs, *, to_file: bool) -> Generator[Scored]:
    # A bar would be torn by results on the same screen.
    with shown(totals, errors, bar=errors.is_terminal and (to_file or not sys.stdout.isatty())) as refresh:
        for scored in results:
            _count(scored, totals, inputs)
            _check(inputs.tally.check_grades, inputs)
            refresh()
            yield scored
    if not inputs.tally.runs:
        raise nothing_read(inputs.tally)
    _check(inputs.tally.check, inputs)


def _check(check: Callable[[ReadOptions], None], inputs: Inputs) -> None:
    try:
        check(inputs.options)
    except OatError as error:
        raise _WrongOptionError(str(error)) from None
