"""Guesses that need no model. A score is worth having only where it beats them."""

from __future__ import annotations

from oat._apps.evaluation.sheet import Verdict
from oat._data.runs import Run

RULES = ("random", "first steps", "last write", "best guess", "run length")
_READS = (
    "calculate", "check", "fetch", "find", "get", "glob", "grep", "list",
    "look", "ls", "query", "read", "search", "think", "view",
)  # fmt: skip


def guesses(run: Run) -> dict[str, Verdict]:
    """A write is a call whose name does not start like a read."""
    size = len(run.steps)
    writes = [any(not call.name.lower().startswith(_READS) for call in step.calls) for step in run.steps]
    if any(step.calls for step in run.steps):
        # The first write, else the last step.
        best = [2.0 * size - index if write else index for index, write in enumerate(writes)]
    else:
        best = [len(step.text) for step in run.steps]
    verdicts = (
        Verdict(steps=[0.0] * size, score=0.0),
        Verdict(steps=[-index for index in range(size)]),
        Verdict(steps=[index + size * write for index, write in enumerate(writes)]),
        Verdict(steps=best),
        Verdict(score=size),
    )
    return dict(zip(RULES, verdicts, strict=True))
