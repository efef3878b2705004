"""Did a call fail that rarely fails, did the run not recover, and did an earlier write cause it?"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from oat._arrays import Reals
from oat._signals.base import Finding, Samples, Signal, Terms, Time, surprise
from oat._text import one_line


class ToolError(Signal):
    name = "tool_error"
    terms = (("failed", Time.AFTER_RESULT), ("unrecovered", Time.AT_END), ("blocked", Time.AT_END))

    def samples(self) -> Iterator[tuple[str, Samples]]:
        yield "fails", Samples(self.batch.kind, self.batch.failed, self.batch.run)

    @cached_property
    def _surprise(self) -> Reals:
        return self.batch.failed * surprise(self.usual["fails"].pooled_mean(self.batch.kind, 0.05))

    def live(self) -> Terms:
        return {"failed": self._surprise}

    @cached_property
    def _unrecovered(self) -> dict[tuple[int, int], int]:
        """For each run and kind, the first of the failures that no success of that kind follows."""
        batch = self.batch
        steps = np.flatnonzero(np.isin(batch.run, batch.run[batch.failed]))
        first: dict[tuple[int, int], int] = {}
        for step, run, kind, failed in zip(
            *(a.tolist() for a in (steps, batch.run[steps], batch.kind[steps], batch.failed[steps])), strict=True
        ):
            if failed:
                first.setdefault((run, kind), step)
            else:
                first.pop((run, kind), None)
        return first

    @cached_property
    def _blocked(self) -> dict[int, int]:
        """From an accepted write to a later one on the same thing that was refused for good."""
        batch, blocked = self.batch, {}
        writes = self.scene.call_writes[batch.value_call] > 0.5
        values = np.flatnonzero(writes & ~batch.value_is_prose)
        unrecovered = set(self._unrecovered.values())
        touched: dict[tuple[int, int], int] = {}
        for value in values[
            np.isin(batch.run[batch.value_step[values]], [run for run, _ in self._unrecovered])
        ].tolist():
            step = int(batch.value_step[value])
            thing = int(batch.run[step]), int(batch.value_digest[value])
            if not batch.failed[step]:
                touched[thing] = step
            elif step in unrecovered and thing in touched and batch.kind[touched[thing]] != batch.kind[step]:
                blocked[touched[thing]] = step
        return blocked

    def hindsight(self) -> Terms:
        unrecovered, blocked = np.zeros((2, len(self.batch)))
        unrecovered[list(self._unrecovered.values())] = 1
        blocked[list(self._blocked)] = 1
        return {"unrecovered": unrecovered * self._surprise, "blocked": blocked}

    def _message(self, step: int) -> str:
        batch = self.batch
        failed = (
            call
            for call, number in zip(batch.steps[step].calls, batch.calls_of(step), strict=True)
            if batch.call_failed[number]
        )
        return one_line(next((call.result or "" for call in failed), batch.steps[step].reply), 200)

    def describe(self, term: str, step: int) -> Finding | None:
        named = self.scene.named(step)
        if term == "blocked":
            later = self._blocked[step]
            return Finding(
                f"{self.scene.named(later)} refused after {named}",
                f"After this write, {self.scene.named(later)} on the same value was refused at step "
                f"{self.batch.position[later]}: “{self._message(later)}”.",
            )
        failures, uses = self.usual["fails"].share(self.batch.kind[step])
        rate = f" In successes it failed {failures} times in {uses}." if uses else ""
        if step in self._unrecovered.values():
            return Finding(
                f"{named} failed for good", f"{named} failed, and never worked later: “{self._message(step)}”.{rate}"
            )
        return Finding(f"{named} failed", f"{named} failed: “{self._message(step)}”.{rate}")
