"""How much hangs on a step. Errors sit where something is changed, concluded or claimed.

Step scores are log-odds, so adding these terms multiplies the other signals by the stakes.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oat._arrays import sum_by
from oat._features.roles import Role
from oat._signals.base import Finding, Samples, Signal, Term, Terms, Time, Weight


class Stakes(Signal):
    name = "stakes"
    terms = (
        Term("write", Time.BEFORE_CALL, Weight(step=2.7, run=0.5)),
        Term("later_write", Time.BEFORE_CALL, Weight(step=-0.5, run=0)),
        Term("closing", Time.BEFORE_CALL, Weight(step=0.5, run=0)),
        Term("message", Time.BEFORE_CALL, Weight(step=0.5, run=0)),
        Term("claim", Time.BEFORE_CALL, Weight(step=0.3, run=0)),
        Term("code", Time.BEFORE_CALL, Weight(step=0.2, run=0)),
        Term("debut", Time.BEFORE_CALL, Weight(step=0.2, run=0)),
        Term("size", Time.BEFORE_CALL, Weight(step=0.2, run=0.1)),
        Term("opening", Time.BEFORE_CALL, Weight(step=-0.5, run=0)),
        Term("refused", Time.AFTER_RESULT, Weight(step=-2, run=-0.1)),
        Term("answer", Time.AT_END, Weight(step=1, run=0)),
    )

    def samples(self) -> Iterator[tuple[str, Samples]]:
        batch = self.batch
        brings_news = batch.new_words[batch.texts(Role.RESULT)] >= 5
        yield "informs", Samples(batch.call_kind, brings_news, batch.call_run).where(~batch.call_failed)
        yield "closes", Samples(batch.call_kind, batch.call_step == batch.last[batch.call_run], batch.call_run)

    def live(self) -> Terms:
        batch, given = self.batch, self.given
        writes_before = batch.steps_before("writes", given.accepted_writes > 0.5)
        names_speaker = np.array([bool(step.agent) for step in batch.steps]) & (batch.position > 0)
        is_first_of_kind = batch.past.earlier("speakers", batch.kind, batch.run_bounds) == 0
        return {
            "write": given.writes,
            "later_write": given.writes * np.log1p(writes_before),
            "closing": given.per_step(given.call_closes),
            "message": batch.is_message,
            "claim": batch.is_message * np.log1p(batch.new_words[batch.texts(Role.SAID)]),
            "code": batch.is_message & np.array(["```" in step.text for step in batch.steps]),
            "debut": batch.is_message & names_speaker & is_first_of_kind,
            "size": given.per_step(given.call_writes * np.log1p(np.diff(batch.values_of_call))),
            "opening": batch.position == 0,
            "refused": given.writes - given.accepted_writes,
        }

    def hindsight(self) -> Terms:
        """A final answer or closing call matters where it is all that the run did. After much talk it only repeats."""
        batch, given = self.batch, self.given
        writes, messages = (
            sum_by(batch.run, chosen, len(batch.runs)) for chosen in (given.accepted_writes > 0.5, batch.is_message)
        )
        concludes = (batch.is_message & ~batch.has_reply)[batch.last] / np.maximum(writes + messages, 1) ** 2
        return {"answer": given.on_last_step(concludes + given.per_step(given.call_closes)[batch.last] * (writes == 0))}

    def describe(self, term: str, step: int) -> Finding | None:
        if term == "write" and self.given.accepted_writes[step] > 0.5:
            call = self.given.call_named(self.given.strongest_call(step, self.given.call_writes))
            return Finding(
                f"A write by {call}, with no sign of what is wrong",
                f"{call} changes something, so a mistake here would last.",
            )
        if term == "answer":
            return Finding(
                "The conclusion, with no sign of what is wrong", "The run's outcome rests on this last step."
            )
        if term == "claim" and (count := self.batch.new_words[self.batch.texts(Role.SAID)[step]]) >= 10:
            return Finding(
                "A message makes new claims", f"It brings {count} words into the run that nothing earlier used."
            )
        return None
