"""Choosing the runs that a judge has yet to grade, and extending a model with its verdicts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from oat._apps.judge.judging import Judged
from oat._data.held import Origin
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.spool import Spool
from oat._model.fitting import FitOptions, extended
from oat._model.fitting.holding import Holder
from oat._model.scorer import Scorer
from oat._precedents.library import content_key


class Learner:
    def __init__(self, scorer: Scorer, options: FitOptions, spool: Spool[Run]) -> None:
        source = scorer.stored.source
        if source.recipe.method != "default":
            raise OatError("this kind of model learns from successes alone. Leave out --learn.")
        self._scorer, self._options, self._runs = scorer, options, spool
        self._holder, self._outcomes = Holder(source, options.masker), dict[int, dict[str, Any]]()
        graded = source.successes.keys[source.successes.origins >= Origin.JUDGE], source.failures.keys
        self._graded = set(np.concatenate(graded).tolist())
        self.already_graded = 0

    def ungraded(self, items: Iterable[Run | Skipped]) -> Iterator[Run | Skipped]:
        """Keep all the runs, and pass on those with no outcome of their own or in the model."""
        for item in items:
            if isinstance(item, Run):
                self._runs.add(item)
                if item.success is not None or content_key(self._holder.to_hold(item)) in self._graded:
                    self.already_graded += 1
                    continue
            yield item

    def add(self, judged: Judged) -> None:
        if judged.verdict and judged.pick.diagnosis:
            self._outcomes[content_key(judged.pick.diagnosis.run)] = judged.verdict.outcome()

    def extended_model(self) -> Scorer:
        runs = (
            replace(run, **self._outcomes.get(content_key(run), {})) if run.success is None else run
            for run in self._runs
        )
        return extended(self._scorer, runs, self._options)
