"""Scoring a stream of runs, each beside the other runs of its task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from msgspec.structs import replace

from oat._apps.bulk.job import Job, Scored
from oat._apps.bulk.layouts import Row
from oat._apps.bulk.progress import Totals
from oat._apps.groups.group import diagnose_group
from oat._apps.groups.tasks import grouped, task_of
from oat._data.diagnosis import Diagnosis
from oat._data.readers import Tally
from oat._data.runs import Run, Skipped
from oat._io.spool import Spool
from oat._model.drift import remarks_on

ROWS_A_PIECE = 256


class _Line(msgspec.Struct):
    row: Row
    distance: float | None = None
    """None for input that was skipped."""


class PeerScoring:
    """A run's peers may come last, so the runs wait on disk, and one group at a time is in memory."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.compared = 0
        """How many runs had a peer to be compared with."""

    def pieces(self, items: Iterable[Run | Skipped], totals: Totals) -> Iterator[bytes]:
        """The results in input order, encoded for the job's layout."""
        lines = self._lines(items, totals)
        while piece := list(islice(lines, ROWS_A_PIECE)):
            data = self._job.layout.encode([line.row for line in piece])
            distances = [line.distance for line in piece if line.distance is not None]
            flagged = sum(bool(line.row.get("flagged")) for line in piece)
            totals.add(Scored(data, Tally(), distances, flagged, size=0, checksum=0))
            yield data

    def _lines(self, items: Iterable[Run | Skipped], totals: Totals) -> Iterator[_Line]:
        with Spool(Run) as runs, Spool(_Line) as lines:
            tasks, input_places, line_at = [], [], {}
            for place, item in enumerate(items):
                if isinstance(item, Run):
                    runs.add(item)
                    tasks.append(task_of(item) if item.series is None else None)
                    input_places.append(place)
                else:
                    line_at[place] = len(lines)
                    lines.add(_Line(self._job.row(item)))
            for number, diagnosis in self._diagnoses(runs, grouped(tasks)):
                line_at[input_places[number]] = len(lines)
                # A vote is never calibrated, as whoever asks for one is told.
                totals.drift.add_many([], remarks_on([replace(diagnosis, caveat=None)]))
                lines.add(_Line(self._job.row(diagnosis), diagnosis.distance))
            yield from (lines[line_at[place]] for place in range(len(lines)))

    def _diagnoses(self, runs: Spool[Run], groups: list[list[int]]) -> Iterator[tuple[int, Diagnosis]]:
        job, alone = self._job, [members[0] for members in groups if len(members) == 1]
        results = job.scorer.stream((runs[number] for number in alone), job.alpha, job.explain)
        yield from zip(alone, (result for result in results if isinstance(result, Diagnosis)), strict=True)
        for members in groups:
            if len(members) > 1:
                own = [runs[number] for number in members]
                diagnoses, group = diagnose_group(own, job.scorer, job.alpha, job.explain, job.masker)
                self.compared += sum(vote is not None for vote in group.votes) if group else 0
                yield from zip(members, diagnoses, strict=True)
