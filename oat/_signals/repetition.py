"""Is the agent looping, making a side effect twice, or doing this more often than successes do?"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oat._arrays import Flags, Ints, Reals, stir, sum_by
from oat._features.averages import Averages
from oat._features.caching import cached_property
from oat._features.past import Counts
from oat._features.roles import Role, Source
from oat._io.text import counted, only
from oat._signals.base import LIKELY, Finding, Signal, Term, Terms, Time, surprise

_LOOPING = np.array([0, 0.3, 1.5, 1.6])
"""By the number of equal calls before. Once more may be a check; twice more is a loop."""
_NEW_SHARE = 0.05
"""A long result with fewer new words than this brings no news."""
_SHORTEST_TOKEN = 16
_RARELY = 0.15


class Repetition(Signal):
    name = "repetition"
    terms = (
        Term("write", Time.BEFORE_CALL, step=1, new=0.25, known=0.2),
        Term("blind", Time.BEFORE_CALL, step=3, new=0.6, known=0.6),
        Term("kind", Time.BEFORE_CALL, step=0.1, new=0.04, known=0.01, cites_successes=True),
        Term("call", Time.AFTER_RESULT, step=0.7, new=0.12, known=0.08),
        Term("redone", Time.AFTER_RESULT, step=0.5, new=0.12, known=0.1),
        Term("no_news", Time.AFTER_RESULT, step=0.2, new=0.06, known=0.01),
    )

    @cached_property
    def _tokens(self) -> Flags:
        """For each value: the agent made up this long word, as it would a key that marks a request as new."""
        batch = self.batch
        is_long = np.array([len(value) >= _SHORTEST_TOKEN and " " not in value for value in batch.values], np.bool_)
        is_hex = np.array([not value.strip("0123456789abcdef-") for value in batch.values], np.bool_)
        return is_long & is_hex & (batch.value_source == Source.NOWHERE.value)  # type: ignore[no-any-return]

    @cached_property
    def _effects(self) -> Ints:
        """For each call, a key that leaves out free text and tokens, where something else says what it acts on."""
        batch = self.batch
        is_firm = ~batch.value_is_prose & ~self._tokens
        keys = batch.call_kind.copy()
        np.add.at(keys, batch.value_call[is_firm], batch.value_key[is_firm])
        is_plain_tool = (keys != batch.call_kind) & (batch.call_kind == batch.call_family)
        return np.where(is_plain_tool, keys, batch.call_key)

    @cached_property
    def _unguarded_writes(self) -> Reals:
        """A write that is sent again with the same token has no second effect."""
        batch = self.batch
        is_guarded = (sum_by(batch.value_call, self._tokens, len(batch.calls)) > 0) & (batch.repeats.same_calls > 0)
        writes = self.given.call_writes
        return writes * (writes > LIKELY) * ~is_guarded

    @cached_property
    def _same_effects(self) -> Counts:
        batch = self.batch
        return batch.past.earlier("effects", self._effects, batch.calls_of_run, ~batch.call_failed)

    @cached_property
    def _per_write(self) -> Reals:
        usually = self.usual["writes twice"].pooled_mean(self.batch.call_kind, 0.02)
        return self._unguarded_writes * (self._same_effects > 0) * surprise(usually)

    @cached_property
    def _blind(self) -> Reals:
        """For each call: it repeats a write whose outcome is unknown, and no call has looked in between."""
        batch, is_unknown = self.batch, np.zeros(len(self.batch.calls), np.bool_)
        for call in np.flatnonzero(batch.call_failed & (self.given.call_writes > LIKELY)).tolist():
            is_unknown[call] = batch.cues.unknown_outcome.search(batch.calls[call].result or "", 0, 300) is not None
        looks = batch.past.earlier("looks", 0 * batch.call_kind, batch.calls_of_run, self.given.call_writes <= LIKELY)
        pending = batch.past.earlier("unknown", stir(self._effects) + looks, batch.calls_of_run, is_unknown)
        return self._unguarded_writes * (pending > 0)

    @cached_property
    def _is_counted(self) -> Flags:
        return ~self.batch.repeats.is_retry[self.batch.call_step]

    @cached_property
    def _same_kinds(self) -> Counts:
        batch = self.batch
        return batch.past.earlier("kinds", batch.call_kind, batch.calls_of_run, self._is_counted)

    @cached_property
    def _stale(self) -> Flags:
        """For each call: a long result, of which next to nothing is new."""
        batch, texts = self.batch, self.batch.texts(Role.RESULT)
        stale: Flags = batch.new_words[texts] + 1 < _NEW_SHARE * batch.words.lengths[texts]
        return stale & self._is_counted

    def _nth(self, earlier: Counts | int) -> Ints:
        return stir(self.batch.call_kind + earlier)

    def samples(self) -> Iterator[tuple[str, Averages]]:
        batch, counted = self.batch, self._is_counted
        is_write = self.given.call_writes > LIKELY
        yield "repeats", Averages.of(batch.call_kind, batch.repeats.same_results > 0)
        yield "writes twice", Averages.of(batch.call_kind[is_write], self._same_effects[is_write] > 0)
        yield "is stale", Averages.of(batch.call_kind, self._stale)
        yield "gets this far", Averages.of(self._nth(self._same_kinds)[counted], np.ones(counted.sum()))

    @cached_property
    def _per_count(self) -> Reals:
        this_many, any_at_all = (self.usual["gets this far"].totals(self._nth(n))[1] for n in (self._same_kinds, 0))
        return surprise((this_many + 1) / (any_at_all + 1)) * self._is_counted

    def live(self) -> Terms:
        if not self.batch.calls:
            return {}
        per_call = {"write": self._per_write, "blind": self._blind, "kind": self._per_count}
        terms = {term: self.given.per_step(values) for term, values in per_call.items()}
        return terms | self._of_results() if self.given.has_results else terms

    def _of_results(self) -> Terms:
        batch, given, same = self.batch, self.given, self.batch.repeats.same_results
        repeat = surprise(self.usual["repeats"].pooled_mean(batch.call_kind, 0.05))
        stale = surprise(self.usual["is stale"].pooled_mean(batch.call_kind, 0.1))
        again = given.per_step(repeat * (same > 0)) * ~batch.repeats.follows_itself
        return {
            "call": given.per_step(repeat * _LOOPING[np.minimum(same, len(_LOOPING) - 1)]),
            "redone": np.minimum(again, batch.past.previous("done again", again, batch.run_bounds)),
            "no_news": given.per_step(stale * self._stale * (1 - given.call_changes)),
        }

    def describe(self, term: str, step: int) -> Finding | None:
        batch, same = self.batch, self.batch.repeats.same_results
        by_term = {"write": self._per_write, "blind": self._blind, "kind": self._per_count, "no_news": self._stale}
        call = self.given.strongest_call(step, by_term.get(term, same))
        name = self.given.call_named(call)
        if term == "write":
            what = "the same arguments" if batch.repeats.same_accepted[call] else "the same ids and values"
            effect = ", so its effect may be" if batch.call_cue[call] == 1 else ". If it has an effect, that is"
            reason = f"An earlier call to {name} with {what} was accepted{effect} made twice."
            return Finding(f"{name} made twice", reason)
        if term == "blind":
            reason = f"An earlier try at this {name} may have gone through, and the run repeats it without checking."
            return Finding(f"{name} repeated after an unknown outcome", reason)
        if term == "call":
            times = "once" if same[call] == 1 else f"{same[call]} times"
            reason = f"The same {name} call was made {times} before, with the same result."
            return Finding(f"{name} repeated with the same arguments", reason)
        if term == "redone":
            reason = "This step and the one before each repeat an earlier call, and get the same result."
            return Finding("Work is done over again", reason)
        if term == "no_news":
            return Finding(f"{name} brings nothing new", f"{name} returned little that the run had not seen.", True)
        reached, used = (self.usual["gets this far"].share(self._nth(n)[call])[1] for n in (self._same_kinds, 0))
        if reached > _RARELY * used or not used:
            return None
        return Finding(
            f"{name} used more often than in successes",
            f"Retries aside, this makes {self._same_kinds[call] + 1} calls to {name}; {only(reached)} of the "
            f"{counted(used, 'success')} that use it made as many.",
            vague=True,
        )
