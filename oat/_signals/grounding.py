"""Does the step use a value that nothing gave it, where successes copy such values?"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from oat._arrays import Flags, Ints, Reals, max_by
from oat._features.averages import Averages
from oat._features.caching import cached_property
from oat._features.kinds import key_of
from oat._features.roles import Role, Source
from oat._io.text import one_line
from oat._signals.base import Finding, Signal, Term, Terms, Time, surprise

_FIGURE = re.compile(r"([\s$€£#(*]?)\d[\d,]*(\.\d+)?")
_SMALL_NUMBER = re.compile(r"[#(*]?\d\d?")
_USUAL_SURPRISE = 2.0
_LONGEST_FIGURE = 14


class _Figures(NamedTuple):
    """The numbers that a message is the first to use."""

    texts: list[str]
    steps: Ints
    shapes: Ints
    """A count, an amount and a decimal differ: an agent may work out sums all day, and never make up a count."""


class Grounding(Signal):
    name = "grounding"
    terms = (
        Term("argument", Time.BEFORE_CALL, step=0.5, new=0.1, known=0.03),
        Term("figure", Time.BEFORE_CALL, step=0.5, new=0.07, known=0.02),
    )

    @cached_property
    def _invented(self) -> Flags:
        """For each argument value: it holds an id, a number or a name that was never given."""
        batch = self.batch
        invented: Flags = (batch.value_source == Source.NOWHERE.value) & ~batch.value_is_prose
        return invented

    @cached_property
    def _figures(self) -> _Figures:
        batch = self.batch
        words = np.flatnonzero(batch.word_is_new & batch.words.is_value & (batch.word_role == Role.SAID))
        steps = batch.step_of_words(words)
        found = [
            (match[0].strip("(* \n"), step, key_of(f"{match[1].strip('(* ').strip()}{bool(match[2])}"))
            for word, step in zip(words.tolist(), steps.tolist(), strict=True)
            if batch.is_message[step]
            and (match := _FIGURE.fullmatch(batch.words.spell(word, lead=1)))
            and self._is_telling(match[0].strip())
        ]
        texts, places, shapes = zip(*found, strict=True) if found else ((), (), ())
        return _Figures(list(texts), np.array(places, np.int64), np.array(shapes, np.int64))

    def _is_telling(self, figure: str) -> bool:
        """A small whole number is most often a day or the number of a list's item."""
        return not _SMALL_NUMBER.fullmatch(figure)

    def samples(self) -> Iterator[tuple[str, Averages]]:
        batch, (_, steps, shapes) = self.batch, self._figures
        is_plain = ~batch.value_is_prose
        yield "invents", Averages.of(batch.value_slot[is_plain], self._invented[is_plain])
        yield "messages", Averages.of(batch.family, batch.is_message)
        _, once = np.unique(shapes + steps, return_index=True)
        yield "new figures", Averages.of(shapes[once], np.ones(len(once)))

    @cached_property
    def _per_value(self) -> Reals:
        return self._invented * surprise(self.usual["invents"].mean(self.batch.value_slot, 0.5, 1))

    @cached_property
    def _per_figure(self) -> Reals:
        stating = self.usual["new figures"].totals(self._figures.shapes)[1]
        return surprise((stating + 0.5) / (self.usual["messages"].sums.sum() + 1)) - _USUAL_SURPRISE

    def live(self) -> Terms:
        batch, terms = self.batch, {}
        if batch.values and self._invented.any():
            terms["argument"] = max_by(batch.value_step, self._per_value, len(batch))
        if batch.is_message.any() and self._figures.texts:
            terms["figure"] = max_by(self._figures.steps, self._per_figure, len(batch))
        return terms

    def describe(self, term: str, step: int) -> Finding | None:
        batch = self.batch
        if term == "figure":
            texts = (self._figures.texts[place] for place in np.flatnonzero(self._figures.steps == step))
            figures = [text for text in texts if len(text) <= _LONGEST_FIGURE and not _SMALL_NUMBER.fullmatch(text)]
            if not (shown := list(islice((text for text in figures if self._is_unseen(text.lstrip("$€£#"), step)), 3))):
                return None
            reason = f"It states {', '.join(shown)}, which no instruction, reply or tool result had given."
            return Finding("A message states a figure that has no source", reason)
        value = int(np.argmax(np.where(batch.value_step == step, self._per_value, -1)))
        invented, seen = self.usual["invents"].share(batch.value_slot[value])
        if self._per_value[value] < 1 or not self._is_unseen(batch.values[value], step):
            return None
        call, path = self.given.call_named(batch.value_call[value]), batch.value_paths[value]
        return Finding(
            f"{call} given a value of `{path}` that appears nowhere earlier",
            f"The value of `{path}`, “{one_line(batch.values[value], 300)}”, appears nowhere earlier in the run; "
            f"successes copied it from earlier {seen - invented} times in {seen}.",
        )

    def _is_unseen(self, text: str, step: int) -> bool:
        """Hashed words miss a value that is part of a longer word, so a claim is checked against the text itself."""
        wanted = text.strip().lower().replace(",", "")
        return not any(wanted in earlier.lower().replace(",", "") for earlier in self.batch.texts_before(step))
