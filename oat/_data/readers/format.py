"""What a reader of one format provides, and what it is told."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oat._data.readers.bytestream import read_whole
from oat._data.readers.episodes.columns import Columns
from oat._data.readers.jsontext import loads
from oat._data.readers.limits import Limits
from oat._data.readers.outcomes import OUTCOME_FIELDS, NoThresholdError, is_full, is_rating, number, verdict
from oat._data.readers.values import Json
from oat._data.runs import Run
from oat._errors import OatError

NO_CONTENT = (
    "its content is null or redacted, so there is nothing to score. "
    "Turn on the recording of message content in the tool that wrote it, and export again."
)
NO_ROOT = "the trace's root span is missing or still open, so the run may be unfinished"


@dataclass
class Origin:
    """Where a record came from."""

    path: Path | None
    """None for standard input and for data in memory."""
    limits: Limits
    columns: Columns = field(default_factory=dict)
    threshold: float | None = None
    """The least of a record's own grades that passes."""
    has_score: bool = False
    """Whether some record's own grade was a number."""
    rating: str = ""
    """The error message for the first grade that is a rating, which needs a threshold."""
    dialect: str = ""
    """The dialect of the chat messages that were read last."""
    notes: dict[str, bool] = field(default_factory=dict)
    """What to tell the user about the run being read, and whether each only says why it has no outcome."""

    def note(self, text: str) -> None:
        """Tell the user something that does not stop the run from being read."""
        self.notes[text] = False

    def note_ungraded(self, text: str) -> None:
        """Say why the run's own grade was not used, unless the user supplies another."""
        self.notes[text] = True

    def outcome(self, record: Json) -> bool | None:
        """The grade in one of a record's usual fields."""
        name = next((name for name in OUTCOME_FIELDS if record.get(name) is not None), None)
        return self.grade(record[name], name) if name else None

    def grade(self, value: object, name: str, *, is_reward: bool = False) -> bool | None:
        """The outcome that a grade stands for. Between 0 and 1, a benchmark's reward fails and any other is unknown."""
        score = None if isinstance(value, bool) else number(value)
        self.has_score |= score is not None
        if score is not None and self.threshold is None:
            if is_rating(score):
                self.rating = self.rating or str(NoThresholdError(name, score))
                return None
            if is_reward:
                return is_full(score)
        try:
            return verdict(value, self.threshold, name)
        except OatError:
            remedy = "--labels" if score is None else "--threshold, the least that passes"
            self.note_ungraded(f"`{name}` is not true, false, 1 or 0, so the outcome is unknown: give {remedy}")
            return None

    def beside(self, reference: str) -> Path | None:
        """The file that a trace names. A path or a link that leaves the trace's folder is never followed."""
        problem = "is missing"
        if self.path is not None:
            with suppress(OSError, ValueError, RuntimeError):
                folder = self.path.parent.resolve()
                target = (folder / reference).resolve()
                if not target.is_relative_to(folder):
                    problem = "lies outside the trace's folder"
                elif target.is_file():
                    return target
        self.note(f"a file that the trace names {problem}, so that part is left out: put it beside the trace")
        return None

    def load(self, path: Path) -> Any:
        """The JSON in a file that belongs with this one, or None where there is no such file."""
        try:
            return loads(read_whole(path, self.limits)) if path.is_file() else None
        except OatError as error:
            raise OatError(f"{path.name}, which belongs with it: {error}") from None


@dataclass(frozen=True)
class Format:
    """One format. List it in `formats/__init__.py`, and it is detected in every container."""

    name: str
    detect: Callable[[Json], bool]
    """Whether a record is of this format."""
    read: Callable[[Any, Origin], Run]
    """One run from one part. It raises OatError to say why there is none."""
    split: Callable[[Any, Origin], Iterable[Any]] | None = None
    """Cuts a record or a log into one part for each run, so that a bad run costs no other."""
    is_log: bool = False
    """Whether a file's records make runs together. `split`, or else `read`, then gets the list of them."""
    has_dialects: bool = False
    """Whether the summary names a run by the dialect of its messages, and not by `name`."""
    companions: Callable[[Sequence[Path]], Mapping[Path, Path]] | None = None
    """Of these files, those that are part of another's run, each with that other. A log is given their records."""
