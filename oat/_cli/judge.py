"""`oat judge`."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from oat._apps.judge.connection import Connection
from oat._apps.judge.journal import Journal
from oat._apps.judge.judging import Judge, Judged
from oat._apps.judge.learning import Learner
from oat._apps.judge.options import DEFAULT_EXCERPT_CHARS, GateOptions
from oat._apps.judge.results import Pick
from oat._apps.judge.verdict_files import EarlierVerdicts, line_of
from oat._cli import filter as gate
from oat._cli.console import is_standard_output, note, open_output, refuse_overwriting, warn
from oat._cli.filter import option
from oat._cli.fit import require_model_path
from oat._cli.inputs import SOME_SKIPPED, Inputs, reads_runs
from oat._cli.options import Adapt, Masks, ModelPath, NoMask, progress_bar
from oat._data.runs import Run
from oat._errors import OatError
from oat._io.jsonout import json_line
from oat._io.kinds import Kind
from oat._io.spool import Spool
from oat._io.text import counted, one_line
from oat._model.describing import outcomes_of
from oat._model.fitting import FitOptions
from oat._model.scorer import Scorer
from oat._model.storage import one_at_a_time, save

if TYPE_CHECKING:
    from oat._apps.judge.endpoint import Endpoint

Criteria = Annotated[str, option("Tell the judge what counts as failure.", "TEXT")]
Extra = Annotated[str, option('More fields of each request, such as {"temperature": 0}.', "JSON")]
KeyVariable = Annotated[
    str | None, option("The variable that holds the key. [default: OPENAI_API_KEY, for OpenAI only]", "NAME")
]


@reads_runs
def judge(
    context: typer.Context,
    model: ModelPath,
    inputs: Inputs,
    base_url: Annotated[str, option("An OpenAI-compatible server, such as http://localhost:8000/v1.", "URL")] = "",
    judge_model: Annotated[str, option("The name of the judge's model on that server.", "NAME")] = "",
    output: gate.Output = None,
    budget: gate.Budget = None,
    alpha: gate.GateAlpha = None,
    limit: gate.Limit = None,
    per_pattern: gate.PerPattern = None,
    sample: gate.Sample = 0.0,
    seed: gate.Seed = 0,
    packet_chars: gate.PacketChars = DEFAULT_EXCERPT_CHARS,
    criteria: Criteria = "",
    extra: Extra = "{}",
    api_key_env: KeyVariable = None,
    concurrency: Annotated[int, option("The most calls in flight.", "N", min=1, max=256)] = 4,
    retries: Annotated[int, option("Retries after a time-out, a 429 or a server error.", "N", min=0)] = 3,
    timeout: Annotated[float, option("How long a whole reply may take.", "SECONDS")] = 120.0,
    max_calls: Annotated[int | None, option("Send at most this many requests, retries included.", "N", min=0)] = None,
    journal: Annotated[
        Path | None, option("Save replies here, to resume from. [default: the output's name + .journal]", "FILE")
    ] = None,
    retry_errors: Annotated[bool, typer.Option("--retry-errors", help="Ask again where a reply was unusable.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the requests. Send and write nothing.")] = False,
    learn: Annotated[
        Path | None, option("Learn from the verdicts and from all the runs, and save that model here.", "NEW_MODEL")
    ] = None,
    summary: gate.SummaryPath = None,
    adapt: Adapt = False,
    mask: Masks = None,
    no_mask: NoMask = False,
) -> None:
    """Send the runs that `oat filter` would choose to an LLM judge.

    The judge reads a short excerpt of each run. To resume, run the command again: saved replies are reused.
    """
    journal = journal or _journal_beside(output)
    with gate.wrong_usage():
        varied = bool(learn) and alpha is None and not sample
        gate_options = GateOptions(alpha, budget, limit, per_pattern, sample, seed, packet_chars, varied)
        fields = request_fields(extra)
        gate.refuse_sharing(
            {"--output": output or Path("-"), "--journal": journal, "--summary": summary, "--learn": learn}
        )
        if learn and (adapt or is_standard_output(learn)):
            raise OatError("--learn needs a file to write, and does not go with --adapt.")
        if not dry_run and not (base_url and judge_model):
            raise OatError("name the judge with --base-url and --judge-model, or see what it would get with --dry-run.")
        connection = Connection(base_url, api_key_env, timeout, retries, max_calls) if base_url else None
    protected, saved = [model, *inputs.files()], None if output is None or is_standard_output(output) else output
    refuse_overwriting(journal, protected)
    if learn and not dry_run:
        refuse_overwriting(learn, inputs.files())
        require_model_path(learn)
        # A second command on the same file waits, and then starts from what the first one wrote.
        context.with_resource(one_at_a_time(learn))
    selector = gate.open_selector(model, gate_options, inputs if adapt else None, mask, no_mask)
    progress = context.with_resource(progress_bar())
    options = FitOptions(with_failures=True, masker=selector.masker, progress=progress)
    learner = Learner(selector.scorer, options, context.with_resource(Spool(Run))) if learn else None
    picks = selector.picks(learner.ungraded(inputs.stream()) if learner else inputs.stream())

    def judge_with(replies: Journal) -> Judge:
        return Judge(base_url, judge_model, replies, selector.masker, packet_chars, criteria, fields, retry_errors)

    if dry_run or connection is None:
        with closing(Journal(journal, read_only=True)) as replies:
            asker = judge_with(replies)
            if replies.is_from_format_1:
                picks = EarlierVerdicts(saved, replies).adopted(picks, asker, inputs.files())
            plan = _dry_run(asker, picks, max_calls)
        gate.report(selector, inputs, adapt)
        note(plan)
        return

    from oat._apps.judge.endpoint import Endpoint

    outcomes = _Outcomes()
    with ExitStack() as stack:
        # All that can be refused is opened before the first call is paid for.
        endpoint = stack.enter_context(closing(Endpoint(connection)))
        summary_file = summary and stack.enter_context(open_output(summary, protected, Kind.SUMMARY))
        rows = stack.enter_context(open_output(output, protected, Kind.VERDICTS))
        asker = judge_with(stack.enter_context(closing(Journal(journal))))
        picks = EarlierVerdicts(saved, asker.journal).adopted(picks, asker, inputs.files())
        for judged in stack.enter_context(closing(asker.verdicts(picks, endpoint, concurrency))):
            outcomes.add(judged)
            if learner:
                learner.add(judged)
            rows.write(json_line(line_of(judged, asker)))
            rows.flush()
        # Read again, since a person may have edited it meanwhile.
        EarlierVerdicts(saved, asker.journal).refuse_losing(outcomes.unanswered)
        found = selector.summary()
        found["judge"] = outcomes.summary(endpoint, found["rest"])
        if summary_file:
            summary_file.write(json_line(found))
    gate.report(selector, inputs, adapt)
    outcomes.report(found["judge"])
    if learner and learn:
        save(learnt := learner.extended_model(), learn)
        context.close()
        _report_learning(learner, selector.scorer, learnt, learn)
        outcomes.report_share_caught(found)
    if found["judge"]["errors"]:
        raise typer.Exit(SOME_SKIPPED)


class _Outcomes:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first_error = ""
        self.unanswered: dict[str, str] = {}

    def add(self, judged: Judged) -> None:
        outcome = "errors" if judged.verdict is None else "failed" if judged.verdict.failed else "passed"
        self._counts.update([outcome, f"{judged.pick.why} {outcome}", *["reused"] * judged.reused])
        if judged.error and judged.reply is None:
            self.unanswered[judged.pick.id] = judged.error
        if judged.error and not self._first_error:
            self._first_error = f"{one_line(judged.pick.id, 80)}: {judged.error}"

    def summary(self, endpoint: Endpoint, rest: int) -> dict[str, Any]:
        counts = self._counts
        sampled = counts["sample failed"] + counts["sample passed"]
        return {
            **{name: counts[name] for name in ("failed", "passed", "errors", "reused")},
            "calls": endpoint.tries.calls,
            **{name: endpoint.tries.tokens[name] for name in ("prompt_tokens", "completion_tokens")},
            "sample_judged": sampled,
            "sample_failed": counts["sample failed"],
            "estimated_missed": rest * counts["sample failed"] / sampled if sampled else None,
        }

    def report(self, found: dict[str, Any]) -> None:
        note(
            f"The judge failed {counted(found['failed'], 'run')} and passed {found['passed']:,}, "
            f"in {counted(found['calls'], 'call')}; {found['reused']:,} reused an earlier reply."
        )
        if found["sample_judged"]:
            note(
                f"It failed {found['sample_failed']:,} of the {found['sample_judged']:,} sampled, "
                f"so the filter missed about {counted(round(found['estimated_missed']), 'failure')}."
            )
        if found["errors"]:
            warn(f"no verdict on {counted(found['errors'], 'run')}. The first is {self._first_error}")

    def report_share_caught(self, found: dict[str, Any]) -> None:
        """The sample is small, so its rate of failure is given Jeffreys' median and 90% interval."""
        from scipy.special import betaincinv  # It would slow every command's start.

        caught, failed, passed = (self._counts[name] for name in ("suspect failed", "sample failed", "sample passed"))
        if caught and failed + passed:
            rates = betaincinv(failed + 0.5, passed + 0.5, [0.5, 0.95, 0.05])
            likely, least, most = caught / (caught + found["rest"] * rates)
            note(
                f"By these verdicts, the old model's {found['suspects']:,} worst runs held about {likely:.0%} of the "
                f"failures ({least:.0%} to {most:.0%})."
            )


