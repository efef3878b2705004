"""The runs of one task, and what their votes add to a model's diagnoses."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from oat._apps.groups.blend import WITH_MODEL, WITH_PRECEDENT, WITHOUT_SUCCESSES, Blend, task_level
from oat._apps.groups.departures import shared_departures, step_scores
from oat._apps.groups.reasons import Reasons
from oat._apps.groups.rollouts import Rollout, peers_of, rollouts_of
from oat._apps.groups.voting import Comparer, Vote
from oat._apps.groups.without_model import diagnose_without_model
from oat._arrays import Reals
from oat._checks import unanswered
from oat._data.diagnosis import Diagnosis, Evidence
from oat._data.masking import Masker
from oat._data.runs import Run
from oat._errors import OatError
from oat._explain.evidence import no_evidence
from oat._features.batch import Batch
from oat._model.scorer import Scorer

_MOST_REASONS = 3
_MOST_STEPS_AT_ONCE = 5_000
IDLE_MARGIN = 1.0
_VOTED = "the other runs of its task had a say in this score. It ranks the run, but alpha does not hold."


class Group:
    def __init__(self, batch: Batch) -> None:
        self._batch, self.comparer = batch, Comparer()
        self.rollouts = rollouts_of(batch)
        self.peers = peers_of(self.rollouts)
        self.votes = list(map(self.comparer.vote, self.rollouts, self.peers))
        self.idle = [peers.is_idle(own) for own, peers in zip(self.rollouts, self.peers, strict=True)]

    def apart_from(self, own: Rollout, others: Sequence[Rollout]) -> Reals:
        """For each step of a run, how far it departs from some others."""
        return step_scores(own, others, shared_departures(own, others, self.peers[own.number], self.comparer))

    def with_votes(self, diagnoses: Sequence[Diagnosis], blend: Blend, alpha: float, masker: Masker) -> list[Diagnosis]:
        """Add the votes to a diagnosis of each run. One that came explained stays so; one with no voter is kept."""
        reasons, voted = Reasons(self._batch, masker), list(diagnoses)
        levels = {peers: task_level(diagnoses[own.number].score for own in peers.rollouts) for peers in set(self.peers)}
        for own, peers, diagnosis, vote in zip(self.rollouts, self.peers, diagnoses, self.votes, strict=True):
            if vote:
                voted[own.number] = self._voted(own, diagnosis, vote, alpha, reasons)
                voted[own.number].score = blend.combined(diagnosis.score, levels[peers], vote.distance)
        busy = [diagnosis.score for diagnosis, is_idle in zip(voted, self.idle, strict=True) if not is_idle]
        for own in self.rollouts:
            if self.idle[own.number]:
                voted[own.number] = _idle(own, voted[own.number], max(busy, default=0.0) + IDLE_MARGIN)
        return voted

    def _voted(self, own: Rollout, diagnosis: Diagnosis, vote: Vote, alpha: float, reasons: Reasons) -> Diagnosis:
        shared = shared_departures(own, vote.voters, self.peers[own.number], self.comparer)
        added = step_scores(own, vote.voters, shared).tolist()
        p_value = min(diagnosis.p_value, math.exp(-vote.excess))
        voted = replace(
            diagnosis,
            p_value=p_value,
            flagged=p_value <= alpha,
            calibrated=False,
            caveat=_VOTED,
            has_precedent=diagnosis.has_precedent or bool(vote.voters[0].run.success),
            steps=[replace(step, score=step.score + more) for step, more in zip(diagnosis.steps, added, strict=True)],
        )
        suspect, before = voted.suspect, diagnosis.suspect
        suspect.flagged = voted.flagged
        if before.evidence is None:
            return voted
        for step in voted.steps:
            if step is suspect or step.evidence is not None:
                here = reasons.evidence(own, vote.voters, (found for found in shared if found.step == step.index))
                step.evidence, step.precedents = _merged(step.evidence or [], here), step.precedents or []
        if before.specific and not suspect.specific:
            cause = before.evidence[0]
            suspect.evidence = [replace(cause, reason=f"See step {before.index}. {cause.reason}")]
        return voted


def _merged(*sources: list[Evidence]) -> list[Evidence]:
    """The most telling first. A later source adds nothing on a check and tool that an earlier one has covered."""
    merged: list[Evidence] = []
    for source in sources:
        covered = {(found.signal, found.tool) for found in merged}
        merged += [found for found in source if found.specific and (found.signal, found.tool) not in covered]
    return sorted(merged, key=lambda found: -found.weight)[:_MOST_REASONS] or [no_evidence()]


def _idle(own: Rollout, diagnosis: Diagnosis, least: float) -> Diagnosis:
    """A run that did nothing comes after all the others."""
    steps = list(map(replace, diagnosis.steps))
    idle = replace(diagnosis, score=max(diagnosis.score, least), steps=steps, calibrated=False)
    idle.caveat = diagnosis.caveat or _VOTED
    if (suspect := idle.suspect).evidence is not None and not suspect.specific:
        reason = "It makes no call, where other runs of this task do."
        if not own.has_result:
            reason = "It changes nothing, and ends with no answer."
        suspect.evidence = [Evidence(unanswered.CHECK.name, unanswered.CHECK.title, reason, IDLE_MARGIN)]
    return idle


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
        diagnoses = diagnose_without_model(batch, explain)
    elif sum(len(run.steps) for run in runs) > _MOST_STEPS_AT_ONCE:
        batch, diagnoses = scorer.parts.batch(runs), scorer.diagnose(runs, alpha, explain)
    else:
        measured = scorer.measure(runs)
        batch, diagnoses = measured.batch, scorer.diagnose_measured(measured, alpha, explained=int(explain))
    group, has_precedent = Group(batch), any(diagnosis.has_precedent for diagnosis in diagnoses)
    blend = WITH_PRECEDENT if has_precedent else WITH_MODEL if scorer else WITHOUT_SUCCESSES
    return group.with_votes(diagnoses, blend, alpha, masker), group
