"""The runs of both builds, kept on disk, and the task that each attempts."""

from __future__ import annotations

import math
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._explain.contrasts.strata import identifying_request
from oat._features.kinds import key_of
from oat._io.spool import Spool

_LEAST_PAIRED_SHARE = 1 / 3
"""Runs are paired if the tasks in common hold this share of either side's runs."""
_MADE_UP_ID = re.compile(r"(.*\.[a-z]\w*|stdin|memory)(:[\d.]+)?")
"""What the readers call a run with no id: its file, and its place there."""
_hash = key_of.__wrapped__
"""Without the cache, which would keep long requests alive."""


class Entry(NamedTuple):
    """What stays in memory of a run."""

    row: int
    """Its place in the spool."""
    grade: bool | None
    has_crashed: bool
    """Whether it ended before the agent's first turn."""
    task_id: str | None
    own_id: str | None
    request: int | None
    """The hash of its request."""
    has_long_request: bool
    """Whether the request is long enough to tell tasks apart."""
    shuffle_key: int
    """A hash of its id and its task. It gives a random order that ignores what the runs did and how they ended."""

    @property
    def success(self) -> bool | None:
        return False if self.has_crashed and self.grade is None else self.grade


Name = str | int
Tasks = dict[Name, list[Entry]]


@dataclass(frozen=True)
class Sides:
    _spool: Spool[Run]
    before: Tasks
    after: Tasks
    copies: int
    skipped: int
    _pairing: Callable[[Entry], Name | None] | None

    @classmethod
    def read(cls, before: Iterable[Run | Skipped], after: Iterable[Run | Skipped], spool: Spool[Run]) -> Sides:
        """Pair by task id or, failing that, by the text of the request or by the runs' own ids."""
        first, second = _read(before, "BEFORE", spool), _read(after, "AFTER", spool)
        if all(entry.has_crashed for entry in first.entries):
            raise OatError("BEFORE: the agent never takes a turn. If it did, name the format with --format.")
        counts = first.copies + second.copies, first.skipped + second.skipped
        has_task_ids = any(entry.task_id for entry in first.entries + second.entries)
        for name in (_by_id, _by_request) if has_task_ids else (_by_request, _by_any_request, _by_run_id):
            old, new = _grouped(first.entries, name), _grouped(second.entries, name)
            if _can_pair(old, new, by_tasks=name is _by_any_request):
                return cls(spool, old, new, *counts, name)
        return cls(spool, _grouped(first.entries, _by_id), _grouped(second.entries, _by_id), *counts, None)

    def run(self, row: int) -> Run:
        run = self._spool[row]
        # If only one side had task ids, only its runs would be matched with the successes of their task.
        return replace(run, task_id=None, task_alias=None) if self._pairing is _by_request else run

    @property
    def is_paired(self) -> bool:
        return self._pairing is not None

    @property
    def is_by_run_id(self) -> bool:
        return self._pairing is _by_run_id

    @property
    def entries(self) -> list[Entry]:
        return entries_of(self.before) + entries_of(self.after)

    @property
    def shared(self) -> list[Name]:
        return [task for task in self.before if task in self.after]


def entries_of(tasks: Tasks) -> list[Entry]:
    return [entry for entries in tasks.values() for entry in entries]


def graded_share(entries: list[Entry], if_none_ran: float) -> float:
    """The share that have a grade, among the runs that did not crash."""
    return fmean([entry.grade is not None for entry in entries if not entry.has_crashed] or [if_none_ran])


def has_known_task(task: Name, entries: list[Entry]) -> bool:
    return task != entries[0].row


class _Side(NamedTuple):
    entries: list[Entry]
    copies: int
    skipped: int


def _read(items: Iterable[Run | Skipped], side: str, spool: Spool[Run]) -> _Side:
    entries, contents, seen = [], [], set()
    runs = skipped = 0
    try:
        for run in items:
            if isinstance(run, Skipped):
                skipped += 1
                continue
            runs, content = runs + 1, _content(run)
            if (run.id, content) not in seen:
                seen.add((run.id, content))
                contents.append(content)
                entries.append(_entry(run, len(spool)))
                spool.add(replace(run, metadata={}))
    except OatError as error:
        raise OatError(f"{side}: {error}") from error
    if not any(entry.own_id for entry in entries):
        entries = entries[: _length_without_repeats(contents)]
    # Runs that share an id also share their key, and may come sorted by their outcome.
    random.Random(0).shuffle(entries)
    return _Side(sorted(entries, key=lambda entry: entry.shuffle_key), runs - len(entries), skipped)


def _length_without_repeats(contents: list[int]) -> int:
    """With no ids, two identical trials look like copies. So runs are dropped only if the whole side is repeated."""
    repeats = math.gcd(*Counter(contents).values())
    first = contents[: len(contents) // repeats]
    return len(first) if len(first) > 1 and first * repeats == contents else len(contents)


def _content(run: Run) -> int:
    """A hash of everything but the run's id and the name of its file."""
    series = None if run.series is None else replace(run.series, origin="")
    return hash(msgspec.json.encode(replace(run, id="", series=series), order="deterministic"))


def _entry(run: Run, row: int) -> Entry:
    return Entry(
        row=row,
        grade=run.success,
        has_crashed=not run.steps,
        task_id=run.task_id,
        own_id=None if _MADE_UP_ID.fullmatch(run.id) else run.id,
        request=_hash(run.task) if run.task else None,
        has_long_request=identifying_request(run) is not None,
        shuffle_key=_hash(f"{run.id}\0{run.task_id}\0{run.task}"),
    )


def _by_id(entry: Entry) -> Name | None:
    return entry.task_id or _by_request(entry)


def _by_request(entry: Entry) -> Name | None:
    return entry.request if entry.has_long_request else None


def _by_any_request(entry: Entry) -> Name | None:
    return entry.request


def _by_run_id(entry: Entry) -> Name | None:
    return entry.own_id and f"{entry.own_id}\0{entry.request}"


def _grouped(entries: list[Entry], name: Callable[[Entry], Name | None]) -> Tasks:
    """A run whose task has no name is a task of its own."""
    tasks: Tasks = {}
    for entry in entries:
        tasks.setdefault(name(entry) or entry.row, []).append(entry)
    return tasks


def _can_pair(old: Tasks, new: Tasks, *, by_tasks: bool) -> bool:
    """Whether the sides share enough tasks. One greeting may open most runs, so short requests count `by_tasks`."""
    shared = old.keys() & new.keys()
    if by_tasks:
        return len(shared) > max(1, _LEAST_PAIRED_SHARE * min(len(old), len(new)))
    return any(
        sum(len(side[task]) for task in shared) >= _LEAST_PAIRED_SHARE * len(entries_of(side)) for side in (old, new)
    )
