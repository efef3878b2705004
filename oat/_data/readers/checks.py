"""What every run must meet before it leaves the readers."""

from __future__ import annotations

import re
from collections.abc import Iterator

from oat._data.readers.format import NO_CONTENT, NO_ROOT, Origin
from oat._data.readers.options import ReadOptions
from oat._data.readers.values import deeper_than
from oat._data.runs import Call, Run
from oat._errors import OatError

_LONGEST_MARK = 70
_REDACTED = re.compile(
    r"[\W_]{0,4}(content[ _])?(redacted|masked|scrubbed)([ _-](by|due to)[ _-].{1,40})?[\W_]{0,4}", re.I
)


def check(run: Run, calls: list[Call], origin: Origin, options: ReadOptions) -> None:
    """Raise OatError for a run that cannot be scored. `calls` are those of all its steps."""
    limits = origin.limits
    if not run.steps and options.keep_crashed:
        return
    if not run.steps:
        raise OatError(
            "the agent never takes a turn, so there is no step to score. "
            "If it did, check that its messages have the role `assistant`, or name the format with --format."
        )
    if len(run.steps) > limits.steps:
        raise limits.exceeded("steps", f"its length, {len(run.steps):,} steps,")
    if deeper_than(limits.depth, [run.metadata, *run.tools, *[call.arguments for call in calls]]):
        raise limits.exceeded("depth", "the nesting of its arguments, tools or metadata")
    if run.error_steps and max(run.error_steps) >= len(run.steps):
        raise OatError(
            f"step {max(run.error_steps)} is labelled wrong, but the run's steps go from 0 to {len(run.steps) - 1}. "
            "Count the agent's turns from 0, as `oat convert` lists them."
        )
    if run.series is not None:
        if len(run.series) != len(run.steps):
            raise OatError("its `series` does not have a row for each of its steps. Convert the original again.")
        return
    actions = _actions(run)
    first_action = next(actions, None)
    if first_action is not None and _is_redacted(first_action) and all(map(_is_redacted, actions)):
        raise OatError(NO_CONTENT)
    if calls and first_action is None and not run.task and not any(call.result for call in calls):
        raise OatError(NO_CONTENT)
    texts = [run.task, *[step.text for step in run.steps], *[call.result for call in calls]]
    if any(map(_REDACTED.fullmatch, [text for text in texts if text and len(text) < _LONGEST_MARK])):
        origin.note("some text is redacted, which weakens the scores")
    # A trace that ends in an answer, or has a grade, is over even without its root.
    if not options.unfinished and NO_ROOT in origin.notes and run.steps[-1].calls and run.success is None:
        raise OatError(
            "it is unfinished: its root span has not arrived, and the agent was still calling tools. "
            "Export it again when it has ended, or give --unfinished to read it as it stands."
        )


def _actions(run: Run) -> Iterator[object]:
    for step in run.steps:
        yield from filter(None, (step.text, *(call.arguments for call in step.calls)))


def _is_redacted(value: object) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(isinstance(inner, str) and _is_redacted(inner) for inner in value.values())
    return isinstance(value, str) and len(value) < _LONGEST_MARK and _REDACTED.fullmatch(value) is not None
