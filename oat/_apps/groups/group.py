"""The runs of one task, and what their votes add to a model's diagnoses."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from oat._apps.groups.ballots import ballots_of
from oat._apps.groups.objections import objections_to, step_votes
from oat._apps.groups.unaided import diagnose_unaided, no_evidence
from oat._apps.groups.voting import Vote, votes_in
from oat._apps.groups.wording import Wording
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.runs import Run
from oat._errors import OatError
from oat._features.batch import Batch
from oat._model.scorer import Scorer

MODEL_WEIGHT = 2.0
"""Beside the weights of the vote."""
_USUAL_SUM = 3.0
"""Of a good run. To divide by it puts the score near that of a run with no peers."""
_MOST_REASONS = 4
_MOST_STEPS_AT_ONCE = 5_000
_VOTED = "the other runs of its task had a say in this score. It ranks the run, but alpha does not hold."


class Group:
    def __init__(self, batch: Batch) -> None:
        self.ballots = ballots_of(batch)
        self.votes = votes_in(self.ballots)

    def with_votes(self, diagnoses: Sequence[Diagnosis], alpha: float, masker: Masker) -> list[Diagnosis]:
        """Add the votes to a diagnosis of each run. One that came explained stays so; one with no voter is kept."""
        wording = Wording(masker)
        return [
            self._voted(number, diagnosis, vote, alpha, wording) if vote else diagnosis
            for number, (diagnosis, vote) in enumerate(zip(diagnoses, self.votes, strict=True))
        ]

    def _voted(self, number: int, diagnosis: Diagnosis, vote: Vote, alpha: float, wording: Wording) -> Diagnosis:
        own = self.ballots[number]
        objections = objections_to(own, vote.voters)
        added = step_votes(own, objections).tolist()
        p_value = min(diagnosis.p_value, math.exp(-vote.dissent))
        voted = replace(
            diagnosis,
            score=combined(diagnosis.score, vote.distance),
            p_value=p_value,
            flagged=p_value <= alpha,
            calibrated=False,
            caveat=_VOTED,
            has_precedent=diagnosis.has_precedent or bool(vote.voters[0].run.success),
            steps=[replace(step, score=step.score + more) for step, more in zip(diagnosis.steps, added, strict=True)],
        )
        suspect = voted.suspect
        suspect.flagged = voted.flagged
        if diagnosis.suspect.evidence is not None:
            for step in voted.steps:
                if step is suspect or step.evidence is not None:
                    own_objections = [objection for objection in objections if objection.step == step.index]
                    evidence = wording.evidence(own, vote.voters, own_objections) + (step.evidence or [])
                    specific = [found for found in evidence if found.specific]
                    step.evidence = (specific or evidence)[:_MOST_REASONS] or [no_evidence()]
                    step.precedents = step.precedents or []
        return voted


def combined(score: float, distance: float) -> float:
    return (MODEL_WEIGHT * tempered(score) + distance) / _USUAL_SUM


def tempered(score: float) -> float:
    """A model's scores have a long tail, which would drown the vote."""
    return math.log1p(score)


def diagnose_group(
    runs: Sequence[Run], scorer: Scorer | None, alpha: float, explain: bool, masker: Masker
) -> tuple[list[Diagnosis], Group | None]:
    """Score the runs of one task, with a model or none. Numeric episodes have nothing to vote on, and get no group."""
    if scorer and scorer.reads_episodes:
        return scorer.diagnose(runs, alpha, explain), None
    if any(run.series is not None for run in runs):
        raise OatError("numeric episodes have no calls to compare. Give a model that was fitted on episodes.")
    if scorer is None:
        batch = Batch(runs, {})
        diagnoses = diagnose_unaided(batch, explain)
    elif scorer.parts.features.is_legacy or sum(len(run.steps) for run in runs) > _MOST_STEPS_AT_ONCE:
        batch, diagnoses = Batch(runs, scorer.parts.declared), scorer.diagnose(runs, alpha, explain)
    else:
        measured = scorer.measure(runs)
        batch, diagnoses = measured.batch, scorer.diagnose_measured(measured, alpha, explained=int(explain))
    group = Group(batch)
    return group.with_votes(diagnoses, alpha, masker), group
