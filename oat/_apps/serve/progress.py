"""Whether the spans that have come make a run that is over, a run so far, or too little to score yet."""

from __future__ import annotations

from typing import NamedTuple

from oat._apps.serve.gathering import MAX_TRACE_MB, DueRun
from oat._apps.serve.settings import Settings
from oat._data.readers import Chunk, ReadOptions, Tally, decode
from oat._data.readers.format import NO_ROOT
from oat._data.readers.sources import InputFile
from oat._data.readers.spans.conventions import Traces
from oat._data.readers.spans.conversations import Link, is_client_only, is_lone_tool, link_of
from oat._data.runs import Run, Skipped

# Marked as found, so that a trace with no agent in it is passed over and is no error.
_RECEIVED = InputFile(None, "otlp", found=True)


class Progress(NamedTuple):
    item: Run | Skipped | None = None
    """The run to score, or the error to report, if a line is due."""
    is_over: bool = True
    again: float | None = None
    """When to look at the run again, if no span comes before then."""
    link: Link | None = None
    """Set for a trace that must first be joined to its conversation."""
    is_conversation: bool = False
    notes: tuple[str, ...] = ()


class ProgressTracker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._options = settings, ReadOptions(task_id=settings.task_id, unfinished=True)
        self._sends_one_trace_per_turn = False
        """Whether the agent has been seen to go on with a conversation in a new trace that names no session."""

    def progress_of(self, due: DueRun, now: float, expects_turns: bool) -> Progress:
        """`expects_turns` says that most of the model's successes are conversations."""
        if due.run.is_cut:
            error = f"the trace is over the limit of {MAX_TRACE_MB} MB. Record less in each span."
            return Progress(Skipped(due.last_trace, error))
        records = due.records()
        traces = Traces(records)
        recorded = [one for own in traces.values() for one in own]
        spans = [one.span for one in recorded]
        is_alone = not (due.run.session or due.link)
        if is_alone and all(map(is_client_only, spans)) and (link := link_of(spans)):
            return Progress(link=link)
        if due.link and not due.link.is_client_only and due.trace_count > 1:
            self._sends_one_trace_per_turn = True
            for one in recorded:
                one.attributes.setdefault("session.id", due.run.id)
        timeout = due.run.last_span + self._settings.unfinished_after
        roots = {(one.span.trace, one.span.id) for one in recorded if one.span.is_root and not one.is_log}
        if now < timeout and not roots and not (is_alone and expects_turns):
            return Progress(again=timeout)
        tally = Tally()
        item = next(reversed(decode(Chunk(_RECEIVED, "log", [{"resourceSpans": traces}]), self._options, tally)), None)
        if isinstance(item, Run) and is_alone and len(item.steps) == 1 and is_lone_tool(spans):
            item = None
        if not isinstance(item, Run):
            # A root, or a model call's span, may have overtaken the spans or logs that hold the agent's work.
            is_early = now < timeout and (item is None or len(records) == 1)
            return Progress(again=timeout) if is_early else Progress(item)
        if is_alone and expects_turns and not has_turns(item) and (link := link_of(spans)):
            return Progress(link=link)
        is_turn = due.link is not None and (due.link.is_client_only or self._sends_one_trace_per_turn)
        notes = tuple(note for note in tally.notes if note != NO_ROOT)
        found = Progress(item, is_conversation=bool(due.run.session) or is_turn, notes=notes)
        if (item.trace_id, item.span_id) in roots:
            return self._with_root(found, due.run.last_span, now)
        # As in a file, a trace with no root is over unless it stops at a tool call.
        is_over = not (NO_ROOT in tally.notes and item.steps[-1].calls)
        return Progress(again=timeout) if now < timeout else found._replace(is_over=is_over)

    def _with_root(self, found: Progress, last_span: float, now: float) -> Progress:
        end = last_span + (self._settings.conversation_wait or self._settings.unfinished_after)
        if not found.is_conversation or now >= end:
            return found
        return Progress(again=end) if self._settings.conversation_wait else found._replace(is_over=False, again=end)


def has_turns(run: Run) -> bool:
    """Whether someone spoke again after the agent had answered."""
    return any(step.reply and not step.calls for step in run.steps[:-1])
