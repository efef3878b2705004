"""Did the successes of this task make this call, with these arguments, and this often?"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from oat._arrays import Flags, Reals
from oat._features.arguments import flatten
from oat._features.averages import Averages
from oat._features.caching import cached_property
from oat._features.files import Change
from oat._features.normalising import slot_of
from oat._features.past import Counts
from oat._io.text import counted, one_line
from oat._precedents.summary import CallSummary, file_key, summarise_calls
from oat._precedents.task import Nearest
from oat._signals.base import Finding, Signal, SignalInput, Term, Terms, Time

_COMMAND_SHARE = 0.1
"""There are many good ways to do one thing in a shell or an editor, so a command proves little."""
_OPTIONAL_SHARE = 0.5
"""What an argument counts that only one of two calls has, where successes sometimes give it."""
_WORTH_MENTIONING = 0.25
_MOST_NAMED = 4


class Precedent(Signal):
    name = "precedent"
    needs_precedent = True
    terms = (
        Term("extra", Time.BEFORE_CALL, step=2.5, known=0.2),
        Term("changed", Time.BEFORE_CALL, step=2.5, known=0.25),
        Term("surplus", Time.BEFORE_CALL, step=3.5, known=0.3),
        Term("matched", Time.BEFORE_CALL, step=-1.5, known=-0.1),
        Term("strayed", Time.BEFORE_CALL, step=0.2, known=0.04),
        Term("untouched", Time.BEFORE_CALL, step=2, known=0.3),
        Term("refused", Time.AFTER_RESULT, step=-1.5),
        Term("accepted", Time.AFTER_RESULT, known=0.4),
    )

    def samples(self) -> Iterator[tuple[str, Averages]]:
        batch, rows = self.batch, []
        for call, nearest in nearest_calls(self.given, partial(_distance, {}, {})).items():
            if nearest.call and not batch.call_failed[call]:
                slots = {*batch.value_slot[batch.values_of(call)].tolist(), *nearest.slots}
                rows += [(slot, slot in nearest.slots) for slot in slots]
        yield "argument differs", Averages.of(*np.array(rows, np.int64).reshape(-1, 2).T)
        yield "argument given", Averages.of(batch.value_slot, np.ones(len(batch.value_slot)))

    @cached_property
    def _nearest(self) -> dict[int, Nearest]:
        differs, given = self.usual["argument differs"], self.usual["argument given"]
        return nearest_calls(self.given, partial(_distance, differs.derived(trust_of), given.derived(_optional)))

    @cached_property
    def _earlier_of_kind(self) -> Counts:
        batch = self.batch
        return batch.past.earlier("accepted kinds", batch.call_kind, batch.calls_of_run, ~batch.call_failed)

    @cached_property
    def per_call(self) -> dict[str, Reals]:
        batch = self.batch
        extra, changed, matched, most = np.zeros((4, len(batch.calls)))
        for call, nearest in self._nearest.items():
            if nearest.call is None:
                extra[call] = 1
                continue
            most[call] = self.given.task_calls(batch.call_run[call]).most[nearest.call.kind]
            changed[call] = min(1.0, nearest.distance)
            if nearest.call.values or not batch.values_of(call):  # Free text alone proves nothing.
                matched[call] = 1 - changed[call]
        surplus = (most > 0) & (self._earlier_of_kind >= most)
        writes = self.given.call_writes**2 * np.where(batch.call_kind == batch.call_family, 1, _COMMAND_SHARE)
        departs = extra + changed + surplus * (1 - changed)
        return {
            "extra": extra * writes,
            "changed": changed * writes,
            "surplus": surplus * (1 - changed) * writes,
            "matched": matched * ~surplus * writes,
            "strayed": (extra + changed) * (1 - writes),
            "refused": departs * writes * batch.call_failed,
            "accepted": departs * writes * ~batch.call_failed,
        }

    @cached_property
    def _untouched(self) -> dict[int, Change]:
        """The calls that change or delete a file which the run did not make, and which no success changes."""
        batch = self.batch
        calls = np.flatnonzero((batch.call_cue == 1) & self.given.matches.found[batch.call_run]).tolist()
        changes = [(call, change) for call in calls for change in batch.changed_files(call)]
        if not changes:
            return {}
        keys = np.array([file_key(change.name) for _, change in changes], np.int64)
        bounds = np.searchsorted([call for call, _ in changes], batch.calls_of_run)
        is_first: Flags = batch.past.earlier("files", keys, bounds) == 0
        return {
            call: change
            for (call, change), key, first in zip(changes, keys.tolist(), is_first, strict=True)
            if first
            and not (change.is_whole or change.is_scratch)
            and key not in self.given.task_calls(batch.call_run[call]).files
        }

    def live(self) -> Terms:
        if not (self.given.with_precedent and self.batch.calls):
            return {}
        terms = {term: self.given.per_step(values) for term, values in self.per_call.items()}
        return terms | {"untouched": self.given.on_steps(self.batch.call_step[list(self._untouched)])}

    def describe(self, term: str, step: int) -> Finding | None:
        successes = self.given.successes_named(step)
        if term == "untouched":
            path = next(self._untouched[call].path for call in self.batch.calls_of(step) if call in self._untouched)
            reason = f"It changes “{one_line(path, 200)}”. oat saw no change to a file of that name in {successes}."
            return Finding("A file is changed that successes leave alone", reason)
        if term not in ("extra", "changed", "surplus"):
            return None
        call = self.given.strongest_call(step, self.per_call[term])
        if self.per_call[term][call] < _WORTH_MENTIONING:
            return None
        name = self.given.call_named(call)
        if term == "extra":
            return Finding(f"{name} called where successes did not", f"No call to {name} is accepted in {successes}.")
        if term == "surplus":
            most = self.given.task_calls(self.batch.call_run[call]).most[self.batch.call_kinds[call].key]
            return Finding(
                f"{name} called more often than in successes",
                f"The run had already made {counted(self._earlier_of_kind[call], 'accepted call')} to {name}; "
                f"in {successes}, no run makes more than {most}.",
            )
        paths = self._paths(call)
        return Finding(
            f"{name} called with a different {paths[0]}",
            f"{name} differs in {', '.join(paths[:_MOST_NAMED])} from the nearest such call in {successes}.",
        )

    def _paths(self, call: int) -> list[str]:
        """The differing arguments by name. One that only the success has is named from its excerpt."""
        batch, tool = self.batch, self.batch.calls[call].name
        excerpts = (self.given.library.excerpt(row).run for row in self.given.matches.rows[batch.call_run[call]])
        theirs = (other for run in excerpts for step in run.steps for other in step.calls if other.name == tool)
        names = {
            slot_of(tool, path): path for other in (*theirs, batch.calls[call]) for path, _ in flatten(other.arguments)
        }
        return [f"`{names[slot]}`" for slot in self._nearest[call].slots if slot in names] or ["set of arguments"]


def nearest_calls(given: SignalInput, distance: Callable[[CallSummary, CallSummary], Nearest]) -> dict[int, Nearest]:
    """For each call of a run with precedent, the nearest call of its task's successes."""
    nearest = {}
    for run in given.with_precedent:
        task, calls = given.task_calls(run), given.batch.calls_in_run(run)
        for call, summary in zip(calls, summarise_calls(given.batch, calls), strict=True):
            nearest[call] = task.nearest(summary, distance)
    return nearest


def trust_of(differs: Averages) -> Reals:
    """An argument that differs among successes of one task, such as a timestamp, says little."""
    return (1 - differs.mean(differs.keys, 0.0, 3)) ** 2


def _optional(given: Averages) -> Reals:
    return np.full(len(given.keys), _OPTIONAL_SHARE)


def _distance(trust: dict[int, float], optional: dict[int, float], ours: CallSummary, theirs: CallSummary) -> Nearest:
    """The sum over the differing arguments of how much each counts; 1 unless something discounts it."""
    weights = {}
    for slot in ours.values | theirs.values:
        if ours.values.get(slot) != theirs.values.get(slot):
            in_ours, in_theirs = (slot in call.values or slot in call.firmness for call in (ours, theirs))
            firmness = (theirs if in_theirs else ours).firmness.get(slot, 1.0)
            weights[slot] = (
                firmness * trust.get(slot, 1.0) * (1.0 if in_ours and in_theirs else optional.get(slot, 1.0))
            )
    slots = sorted(filter(weights.get, weights), key=weights.__getitem__, reverse=True)
    return Nearest(theirs, sum(weights.values()), slots)
