"""The signals that differed only a little from today's."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from oat._arrays import Flags, Reals
from oat._signals import choice, content, ending, grounding, outcome, stakes
from oat._signals.base import Term, Terms, Time


class Stakes(stakes.Stakes):
    """Also marks a message with code in it, and a speaker's first."""

    terms = (*stakes.Stakes.terms, Term("code", Time.BEFORE_CALL), Term("debut", Time.BEFORE_CALL))

    def live(self) -> Terms:
        batch = self.batch
        names_speaker = np.array([bool(step.agent) for step in batch.steps]) & (batch.position > 0)
        is_first_of_kind = batch.past.earlier("speakers", batch.kind, batch.run_bounds) == 0
        return super().live() | {
            "code": batch.is_message & np.array(["```" in step.text for step in batch.steps]),
            "debut": batch.is_message & names_speaker & is_first_of_kind,
        }


class Outcome(outcome.Outcome):
    """Takes any closing line for an answer, and trusts the wording of a single success."""

    terms = tuple(term for term in outcome.Outcome.terms if term.name != "closing")

    def _is_question(self, run: int) -> bool:
        return True

    def _is_short_answer(self, run: int) -> bool:
        return True

    def _may_compare_wording(self, run: int) -> bool:
        return True


class Choice(choice.Choice):
    """Has the CDE alone, and no like requests."""

    def _surprisal(self) -> Reals:
        return self.given.forecast.surprisal

    def _is_borne_out(self, step: int) -> bool:
        return False

    def _how_rare(self, step: int, named: str) -> str | None:
        return f"The CDE saw too little of {named} to learn when it comes."


class Content(content.Content):
    terms = tuple(term for term in content.Content.terms if term.name != "fact")


class Grounding(grounding.Grounding):
    """Also counts small whole numbers as figures."""

    def _is_telling(self, figure: str) -> bool:
        return True


class Ending(ending.Ending):
    """Sees only one call of each step."""

    terms = tuple(term for term in ending.Ending.terms if term.name != "last_step")

    @cached_property
    def _counted(self) -> Flags:
        used = np.zeros_like(self._used)
        used[self.batch.run, self.given.forecast.classes] = True
        return used
