"""Does the agent, or the person it serves, say that something is wrong?"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

import numpy as np

from oat._arrays import Flags, Ints, find
from oat._features.averages import Averages
from oat._features.caching import cached_property
from oat._features.roles import Role
from oat._io.text import one_line
from oat._signals.base import LIKELY, Finding, Signal, Term, Terms, Time, surprise
from oat_embed import Words

_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_OPENING = 300
"""An objection comes early in a reply."""
_NOWHERE = 1 << 40


@cache
def _hashes_of(words: tuple[str, ...]) -> Ints:
    return np.unique(Words(words).hashes)


class Trouble(Signal):
    name = "trouble"
    terms = (
        Term("admitted", Time.BEFORE_CALL, step=0.2, new=0.02),
        Term("follows", Time.AT_END, step=0.5, new=0.06, known=0.02),
        Term("objection", Time.AT_END, step=1, new=0.1, known=0.02),
        Term("precedes", Time.AT_END, step=0.3, new=0.06),
        Term("gave_up", Time.AT_END, new=0.1, known=0.04),
    )

    @cached_property
    def _admits(self) -> Flags:
        batch = self.batch
        said = np.flatnonzero(batch.word_role == Role.SAID)
        if batch.cues.setback_hints:
            said = said[find(_hashes_of(batch.cues.setback_hints), batch.words.hashes[said]) >= 0]
        admits = np.zeros(len(batch), np.bool_)
        for step in set(batch.step_of_words(said).tolist()):
            admits[step] = batch.cues.setback.search(batch.steps[step].text) is not None
        return admits

    def samples(self) -> Iterator[tuple[str, Averages]]:
        yield "admits", Averages.of(self.batch.family, self._admits)

    def live(self) -> Terms:
        if not self._admits.any():
            return {}
        return {"admitted": self._admits * surprise(self.usual["admits"].pooled_mean(self.batch.family, 0.1))}

    def _soon(self, events: Flags, within: int) -> Flags:
        """For each step: an event comes within so many steps, in the same run, and no write comes first."""
        steps = np.arange(len(self.batch))
        limit = np.minimum(_following(self.given.writes > LIKELY, steps), self.batch.last[self.batch.run])
        soon: Flags = _following(events, steps) <= np.minimum(steps + within, limit)
        return soon

    def hindsight(self) -> Terms:
        batch, writes = self.batch, self.given.accepted_writes
        objects = np.zeros(len(batch), np.bool_)
        after_write = np.flatnonzero(np.roll(writes > 0, 1) & batch.has_reply).tolist()
        objects[after_write] = [
            bool(batch.cues.objection.search(batch.steps[step].reply, 0, _OPENING)) for step in after_write
        ]
        return {
            "follows": writes * self._soon(self._admits, 3),
            "objection": writes * self._soon(objects, 1),
            "precedes": batch.is_message & batch.has_reply & ~self._admits & self._soon(self._admits, 1),
            "gave_up": self.given.on_last_step((self._admits & batch.is_message & ~batch.has_reply)[batch.last]),
        }

    def describe(self, term: str, step: int) -> Finding | None:
        batch, named = self.batch, self.given.named(step)
        if term in ("admitted", "gave_up"):
            words = _around(batch.cues.setback, batch.steps[step].text)
            return Finding(
                "The agent admits a setback or a guess", f"The agent admits a setback or a guess: “{words}”."
            )
        if term == "objection":
            words = _around(batch.cues.objection, batch.steps[step + 1].reply)
            return Finding(
                f"The person objects after {named}", f"The person's next reply reads like an objection: “{words}”."
            )
        later = int(_following(self._admits, np.array([step]))[0])
        return Finding(
            f"The agent admits a setback soon after {named}",
            f"At step {batch.position[later]} the agent admits a setback: "
            f"“{_around(batch.cues.setback, batch.steps[later].text)}”.",
        )


def _following(events: Flags, steps: Ints) -> Ints:
    places = np.append(np.flatnonzero(events), _NOWHERE)
    return places[np.searchsorted(places, steps, side="right")]


def _around(cue: re.Pattern[str], text: str) -> str:
    """The sentence that holds the cue."""
    at = match.start() if (match := cue.search(text)) else 0
    lead, rest = _SENTENCE_END.split(text[:at])[-1], _SENTENCE_END.split(text[at : at + 2000], maxsplit=1)[0]
    return one_line(lead + rest, 240).rstrip(".!?")
