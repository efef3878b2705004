"""Is the agent looping, or doing this more often than successes do?"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from oat._arrays import Flags, Ints, stir
from oat._features.past import Counts
from oat._features.roles import Role
from oat._io.text import counted, only
from oat._signals.base import Finding, Signal, Term, Terms, Time, surprise

_LOOPING = np.array([0, 0.3, 1.5, 1.6])
"""By the number of equal calls before."""


class Repetition(Signal):
    name = "repetition"
    terms = (
        Term("call", Time.BEFORE_CALL),
        Term("kind", Time.BEFORE_CALL, cites_successes=True),
        Term("no_news", Time.AFTER_RESULT),
    )

    @cached_property
    def _same_calls(self) -> Counts:
        return self.batch.past.earlier("calls", self.batch.call_key, self.batch.calls_of_run)

    @cached_property
    def _same_kinds(self) -> Counts:
        return self.batch.past.earlier("kinds", self.batch.kind, self.batch.run_bounds)

    @cached_property
    def _stale(self) -> Flags:
        """For each call: a long result, of which next to nothing is new."""
        texts = self.batch.texts(Role.RESULT)
        stale: Flags = self.batch.new_words[texts] + 1 < 0.05 * self.batch.words.lengths[texts]
        return stale

    def _nth(self, earlier: Counts | int) -> Ints:
        return stir(self.batch.kind + earlier)

    def live(self) -> Terms:
        batch, given = self.batch, self.given
        repeat = surprise(self.usual["repeats"].pooled_mean(batch.call_kind, 0.05))
        stale = surprise(self.usual["is stale"].pooled_mean(batch.call_kind, 0.1))
        this_many, any_at_all = (self.usual["gets this far"].totals(self._nth(n))[1] for n in (self._same_kinds, 0))
        return {
            # Once more may be a check. Twice more is a loop.
            "call": given.per_step(repeat * _LOOPING[np.minimum(self._same_calls, len(_LOOPING) - 1)]),
            "kind": surprise((this_many + 1) / (any_at_all + 1)) * ~batch.is_message,
            "no_news": given.per_step(stale * self._stale * (1 - given.call_changes)),
        }

    def describe(self, term: str, step: int) -> Finding | None:
        if term == "call":
            call = self.given.strongest_call(step, self._same_calls)
            name, times = self.given.call_named(call), int(self._same_calls[call])
            return Finding(
                f"{name} repeated with the same arguments",
                f"The same {name} call was made {'once' if times == 1 else f'{times} times'} before.",
            )
        named = self.given.named(step)
        if term == "no_news":
            return Finding(f"{named} brings nothing new", f"{named} returned little that the run had not seen.", True)
        reached, used = (self.usual["gets this far"].share(self._nth(n)[step])[1] for n in (self._same_kinds, 0))
        if reached > 0.15 * used or not used:
            return None
        return Finding(
            f"{named} used more often than in successes",
            f"This makes {self._same_kinds[step] + 1} steps with {named}; {only(reached)} of the "
            f"{counted(used, 'success')} that use it made as many.",
            vague=True,
        )
