"""Did the run leave what the successes of its task left: their words in its files, and in its last results?

There are many good ways to do one thing in a shell, so for a coding agent this says more than its commands do.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oat._arrays import Reals
from oat._io.text import one_line
from oat._precedents.run_vectors import rarity_of
from oat._precedents.summary import LAST_RESULTS, file_key, short_hashes, writes_by_file
from oat._signals.base import Finding, Signal, Term, Terms, Time
from oat_embed import Words

_STEADYING = 5.0
"""Added to the weight of the expected words, so that a share of very few of them stays small."""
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
        Term("results", Time.AT_END, step=0.3, known=0.15),
        Term("file", Time.AT_END, step=2, known=0.15),
        Term("asked", Time.AT_END, step=2, known=0.15),
    )

    def live(self) -> Terms:
        return {}

    def _gap(self, expected: frozenset[int], own: frozenset[int]) -> _Gap:
        """The expected words that the run lacks, and their share, where rare words count most."""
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
            gaps["results"][int(batch.last[run])] = self._gap(expected, own.last_results)
            shared = [key for key in own.files if all(key in success.files for success in successes)]
            writes = writes_by_file(batch, run) if shared else {}
            asked = frozenset(short_hashes(Words([batch.runs[run].task]).hashes) if shared else ())
            for key in shared:
                expected = frozenset.intersection(*(success.files[key] for success in successes))
                call = writes[key][0]
                name = next(change.name for change in batch.changed_files(call) if file_key(change.name) == key)
                for term, words in ("file", expected), ("asked", expected & asked):
                    gap, step = self._gap(words, own.files[key])._replace(file=name), int(batch.call_step[call])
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
        if term != "asked" and gap.share < _WORTH_MENTIONING:
            return None
        words, successes = self._spelled(gap, run), self.given.successes_named(step)
        if not words:
            return None
        listed = ", ".join(f"“{one_line(word, 40)}”" for word in words)
        if term == "results":
            reason = f"Its last {LAST_RESULTS} results lack {listed}, which came back near the end of {successes}."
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
            return (batch.calls[call].result or "" for call in batch.calls_in_run(run)[-LAST_RESULTS:])
        calls = writes_by_file(batch, run)[file_key(gap.file)]
        return (batch.values[value] for call in calls for value in batch.values_of(call))
