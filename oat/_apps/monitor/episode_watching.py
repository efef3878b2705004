"""From the rows of a log of episodes to verdicts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from oat._apps.monitor.episodes import EpisodeMonitor
from oat._apps.monitor.following import StepVerdict
from oat._data.masking import Masker
from oat._data.readers.values import first, identifier, mapping
from oat._model.scorer import Scorer


class EpisodeWatcher:
    """Each record is a row, and a row with another id starts a new episode. A verdict is never held back."""

    def __init__(self, scorer: Scorer, alpha: float, name: str, masker: Masker) -> None:
        self._new_monitor = partial(EpisodeMonitor, scorer, alpha, masker=masker, is_guard=False)
        self._id, self._monitor = name, self._new_monitor()

    def take(self, record: Any) -> Iterator[tuple[str, StepVerdict]]:
        episode = identifier(first(mapping(record), "episode", "episode_index", "episode_id"))
        if episode is not None and episode != self._id:
            self._id, self._monitor = episode, self._new_monitor()
        if verdict := self._monitor.add(record):
            yield self._id, verdict

    def pause(self) -> Iterator[tuple[str, StepVerdict]]:
        return iter(())

    end = pause
