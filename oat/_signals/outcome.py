"""Did the run arrive where successes of its task did? Their answer, the values they reported, and their length."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from oat._features.caching import cached_property
from oat._features.roles import Role
from oat._io.text import one_line
from oat._precedents.run_vectors import rarity_of
from oat._precedents.summary import conclusion
from oat._signals.base import Finding, Signal, Term, Terms, Time
from oat_embed import Words

_SHORTER_SHARE = 0.75
"""One answer may be a sentence that holds the other, so the shorter one counts most."""
_MOST_ANSWER_WORDS = 7
_MOST_AGREEING = 4


class Outcome(Signal):
    name = "outcome"
    needs_precedent = True
    terms: ClassVar[tuple[Term, ...]] = (
        Term("answer", Time.AT_END, step=1, known=0.4),
        Term("closing", Time.AT_END, step=0.3, known=0.05),
        Term("same_answer", Time.AT_END, known=-0.5),
        Term("untold", Time.AT_END, step=0.7, known=0.1),
        Term("longer", Time.AT_END, known=0.08),
    )

    def live(self) -> Terms:
        return {}

    @cached_property
    def _likeness(self) -> dict[int, float]:
        """For each run that has an answer to compare, its overlap with the most similar answer of a success."""
        likeness = {}
        for run, own in self.given.summaries.items():
            if own.answer and (answers := [other.answer for other in self.given.successes(run) if other.answer]):
                likeness[run] = max(self._overlap(own.answer, answer) for answer in answers)
        return likeness

    def _overlap(self, ours: frozenset[int], theirs: frozenset[int]) -> float:
        words = sorted(ours | theirs)
        weights = rarity_of(self.given.library.rarity, np.array(words)) + 0.01
        inside = np.array([[word in ours for word in words], [word in theirs for word in words]])
        shared, sizes = weights[inside.all(axis=0)].sum(), (weights * inside).sum(axis=1)
        return min(1.0, float(shared / (sizes.min() ** _SHORTER_SHARE * sizes.max() ** (1 - _SHORTER_SHARE))))

    def _untold(self, run: int) -> tuple[frozenset[int], float]:
        """The values that every success reported near its end and this run never did, and their share."""
        batch = self.batch
        span = slice(*batch.words_of_run[run : run + 2])
        expected = frozenset.intersection(*(success.told for success in self.given.successes(run)))
        said = batch.words.hashes[span][batch.words.is_value[span] & (batch.word_role[span] == Role.SAID)]
        untold = expected.difference(said.tolist())
        return untold, len(untold) / (len(expected) + 0.5)

    def _is_question(self, run: int) -> bool:
        """The successes changed nothing, so their answer is all that they gave."""
        return not any(call.cue == 1 for success in self.given.successes(run) for call in success.calls)

    def _is_short_answer(self, run: int) -> bool:
        """A name or a number must agree, where a sentence may be worded in many ways."""
        return any(0 < len(success.answer) <= _MOST_ANSWER_WORDS for success in self.given.successes(run))

    def _may_compare_wording(self, run: int) -> bool:
        """One success does not show what good runs have in common."""
        return len(self.given.matches.rows[run]) > 1

    def hindsight(self) -> Terms:
        differs, closes, agrees, untold, longer = np.zeros((5, len(self.batch.runs)))
        for run, likeness in self._likeness.items():
            agrees[run] = likeness * self._is_question(run)
            if self._is_question(run) and self._is_short_answer(run):
                differs[run] = 1 - likeness
            elif self._may_compare_wording(run):
                closes[run] = 1 - likeness
        for run, own in self.given.summaries.items():
            # A value that several successes all reported is no accident of one conversation.
            untold[run] = (
                self._may_compare_wording(run)
                * self._untold(run)[1]
                * min(_MOST_AGREEING, len(self.given.successes(run)))
            )
            usual = max(success.steps for success in self.given.successes(run))
            longer[run] = max(0.0, np.log((own.steps + 3) / (usual + 3)))
        terms = {"answer": differs, "closing": closes, "same_answer": agrees, "untold": untold, "longer": longer}
        return {term: self.given.on_last_step(values) for term, values in terms.items()}

    def describe(self, term: str, step: int) -> Finding | None:
        run, successes = int(self.batch.run[step]), self.given.successes_named(step)
        example = self.given.library.excerpt(self.given.matches.rows[run][0]).run
        if term in ("answer", "closing") and self._likeness[run] < 0.5:
            ours, theirs = (one_line(conclusion(last), 300) for last in (self.batch.steps[step], example.steps[-1]))
            if not theirs:
                return None
            reason = f"It concludes “{ours}”, where a success of this task concluded “{theirs}”."
            return Finding("A different answer than in successes", reason, vague=term == "closing")
        if term == "untold":
            (untold, share), words = self._untold(run), Words([said.text for said in example.steps])
            values = list({words.spell(word): 0 for word, key in enumerate(words.hashes.tolist()) if key in untold})
            own = " ".join(made.text for made in self.batch.runs[run].steps).lower().replace(",", "")
            values = [value for value in values if value.lower().replace(",", "") not in own]
            if values and share > 0.2:
                reason = f"Its messages never state {', '.join(values[:4])}, which {successes} reported."
                return Finding("A value that successes report is never reported", reason, vague=True)
        if term == "longer":
            return Finding(
                "The run is longer than successes of its task",
                f"Retries aside, it took more steps than {successes}.",
                True,
            )
        return None
