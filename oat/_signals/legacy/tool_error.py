"""Did a call fail that rarely fails, did the run not recover, and did an earlier write cause it?"""

from __future__ import annotations

from functools import cached_property
from itertools import compress

import numpy as np

from oat._features.cues import shipped_cues
from oat._features.roles import Role
from oat._io.text import counted, one_line
from oat._signals.base import Finding, Signal, Term, Terms, Time, surprise


class ToolError(Signal):
    name = "tool_error"
    terms = (
        Term("retry", Time.BEFORE_CALL),
        Term("failed", Time.AFTER_RESULT),
        Term("given_up", Time.AT_END),
        Term("ignored", Time.AT_END),
        Term("blocked", Time.AT_END),
    )

    def live(self) -> Terms:
        batch = self.batch
        refused_before = batch.past.earlier("refusals", batch.kind, batch.run_bounds, batch.failed) > 0
        return {
            "retry": self.given.writes * refused_before,
            "failed": batch.failed * surprise(self.usual["fails"].pooled_mean(batch.kind, 0.05)),
        }

    @cached_property
    def _unrecovered(self) -> set[int]:
        """For each run and kind, the first of the failures that no success of that kind follows."""
        batch = self.batch
        steps = np.flatnonzero(np.isin(batch.kind, batch.kind[batch.failed]))
        columns = (column[steps].tolist() for column in (batch.run, batch.kind, batch.failed))
        first: dict[tuple[int, int], int] = {}
        for step, run, kind, failed in zip(steps.tolist(), *columns, strict=True):
            if failed:
                first.setdefault((run, kind), step)
            else:
                first.pop((run, kind), None)
        return set(first.values())

    @cached_property
    def _blocked(self) -> dict[int, tuple[int, int]]:
        """From an accepted write to a later one on the same thing that was refused for good, and to that value."""
        batch = self.batch
        chosen = (self.given.call_writes[batch.value_call] > 0.5) & ~batch.value_is_prose
        chosen &= np.isin(batch.run[batch.value_step], batch.run[list(self._unrecovered)])
        blocked: dict[int, tuple[int, int]] = {}
        touched: dict[tuple[int, int], int] = {}
        for value in np.flatnonzero(chosen).tolist():
            step = int(batch.value_step[value])
            thing = int(batch.run[step]), int(batch.value_digest[value])
            if not batch.failed[step]:
                touched[thing] = step
            elif step in self._unrecovered and thing in touched and batch.kind[touched[thing]] != batch.kind[step]:
                blocked.setdefault(touched[thing], (step, value))
        return blocked

    @cached_property
    def _ignored(self) -> list[int]:
        """The writes that failed for good, and that a message with no word of the failure follows."""
        batch, ignored = self.batch, []
        for step in self._unrecovered:
            is_reported = step < batch.last[batch.run[step]] and batch.is_message[step + 1]
            if (
                is_reported
                and self.given.writes[step] > 0.5
                and not batch.cues.any_bad_news.search(batch.steps[step + 1].text)
            ):
                ignored.append(step)
        return ignored

    def hindsight(self) -> Terms:
        given_up, ignored, blocked = np.zeros((3, len(self.batch)))
        given_up[list(self._unrecovered)] = 1
        ignored[self._ignored] = 1
        for write, (refused, _) in self._blocked.items():
            # Where a person spoke in between, the agent may not have known that the second write was wanted.
            blocked[write] = 0.5 if self.batch.has_reply[write:refused].any() else 1
        return {"given_up": given_up * self.given.writes, "ignored": ignored, "blocked": blocked}

    def _message(self, step: int) -> str:
        made = self.batch.steps[step]
        failed = compress(made.calls, self.batch.call_failed[self.batch.calls_of(step)])
        return one_line(next((call.result or "" for call in failed), made.reply), 200)

    def describe(self, term: str, step: int) -> Finding | None:
        batch = self.batch
        named = "the code in a message" if batch.is_message[step] else self.given.named(step)
        failed = [call for call in batch.calls_of(step) if batch.call_failed[call]]
        if term in ("failed", "given_up", "ignored") and failed and batch.call_kind[failed[0]] != batch.kind[step]:
            name = self.given.call_named(failed[0])
            return Finding(f"{name} failed", f"{name} failed: “{self._message(step)}”.")
        if term == "retry":
            return Finding(
                f"{named} tried again after a refusal", f"{named} failed earlier in the run, and is used again.", True
            )
        if term == "ignored":
            said = one_line(batch.steps[step + 1].text, 200)
            if not shipped_cues(2).common_word.search(said):  # In another language, it may well tell of it.
                return None
            return Finding(
                f"{named} failed, and the agent went on as if it had not",
                f"The next message does not mention the failure: “{said}”.",
            )
        if term == "blocked":
            later, value = self._blocked[step]
            thing = one_line(batch.text(batch.texts(Role.ARGUMENT)[value]), 300)
            return Finding(
                f"{self.given.named(later)} refused after {named}",
                f"After this write, {self.given.named(later)} on “{thing}” was refused at step "
                f"{batch.position[later]}: “{self._message(later)}”.",
            )
        failures, uses = self.usual["fails"].share(batch.kind[step])
        rate = f" In successes it failed in {failures} of {counted(uses, 'use')}." if uses else ""
        outcome = "failed, and never worked later" if term == "given_up" else "failed"
        return Finding(f"{named} failed", f"{named} {outcome}: “{self._message(step)}”.{rate}")
