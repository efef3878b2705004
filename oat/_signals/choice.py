"""Would a successful run do this kind of thing now?"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oat._arrays import Reals
from oat._dynamics.paths import END, OTHER
from oat._features.averages import Averages
from oat._features.facts import Fact
from oat._io.text import only
from oat._signals.base import Finding, Signal, Term, Terms, Time, is_command, surprise

_CDE_WEIGHT = 0.3
"""The CDE weighs as much as one neighbour with a cosine of two thirds."""
_STARTLING = 2.0
_UNLIKELY = 0.15


class Choice(Signal):
    name = "choice"
    cites_successes = True
    terms = (
        Term("kind", Time.BEFORE_CALL, step=0.3, new=0.1, known=0.03),
        Term("startling", Time.BEFORE_CALL, step=0.2, new=0.08, known=0.03),
    )

    def _surprisal(self) -> Reals:
        """What came next for like requests refines the CDE's forecast, as far as there are such requests."""
        facts, forecast = self.batch.facts, self.given.forecast
        taken, compared = (mass[facts.type == Fact.NEXT] for mass in self.given.neighbours.masses)
        return surprise((taken + _CDE_WEIGHT * np.exp(-forecast.surprisal)) / (compared + _CDE_WEIGHT), 1e-4)

    def live(self) -> Terms:
        forecast = self.given.forecast
        # A retry is no new choice.
        surprisal = self._surprisal() * ~self.batch.repeats.is_retry
        # Where the CDE has no idea what comes next, no choice is startling.
        entropy = -(forecast.chances * np.log(forecast.chances + 1e-9)).sum(axis=1)
        return {"kind": np.log1p(surprisal), "startling": np.maximum(surprisal - entropy - _STARTLING, 0)}

    def samples(self) -> Iterator[tuple[str, Averages]]:
        batch = self.batch
        kinds = np.unique([np.append(batch.kind, batch.call_kind), np.append(batch.run, batch.call_run)], axis=1)[0]
        yield "runs with kind", Averages.of(kinds, np.ones(len(kinds)))

    def describe(self, term: str, step: int) -> Finding | None:
        forecast, named = self.given.forecast, self.given.named(step)
        chances, chosen = forecast.chances[step], forecast.classes[step]
        likeliest = int(chances.argmax())
        if chances[chosen] > _UNLIKELY or chances[likeliest] < 3 * chances[chosen] or self._is_borne_out(step):
            return None
        if chosen == OTHER:
            successes, kind = self.given.successes(self.batch.run[step]), self.batch.kinds[step].key
            has_precedent = any(call.kind == kind for success in successes for call in success.calls)
            reason = None if has_precedent else self._how_rare(step, named)
            return Finding(f"{named} used, which successes seldom use", reason, vague=True) if reason else None
        odds = f"{chances[chosen]:.0%}" if chances[chosen] >= 0.01 else "under 1%"
        usual = "the end of the run" if likeliest == END else self.given.class_named(likeliest)
        return Finding(
            f"{named} comes at an unusual point",
            f"From the successes, oat expected {usual} here ({chances[likeliest]:.0%}), and not {named} ({odds}).",
            vague=True,
        )

    def _is_borne_out(self, step: int) -> bool:
        """Successes with like requests did take this step after the one before."""
        facts = self.batch.facts
        [fact] = np.flatnonzero((facts.step == step) & (facts.type == Fact.NEXT))
        having, compared = self.given.neighbours.count(facts.turn[fact], facts.key[fact], facts.condition[fact])
        return having > _UNLIKELY * compared

    def _how_rare(self, step: int, named: str) -> str | None:
        kind = self.batch.kinds[step].key
        users, runs = self.usual["runs with kind"].share(kind)[1], self.usual["reaches"].share(0)[1]
        if users > _UNLIKELY * runs or self.batch.is_message[step] or is_command(named):
            return None
        return f"{named} is used in {only(users)} of the {runs} successes learned from."
