"""Scoring a stream of runs, each beside the other runs of its task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from oat._apps.bulk.job import Job
from oat._apps.bulk.layouts import Row
from oat._apps.bulk.progress import Totals
from oat._apps.groups.group import diagnose_group
from oat._apps.groups.tasks import grouped, task_of
from oat._data.diagnosis import Diagnosis
from oat._data.runs import Run, Skipped
from oat._io.spool import Spool


class PeerScoring:
    """A run's peers may come last, so the runs wait on disk, and one group at a time is in memory."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.compared = 0
        """How many runs had a peer to be compared with."""

    def rows(self, items: Iterable[Run | Skipped], totals: Totals) -> Iterator[Row]:
        """Give the results in input order."""
        with Spool(Run) as runs, Spool(Row) as rows:
            tasks, input_places, row_at = [], [], {}
            for place, item in enumerate(items):
                if isinstance(item, Run):
                    runs.add(item)
                    tasks.append(task_of(item) if item.series is None else None)
                    input_places.append(place)
                else:
                    row_at[place] = len(rows)
                    rows.add(self._job.row(item))
            for number, diagnosis in self._diagnoses(runs, grouped(tasks)):
                row_at[input_places[number]] = len(rows)
                rows.add(self._job.row(diagnosis))
                totals.runs += 1
                totals.flagged += diagnosis.flagged
                # A vote is never calibrated, as whoever asks for one is told.
                totals.drift.add(replace(diagnosis, caveat=None))
            yield from (rows[row_at[place]] for place in range(len(rows)))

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
