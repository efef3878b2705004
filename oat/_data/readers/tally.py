"""Counts of what was read and skipped, for the summary and the warnings. A run costs a few bytes here."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from oat._data.readers.options import ReadOptions
from oat._data.readers.values import mapping
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.text import counted

_EXAMPLES = 20


@dataclass
class Tally:
    formats: Counter[str] = field(default_factory=Counter)
    """Runs by format."""
    outcomes: Counter[bool | None] = field(default_factory=Counter)
    steps: int = 0
    calls: int = 0
    skipped: int = 0
    first_skipped: list[Skipped] = field(default_factory=list)
    passed_over: int = 0
    """Files in a folder that hold no trace."""
    first_passed_over: list[str] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    labels_used: Counter[str] = field(default_factory=Counter)
    matched: Counter[str] = field(default_factory=Counter)
    """How often `outcome`, `task_id` and `threshold` found something to apply to, and a run kept its `own grade`."""
    fields: list[str] = field(default_factory=list)
    """The fields of the first run that lacks the one which the user named, to show in the error."""
    refusal: str = ""
    """Why the field that the user named cannot grade the runs."""
    rating: str = ""
    """Why the runs' own grades cannot be used without a threshold."""
    # One id a line. A set of strings would take five times the room.
    _ids: bytearray = field(default_factory=bytearray, repr=False)

    @property
    def runs(self) -> int:
        return self.formats.total()

    def count(self, run: Run, calls: int, format_name: str) -> None:
        self.formats[format_name] += 1
        self.outcomes[run.success] += 1
        self.steps += len(run.steps)
        self.calls += calls
        self._ids += run.id.replace("\n", "\0").encode() + b"\n"

    def skip(self, skipped: Skipped) -> None:
        self.merge(Tally(skipped=1, first_skipped=[skipped]))

    def pass_over(self, name: str) -> None:
        self.merge(Tally(passed_over=1, first_passed_over=[name]))

    def note(self, text: str) -> None:
        self.notes[text] += 1

    def saw_fields(self, run: Run, record: object) -> None:
        if not self.fields:
            names = (*mapping(run.metadata.get("scores")), *mapping(record), *run.metadata)
            self.fields = list(dict.fromkeys(names))[:_EXAMPLES]

    def merge(self, other: Tally) -> None:
        """Add what another part of the input held."""
        self.formats.update(other.formats)
        self.outcomes.update(other.outcomes)
        self.notes.update(other.notes)
        self.labels_used.update(other.labels_used)
        self.matched += other.matched
        self.fields = self.fields or other.fields
        self.refusal = self.refusal or other.refusal
        self.rating = self.rating or other.rating
        self.steps += other.steps
        self.calls += other.calls
        self.skipped += other.skipped
        self.passed_over += other.passed_over
        self.first_skipped = (self.first_skipped + other.first_skipped)[:_EXAMPLES]
        self.first_passed_over = (self.first_passed_over + other.first_passed_over)[:_EXAMPLES]
        self._ids += other._ids

    def repeated_ids(self) -> list[str]:
        import numpy as np

        hashes, counts = np.unique(np.fromiter(map(hash, self._each_id()), np.int64), return_counts=True)
        repeated = set(hashes[counts > 1].tolist())
        found = dict.fromkeys(line for line in self._each_id() if hash(line) in repeated) if repeated else {}
        return [line[:-1].decode() for line in found]

    def summary(self) -> str:
        formats = ", ".join(name if len(self.formats) == 1 else f"{n:,} {name}" for name, n in self.formats.items())
        return (
            f"Read {counted(self.runs, 'run')} ({formats}): {counted(self.steps, 'step')}, "
            f"{counted(self.calls, 'call')}; {self.outcomes[True]:,} succeeded, {self.outcomes[False]:,} failed, "
            f"{self.outcomes[None]:,} unknown."
        )

    def skip_report(self) -> list[str]:
        lines = [f"Skipped {skipped.error}" for skipped in self.first_skipped]
        if self.skipped > len(lines):
            lines.append(f"Skipped {self.skipped - len(lines):,} more, {self.skipped:,} in all.")
        return lines

    def check_grades(self, options: ReadOptions) -> None:
        """Stop if the grades read so far need a threshold. To go on would count the lowest rating as a success."""
        if self.refusal:
            raise OatError(self.refusal)
        if self.rating and self.matched["own grade"]:
            hint = " Beside --labels, name that field with --outcome too." if options.label_table else ""
            raise OatError(self.rating + hint)

    def check(self, options: ReadOptions) -> None:
        """At the end of the input: an option that matched no run is a mistake, and the result would mislead."""
        self.check_grades(options)
        if not self.runs:
            return
        labels = options.label_table
        has = f" The first has {_some(self.fields, _EXAMPLES)}." if self.fields else ""
        if options.outcome is not None and not (self.matched["outcome"] or (labels and labels.has_named_outcome)):
            columns = f" The labels have {_some(labels.columns, _EXAMPLES)}." if labels else ""
            raise OatError(f"--outcome names {options.outcome!r}, which no run has.{has}{columns} Check its spelling.")
        if options.task_id is not None and not self.matched["task_id"]:
            raise OatError(f"--task-id names {options.task_id!r}, which no run has.{has} Check its spelling.")
        if options.own_threshold is not None and not self.matched["threshold"]:
            raise OatError("--threshold has no score to apply to. Name one with --outcome, or give --labels.")
        for name, ids in labels.files.items() if labels else ():
            if self.labels_used.keys().isdisjoint(ids):
                example = next(self._each_id()).decode().strip()
                raise OatError(
                    f"{name}: no label matches a run. Its ids are {_some(ids)}, and those of the runs look like "
                    f"{example[:80]!r}. Give the labels of these runs."
                )

    def warnings(self, options: ReadOptions) -> list[str]:
        """What the user should know about the runs that were read."""
        lines = [f"In {counted(n, 'run')}, {note}." for note, n in self.notes.items()]
        if repeated := self.repeated_ids():
            lines.append(f"Repeated ids, all kept ({len(repeated):,}): {_some(repeated)}.")
        if options.label_table:
            if unmatched := [key for key in options.label_table.ids if key not in self.labels_used]:
                lines.append(f"Labels that match no run ({len(unmatched):,}): {_some(unmatched)}.")
            if shared := [
                key for key, n in self.labels_used.items() if n > 1 and key not in options.label_table.tasks.entries
            ]:
                lines.append(f"Labels that match several runs, given to each ({len(shared):,}): {_some(shared)}.")
        return lines

    def passed_over_report(self) -> str:
        return f"Passed over {counted(self.passed_over, 'file')} with no trace: {_some(self.first_passed_over)}."

    def _each_id(self) -> Iterator[bytes]:
        return io.BytesIO(self._ids)


def _some(names: Collection[str], shown: int = 5) -> str:
    return ", ".join(name[:80] for name in list(names)[:shown]) + (", ..." if len(names) > shown else "")
