"""Does the agent, or the person it serves, say that something is wrong? The cues are English words."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from oat._arrays import Flags, find
from oat._features.batch import Role
from oat._signals.base import Finding, Samples, Signal, Terms, Time, surprise
from oat_embed import Words

_SETBACKS = """unfortunately cannot unable impossible apologize apologies sorry mistake oversight unavailable
    insufficient unclear inconclusive hypothetical simulate simulated assume assuming placeholder"""
_CUES = np.unique(Words([_SETBACKS]).hashes)


class Trouble(Signal):
    name = "trouble"
    terms = (("admitted", Time.BEFORE_CALL), ("follows", Time.AT_END))

    @cached_property
    def _is_cue(self) -> Flags:
        said = np.flatnonzero(self.batch.word_role == Role.SAID)
        cues = np.zeros(len(self.batch.word_role), np.bool_)
        cues[said] = find(_CUES, self.batch.words.hashes[said]) >= 0
        return cues

    @cached_property
    def _admits(self) -> Flags:
        admits: Flags = self.batch.words.count(self._is_cue)[self.batch.texts(Role.SAID)] > 0
        return admits

    def samples(self) -> Iterator[tuple[str, Samples]]:
        yield "admits", Samples(self.batch.family, self._admits, self.batch.run)

    def live(self) -> Terms:
        return {"admitted": self._admits * surprise(self.usual["admits"].pooled_mean(self.batch.family, 0.1))}

    def _next_admission(self, steps: np.ndarray) -> np.ndarray:
        """For each step, the first of the next three in its run that admits a setback, or -1."""
        admissions = np.append(np.flatnonzero(self._admits), 1 << 40)
        following = admissions[np.searchsorted(admissions, steps, side="right")]
        return np.where(following <= np.minimum(steps + 3, self.batch.last[self.batch.run[steps]]), following, -1)

    def hindsight(self) -> Terms:
        return {"follows": self.scene.accepted_writes * (self._next_admission(np.arange(len(self.batch))) >= 0)}

    def _cue(self, step: int) -> str:
        span = self.batch.words.of(self.batch.texts(Role.SAID)[step])
        return self.batch.words.spell(span.start + int(self._is_cue[span].argmax()))

    def describe(self, term: str, step: int) -> Finding | None:
        if term == "admitted":
            return Finding(
                "The agent admits a setback or a guess", f"The agent admits a setback or a guess (“{self._cue(step)}”)."
            )
        later, named = int(self._next_admission(np.array([step]))[0]), self.scene.named(step)
        return Finding(
            f"The agent admits a setback soon after {named}",
            f"Soon after, at step {self.batch.position[later]}, the agent admits a setback (“{self._cue(later)}”).",
        )
