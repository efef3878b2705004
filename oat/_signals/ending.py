"""Did the run stop early, go on far too long, or skip what successes always do? This falls on the last step."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from oat._arrays import Flags, Ints, Reals
from oat._dynamics.paths import END, OTHER
from oat._features.averages import Averages
from oat._features.caching import cached_property
from oat._io.text import counted, only
from oat._signals.base import Finding, Signal, Term, Terms, Time, is_command, surprise

_LONGEST = 2_000
_NEARLY_ALL, _MOST, _FEW, _UNLIKELY = 0.9, 0.8, 0.1, 0.05
_MESSAGE = 0


class Ending(Signal):
    name = "ending"
    cites_successes = True
    terms: ClassVar[tuple[Term, ...]] = (
        Term("stop", Time.AT_END, step=0.3, new=0.1, known=0.05),
        Term("length", Time.AT_END, new=0.03, known=0.04),
        Term("last_step", Time.AT_END, step=0.3, new=0.15, known=0.15),
        Term("skipped", Time.AT_END, step=0.3, new=0.06, known=0.02),
    )

    @cached_property
    def _used(self) -> Flags:
        """(runs, classes)"""
        used = np.zeros((len(self.batch.runs), len(self.given.classes)), np.bool_)
        batch, classes = self.batch, self.given.classes
        for runs, kinds, families in (
            (batch.run, batch.kind, batch.family),
            (batch.call_run, batch.call_kind, batch.call_family),
        ):
            used[runs, classes.of(kinds, families)] = used[runs, classes.of(families, families)] = True
        return used

    @cached_property
    def _counted(self) -> Flags:
        return self._used

    @property
    def _lengths(self) -> Ints:
        return self.batch.repeats.steps_besides_retries

    @cached_property
    def _endings(self) -> Ints:
        """For each run, the key of its last call with its arguments, or of any message."""
        batch = self.batch
        last_calls = np.append(batch.call_key, 0)[batch.calls_of_run[1:] - 1]
        return np.where(batch.is_message[batch.last], _MESSAGE, last_calls)

    @cached_property
    def _other_ending(self) -> Reals:
        """For each run, the surprise of not ending as most successes do, as with the very same call to submit."""
        endings = self.usual["ends with"]
        shares = endings.counts / (endings.counts.sum() + 1)
        if shares.max(initial=0) < _MOST:
            return np.zeros(len(self._endings))
        return (self._endings != endings.keys[shares.argmax()]) * surprise(1 - shares.max())  # type: ignore[no-any-return]

    def samples(self) -> Iterator[tuple[str, Averages]]:
        yield "uses", Averages.of(np.indices(self._used.shape)[1].ravel(), self._used.ravel())
        yield "ends with", Averages.of(self._endings, np.ones(len(self._endings)))
        positions = np.concatenate([np.arange(min(length, _LONGEST)) for length in self._lengths])
        yield "reaches", Averages.of(positions, np.ones(len(positions)))

    def live(self) -> Terms:
        return {}

    @cached_property
    def _skipped(self) -> Reals:
        """(runs, classes): the surprise of lacking a class that nine successes in ten have."""
        shares = self.usual["uses"].mean(np.arange(len(self.given.classes)), 0.5)
        shares[OTHER] = 0
        return ~self._counted * (shares > _NEARLY_ALL) * surprise(1 - shares)

    def _reaching(self, positions: Ints) -> Reals:
        return self.usual["reaches"].totals(positions)[1]

    def hindsight(self) -> Terms:
        lasts = self._lengths - 1
        terms = {
            "stop": self.given.forecast.end_surprisal,
            "length": surprise((self._reaching(lasts) + 1) / (self._reaching(0 * lasts) + 1)),
            "last_step": self._other_ending,
            "skipped": self._skipped.max(axis=1),
        }
        return {term: self.given.on_last_step(values) for term, values in terms.items()}

    def describe(self, term: str, step: int) -> Finding | None:
        run, given = self.batch.run[step], self.given
        if term == "skipped":
            lacking = int(self._skipped[run].argmax())
            if self._used[run, lacking] or is_command(given.classes.name(lacking).removesuffix(" …")):
                return None
            named, (users, runs) = given.class_named(lacking), self.usual["uses"].share(lacking)
            return Finding(
                f"The run never uses {named}", f"The run never uses {named}, which {users} of {runs} successes use."
            )
        if term == "last_step":
            endings = self.usual["ends with"]
            how = "a message" if endings.keys[endings.counts.argmax()] == _MESSAGE else "one and the same call"
            reason = (
                f"{endings.counts.max():.0f} of {endings.counts.sum():.0f} successes end with {how}; this run does not."
            )
            return Finding("The run does not end as successes do", reason, vague=True)
        if term == "length":
            reached, runs = self._reaching(np.array([self._lengths[run] - 1, 0]))
            if reached > _FEW * runs:
                return None
            steps = counted(self._lengths[run], "step") + (
                ", retries aside" if self._lengths[run] <= self.batch.position[step] else ""
            )
            return Finding(
                "The run is unusually long",
                f"The run took {steps}; {only(round(reached))} of {runs:.0f} successes took as many.",
                True,
            )
        chances = given.forecast.chances_after[run]
        if chances[END] > _UNLIKELY:
            return None
        expected = given.class_named(int(chances.argmax()))
        return Finding(
            "The run stops where successes go on",
            f"The run stops here. From the successes, oat expected it to go on with {expected}.",
        )
