"""How much hangs on a step. Errors sit where something is changed, concluded or claimed.

Step scores are log-odds, so adding these terms multiplies the other signals by the stakes.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from oat._arrays import sum_by
from oat._features.averages import Averages
from oat._features.kinds import NO_CUE
from oat._features.roles import Role
from oat._signals.base import LIKELY, Finding, Signal, Term, Terms, Time

_NEWS = 5
"""A result with this many new words brings news."""
_MANY_CLAIMS = 10


class Stakes(Signal):
    name = "stakes"
    terms: ClassVar[tuple[Term, ...]] = (
        Term("write", Time.BEFORE_CALL, step=2.7, new=0.04),
        Term("later_write", Time.BEFORE_CALL, step=-0.5),
        Term("closing", Time.BEFORE_CALL, step=0.5),
        Term("message", Time.BEFORE_CALL, step=0.5),
        Term("claim", Time.BEFORE_CALL, step=0.3, new=0.06),
        Term("size", Time.BEFORE_CALL, step=0.2, new=0.04),
        Term("opening", Time.BEFORE_CALL, step=-0.5),
        Term("refused", Time.AFTER_RESULT, step=-2),
        Term("answer", Time.AT_END, step=1),
    )

    def samples(self) -> Iterator[tuple[str, Averages]]:
        batch = self.batch
        brings_news, worked = batch.new_words[batch.texts(Role.RESULT)] >= _NEWS, ~batch.call_failed
        yield "informs", Averages.of(batch.call_kind[worked], brings_news[worked])
        yield "closes", Averages.of(batch.call_kind, batch.call_step == batch.last[batch.call_run])
        yield "cue", Averages.of(batch.call_kind, batch.call_cue - NO_CUE)

    def live(self) -> Terms:
        batch, given = self.batch, self.given
        terms: Terms = {"opening": batch.position == 0}
        if batch.is_message.any():
            terms["message"] = batch.is_message
            terms["claim"] = batch.is_message * np.log1p(batch.new_words[batch.texts(Role.SAID)])
        if not batch.calls:
            return terms
        writes_before = batch.steps_before("writes", given.accepted_writes > LIKELY)
        return terms | {
            "write": given.writes,
            "later_write": given.writes * np.log1p(writes_before),
            "closing": given.per_step(given.call_closes),
            "size": given.per_step(given.call_writes * np.log1p(np.diff(batch.values_of_call))),
            "refused": given.writes - given.accepted_writes,
        }

    def hindsight(self) -> Terms:
        """A final answer or closing call matters where it is all that the run did. After much talk it only repeats."""
        batch, given = self.batch, self.given
        writes, messages = (
            sum_by(batch.run, chosen, len(batch.runs)) for chosen in (given.accepted_writes > LIKELY, batch.is_message)
        )
        concludes = (batch.is_message & ~batch.has_reply)[batch.last] / np.maximum(writes + messages, 1) ** 2
        return {"answer": given.on_last_step(concludes + given.per_step(given.call_closes)[batch.last] * (writes == 0))}

    def describe(self, term: str, step: int) -> Finding | None:
        if term == "write" and self.given.accepted_writes[step] > LIKELY:
            call = self.given.call_named(self.given.strongest_call(step, self.given.call_writes))
            return Finding(
                f"A write by {call}, with no sign of what is wrong",
                f"{call} is taken to change something, so a mistake here would last.",
            )
        if term == "answer":
            return Finding(
                "The conclusion, with no sign of what is wrong", "The run's outcome rests on this last step."
            )
        if term == "claim" and (count := self.batch.new_words[self.batch.texts(Role.SAID)[step]]) >= _MANY_CLAIMS:
            return Finding(
                "A message makes new claims", f"It brings {count} words into the run that nothing earlier used."
            )
        return None
