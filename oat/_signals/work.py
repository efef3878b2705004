"""Did the run leave what the successes of its task left: their words in its files, and in its last results?

There are many good ways to do one thing in a shell, so for a coding agent this says more than its commands do.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oat._arrays import Reals
from oat._features.caching import cached_property
from oat._io.text import one_line
from oat._precedents.run_vectors import rarity_of
from oat._precedents.summary import LAST_RESULTS, file_key, last_result_words, short_hashes, writes_by_file
from oat._signals.base import Finding, Signal, Term, Terms, Time
from oat_embed import Words

_OWN_RESULTS = 2 * LAST_RESULTS
"""A good run may check a few more things after it has got what the successes got."""
_STEADYING = 5.0
"""Added to the weight of the expected words, so that a share of very few of them stays small."""
_BY_CHANCE = 0.7
"""About how often a word of the task that one good run writes to a file is left out by another."""
_MOST_COUNTED = 2
_LONG_WORD = re.compile(r"[^\W_]{4,}")
_MOST_NAMED = 4
_WORTH_MENTIONING = 0.15


class _Gap(NamedTuple):
    share: float
    words: frozenset[int]
    file: str = ""


class Work(Signal):
    name = "work"
    needs_precedent = True
    terms = (
        Term("results", Time.AT_END, step=0.3, known=0.3),
        Term("file", Time.AT_END, step=2, known=0.15),
        Term("asked", Time.AT_END, step=3, known=0.15),
    )

    def live(self) -> Terms:
        return {}

    def _gap(self, expected: frozenset[int], own: frozenset[int]) -> _Gap:
        """The expected words that the run lacks, and their share, where rare words count most."""
        if expected <= own:
            return _Gap(0.0, frozenset())
        words = sorted(expected)
        weights = rarity_of(self.given.library.word_rarity, np.array(words, np.int64)) ** 2
        is_lacking = np.array([word not in own for word in words], np.bool_)
        return _Gap(float(weights[is_lacking].sum() / (weights.sum() + _STEADYING)), expected - own)

    @cached_property
    def _gaps(self) -> dict[str, dict[int, _Gap]]:
        """For each term, by the step to blame."""
        batch = self.batch
        gaps: dict[str, dict[int, _Gap]] = {term.name: {} for term in self.terms}
        for run, own in self.given.summaries.items():
            successes = self.given.successes(run)
            expected = frozenset.intersection(*(success.last_results for success in successes))
            gaps["results"][int(batch.last[run])] = self._gap(
                expected, frozenset(short_hashes(last_result_words(batch, run, _OWN_RESULTS)))
            )
            shared = [key for key in own.files if all(key in success.files for success in successes)]
            writes = writes_by_file(batch, run) if shared else {}
            task = batch.runs[run].task
            asked = _long_words(task) if shared else frozenset()
            for key in shared:
                call, change = writes[key][0]
                name = change.name
                # Two runs may give a scratch file one name by chance.
                if change.content and (name in task or len(successes) > 1):
                    expected = frozenset.intersection(*(success.files[key] for success in successes))
                    left_out = (expected & asked) - own.files[key]
                    sureness = 1 - _BY_CHANCE ** (min(len(left_out), _MOST_COUNTED) * len(successes))
                    found = {"file": self._gap(expected, own.files[key]), "asked": _Gap(sureness, left_out)}
                    for term, gap in found.items():
                        step, gap = int(batch.call_step[call]), gap._replace(file=name)
                        gaps[term][step] = max(gap, gaps[term].get(step, gap), key=lambda gap: gap.share)
        return gaps

    def hindsight(self) -> Terms:
        terms: dict[str, Reals] = {}
        for term, gaps in self._gaps.items():
            terms[term] = np.zeros(len(self.batch))
            terms[term][list(gaps)] = [gap.share for gap in gaps.values()]
        return dict(terms)

    def describe(self, term: str, step: int) -> Finding | None:
        gap, run = self._gaps[term][step], int(self.batch.run[step])
        if gap.share < _WORTH_MENTIONING:
            return None
        words, successes = self._spelled(gap, run), self.given.successes_named(step)
        if not words:
            return None
        listed = ", ".join(f"“{one_line(word, 40)}”" for word in words)
        if term == "results":
            reason = f"Its last results lack {listed}, which came back near the end of {successes}."
            return Finding("The last results lack what successes got", reason, vague=True)
        reason = f"What it writes to “{one_line(gap.file, 100)}” lacks {listed}, written there in {successes}."
        return Finding("A file lacks words that successes write to it", reason)

    def _spelled(self, gap: _Gap, run: int) -> list[str]:
        """The rarest lacking words that can be spelled from the task or from a success's excerpt.

        A summary keeps only so many words, so each is looked for again in all of the run's own text.
        """
        excerpt = self.given.library.excerpt(self.given.matches.rows[run][0]).run
        theirs = (text for step in excerpt.steps for call in step.calls for text in (str(call.arguments), call.result))
        words = Words([self.batch.runs[run].task, *filter(None, theirs)])
        lacking = gap.words.difference(short_hashes(Words(list(self._own_texts(gap, run))).hashes))
        places = {key: place for place, key in enumerate(short_hashes(words.hashes)) if key in lacking}
        rarity = rarity_of(self.given.library.word_rarity, np.array(list(places), np.int64))
        rarest = np.array(list(places.values()), np.int64)[np.argsort(-rarity, kind="stable")]
        return [word for place in rarest.tolist() if len(word := words.spell(place)) > 2][:_MOST_NAMED]

    def _own_texts(self, gap: _Gap, run: int) -> Iterable[str]:
        batch = self.batch
        if not gap.file:
            return (batch.calls[call].result or "" for call in batch.calls_in_run(run)[-_OWN_RESULTS:])
        return (change.content for _, change in writes_by_file(batch, run)[file_key(gap.file)])


@lru_cache(maxsize=64)
def _long_words(text: str) -> frozenset[int]:
    """Short words turn up in any comment."""
    return frozenset(short_hashes(Words([" ".join(_LONG_WORD.findall(text))]).hashes))
