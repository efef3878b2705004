"""What did successes do for requests like this one? This is what a new task is compared with."""

from __future__ import annotations

import numpy as np

from oat._arrays import Flags, Ints, Reals, find, max_by, stir, sum_by
from oat._features.caching import cached_property
from oat._features.facts import EMPTY, FAILED, Fact, fact_key, result_classes
from oat._features.kinds import NO_CUE
from oat._features.roles import Source
from oat._io.text import one_line, only
from oat._precedents.neighbours import Neighbours
from oat._signals.base import LIKELY, Finding, Signal, Term, Terms, Time, chance_of_change, is_command, surprise

_LEAST_CHANCE = 0.005
_USUAL_SURPRISE = 1.0
"""A fact with a chance above 1/e is no evidence."""
_SEVERAL = 8
_RARELY, _MOSTLY = 0.25, 0.6
"""A reason is given only where the neighbours, counted one by one, bear it out by these shares."""
_FEWEST_COUNTED = 2
_UNLIKE = 0.2
_LONGEST_VALUE = 120
_TYPE_OF_TERM = {
    "write": Fact.CALLS,
    "again": Fact.CALLS_AGAIN,
    "argument": Fact.ARGUMENT,
    "value": Fact.VALUE,
    "shape": Fact.SHAPE,
    "source": Fact.SOURCE,
    "result": Fact.RESULT,
    "result_form": Fact.RESULT_FORM,
    "message": Fact.MESSAGE_FORM,
}


