"""A search that brings nothing, after which the run goes on without it."""

from __future__ import annotations

from collections.abc import Iterator

from oat._checks.check import Check, Finding
from oat._checks.history import History
from oat._features.shapes import is_empty


def _find(history: History) -> Iterator[Finding]:
    latest = {action.tool: action for step in history.steps for action in step.actions}
    for read in latest.values():
        if not (read.writes or read.failed or read.is_command or read.call.result is None) and is_empty(
            read.call.result
        ):
            reason = f"The last call to `{read.tool}` returns nothing, and the run does not try it again."
            yield Finding(read.step, reason, [read.quote_result()], read.tool)


CHECK = Check("empty_result", "Goes on after a search returned nothing", at_end=_find, needs_habit=True)
