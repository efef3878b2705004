"""The live monitor, as the library offers it."""

from __future__ import annotations

import copy
from collections.abc import Iterable

import msgspec

from oat._apps.monitor.following import Follower
from oat._apps.monitor.verdicts import StepVerdict
from oat._data.masking import Masker
from oat._data.readers import StepBuilder
from oat._data.readers.jsontext import plain
from oat._data.readers.values import identifier, objects
from oat._data.runs import Run
from oat._errors import OatError
from oat._model.scorer import Scorer


class Monitor:
    """Follows one run, message by message. Make one for each run, and use it from one thread at a time.

    `alpha` is the share of successful runs that may ever raise the alarm. `task_id` lets the monitor use the
    successes of the same task, and `tools` are the agent's tool definitions. A model with too few successes to
    raise an alarm at `alpha` is refused.
    """

    def __init__(self, scorer: Scorer, alpha: float, task_id: str | int | None, tools: Iterable[object]) -> None:
        self._builder = StepBuilder()
        definitions = objects(plain(list(tools or ())))
        self._follower = Follower(scorer, self._builder, alpha, identifier(task_id), definitions, Masker(scorer.masks))
        self._verdicts = self._follower.verdicts

    @property
    def verdicts(self) -> list[StepVerdict]:
        """The latest verdict on each step."""
        return list(self._verdicts.latest)

    @property
    def alarm(self) -> StepVerdict | None:
        """The first verdict that raised the alarm."""
        return self._verdicts.first_alarm

    def add(self, *messages: object) -> StepVerdict | None:
        """Take what has just been said, and give the verdict on the latest step, or None before the first."""
        self._builder.extend(map(plain, messages))
        self._follower.update()
        return self._verdicts.latest[-1] if self._verdicts.latest else None

    def check(self, *messages: object) -> StepVerdict:
        """Judge the agent's proposed turn before its calls run. Nothing is recorded until it is added."""
        proposal = StepBuilder()
        proposal.count = self._builder.count
        proposal.extend(map(plain, messages))
        if len(proposal.steps) != 1 or proposal.task:
            raise OatError("check takes one turn of the agent, such as an assistant message. Give the rest to add.")
        return self._follower.proposed(proposal.steps[0])

    def finish(self) -> Run:
        """Settle the last step's verdict, and give the run, for `score` to add what only hindsight shows."""
        self._follower.update(ended=True)
        return msgspec.structs.replace(self._follower.described(), steps=copy.deepcopy(self._builder.steps))
