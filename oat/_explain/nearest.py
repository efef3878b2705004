"""Which successes to show beside a run."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from oat._arrays import Vectors
from oat._data.runs import Run
from oat._io.text import clip
from oat._precedents.diff import diff
from oat._precedents.library import Library
from oat._precedents.run_vectors import rarity_of
from oat._precedents.search import restored
from oat._precedents.summary import RunSummary
from oat_embed import Words

_CANDIDATES, _MOST_SHOWN = 16, 5
_ALIKE = 0.35
"""The least cosine between the words of two similar requests, where rare words count most."""
_SHARED_TOOLS = 0.5
_LONGEST_READ = 8_000


class NearestSuccesses:
    """It remembers the words of the successes that it has read, so make one for each batch."""

    def __init__(self, library: Library) -> None:
        self._library, self._request = library, cache(lambda row: list(_request(library, library.run(row))))

    def of(self, run: Run, own: RunSummary, query: Vectors, same_task: list[int]) -> list[tuple[int, float]]:
        """The rows and similarities of the successes of the run's task that differ least from it.

        If its task has none, they are those with a similar request and set-up.
        """
        library = self._library
        rows = same_task or next(library.index.nearest(query[None], _CANDIDATES))[0].tolist()
        similarities = dict(zip(rows, (restored(library.rows.run_vectors[rows]) @ query).tolist(), strict=True))
        if same_task:
            distances = {row: _departures(own, library.summary(row)) for row in rows}
        else:
            request = list(_request(library, run))
            rows = [row for row in rows if _set_up_alike(own, library.summary(row))]
            cosines = {row: min(map(_cosine, request, self._request(row))) for row in rows}
            distances = {row: (-cosine, 0.0) for row, cosine in cosines.items() if cosine >= _ALIKE}
        best = sorted(distances, key=lambda row: (distances[row], -similarities[row]))[:_MOST_SHOWN]
        return [(row, similarities[row]) for row in best]


def _departures(own: RunSummary, success: RunSummary) -> tuple[float, float]:
    """How many writes differ, and how many calls of any kind."""
    pairs = [pair for pair in diff(own, success) if pair.status != "same"]
    return sum(call.writes and not call.is_command for p in pairs if (call := p.ours or p.theirs)), len(pairs)


def _set_up_alike(own: RunSummary, success: RunSummary) -> bool:
    """Instructions change from version to version, so it is enough that the two use mostly the same tools."""
    ours, theirs = ({call.kind for call in summary.calls} for summary in (own, success))
    shared = len(ours & theirs) / min(len(ours), len(theirs)) if ours and theirs else 0.0
    return own.has_request == success.has_request and (own.set_up == success.set_up or shared >= _SHARED_TOOLS)


def _request(library: Library, run: Run) -> Iterator[dict[int, float]]:
    """The words of the opening request, and all the person's words, with their rarity. Ids and numbers are left out."""
    for text in run.task, " ".join([run.task, *(step.reply for step in run.steps)]):
        words = Words([clip(text, _LONGEST_READ)])
        hashes = np.unique(words.hashes[~words.is_value])
        yield dict(zip(hashes.tolist(), rarity_of(library.rarity, hashes).tolist(), strict=True))


def _cosine(ours: dict[int, float], theirs: dict[int, float]) -> float:
    shared = sum(rarity for word, rarity in ours.items() if word in theirs)
    return shared and float(shared / (sum(ours.values()) * sum(theirs.values())) ** 0.5)
