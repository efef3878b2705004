"""The live monitor for a numeric episode."""

from __future__ import annotations

import math

import numpy as np
from msgspec.structs import replace

from oat._apps.alarms import require_alarms
from oat._apps.monitor.following import StepVerdict
from oat._apps.monitor.monitor import Monitor
from oat._data.masking import Masker
from oat._data.readers.episodes.row import series_of_row
from oat._data.readers.values import identifier
from oat._data.runs import Run, Step
from oat._data.series import Series, packed
from oat._errors import OatError
from oat._model.episodes.live import LiveEpisodeScorer
from oat._model.episodes.scorer import EpisodeScorer
from oat._model.live import LiveScore
from oat._model.scorer import Scorer
from oat._numeric.space import in_order


class EpisodeMonitor(Monitor):
    """Follows one episode. A row is a dict, such as {"time": 0.05, "observation": [...], "action": [...]}."""

    def __init__(
        self,
        scorer: Scorer,
        alpha: float,
        task_id: str | int | None = None,
        *,
        masker: Masker | None = None,
        is_guard: bool = True,
    ) -> None:
        assert isinstance(scorer, EpisodeScorer)
        if is_guard:
            require_alarms(scorer, alpha)
        self._masker = masker or Masker(scorer.masks)
        self._alpha, self._task_id = alpha, identifier(task_id)
        self._space, self._live = scorer.stored.detector.space, LiveEpisodeScorer(scorer)
        self._rows: list[Series] = []
        self._verdicts: list[StepVerdict] = []
        self._alarm: StepVerdict | None = None
        self._start = math.nan

    @property
    def verdicts(self) -> list[StepVerdict]:
        return list(self._verdicts)

    @property
    def alarm(self) -> StepVerdict | None:
        return self._alarm

    def add(self, *messages: object) -> StepVerdict | None:
        """Take the next rows, and give the verdict on the latest."""
        for message in messages:
            row, self._start = self._next(message)
            self._verdicts.append(verdict := self._verdict(self._live.commit(row)))
            self._rows.append(row)
            self._alarm = self._alarm or (verdict if verdict.alarm else None)
        return self._verdicts[-1] if self._verdicts else None

    def check(self, *messages: object) -> StepVerdict:
        """Judge a row whose action has not been taken yet. Nothing is recorded until it is added."""
        if len(messages) != 1:
            raise OatError("check takes one row, with the action that is proposed. Give the rest to add.")
        return self._verdict(self._live.trial(self._next(messages[0])[0]))

    def finish(self) -> Run:
        """Give the episode, for `score` to say where its deviation began."""
        if not self._rows:
            raise OatError("the monitor was given no row, so there is no episode. Call add first.")
        values = b"".join(row.packed_values for row in self._rows)
        times = b"".join(row.packed_times for row in self._rows)
        series = replace(self._rows[0], packed_values=values, packed_times=times)
        return Run(id="live", task_id=self._task_id, steps=list(map(Step, range(len(series)))), series=series)

    def _next(self, message: object) -> tuple[Series, float]:
        """The row with its time counted from the first row's, and that first time."""
        try:
            given, time = series_of_row(message)
            values = in_order(given, self._space)
        except OatError as error:
            raise OatError(f"step {len(self._rows)}: {error}") from None
        row = Series(self._space.observations, self._space.actions, packed(values))
        start = self._start if self._rows else time
        if math.isnan(start):
            return row, start
        times = self._rows[-1].times if self._rows else None
        latest = 0.0 if times is None else float(times[0])
        elapsed = time - start if math.isfinite(time) else latest
        if elapsed < latest:
            raise OatError(
                f"step {len(self._rows)}, column `time`: time runs backwards, by {latest - elapsed:.6g}. "
                "Add rows in order, and make a new monitor for each episode."
            )
        return replace(row, packed_times=packed(np.array([elapsed]))), start

    def _verdict(self, live: LiveScore) -> StepVerdict:
        alarm = live.p_value <= self._alpha
        reasons = [self._masker.text(evidence.reason) for evidence in live.evidence] if alarm else []
        return StepVerdict(live.index, live.index, "after", live.score, live.p_value, alarm, reasons)
