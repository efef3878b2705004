"""What a check is, and what it finds."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import msgspec

from oat._checks.history import History
from oat._data.diagnosis import Quote
from oat._features.steps import Action, StepView
from oat._io.text import one_line

_LONGEST_QUOTE = 160

Wording = tuple[str, list[Quote]]
"""A reason, and the quotes that bear it out."""


class Finding(msgspec.Struct, gc=False):
    """A fact about a run. It counts only if this agent's successes seldom have one with the same check, tool,
    argument and variant."""

    step: int
    reason: str | Callable[[], Wording]
    """Few findings are ever shown, so a check that finds many gives a function that words them when asked."""
    quotes: list[Quote] = []
    """Beside a reason that is a string. Read both through `worded`."""
    tool: str = ""
    argument: str = ""
    variant: str = ""
    size: float = 1.0
    """Below 1 where the fact is in doubt."""
    attempt: Action | None = None
    """The call that it objects to. If that call fails, nothing came of it, and the finished run is not blamed."""

    def worded(self) -> Wording:
        return (self.reason, self.quotes) if isinstance(self.reason, str) else self.reason()


StepTest = Callable[[StepView, History], Iterable[Finding]]


@dataclass(frozen=True, eq=False)
class Check:
    """The tests of a step get the history before that step, and must not change it. Where there is a test `at_end`,
    its findings take the place of theirs once the run is over."""

    name: str
    title: str
    """What a ticket for this cause would be called."""
    looks_at: Literal["all", "messages", "calls", "writes"] = "all"
    """The steps that it is given. A message is a step with no call, and a write is also a call."""
    before_call: StepTest | None = None
    after_result: StepTest | None = None
    remember: Callable[[StepView, History], None] | None = None
    """Writes to `History.notes`, just before the step joins the history."""
    at_end: Callable[[History], Iterable[Finding]] | None = None
    sure: bool = False
    """It flags a run by itself, where successes hardly ever trip it."""
    needs_habit: bool = False
    """It is a fault only where successes are seen to do otherwise, so it never counts for a tool they seldom use."""
    cites_successes: bool = False
    """Its reason says what the successes do, which is no evidence about another agent."""
    by_tool: bool = True
    """False where the tool is a guess, so that its rate is taken over all successes."""


Found = list[tuple[Check, Finding]]


class Findings(NamedTuple):
    """Of one run, by when they were known."""

    before_call: Found
    after_result: Found
    final: Found
    """What stands once the run is over."""

    def joined(self, other: Findings) -> Findings:
        return Findings(*(own + more for own, more in zip(self, other, strict=True)))


@lru_cache(maxsize=16)
def quoted(text: str | None) -> str:
    """Cached, since a long request may be quoted at every step that follows it."""
    return f"“{one_line(text or '', _LONGEST_QUOTE)}”"
