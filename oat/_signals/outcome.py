"""Did the run arrive where successes of its task did? Their answer, the values they reported, and their length."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from oat._features.roles import Role
from oat._io.text import one_line
from oat._precedents.run_vectors import rarity_of
from oat._precedents.summary import conclusion
from oat._signals.base import Finding, Signal, Term, Terms, Time, Weight
from oat_embed import Words


class Outcome(Signal):
    name = "outcome"
    needs_precedent = True
    terms = (
        Term("answer", Time.AT_END, Weight(step=1, run=2)),
        Term("same_answer", Time.AT_END, Weight(step=0, run=-1)),
        Term("untold", Time.AT_END, Weight(step=0.7, run=1)),
        Term("longer", Time.AT_END, Weight(step=0, run=0.3)),
    )

    def live(self) -> Terms:
        return {}

    @cached_property
    def _likeness(self) -> dict[int, float]:
        """For each run that has an answer to compare, how like the likest success's it is."""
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
        # One answer may be a sentence that holds the other, so the shorter one counts most.
        return min(1.0, float(shared / (sizes.min() ** 0.75 * sizes.max() ** 0.25)))

    def _untold(self, run: int) -> tuple[frozenset[int], float]:
        """The values that every success reported near its end and this run never did, and their share."""
        batch = self.batch
        span = slice(*batch.words_of_run[run : run + 2])
        expected = frozenset.intersection(*(success.told for success in self.given.successes(run)))
        said = batch.words.hashes[span][batch.words.is_value[span] & (batch.word_role[span] == Role.SAID)]
        untold = expected.difference(said.tolist())
        return untold, len(untold) / (len(expected) + 0.5)

    def hindsight(self) -> Terms:
        differs, agrees, untold, longer = np.zeros((4, len(self.batch.runs)))
        for run, likeness in self._likeness.items():
            differs[run], agrees[run] = 1 - likeness, likeness
        for run, own in self.given.summaries.items():
            # A value that several successes all reported is no accident of one conversation.
            untold[run] = self._untold(run)[1] * min(4, len(self.given.successes(run)))
            usual = max(success.steps for success in self.given.successes(run))
            longer[run] = max(0.0, np.log((own.steps + 3) / (usual + 3)))
        terms = {"answer": differs, "same_answer": agrees, "untold": untold, "longer": longer}
        return {term: self.given.on_last_step(values) for term, values in terms.items()}

    def describe(self, term: str, step: int) -> Finding | None:
        run, successes = int(self.batch.run[step]), self.given.successes_named(step)
        example = self.given.library.excerpt(self.given.matches.rows[run][0]).run
        if term == "answer" and self._likeness[run] < 0.5:
            ours, theirs = (one_line(conclusion(last), 300) for last in (self.batch.steps[step], example.steps[-1]))
            reason = f"It concludes “{ours}”, where a success of this task concluded “{theirs}”."
            return Finding("A different answer than in successes", reason)
        if term == "untold":
            (untold, share), words = self._untold(run), Words([said.text for said in example.steps])
            values = list({words.spell(word): 0 for word, key in enumerate(words.hashes.tolist()) if key in untold})
            if values and share > 0.2:
                reason = f"It never reports {', '.join(values[:4])}, which {successes} reported."
                return Finding("A value that successes report is never reported", reason, vague=True)
        if term == "longer":
            return Finding(
                "The run is longer than successes of its task", f"It took more steps than {successes}.", True
            )
        return None
