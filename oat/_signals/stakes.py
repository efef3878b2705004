"""How much hangs on a step. Errors sit where something is changed, concluded or claimed.

Step scores are log-odds, so adding these terms multiplies the other signals by the stakes.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oat._features.batch import Role
from oat._signals.base import Finding, Samples, Signal, Terms, Time


class Stakes(Signal):
    name = "stakes"
    terms = (
        ("write", Time.BEFORE_CALL),
        ("later_write", Time.BEFORE_CALL),
        ("closing", Time.BEFORE_CALL),
        ("message", Time.BEFORE_CALL),
        ("later_message", Time.BEFORE_CALL),
        ("claim", Time.BEFORE_CALL),
        ("opening", Time.BEFORE_CALL),
        ("refused", Time.AFTER_RESULT),
        ("talk", Time.AFTER_RESULT),
        ("last_write", Time.AT_END),
        ("answer", Time.AT_END),
    )

    def samples(self) -> Iterator[tuple[str, Samples]]:
        batch = self.batch
        brings_news = batch.new_words[batch.texts(Role.RESULT)] >= 5
        yield "informs", Samples(batch.call_kind, brings_news, batch.call_run).where(~batch.call_failed)
        yield "closes", Samples(batch.call_kind, batch.call_step == batch.last[batch.call_run], batch.call_run)

    def live(self) -> Terms:
        batch, scene = self.batch, self.scene
        writes_before = batch.steps_before("writes", scene.accepted_writes > 0.5)
        return {
            "write": scene.writes,
            "later_write": scene.writes * np.log1p(writes_before),
            "closing": scene.per_step(scene.call_closes),
            "message": batch.is_message,
            "later_message": batch.is_message * np.log1p(batch.steps_before("messages", batch.is_message)),
            "claim": batch.is_message * np.log1p(batch.new_words[batch.texts(Role.SAID)]),
            "opening": batch.position == 0,
            "refused": scene.writes - scene.accepted_writes,
            "talk": batch.is_message & batch.has_reply,
        }

    def hindsight(self) -> Terms:
        batch, scene = self.batch, self.scene
        wrote = scene.accepted_writes > 0.5
        latest = np.maximum.reduceat(np.where(wrote, batch.position, -1), batch.run_bounds[:-1])
        concludes = (batch.is_message & ~batch.has_reply)[batch.last] & (latest < 0)
        return {"last_write": batch.position == latest[batch.run], "answer": scene.on_last_step(concludes)}

    def describe(self, term: str, step: int) -> Finding | None:
        named = self.scene.named(step)
        if term == "write" and self.scene.accepted_writes[step] > 0.5:
            call = self.scene.call_named(self.scene.strongest_call(step, self.scene.call_writes))
            return Finding(f"{call} changes something", f"{call} changes something, so a mistake here would last.")
        if term == "answer":
            return Finding("The final answer is in doubt", "This is the run's final answer.")
        if term == "claim" and (count := self.batch.new_words[self.batch.texts(Role.SAID)[step]]) >= 10:
            return Finding(f"New claims in {named}", f"It brings {count} words into the run that nothing earlier used.")
        return None
