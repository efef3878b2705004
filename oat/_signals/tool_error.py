"""Did a call fail that rarely fails, did the run not recover, and did an earlier write cause it?"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from oat._arrays import Flags, Ints, Reals, stir
from oat._features.averages import Averages
from oat._features.caching import cached_property
from oat._io.text import counted, one_line
from oat._signals.base import LIKELY, Finding, Signal, Term, Terms, Time, surprise

_LONGEST_QUOTE = 200
_MOST_ORDERED = 64
_AFTER_REPLY = 0.5
"""Where a person spoke in between, the agent may not have known that the second write was wanted."""


class ToolError(Signal):
    name = "tool_error"
    terms = (
        Term("retry", Time.BEFORE_CALL, step=0.2, new=0.02, known=0.01),
        Term("failed", Time.AFTER_RESULT, step=0.2, new=0.02, known=0.01),
        Term("given_up", Time.AT_END, step=2.2, new=0.12, known=0.06),
        Term("ignored", Time.AT_END, step=2, new=0.5, known=0.4),
        Term("blocked", Time.AT_END, step=2, new=0.08, known=0.02),
    )

    def samples(self) -> Iterator[tuple[str, Averages]]:
        batch = self.batch
        yield "fails", Averages.of(batch.call_kind, batch.call_failed)
        yield "crashes", Averages.of(batch.kind, batch.crashed)
        writes = np.flatnonzero((self.given.call_writes > LIKELY) & ~batch.call_failed)
        orders = []
        for start, end in pairwise(np.searchsorted(writes, batch.calls_of_run)):
            kinds = batch.call_kind[writes[start:end][:_MOST_ORDERED]]
            first, second = np.triu_indices(len(kinds), 1)
            orders.append(np.unique(_order_key(kinds[first], kinds[second])))
        yield "follows", Averages.of(np.concatenate(orders), np.ones(sum(map(len, orders))))

    @cached_property
    def _per_failure(self) -> Reals:
        return self.batch.call_failed * surprise(self.usual["fails"].pooled_mean(self.batch.call_kind, 0.05))

    @cached_property
    def _is_another_try(self) -> Flags:
        """For each call: the step before had a call of its kind refused, and this one has other arguments."""
        batch = self.batch
        refused = np.zeros(len(batch), np.int64)
        refused[batch.call_step[batch.call_failed]] = batch.call_kind[batch.call_failed]
        just_refused = batch.past.previous("refused", refused, batch.run_bounds)[batch.call_step]
        return (just_refused == batch.call_kind) & (batch.repeats.same_calls == 0)  # type: ignore[no-any-return]

    def live(self) -> Terms:
        batch, given = self.batch, self.given
        terms: Terms = {"retry": given.per_step(given.call_writes * self._is_another_try)} if batch.calls else {}
        if batch.failed.any():
            crashes = batch.crashed * surprise(self.usual["crashes"].pooled_mean(batch.kind, 0.05))
            terms["failed"] = np.maximum(given.per_step(self._per_failure), crashes)
        return terms

    @cached_property
    def _unrecovered(self) -> dict[int, int]:
        """For each run and kind, the first and the last of the failed calls that no accepted one follows."""
        batch = self.batch
        calls = np.flatnonzero(np.isin(batch.call_kind, batch.call_kind[batch.call_failed]))
        spans: dict[tuple[int, int], list[int]] = {}
        for call, run, kind in zip(
            calls.tolist(), batch.call_run[calls].tolist(), batch.call_kind[calls].tolist(), strict=True
        ):
            if batch.call_failed[call]:
                spans.setdefault((run, kind), []).append(call)
            # Calls that are made together have no order, so one of them does not mend another.
            elif (run, kind) in spans and batch.call_step[spans[run, kind][-1]] < batch.call_step[call]:
                del spans[run, kind]
        return {failed[0]: failed[-1] for failed in spans.values()}

    @cached_property
    def _blocked(self) -> dict[int, tuple[int, int]]:
        """By an accepted write's step: a later write on the same value that was refused for good, and the value."""
        batch = self.batch
        chosen = (self.given.call_writes[batch.value_call] > LIKELY) & ~batch.value_is_prose
        chosen &= np.isin(batch.run[batch.value_step], batch.call_run[list(self._unrecovered)])
        blocked: dict[int, tuple[int, int]] = {}
        touched: dict[tuple[int, int], int] = {}
        for value in np.flatnonzero(chosen).tolist():
            call = int(batch.value_call[value])
            thing = int(batch.call_run[call]), int(batch.value_digest[value])
            if not batch.call_failed[call]:
                touched[thing] = call
            elif call in self._unrecovered and thing in touched and self._may_block(touched[thing], call):
                blocked.setdefault(int(batch.call_step[touched[thing]]), (call, value))
        return blocked

    def _may_block(self, first: int, second: int) -> bool:
        """One write does not stand in the way of another that most often follows it in successes."""
        batch = self.batch
        kinds = batch.call_kind[[first, second]]
        this_way, other_way = self.usual["follows"].totals(_order_key(kinds, kinds[::-1]))[1]
        return bool(kinds[0] != kinds[1] and batch.call_step[first] < batch.call_step[second] and this_way <= other_way)

    @cached_property
    def _ignored(self) -> dict[int, tuple[int, int]]:
        """By step: a call that failed for good, and the next message, which has no word of bad news.

        A read counts only where that message comes next and closes the run, as after a test that still fails.
        """
        batch, cues, ignored = self.batch, self.batch.cues, {}
        messages = np.append(np.flatnonzero(batch.is_message), len(batch))
        for call in self._unrecovered.values():
            step, last = int(batch.call_step[call]), batch.last[batch.call_run[call]]
            message = int(messages[np.searchsorted(messages, step)])
            worked_around = self.given.accepted_writes[step + 1 : message].any()
            matters = self.given.call_writes[call] > LIKELY or (
                self.given.call_changes[call] and message == step + 1 == last
            )
            if message <= last and matters and not worked_around:
                said = " ".join(later.text for later in batch.steps[step + 1 : message + 1])
                if cues.common_word.search(batch.steps[message].text) and not cues.any_bad_news.search(said):
                    ignored[step] = call, message
        return ignored

    def hindsight(self) -> Terms:
        batch, given = self.batch, self.given
        given_up, blocked = np.zeros(len(batch.calls)), np.zeros(len(batch))
        given_up[list(self._unrecovered)] = 1
        for write, (refused, _) in self._blocked.items():
            blocked[write] = _AFTER_REPLY if batch.has_reply[write : batch.call_step[refused]].any() else 1
        return {
            "given_up": given.per_step(given_up * given.call_writes),
            "ignored": given.on_steps(list(self._ignored)),
            "blocked": blocked,
        }

    def _quoted(self, call: int) -> str:
        return f"“{one_line(self.batch.calls[call].result or '', _LONGEST_QUOTE)}”"

    def describe(self, term: str, step: int) -> Finding | None:
        batch, given = self.batch, self.given
        if term == "retry":
            name = given.call_named(given.strongest_call(step, self._is_another_try))
            reason = f"{name} was refused in the step before, and is tried again with other arguments."
            return Finding(f"{name} tried again after a refusal", reason, vague=True)
        if term == "ignored":
            call, message = self._ignored[step]
            said = one_line(batch.steps[message].text, _LONGEST_QUOTE)
            return Finding(
                f"{given.call_named(call)} failed, and the agent went on as if it had not",
                f"The next message does not mention the failure: “{said}”.",
            )
        if term == "blocked":
            later, value = self._blocked[step]
            return Finding(
                f"{given.call_named(later)} refused after {given.named(step)}",
                f"After this write, {given.call_named(later)} on “{one_line(batch.values[value], _LONGEST_QUOTE)}” was "
                f"refused at step {batch.position[batch.call_step[later]]}: {self._quoted(later)}.",
            )
        failed = [call for call in batch.calls_of(step) if batch.call_failed[call]]
        if not failed:
            reply = one_line(batch.steps[step].reply, _LONGEST_QUOTE)
            return Finding("The code in a message failed", f"What came back reports a failure: “{reply}”.")
        call = next(call for call in failed if term == "failed" or call in self._unrecovered)
        failures, uses = self.usual["fails"].share(batch.call_kind[call])
        rate = f" In successes it failed in {failures} of {counted(uses, 'use')}." if uses else ""
        name, outcome = given.call_named(call), "failed, and never worked later" if term == "given_up" else "failed"
        return Finding(f"{name} failed", f"{name} {outcome}: {self._quoted(call)}.{rate}")


def _order_key(first: Ints, second: Ints) -> Ints:
    return stir(first) + second
