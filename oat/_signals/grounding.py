"""Does the step use a value that nothing gave it, where successes copy such values?"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from oat._arrays import Flags, Ints, Reals, max_by
from oat._features.batch import Role
from oat._signals.base import Finding, Samples, Signal, Terms, Time, surprise
from oat._text import one_line


class Grounding(Signal):
    name = "grounding"
    terms = (("argument", Time.BEFORE_CALL), ("figure", Time.BEFORE_CALL), ("figures", Time.BEFORE_CALL))

    @cached_property
    def _invented(self) -> Flags:
        """For each argument value: it holds an id, a number or a name that was never given."""
        batch, texts = self.batch, self.batch.texts(Role.ARGUMENT)
        invented: Flags = (batch.words.count(~batch.word_is_given)[texts] > 0) & ~batch.value_is_prose
        return invented

    @cached_property
    def _new_figures(self) -> Ints:
        """For each step: how many numbers and ids its text is the first to use."""
        batch = self.batch
        return batch.words.count(batch.word_is_new & batch.words.is_value)[batch.texts(Role.SAID)] * batch.is_message

    @cached_property
    def _per_value(self) -> Reals:
        return self._invented * surprise(self.usual["invents"].mean(self.batch.value_slot, 0.5, 1))

    def samples(self) -> Iterator[tuple[str, Samples]]:
        batch = self.batch
        values = Samples(batch.value_slot, self._invented, batch.run[batch.value_step])
        yield "invents", values.where(~batch.value_is_prose)
        yield "states figures", Samples(batch.kind, self._new_figures > 0, batch.run).where(batch.is_message)

    def live(self) -> Terms:
        batch = self.batch
        return {
            "argument": max_by(batch.value_step, self._per_value, len(batch)),
            "figure": (self._new_figures > 0) * surprise(self.usual["states figures"].pooled_mean(batch.kind, 0.3)),
            "figures": np.log1p(self._new_figures),
        }

    def describe(self, term: str, step: int) -> Finding | None:
        batch = self.batch
        if term != "argument":
            span = batch.words.of(batch.texts(Role.SAID)[step])
            words = np.flatnonzero(batch.word_is_new[span] & batch.words.is_value[span]) + span.start
            shown = ", ".join(batch.words.spell(word) for word in words[:3] if len(batch.words.spell(word)) < 16)
            return Finding(
                f"Figures with no source in {self.scene.named(step)}",
                f"It states {shown or 'a value'}, which no instruction, reply or tool result had given.",
            )
        value = int(np.argmax(np.where(batch.value_step == step, self._per_value, -1)))
        invented, seen = self.usual["invents"].share(batch.value_slot[value])
        if self._per_value[value] < 1:
            return None
        call, path = self.scene.call_named(batch.value_call[value]), batch.value_paths[value]
        text = one_line(batch.text(batch.texts(Role.ARGUMENT)[value]), 300)
        return Finding(
            f"{call} given a `{path}` that appears nowhere earlier",
            f"The value of `{path}`, “{text}”, appears nowhere earlier in the run; "
            f"successes copied it from earlier {seen - invented} times in {seen}.",
        )
