"""What a batch of results says of whether the model suits it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from oat._data.diagnosis import ADAPTED, Diagnosis
from oat._io.text import counted

_FAR = 1.5
_FEWEST_TO_WARN = 5
_BINS, _BIN_WIDTH = 1_000, 0.01
_RENUMBERED = 0.4
"""The share of the runs with a known id that must be unlike their task. A run that fails at once may be so too."""
_FEWEST_RENUMBERED = 3
_CAVEAT = "caveat: "


def remarks_on(diagnoses: Iterable[Diagnosis]) -> dict[str, int]:
    """How many runs have each standing and each caveat: what a worker sends to `Drift.add_many`."""
    remarks = Counter[str]()
    for diagnosis in diagnoses:
        if diagnosis.standing:
            remarks[diagnosis.standing] += 1
        if diagnosis.caveat and diagnosis.caveat != ADAPTED:
            remarks[_CAVEAT + diagnosis.caveat] += 1
    return dict(remarks)


def caveat_warnings(remarks: Mapping[str, int]) -> Iterator[str]:
    for remark, count in remarks.items():
        if remark.startswith(_CAVEAT):
            yield f"alpha may not hold for {counted(count, 'run')}: {remark.removeprefix(_CAVEAT)}"


class Drift:
    """The median of `Diagnosis.distance` over a batch, and the counts of its remarks, in bounded memory."""

    def __init__(self) -> None:
        self._counts, self._remarks = np.zeros(_BINS, np.int64), Counter[str]()

    def add(self, diagnosis: Diagnosis) -> None:
        self.add_many([diagnosis.distance], remarks_on([diagnosis]))

    def add_many(self, distances: Iterable[float], remarks: Mapping[str, int]) -> None:
        for distance in distances:
            self._counts[min(_BINS - 1, max(0, round(distance / _BIN_WIDTH)))] += 1
        self._remarks.update(remarks)

    @property
    def median(self) -> float:
        running = self._counts.cumsum()
        return round(float(np.searchsorted(running, running[-1] / 2)) * _BIN_WIDTH, 2)

    @property
    def far(self) -> bool:
        return bool(self._counts.sum() >= _FEWEST_TO_WARN and self.median >= _FAR)

    def warnings(self, *, of_fitted: bool = True, of_caveats: bool = True) -> list[str]:
        """The options are for callers that tell of those in their own way."""
        return [
            *self._of_distance(),
            *self._of_ids(),
            *(self._of_fitted() if of_fitted else ()),
            *(caveat_warnings(self._remarks) if of_caveats else ()),
        ]

    def _of_distance(self) -> Iterator[str]:
        if self.far:
            yield (
                f"these runs differ {self.median:.1f} times as much from the model's training runs as a new success "
                "usually does, so alpha may not hold. Fit on this agent's successes, or adapt the model (--adapt)."
            )

    def _of_ids(self) -> Iterator[str]:
        unknown, unlike = self._remarks["unknown_id"], self._remarks["other_task"]
        known = self._remarks["known_id"] + self._remarks["fitted"] + unlike
        if unknown >= _FEWEST_TO_WARN and not known:
            yield (
                f"none of the task ids of {counted(unknown, 'run')} is among the model's, so all were scored as new "
                "tasks. If they are not new, spell the ids as in the runs that it was fitted on."
            )
        if unlike >= max(_FEWEST_RENUMBERED, _RENUMBERED * known):
            yield (
                f"{unlike:,} of the {known:,} runs with a task id that the model knows share almost nothing with its "
                "successes of that id, so alpha may not hold. If the tasks were renumbered, fit again."
            )

    def _of_fitted(self) -> Iterator[str]:
        if fitted := self._remarks["fitted"]:
            yield (
                f"the model was fitted on some of these runs ({fitted:,}), or on exact copies. Such a run is compared "
                "with itself, so its score is too low. `oat diagnose` scores each run by the others alone."
            )
