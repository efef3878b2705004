"""Following numeric episodes, for a program and for `oat watch`."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from oat._apps.monitor.monitor import Monitor
from oat._apps.monitor.verdicts import StepVerdict, Verdicts
from oat._data.masking import Masker
from oat._data.readers.episodes.row import series_of_row
from oat._data.readers.values import first, identifier, mapping
from oat._data.runs import Run, Step
from oat._data.series import Series, packed
from oat._errors import OatError
from oat._model.episodes.live import LiveEpisodeScorer
from oat._model.episodes.scorer import EpisodeScorer
from oat._model.scorer import Scorer
from oat._numeric.space import in_order


class EpisodeMonitor(Monitor):
    """Follows one episode. A row is a dict, such as {"time": 0.05, "observation": [...], "action": [...]}."""

    def __init__(self, scorer: Scorer, alpha: float, task_id: str | int | None, masker: Masker) -> None:
        assert isinstance(scorer, EpisodeScorer)
        self._task_id, self._space = identifier(task_id), scorer.stored.detector.space
        self._live = LiveEpisodeScorer(scorer)
        self._verdicts = Verdicts(alpha, lambda reasons: list(map(masker.text, reasons)))
        self._rows: list[Series] = []
        self._start = math.nan

    def add(self, *messages: object) -> StepVerdict | None:
        """Take the next rows, and give the verdict on the latest."""
        for message in messages:
            row, self._start = self._next(message)
            self._verdicts.record(self._verdicts.of(self._live.commit(row), len(self._rows), "after"))
            self._rows.append(row)
        return self._verdicts.latest[-1] if self._rows else None

    def check(self, *messages: object) -> StepVerdict:
        """Judge a row whose action has not been taken yet. Nothing is recorded until it is added."""
        if len(messages) != 1:
            raise OatError("check takes one row, with the action that is proposed. Give the rest to add.")
        return self._verdicts.of(self._live.trial(self._next(messages[0])[0]), len(self._rows), "after")

    def finish(self) -> Run:
        """Give the episode, for `score` to say where its deviation began."""
        if not self._rows:
            raise OatError("the monitor was given no row, so there is no episode. Call add first.")
        values = b"".join(row.packed_values for row in self._rows)
        times = b"".join(row.packed_times for row in self._rows)
        series = replace(self._rows[0], packed_values=values, packed_times=times)
        return Run(id="live", task_id=self._task_id, steps=list(map(Step, range(len(series)))), series=series)

    def _next(self, message: object) -> tuple[Series, float]:
        """Give the row, with its time counted from the first row's, and that first time."""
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


class EpisodeWatcher:
    """Each record is a row, and a row with another id starts a new episode."""

    def __init__(self, scorer: Scorer, alpha: float, name: str, masker: Masker) -> None:
        self._new_monitor = partial(EpisodeMonitor, scorer, alpha, None, masker)
        self._id, self._monitor = name, self._new_monitor()

    def take(self, record: Any) -> list[tuple[str, StepVerdict]]:
        if isinstance(record, OatError):
            raise record
        episode = identifier(first(mapping(record), "episode", "episode_index", "episode_id"))
        if episode is not None and episode != self._id:
            self._id, self._monitor = episode, self._new_monitor()
        return [(self._id, verdict)] if (verdict := self._monitor.add(record)) else []

    def flush(self, *, ended: bool = False) -> list[tuple[str, StepVerdict]]:
        """Give nothing, since a verdict on a row is never put off."""
        return []
