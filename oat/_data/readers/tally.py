"""What reading found, in a few bytes for each run."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from oat._data.readers.options import ReadOptions
from oat._data.runs import Run, Skipped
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
    has_outcome_field: bool = False
    """Whether any run has the field that the user named as the outcome."""
    # One id a line. A set of strings would take five times the room.
    _ids: bytearray = field(default_factory=bytearray, repr=False)

    @property
    def runs(self) -> int:
        return self.formats.total()

    def count(self, run: Run, format_name: str) -> None:
        self.formats[format_name] += 1
        self.outcomes[run.success] += 1
        self.steps += len(run.steps)
        self.calls += sum(len(step.calls) for step in run.steps)
        self._ids += run.id.replace("\n", "\0").encode() + b"\n"

    def skip(self, skipped: Skipped) -> None:
        self.merge(Tally(skipped=1, first_skipped=[skipped]))

    def pass_over(self, name: str) -> None:
        self.merge(Tally(passed_over=1, first_passed_over=[name]))

    def note(self, text: str) -> None:
        self.notes[text] += 1

    def merge(self, other: Tally) -> None:
        """Add what another part of the input held."""
        self.formats.update(other.formats)
        self.outcomes.update(other.outcomes)
        self.notes.update(other.notes)
        self.labels_used.update(other.labels_used)
        self.has_outcome_field |= other.has_outcome_field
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

    def check_outcome(self, options: ReadOptions) -> None:
        """With labels, the named outcome is a column of theirs or a field of the runs. Else it is a slip."""
        labels = options.label_table
        if self.runs and labels and options.outcome and not (labels.has_named_outcome or self.has_outcome_field):
            raise labels.no_such_column(options.outcome)

    def warnings(self, options: ReadOptions) -> list[str]:
        """What the user should know about the runs that were read."""
        lines = [f"In {counted(n, 'run')}, {note}." for note, n in self.notes.items()]
        if repeated := self.repeated_ids():
            lines.append(f"Repeated ids, all kept ({len(repeated):,}): {_some(repeated)}.")
        if options.label_table:
            if unmatched := [key for key in options.label_table.ids if key not in self.labels_used]:
                example = next(self._each_id(), b"").decode().strip()
                hint = f" Run ids look like {example!r}." if example and not self.labels_used else ""
                lines.append(f"Labels that match no run ({len(unmatched):,}): {_some(unmatched)}.{hint}")
            if shared := [key for key, n in self.labels_used.items() if n > 1]:
                lines.append(f"Labels that match several runs, given to each ({len(shared):,}): {_some(shared)}.")
        return lines

    def passed_over_report(self) -> str:
        return f"Passed over {counted(self.passed_over, 'file')} with no trace: {_some(self.first_passed_over)}."

    def _each_id(self) -> Iterator[bytes]:
        return io.BytesIO(self._ids)


def _some(names: Collection[str], shown: int = 5) -> str:
    return ", ".join(name[:80] for name in list(names)[:shown]) + (", ..." if len(names) > shown else "")
