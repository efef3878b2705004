"""The runs of one task, summarised: which are peers, and which did nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from oat._data.runs import Run
from oat._features.answers import agreement
from oat._features.batch import Batch
from oat._precedents.summary import RunSummary, summarise

AGREES = 0.5
"""The least agreement of two answers that count as the same."""


@dataclass(frozen=True, eq=False)
class Rollout:
    run: Run
    number: int
    """Its place in the group."""
    summary: RunSummary
    ending: tuple[int, bool]
    """The kind of the last step, and whether it failed."""

    @cached_property
    def writes(self) -> bool:
        return any(call.writes for call in self.summary.distinct_calls)

    @cached_property
    def runs_commands(self) -> bool:
        return any(call.is_command for call in self.summary.calls)

    @cached_property
    def failed_kinds(self) -> set[int]:
        return {call.kind for call in self.summary.calls if call.failed}

    @cached_property
    def values(self) -> set[tuple[int, str, int]]:
        return {(call.kind, *value) for call in self.summary.distinct_calls for value in call.values.items()}

    @cached_property
    def has_result(self) -> bool:
        """Whether it changed something, answered, or talked with the person to the end."""
        last = self.run.steps[-1]
        return self.writes or bool(self.summary.answer or (last.reply and (last.text.strip() or self.summary.calls)))


class Peers:
    """Runs of one task that had the same set-up."""

    def __init__(self, rollouts: Sequence[Rollout]) -> None:
        self.rollouts = rollouts
        self.is_question = not any(own.writes for own in rollouts) and any(own.summary.answer for own in rollouts)
        self.use_commands = any(own.runs_commands for own in rollouts)
        self._any_result = any(own.has_result for own in rollouts)
        self._any_call = any(own.summary.calls for own in rollouts)
        self._researched = {own.summary.answer for own in rollouts if own.summary.calls}
        self._idle_successes = [own for own in rollouts if own.run.success and self._does_nothing(own)]
        self.successes = [own for own in rollouts if own.run.success]
        self.ungraded = [own for own in rollouts if own.run.success is None and not self.is_idle(own)]

    def is_idle(self, own: Rollout) -> bool:
        """Say whether a run did nothing, unless a success did as little, which shows that the task asks for that."""
        return self._does_nothing(own) and all(other is own for other in self._idle_successes)

    def _does_nothing(self, own: Rollout) -> bool:
        if not own.has_result:
            return self._any_result or not own.summary.calls
        return self._any_call and not own.summary.calls and not self._knew_the_answer(own)

    def _knew_the_answer(self, own: Rollout) -> bool:
        """Text with no call may be a refusal. It is an answer if it is tagged or boxed, or a run with calls agrees."""
        answer = own.summary.answer
        is_set_apart = answer and not own.run.steps[-1].text.rstrip().endswith(answer)
        return self.is_question and bool(
            is_set_apart or any(agreement(answer, other) >= AGREES for other in self._researched)
        )


def rollouts_of(batch: Batch) -> list[Rollout]:
    endings = zip(batch.kind[batch.last].tolist(), batch.failed[batch.last].tolist(), strict=True)
    return [
        Rollout(run, number, summarise(batch, number), ending)
        for number, (run, ending) in enumerate(zip(batch.runs, endings, strict=True))
    ]


def peers_of(rollouts: Sequence[Rollout]) -> list[Peers]:
    """Give each run its peers, itself among them.

    Runs with one task id but other instructions are kept apart. Instructions may also hold the time, though, so a run
    that shares them with no other is compared with all.
    """
    alike: dict[tuple[bool, int | None], list[Rollout]] = {}
    for own in rollouts:
        for set_up in (own.summary.set_up, None):
            alike.setdefault((own.summary.has_request, set_up), []).append(own)
    peers = {key: Peers(members) for key, members in alike.items() if len(members) > 1 or key[1] is None}
    return [
        peers.get((own.summary.has_request, own.summary.set_up)) or peers[own.summary.has_request, None]
        for own in rollouts
    ]
