"""Which calls did every success of this task make, and this run not? An omission belongs to the turn that lacked it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oat._arrays import Reals, max_by
from oat._features.averages import Averages
from oat._features.caching import cached_property
from oat._io.text import counted
from oat._precedents.summary import CallSummary, RunSummary
from oat._signals.base import LIKELY, Finding, Signal, Term, Terms, Time, chance_of_change
from oat._signals.precedent import Precedent

_MOST_TURNS = 64
_USUALLY_LACKING = 0.1
_DEPARTS = 0.5
_WORTH_MENTIONING = 0.25
_TERMS = ("write", "read", "arguments")


class _Expected(NamedTuple):
    """A call that all the compared successes made."""

    run: int
    turn: int | None
    """None where the whole run is compared."""
    call: CallSummary
    term: str
    made: int
    needed: int
    successes: int

    @property
    def is_lacking(self) -> bool:
        return self.made < self.needed


class Omission(Signal):
    name = "omission"
    needs_precedent = True
    terms = (
        Term("write", Time.AT_END, step=3, known=0.6),
        Term("read", Time.AT_END, step=1.5, known=0.2),
        Term("arguments", Time.AT_END, step=0.7, known=0.1),
        Term("first", Time.AT_END, step=1.5),
    )

    def live(self) -> Terms:
        return {}

    @cached_property
    def _expected(self) -> list[_Expected]:
        expected: list[_Expected] = []
        for run, own in self.given.summaries.items():
            successes, lacked = self.given.successes(run), set()
            for turn, compared in [*_scripted_turns(own, successes), (None, successes)]:
                for found in self._compare(run, turn, own, compared):
                    if (found.call.kind, found.term) not in lacked:
                        expected.append(found)
                    if found.is_lacking:
                        lacked.add((found.call.kind, found.term))
        return expected

    def _compare(self, run: int, turn: int | None, own: RunSummary, others: list[RunSummary]) -> Iterator[_Expected]:
        made, *theirs = (_distinct_calls(summary, turn, earlier=True) for summary in (own, *others))
        made_now, theirs_now = made, theirs
        if turn:
            made_now, *theirs_now = (_distinct_calls(summary, turn, earlier=False) for summary in (own, *others))
        for kind, calls in theirs_now[0].items():
            call = next(iter(calls.values()))
            if not all(kind in other for other in theirs_now):
                continue
            if self._is_write(call):
                needed = min(len(other[kind]) for other in theirs)
                yield _Expected(run, turn, call, "write", len(made[kind]), needed, len(others))
                continue
            shared = set(calls).intersection(*(other[kind] for other in theirs_now))
            # What the run looked up for an earlier request, it need not look up again.
            has_read = bool(made_now[kind]) or not made[kind].keys().isdisjoint(calls)
            yield _Expected(run, turn, call, "read", has_read, 1, len(others))
            if has_read and shared:
                yield _Expected(run, turn, call, "arguments", len(shared & made[kind].keys()), len(shared), len(others))

    def _is_write(self, call: CallSummary) -> bool:
        if call.kind not in self._writes:
            kinds = np.array([call.kind])
            changes = chance_of_change(self.usual, kinds, np.array([call.cue])) * (1 - self.given.closes_of(kinds))
            self._writes[call.kind] = bool(changes[0] > LIKELY)
        return self._writes[call.kind]

    @cached_property
    def _writes(self) -> dict[int, bool]:
        return {}

    def samples(self) -> Iterator[tuple[str, Averages]]:
        for term in _TERMS:
            own = [found for found in self._expected if found.term == term]
            kinds = np.array([found.call.kind for found in own], np.int64)
            yield f"lacks {term}", Averages.of(kinds, np.array([found.is_lacking for found in own], np.bool_))

    @cached_property
    def _departures(self) -> Reals:
        """For each step, how surely it makes an accepted write that the successes did not."""
        return self.given.per_step(self.given.signal(Precedent).per_call["accepted"])

    @cached_property
    def _lacking(self) -> dict[str, list[tuple[float, int, _Expected]]]:
        """For each term, each lack's weight and the step to blame. A call that good runs often lack counts little."""
        lacking = {}
        for term in _TERMS:
            own = [found for found in self._expected if found.term == term and found.is_lacking]
            kinds = np.array([found.call.kind for found in own], np.int64)
            weights = (1 - self.usual[f"lacks {term}"].pooled_mean(kinds, _USUALLY_LACKING)) ** 2
            lacking[term] = list(zip(weights.tolist(), map(self._blamed, own), own, strict=True))
        return lacking

    def _blamed(self, lack: _Expected) -> int:
        """A refused try at the call, else a write made in its place, else the decision to stop."""
        batch, turns = self.batch, self.batch.turns
        first, last = batch.run_bounds[lack.run], batch.last[lack.run]
        if lack.turn is not None:
            turn = turns.of_run[lack.run] + lack.turn
            first, last = turns.first[turn], turns.last[turn]
        calls = slice(batch.calls_of_step[first], batch.calls_of_step[last + 1])
        is_same_kind = batch.call_kind[calls] == lack.call.kind
        tried = batch.call_step[calls][is_same_kind & (batch.call_failed[calls] | (lack.term == "arguments"))]
        instead = first + np.flatnonzero(self._departures[first : last + 1] > _DEPARTS)
        candidates = [*instead, *tried, last] if lack.term == "write" else [*tried, last]
        return int(next(step for step in candidates if step == last or not batch.repeats.is_superseded[step]))

    def hindsight(self) -> Terms:
        if not self.given.with_precedent:
            return {}
        batch, terms = self.batch, {}
        for term, lacks in self._lacking.items():
            weights, steps = np.array([lack[0] for lack in lacks]), np.array([lack[1] for lack in lacks], np.int64)
            terms[term] = max_by(steps, weights, len(batch))
        # Later departures often only follow from the first.
        departs = np.flatnonzero(np.maximum.reduce([self._departures, terms["write"], terms["read"]]) > _DEPARTS)
        _, first = np.unique(batch.run[departs], return_index=True)
        return terms | {"first": self.given.on_steps(departs[first])}

    def describe(self, term: str, step: int) -> Finding | None:
        lacks = [(weight, lack) for weight, blamed, lack in self._lacking.get(term, ()) if blamed == step]
        weight, lack = max(lacks, key=lambda pair: pair[0], default=(0.0, None))
        if lack is None or weight < _WORTH_MENTIONING:
            return None
        name, where = f"`{lack.call.name}`", "of this task" if lack.turn is None else "with this request"
        successes = {1: "the one success", 2: "both successes"}.get(lack.successes, f"all {lack.successes} successes")
        who = f"{successes} {where}"
        by_then = "" if lack.turn is None else " by the end of this turn"
        if term == "arguments":
            reason = f"The run has not called {name} with the arguments that {who} used{by_then}."
            return Finding(f"{name} called with other arguments than in successes", reason, vague=True)
        if term == "read" and lack.turn is not None:
            reason = f"No accepted call to {name} answers this request; {who} made one."
        elif lack.made:
            calls = counted(lack.made, "distinct call")
            reason = f"The run has {calls} to {name} accepted{by_then}; {who} had at least {lack.needed}."
        else:
            reason = f"The run lacks an accepted call to {name}, which {who} made{by_then}."
        # On a write that failed or strayed, what is wrong with that write says more.
        return Finding(f"A call to {name} is missing", reason, vague=bool(self.given.writes[step] > LIKELY))


def _scripted_turns(own: RunSummary, successes: Sequence[RunSummary]) -> Iterator[tuple[int, list[RunSummary]]]:
    """The turns that start and end with the same requests as in some successes, with those successes."""
    for turn in range(min(len(own.requests), _MOST_TURNS) if len(own.requests) > 1 else 0):
        around = slice(turn, turn + 2)
        if same := [success for success in successes if success.requests[around] == own.requests[around]]:
            yield turn, same


def _distinct_calls(run: RunSummary, turn: int | None, earlier: bool) -> defaultdict[int, dict[int, CallSummary]]:
    """By kind and by values: the calls of a turn, with the `earlier` ones or not; or of the whole run.

    Commands are left out, as there are many good ways to do one thing with them.
    """
    calls: defaultdict[int, dict[int, CallSummary]] = defaultdict(dict)
    for call in run.calls:
        if not call.is_command and (turn is None or call.turn == turn or (earlier and call.turn < turn)):
            calls[call.kind][call.values_hash] = call
    return calls
