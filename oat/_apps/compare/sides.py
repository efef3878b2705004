"""The runs of both builds, kept on disk, and the task that each attempts."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._explain.contrasts.strata import telling_request
from oat._features.kinds import key_of
from oat._io.spool import Spool

_LEAST_PAIRED_SHARE = 1 / 3
"""Runs are paired if the tasks in common hold this share of either side's runs."""
_hash = key_of.__wrapped__
"""Without the cache, which would keep long requests alive."""


class Entry(NamedTuple):
    """What stays in memory of a run."""

    row: int
    """Its place in the spool."""
    success: bool | None
    task_id: str | None
    request: int | None
    """The hash of its request, if that can tell tasks apart."""
    lot: int
    """A hash of its id and its task. It orders runs as if at random, blind to what they did and how they ended."""


Tasks = dict[str | int, list[Entry]]


@dataclass(frozen=True)
class Sides:
    _spool: Spool[Run]
    before: Tasks
    after: Tasks
    is_paired: bool
    _drops_ids: bool = False
    """The requests pair the runs. An id that only one side has would give only that side its precedents."""

    @classmethod
    def read(cls, before: Iterable[Run | Skipped], after: Iterable[Run | Skipped], spool: Spool[Run]) -> Sides:
        """Pair by task id or, failing that, by the text of the request."""
        entries = _entries(before, "BEFORE", spool), _entries(after, "AFTER", spool)
        for name in _by_id, _by_request:
            old, new = (_grouped(side, name) for side in entries)
            if max(_share_in(old, new), _share_in(new, old)) >= _LEAST_PAIRED_SHARE:
                return cls(spool, old, new, True, name is _by_request)
        return cls(spool, _grouped(entries[0], _by_id), _grouped(entries[1], _by_id), False)

    def run(self, row: int) -> Run:
        run = self._spool[row]
        return msgspec.structs.replace(run, task_id=None, task_alias=None) if self._drops_ids else run

    @property
    def shared(self) -> list[str | int]:
        return [task for task in self.before if task in self.after]


def entries_of(tasks: Tasks) -> list[Entry]:
    return [entry for entries in tasks.values() for entry in entries]


def _entries(items: Iterable[Run | Skipped], side: str, spool: Spool[Run]) -> list[Entry]:
    entries = []
    try:
        for run in (item for item in items if isinstance(item, Run)):
            request, lot = telling_request(run), _hash(f"{run.id}\0{run.task_id}\0{run.task}")
            entries.append(Entry(len(spool), run.success, run.task_id, _hash(request) if request else None, lot))
            spool.add(msgspec.structs.replace(run, metadata={}))
    except OatError as error:
        raise OatError(f"{side}: {error}") from error
    # Runs that share an id may come sorted by their outcome.
    random.Random(0).shuffle(entries)
    return sorted(entries, key=lambda entry: entry.lot)


def _by_id(entry: Entry) -> str | int | None:
    return entry.task_id or entry.request


def _by_request(entry: Entry) -> str | int | None:
    return entry.request


def _grouped(entries: list[Entry], name: Callable[[Entry], str | int | None]) -> Tasks:
    """A run whose task has no name is a task of its own."""
    tasks: Tasks = {}
    for entry in entries:
        tasks.setdefault(name(entry) or entry.row, []).append(entry)
    return tasks


def _share_in(own: Tasks, other: Tasks) -> float:
    return sum(len(entries) for task, entries in own.items() if task in other) / max(1, len(entries_of(own)))