class Analogy(Signal):
    name = "analogy"
    cites_successes = True
    terms = (
        Term("argument", Time.BEFORE_CALL, step=0.3, new=0.06, known=0.02),
        Term("value", Time.BEFORE_CALL, step=0.2, new=0.06, known=0.02),
        Term("shape", Time.BEFORE_CALL, step=0.1, new=0.04, known=0.01),
        Term("source", Time.BEFORE_CALL, step=0.2, new=0.06, known=0.02),
        Term("message", Time.BEFORE_CALL, step=0.1, new=0.06, known=0.01),
        Term("write", Time.AFTER_RESULT, step=0.2, new=0.06, known=0.02),
        Term("again", Time.AFTER_RESULT, step=0.2, new=0.06, known=0.02),
        Term("result", Time.AFTER_RESULT, step=0.1, new=0.08, known=0.02),
        Term("result_form", Time.AFTER_RESULT, step=0.1, new=0.04, known=0.02),
        Term("no_call", Time.AT_END, step=1, new=0.12, known=0.04),
        Term("missing_write", Time.AT_END, step=0.6, new=0.06, known=0.02),
        Term("missing_read", Time.AT_END, step=0.3, new=0.04, known=0.02),
        Term("missing_argument", Time.AT_END, step=0.3, new=0.06, known=0.02),
        Term("other_value", Time.AT_END, step=0.2, new=0.06, known=0.02),
        Term("new_task", Time.AT_END, new=0.08),
        Term("new_requests", Time.AT_END, new=0.08),
        Term("new_words", Time.AT_END, new=0.08),
    )

    @cached_property
    def _neighbours(self) -> Neighbours:
        return self.given.neighbours

    @cached_property
    def _surprises(self) -> Reals:
        """For each fact of the batch."""
        facts, batch = self.batch.facts, self.batch
        surprises = np.maximum(surprise(self._neighbours.chances, _LEAST_CHANCE) - _USUAL_SURPRISE, 0)
        if not batch.calls:
            return surprises
        calls = np.flatnonzero((facts.type == Fact.CALLS) | (facts.type == Fact.CALLS_AGAIN))
        surprises[calls] *= self.given.call_writes[facts.item[calls]]
        sources = np.flatnonzero(facts.type == Fact.SOURCE)
        surprises[sources] *= batch.value_source[facts.item[sources]] == Source.NOWHERE.value
        return surprises

    def live(self) -> Terms:
        facts, types = self.batch.facts, Fact.NEXT + 1
        by_type = max_by(facts.step * types + facts.type, self._surprises, len(self.batch) * types).reshape(-1, types)
        highest = by_type.max(axis=0).tolist()
        return {term: by_type[:, type_] for term, type_ in _TYPE_OF_TERM.items() if highest[type_]}

    @cached_property
    def _lacks(self) -> dict[str, Flags]:
        """For each term, which of the absent facts it counts."""
        batch, index, absent = self.batch, self._neighbours.index, self._neighbours.absent
        types, subjects = index.fact_types[absent.facts], index.fact_subjects[absent.facts]
        # What was done for an earlier request need not be done again.
        accepted = np.flatnonzero(~batch.call_failed)
        done, first = np.unique(stir(batch.call_kind[accepted]) + batch.call_run[accepted], return_index=True)
        done_in = np.append(batch.turns.of_step[batch.call_step[accepted[first]]], len(batch.turns))
        is_undone = done_in[find(done, stir(subjects) + batch.turns.run[absent.turns])] > absent.turns
        is_call = (types == Fact.CALLS) & is_undone
        cues = self.usual["cue"].mean(subjects, 0.0, 1e-9) + NO_CUE
        is_write = chance_of_change(self.usual, subjects, cues.round(3)) > LIKELY
        return {
            "no_call": types == Fact.ACTS,
            "missing_write": is_call & is_write,
            "missing_read": is_call & ~is_write,
            "missing_argument": types == Fact.ARGUMENT,
            "other_value": types == Fact.VALUE,
        }

    @cached_property
    def _blamed(self) -> Ints:
        """For each absent fact, the last step of its turn that meets its condition."""
        facts, absent = self.batch.facts, self._neighbours.absent
        held = stir(facts.key) + facts.turn
        order = np.argsort(held, kind="stable")
        conditions = stir(self._neighbours.index.fact_conditions[absent.facts]) + absent.turns
        return facts.step[order[np.searchsorted(held[order], conditions, side="right") - 1]]

    @cached_property
    def _absence(self) -> Reals:
        return surprise(1 - self._neighbours.absent.chances, _LEAST_CHANCE)

    def hindsight(self) -> Terms:
        batch, turns, neighbours = self.batch, self.batch.turns, self._neighbours
        terms = {
            term: max_by(self._blamed[lacks], self._absence[lacks], len(batch)) for term, lacks in self._lacks.items()
        }
        tasks = turns.of_run[:-1]
        of_runs = {
            "new_task": 1 - neighbours.similarity(1)[tasks],
            "new_requests": 1 - sum_by(turns.run, neighbours.similarity(_SEVERAL), len(tasks)) / np.diff(turns.of_run),
            "new_words": neighbours.new_words[tasks],
        }
        return terms | {term: self.given.on_last_step(np.maximum(values, 0)) for term, values in of_runs.items()}

    def describe(self, term: str, step: int) -> Finding | None:
        if term in _TYPE_OF_TERM:
            facts = self.batch.facts
            own = np.flatnonzero((facts.step == step) & (facts.type == _TYPE_OF_TERM[term]))
            return self._unusual(term, int(own[self._surprises[own].argmax()]))
        if term in self._lacks:
            own = np.flatnonzero(self._lacks[term] & (self._blamed == step))
            return self._lacking(term, int(own[self._absence[own].argmax()]), step)
        first_turn = self.batch.turns.of_run[self.batch.run[step]]
        if term == "new_task" and self._neighbours.similarity(1)[first_turn] < _UNLIKE:
            reason = "The task shares few words with any request that a success had."
            return Finding("The task is unlike those that succeeded", reason, vague=True, specific=False)
        return None

    def _unusual(self, term: str, fact: int) -> Finding | None:
        batch, facts = self.batch, self.batch.facts
        having, compared = self._neighbours.count(facts.turn[fact], facts.key[fact], facts.condition[fact])
        if compared < _FEWEST_COUNTED or having > _RARELY * compared or self._surprises[fact] < _USUAL_SURPRISE:
            return None
        item, few = int(facts.item[fact]), only(having)
        if term == "message":
            reason = f"Of {compared} like requests in successes, {few} drew a message of this form or length."
            return Finding("A message has an unusual form", reason, vague=True)
        call = self.given.call_named(batch.value_call[item] if facts.type[fact] >= Fact.ARGUMENT else item)
        if term in ("write", "again") and is_command(call):
            return None
        if term == "write":
            reason = f"Of the {compared} most similar requests in successes, {few} led to an accepted call to {call}."
            return Finding(f"{call} called where like requests did not need it", reason)
        like = f"Of {compared} like requests for which successes called {call}"
        if term == "again":
            reason = f"{like} as often as this run had so far, {few} led to one more call."
            return Finding(f"{call} called more often than for like requests", reason)
        if term in ("result", "result_form"):
            return self._unusual_result(term, item, call, f"{like}, {few} got")
        path, value = f"`{batch.value_paths[item]}`", one_line(batch.values[item], _LONGEST_VALUE)
        if term == "argument":
            return Finding(
                f"{call} given {path}, unlike in successes", f"{like}, {few} set {path}. Here it is “{value}”."
            )
        what = {
            "value": "this value",
            "shape": "a value of this form",
            "source": "a value with words that nothing had given",
        }
        reason = f"{path} is “{value}”. {like}, {few} had {what[term]} there."
        return Finding(f"{call} given an unusual {path}", reason)

    def _unusual_result(self, term: str, call: int, named: str, few_got: str) -> Finding | None:
        kind = result_classes(self.batch)[call]
        if kind == FAILED:
            return None  # Another signal says that better.
        if kind == EMPTY and term == "result":
            return Finding(f"{named} brings nothing", f"{named} brought nothing. {few_got} an empty result.")
        result = one_line(self.batch.calls[call].result or "", _LONGEST_VALUE)
        what = "a result of about this length" if term == "result" else "a result that starts like this"
        return Finding(f"What came back after {named} is unusual", f"{few_got} {what}: “{result}”.", vague=True)

    def _lacking(self, term: str, number: int, step: int) -> Finding | None:
        batch, index, absent = self.batch, self._neighbours.index, self._neighbours.absent
        fact, turn = absent.facts[number], absent.turns[number]
        having, compared = self._neighbours.count(turn, index.facts.keys[fact], index.fact_conditions[fact])
        if having < _FEWEST_COUNTED or having < _MOSTLY * compared:
            return None
        name = f"`{index.names.get(int(index.fact_subjects[fact]), '?')}`"
        similar = f"{having} of the {compared} most similar requests in successes"
        if term == "no_call":
            return Finding("A request is answered with no call", f"No call answers this request; {similar} led to one.")
        if term in ("missing_write", "missing_read"):
            reason = f"The run has made no accepted call to {name} by here; {similar} led to one."
            return None if is_command(name) else Finding(f"A call to {name} is missing", reason)
        tried = fact_key(Fact.TRIES, batch.call_kind[batch.calls_of(step)]) == index.fact_conditions[fact]
        call = self.given.call_named(batch.calls_of(step)[int(tried.argmax())])
        like = f"{having} of the {compared} like requests for which successes called it"
        if term == "missing_argument":
            return Finding(f"{call} called without {name}", f"{call} leaves {name} unset or empty; {like} set it.")
        reason = f"{call} lacks the value of {name} that {like} share."
        return Finding(f"{call} given an unusual {name}", reason, vague=True)
