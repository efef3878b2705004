"""Did the run stop early, go on far too long, or skip what successes always do? This falls on the last step."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from oat._arrays import Flags, Ints, Reals
from oat._dynamics.paths import END, OTHER
from oat._io.text import counted, only
from oat._signals.base import Finding, Samples, Signal, Term, Terms, Time, Weight, surprise

_LONGEST = 2_000


class Ending(Signal):
    name = "ending"
    terms = (
        Term("stop", Time.AT_END, Weight(step=0.3, run=0.6)),
        Term("length", Time.AT_END, Weight(step=0, run=0.3)),
        Term("skipped", Time.AT_END, Weight(step=0.3, run=0.3)),
    )

    @cached_property
    def _used(self) -> Flags:
        """(runs, classes)"""
        used = np.zeros((len(self.batch.runs), len(self.given.classes)), np.bool_)
        used[self.batch.run, self.given.forecast.classes] = True
        return used

    def samples(self) -> Iterator[tuple[str, Samples]]:
        batch = self.batch
        runs, classes = np.indices(self._used.shape).reshape(2, -1)
        yield "uses", Samples(classes, self._used.ravel(), runs)
        yield "reaches", Samples(batch.position, np.ones(len(batch)), batch.run).where(batch.position < _LONGEST)

    def live(self) -> Terms:
        return {}

    @cached_property
    def _skipped(self) -> Reals:
        """(runs, classes): the surprise of lacking a class that nine successes in ten have."""
        shares = self.usual["uses"].mean(np.arange(len(self.given.classes)), 0.5)
        shares[OTHER] = 0
        return ~self._used * (shares > 0.9) * surprise(1 - shares)

    def _reaching(self, positions: Ints) -> Reals:
        return self.usual["reaches"].totals(positions)[1]

    def hindsight(self) -> Terms:
        lasts = self.batch.position[self.batch.last]
        terms = {
            "stop": self.given.forecast.end_surprisal,
            "length": surprise((self._reaching(lasts) + 1) / (self._reaching(0 * lasts) + 1)),
            "skipped": self._skipped.max(axis=1),
        }
        return {term: self.given.on_last_step(values) for term, values in terms.items()}

    def describe(self, term: str, step: int) -> Finding | None:
        run, given = self.batch.run[step], self.given
        if term == "skipped":
            lacking = int(self._skipped[run].argmax())
            named, (users, runs) = given.class_named(lacking), self.usual["uses"].share(lacking)
            return Finding(
                f"The run never uses {named}", f"The run never uses {named}, which {users} of {runs} successes use."
            )
        if term == "length":
            reached, runs = self._reaching(np.array([self.batch.position[step], 0]))
            if reached > 0.1 * runs:
                return None
            steps = counted(self.batch.position[step] + 1, "step")
            return Finding(
                "The run is unusually long",
                f"The run took {steps}; {only(round(reached))} of {runs:.0f} successes took as many.",
                True,
            )
        chances = given.forecast.chances_after[run]
        if chances[END] > 0.05:
            return None
        return Finding(
            "The run stops where successes go on",
            f"The run stops here, where successes go on, most often with {given.class_named(int(chances.argmax()))}.",
        )
