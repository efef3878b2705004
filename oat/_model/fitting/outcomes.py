"""Keeping the failures of a stream aside while its successes are read."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from oat._arrays import Reals
from oat._data.runs import Run, Skipped
from oat._errors import OatWarning
from oat._io.spool import Spool
from oat._io.text import counted
from oat._model.fitting.corpus import Successes
from oat._precedents.library import content_key

FEWEST_FAILURES = 5


class Outcomes:
    def __init__(self, spool: Spool[Run]) -> None:
        self._failures, self._copies = Successes(spool), Counter[tuple[bool, int]]()

    def noted_in(self, items: Iterable[Run | Skipped]) -> Iterator[Run | Skipped]:
        for item in items:
            if isinstance(item, Run) and item.success is not None:
                key = item.success, content_key(item)
                if not item.success and key not in self._copies:
                    self._failures.add(item)
                self._copies[key] += 1
            yield item

    def copies(self, runs: Iterable[Run]) -> Reals:
        """How often each of these runs came with its outcome."""
        return np.array([max(1.0, self._copies[run.success is not False, content_key(run)]) for run in runs])

    def failures(self, success_keys: Iterable[int], seed: int) -> list[Run]:
        """A sample, which is empty if they are too few. A run that is also given as a success is taken for one."""
        held, sample = set(success_keys), self._failures.sample(seed)[1] if len(self._failures) else []
        runs = [run for run in sample if content_key(run) not in held]
        if len(runs) >= FEWEST_FAILURES:
            return runs
        message = (
            f"learning from failures needs at least {FEWEST_FAILURES}, and the input has "
            f"{counted(len(runs), 'failed run')}, so the model is fitted on the successes alone. Give outcomes with "
            "--labels FILE."
        )
        warnings.warn(message, OatWarning, stacklevel=5)
        return []
