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
from oat._data.readers.values import Json
from oat._data.runs import Run
from oat._errors import OatError

NO_CONTENT = (
    "its content is null or redacted, so there is nothing to score. "
    "Turn on the recording of message content in the tool that wrote it, and export again."
)
NO_ROOT = "the trace's root span is missing or still open, so the run may be unfinished"


@dataclass(frozen=True)
class Origin:
    """Where a record came from."""

    path: Path | None
    """None for standard input and for data in memory."""
    limits: Limits
    columns: Columns = field(default_factory=dict)
    notes: dict[str, bool] = field(default_factory=dict)
    """What to tell the user about the run being read, and whether each only says why it has no outcome."""

    def note(self, text: str) -> None:
        """Tell the user something that does not stop the run from being read."""
        self.notes[text] = False

    def doubt(self, text: str) -> None:
        """Say why the run's own grade was not used, unless the user supplies another."""
        self.notes[text] = True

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
    name_of: Callable[[Any], str] | None = None
    """What to call a part in the summary, where that says more than `name`."""
    companions: Callable[[Sequence[Path]], Mapping[Path, Path]] | None = None
    """Of these files, those that are part of another's run, each with that other. A log is given their records."""
