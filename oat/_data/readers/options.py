"""How input is to be read."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from oat._data.readers.episodes.columns import Columns, check_columns
from oat._data.readers.format import Format
from oat._data.readers.formats import arrays, built_in
from oat._data.readers.labels import Labels, LabelSource, load_labels
from oat._data.readers.limits import Limits
from oat._data.readers.registry import registered
from oat._data.readers.viewers import Since
from oat._errors import OatError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Labels are loaded and registered readers are noted when this is made, so a worker needs nothing else."""

    format: str | None = None
    labels: LabelSource | None = None
    outcome: str | None = None
    """The field or score that grades a run, as a dotted path."""
    threshold: float | None = None
    """The least score that counts as a success."""
    limits: Limits = field(default_factory=Limits)
    task_id: str | None = None
    """The field, metadata key or span attribute that names a run's task."""
    unfinished: bool = False
    """Whether to read traces that are still running."""
    columns: Columns | None = None
    """For a table of numeric episodes: the columns that have each role."""
    project: str | None = None
    """For a viewer: the project or experiment to read."""
    since: Since | None = None
    """For a viewer: how far back to read."""
    keep_crashed: bool = False
    """Whether a run that ended before the agent's first turn is read, as a run with no steps."""
    label_table: Labels | None = field(init=False, default=None, repr=False)
    readers: tuple[Format, ...] = field(init=False, default_factory=registered, repr=False)

    def __post_init__(self) -> None:
        known = () if self.format is None else (*self.readers, *built_in())
        if self.format is not None and all(one.name != self.format for one in known):
            names = ", ".join(sorted({one.name for one in known}))
            raise OatError(f"there is no format {self.format!r}. Choose one of {names}.")
        check_columns(self.columns or {})
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise OatError(f"the threshold is {self.threshold}. Give a finite number.")
        if self.labels is not None:
            table = load_labels(self.labels, self.outcome, self.threshold, self.limits)
            object.__setattr__(self, "label_table", table)

    @property
    def own_threshold(self) -> float | None:
        """The threshold is for the runs' own grades, unless the user supplied others."""
        return self.threshold if self.outcome is None and self.labels is None else None

    @property
    def wants_episodes(self) -> bool:
        return bool(self.columns) or self.format == arrays.FORMAT.name
