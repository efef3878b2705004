"""What did successes of this task do? Extra, changed and missing calls."""

from __future__ import annotations

from collections import Counter
from functools import cached_property, partial
from itertools import compress

import numpy as np

from oat._arrays import Reals
from oat._precedents.summary import CallSummary, RunSummary
from oat._precedents.task import Nearest
from oat._signals.base import Finding, Signal, Term, Terms, Time, chance_of_change
from oat._signals.precedent import nearest_calls, trust_of

_ONE_SIDED = 0.1
"""The weight of an argument that only one of two calls has. It is mostly an optional one."""


class Precedent(Signal):
    name = "precedent"
    needs_precedent = True
    terms = (
        Term("extra", Time.BEFORE_CALL),
        Term("changed", Time.BEFORE_CALL),
        Term("matched", Time.BEFORE_CALL),
        Term("strayed", Time.BEFORE_CALL),
        Term("refused", Time.AFTER_RESULT),
        Term("missing", Time.AT_END),
    )

    @cached_property
    def _comparisons(self) -> dict[int, Nearest]:
        return nearest_calls(self.given, partial(_distance, self.usual["argument differs"].derived(trust_of)))

    @cached_property
    def _per_call(self) -> dict[str, Reals]:
        extra, changed, matched = np.zeros((3, len(self.batch.call_step)))
        for call, comparison in self._comparisons.items():
            if comparison.call is None:
                extra[call] = 1
            elif comparison.call.values or not self.batch.values_of(call):  # Free text alone proves nothing.
                changed[call] = min(1.0, comparison.distance)
                matched[call] = 1 - changed[call]
        # There are many good ways to do one thing in a shell or an editor, so a command proves little.
        writes = self.given.call_writes**2 * np.where(self.batch.call_kind == self.batch.call_family, 1, 0.1)
        return {
            "extra": extra * writes,
            "changed": changed * writes,
            "matched": matched * writes,
            "strayed": (extra + changed) * (1 - writes),
            "refused": (extra + changed) * writes * self.batch.call_failed,
        }

    def live(self) -> Terms:
        return {term: self.given.per_step(values) for term, values in self._per_call.items()}

    @cached_property
    def _lacking(self) -> dict[int, list[CallSummary]]:
        """The writes that every success made more of, by the step to blame for their lack."""
        batch, lacking = self.batch, {}
        strays = self.given.per_step(self._per_call["extra"] + self._per_call["changed"]) > 0.5
        for run in np.flatnonzero(self.given.matches.found).tolist():
            if summaries := self._missing(self.given.summaries[run], self.given.successes(run)):
                steps = np.arange(*batch.run_bounds[run : run + 2])
                # A write made in their place, else a refused try at them, else the decision to stop.
                tried = batch.failed[steps] & np.isin(batch.kind[steps], [summary.kind for summary in summaries])
                instead = strays[steps] & ~batch.failed[steps]
                candidates = [*steps[instead], *steps[tried], steps[-1]]
                lacking[int(candidates[0])] = summaries
        return lacking

    def _missing(self, own: RunSummary, successes: list[RunSummary]) -> list[CallSummary]:
        made, *usual = (
            Counter(kind for kind, _ in {(d.kind, d.values_hash) for d in run.calls}) for run in (own, *successes)
        )
        summaries = {
            summary.kind: summary for summary in successes[0].calls if summary.cue and not summary.is_command
        }.values()
        lacking = [
            summary for summary in summaries if made[summary.kind] < min(counts[summary.kind] for counts in usual)
        ]
        if not lacking:
            return []
        kinds = np.array([summary.kind for summary in lacking])
        changes = chance_of_change(self.usual, kinds, np.array([summary.cue for summary in lacking]))
        return list(compress(lacking, changes * (1 - self.given.closes_of(kinds)) > 0.5))

    def hindsight(self) -> Terms:
        missing = np.zeros(len(self.batch))
        missing[list(self._lacking)] = 1
        return {"missing": missing}

    def describe(self, term: str, step: int) -> Finding | None:
        successes = self.given.successes_named(step)
        if term == "missing":
            summaries = self._lacking[step]
            names = " and ".join(f"`{summary.name}`" for summary in summaries[:3])
            reason = f"The run has fewer accepted calls to {names} than {successes}."
            # On a write that failed or strayed, what is wrong with that write says more.
            return Finding(
                f"A call to `{summaries[0].name}` is missing", reason, vague=bool(self.given.writes[step] > 0.5)
            )
        if term not in ("extra", "changed"):
            return None
        call = self.given.strongest_call(step, self._per_call[term])
        if self._per_call[term][call] < 0.25:
            return None
        name = self.given.call_named(call)
        if term == "extra":
            return Finding(f"{name} called where successes did not", f"No call to {name} is accepted in {successes}.")
        paths = self._paths(call)
        return Finding(
            f"{name} called with a different {paths[0]}",
            f"{name} differs in {', '.join(paths[:4])} from the nearest such call in {successes}.",
        )

    def _paths(self, call: int) -> list[str]:
        """The differing arguments by name. One that only the success has is known by its hash alone."""
        paths = {
            int(self.batch.value_slot[value]): self.batch.value_paths[value] for value in self.batch.values_of(call)
        }
        return [f"`{paths[slot]}`" for slot in self._comparisons[call].slots if slot in paths] or ["set of arguments"]


def _distance(trust: dict[int, float], ours: CallSummary, theirs: CallSummary) -> Nearest:
    slots = [slot for slot, value in ours.values.items() if theirs.values.get(slot, value) != value]
    one_sided = ours.values.keys() ^ theirs.values.keys()
    distance = sum(trust.get(slot, 1.0) for slot in slots) + _ONE_SIDED * len(one_sided)
    return Nearest(theirs, distance, slots + sorted(one_sided))
