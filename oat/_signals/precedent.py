"""What did successes of this task do? Extra, changed and missing calls, and a different answer."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oat._arrays import Reals
from oat._precedents.footprint import Deed, Footprint, conclusion, deeds_of, footprint
from oat._precedents.signature import rarity_of
from oat._signals.base import Finding, Samples, Signal, Terms, Time
from oat._text import counted, one_line

_MOST_COMPARED = 48
_ONE_SIDED = 0.1
"""The weight of an argument that only one of two calls has. It is mostly an optional one."""


class _Comparison(NamedTuple):
    nearest: Deed | None
    """The likest call of the same kind in a success of the task."""
    distance: float
    slots: list[int]
    """The arguments that differ."""


class Precedent(Signal):
    name = "precedent"
    needs_precedent = True
    terms = (
        ("extra", Time.BEFORE_CALL),
        ("changed", Time.BEFORE_CALL),
        ("matched", Time.BEFORE_CALL),
        ("strayed", Time.BEFORE_CALL),
        ("refused", Time.AFTER_RESULT),
        ("missing", Time.AT_END),
        ("answer", Time.AT_END),
        ("same_answer", Time.AT_END),
        ("longer", Time.AT_END),
    )

    def _successes(self, run: int) -> list[Footprint]:
        return [self.scene.library.footprint(row) for row in self.scene.matches.rows[run]]

    def _compare(self, trust: dict[int, float]) -> dict[int, _Comparison]:
        """For each call of a run with precedent. `trust` weighs each argument; the default is 1."""
        compared = {}
        for run in np.flatnonzero(self.scene.matches.found).tolist():
            by_kind: defaultdict[int, list[Deed]] = defaultdict(list)
            for success in self._successes(run):
                for deed in success.deeds:
                    by_kind[deed.kind].append(deed)
            calls = range(self.batch.calls_of_run[run], self.batch.calls_of_run[run + 1])
            for call, deed in zip(calls, deeds_of(self.batch, calls), strict=True):
                compared[call] = _nearest(deed, by_kind.get(deed.kind, []), trust)
        return compared

    def samples(self) -> Iterator[tuple[str, Samples]]:
        batch, rows = self.batch, []
        for call, comparison in self._compare({}).items():
            if comparison.nearest and not batch.call_failed[call]:
                slots = set(batch.value_slot[batch.values_of(call)].tolist())
                rows += [(slot, slot in comparison.slots, batch.call_run[call]) for slot in slots]
        yield "argument differs", Samples(*np.array(rows, np.int64).reshape(-1, 3).T)

    @cached_property
    def _comparisons(self) -> dict[int, _Comparison]:
        # An argument that differs among successes of one task, such as a timestamp, says little.
        slots = np.unique(self.batch.value_slot)
        trust = (1 - self.usual["argument differs"].mean(slots, 0.0, 3)) ** 2
        return self._compare(dict(zip(slots.tolist(), trust.tolist(), strict=True)))

    @cached_property
    def _per_call(self) -> dict[str, Reals]:
        extra, changed, matched = np.zeros((3, len(self.batch.call_step)))
        for call, comparison in self._comparisons.items():
            if comparison.nearest is None:
                extra[call] = 1
            elif comparison.nearest.values or not self.batch.values_of(call):  # Free text alone proves nothing.
                changed[call] = min(1.0, comparison.distance)
                matched[call] = 1 - changed[call]
        # A call that only may change something, such as a script, is too weak a sign to hold against precedent.
        writes = self.scene.call_writes**2
        return {
            "extra": extra * writes,
            "changed": changed * writes,
            "matched": matched * writes,
            "strayed": (extra + changed) * (1 - writes),
            "refused": (extra + changed) * writes * self.batch.call_failed,
        }

    def live(self) -> Terms:
        return {term: self.scene.per_step(values) for term, values in self._per_call.items()}

    @cached_property
    def _endings(self) -> dict[int, tuple[list[Deed], float | None]]:
        """For each run with precedent: the writes it lacks, and how alike the answers are, if both have one."""
        endings = {}
        for run in np.flatnonzero(self.scene.matches.found).tolist():
            own, successes = footprint(self.batch, run), self._successes(run)
            answers = [self._likeness(own.answer, other.answer) for other in successes if own.answer and other.answer]
            endings[run] = self._missing(own, successes), max(answers, default=None)
        return endings

    def _missing(self, own: Footprint, successes: list[Footprint]) -> list[Deed]:
        """Writes that every success made more of. Those of a kind count once, unless their arguments differ."""
        made = [
            Counter(kind for kind, _ in {(d.kind, sum(d.values.values())) for d in run.deeds})
            for run in (own, *successes)
        ]
        lacking = [
            deed
            for deed in {deed.kind: deed for deed in successes[0].deeds}.values()
            if deed.cue and made[0][deed.kind] < min(counts[deed.kind] for counts in made[1:])
        ]
        if not lacking:
            return []
        kinds = np.array([deed.kind for deed in lacking])
        changes = self.scene.changes_of(kinds, np.array([deed.cue for deed in lacking]))
        writes = changes * (1 - self.scene.closes_of(kinds))
        return [deed for deed, write in zip(lacking, writes, strict=True) if write > 0.5]

    def _likeness(self, ours: frozenset[int], theirs: frozenset[int]) -> float:
        words = sorted(ours | theirs)
        weights = rarity_of(self.scene.library.rarity, np.array(words)) + 0.01
        inside = np.array([[word in ours for word in words], [word in theirs for word in words]])
        shared, sizes = weights[inside.all(axis=0)].sum(), (weights * inside).sum(axis=1)
        # One answer may be a sentence that holds the other, so the shorter one counts most.
        return float(shared / (sizes.min() ** 0.75 * sizes.max() ** 0.25))

    def hindsight(self) -> Terms:
        missing, differs, agrees, longer = np.zeros((4, len(self.batch.runs)))
        for run, (lacking, likeness) in self._endings.items():
            missing[run] = bool(lacking)
            if likeness is not None:
                differs[run], agrees[run] = 1 - likeness, likeness
            usual = max(success.steps for success in self._successes(run))
            longer[run] = max(0.0, np.log((len(self.batch.runs[run].steps) + 3) / (usual + 3)))
        terms = {"missing": missing, "answer": differs, "same_answer": agrees, "longer": longer}
        return {term: self.scene.on_last_step(values) for term, values in terms.items()}

    def describe(self, term: str, step: int) -> Finding | None:
        run = int(self.batch.run[step])
        count = len(self.scene.matches.rows[run])
        successes = f"the {counted(count, 'success')} of this task" if count > 1 else "the one success of this task"
        if term in ("extra", "changed"):
            call = self.scene.strongest_call(step, self._per_call[term])
            if self._per_call[term][call] < 0.25:
                return None
            name = self.scene.call_named(call)
            if term == "extra":
                return Finding(f"{name} called where successes did not", f"{name} does not occur in {successes}.")
            paths = self._paths(call)
            return Finding(
                f"{name} called with a different {paths[0]}",
                f"{name} differs in {', '.join(paths[:4])} from every such call in {successes}.",
            )
        lacking, likeness = self._endings[run]
        if term == "missing":
            names = ", ".join(f"`{deed.name}`" for deed in lacking[:3])
            return Finding(
                f"A call to `{lacking[0].name}` is missing", f"The run lacks a call to {names} made by {successes}."
            )
        if term == "answer" and likeness is not None and likeness < 0.5:
            theirs = conclusion(self.scene.library.excerpt(self.scene.matches.rows[run][0]).run.steps[-1])
            ours = one_line(conclusion(self.batch.steps[step]), 300)
            return Finding(
                "The answer differs from the successes'",
                f"It concludes “{ours}”, where a success of this task concluded “{one_line(theirs, 300)}”.",
            )
        if term == "longer":
            return Finding("The run is longer than successes of its task", f"The run took more steps than {successes}.")
        return None

    def _paths(self, call: int) -> list[str]:
        """The differing arguments by name. One that only the success has is known by its hash alone."""
        paths = {
            int(self.batch.value_slot[value]): self.batch.value_paths[value] for value in self.batch.values_of(call)
        }
        return [f"`{paths[slot]}`" for slot in self._comparisons[call].slots if slot in paths] or ["set of arguments"]


def _nearest(deed: Deed, others: list[Deed], trust: dict[int, float]) -> _Comparison:
    for other in others:
        if other.values == deed.values:
            return _Comparison(other, 0.0, [])
    best = _Comparison(None, np.inf, [])
    for other in others[:_MOST_COMPARED]:
        slots = [slot for slot, value in deed.values.items() if other.values.get(slot, value) != value]
        one_sided = deed.values.keys() ^ other.values.keys()
        distance = sum(trust.get(slot, 1.0) for slot in slots) + _ONE_SIDED * len(one_sided)
        if distance < best.distance:
            best = _Comparison(other, distance, slots + sorted(one_sided))
    return best