def _report_learning(learner: Learner, before: Scorer, after: Scorer, path: Path) -> None:
    if learner.already_graded:
        note(f"{counted(learner.already_graded, 'run')} had an outcome already, so the judge was not asked.")
    old, new = (outcomes_of(scorer.stored.source) for scorer in (before, after))

    def change(*kinds: str) -> str:
        was, now = (sum(counts.get(kind, 0) for counts in own.values() for kind in kinds) for own in (old, new))
        return f"{now:,} ({now - was:+,})"

    note(
        f"Wrote {path}. Successes: {change('successes')}. Failures: {change('failures')}. "
        f"Runs with no outcome: {change('typical', 'other')}."
    )


def _dry_run(asker: Judge, picks: Iterable[Pick], max_calls: int | None) -> str:
    keys: set[str] = set()
    answered = chars = 0
    for pick in picks:
        if pick.diagnosis is None:
            continue
        request, key, reply = asker.question(pick)
        answered += reply is not None
        if reply is None and key not in keys and len(keys) != max_calls:
            keys.add(key)
            chars += sum(len(message["content"]) for message in request["messages"])
            sys.stdout.buffer.write(json_line({"id": pick.id, "request": request}))
    sys.stdout.buffer.flush()
    return f"Would make {counted(len(keys), 'call')} with {chars:,} characters; {answered:,} answered already."


def _journal_beside(output: Path | None) -> Path | None:
    if output is None or is_standard_output(output) or (output.exists() and not output.is_file()):
        return None
    return output.with_name(f"{output.name}.journal")


def request_fields(text: str) -> dict[str, Any]:
    try:
        fields = msgspec.json.decode(text, type=dict[str, Any])
    except ValueError as error:
        raise OatError(f'--extra is not a JSON object ({error}). Give one such as {{"temperature": 0}}.') from None
    if own := fields.keys() & {"model", "messages", "stream"}:
        raise OatError(f"--extra sets {', '.join(sorted(own))}, which oat sets itself. Leave it out.")
    return fields
