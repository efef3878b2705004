"""The row that a report keeps of every run."""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from dataclasses import dataclass, field

import msgspec

from oat._apps.report.reasons import Reason, reasons_of
from oat._apps.report.shown import line
from oat._apps.report.slices import plain_fields
from oat._data.diagnosis import Diagnosis, StepDiagnosis
from oat._data.runs import Run

_MOST_CELLS = 80
_LONGEST_ID = 2000


class Row(msgspec.Struct, omit_defaults=True):
    id: str
    """As shown: masked, cut, and numbered if it is repeated."""
    key: str
    """A hash of the masked run. The browser keeps marks under it, so they pass to any report of the same run."""
    score: float
    p: float
    flagged: bool
    steps: int
    suspect: int
    strip: str
    """A letter for each step, or for each stretch of a long run: a to z by score, in capitals where flagged."""
    task: str
    task_id: str = ""
    success: bool | None = None
    metadata: str = ""
    calibrated: bool = True
    label: str | None = None
    """What names the run in a file of labels, where `id` does not. Empty if the id is repeated or a secret."""
    pattern: str | None = None
    """The id of its cause's pattern. A run that is neither flagged nor graded has none."""
    reasons: list[tuple[int, str | None, str | None, str]] = []
    """The step, agent, tool and text of each. The first is the cause."""


@dataclass
class Entry:
    row: Row
    suspect_score: float
    reasons: list[Reason] | None
    """None for a run that counts in no pattern."""

    @property
    def is_suspected(self) -> bool:
        return self.row.flagged or self.row.success is False

    def finished_row(self) -> Row:
        reasons = [(r.step, r.agent, r.tool, line(r.text, 260)) for r in self.reasons or ()]
        return msgspec.structs.replace(self.row, reasons=reasons)


@dataclass
class Listing:
    alpha: float
    entries: list[Entry] = field(default_factory=list)
    _repeats: Counter[str] = field(default_factory=Counter)
    _shown_ids: set[str] = field(default_factory=set)
    _by_own_id: dict[str, Row] = field(default_factory=dict)

    def add(self, diagnosis: Diagnosis, masked: Diagnosis) -> Entry:
        run, suspect = masked.run, diagnosis.suspect
        row = Row(
            id=self._unique(line(run.id, 160)),
            key=_key(run),
            score=round(diagnosis.score, 3),
            p=float(f"{diagnosis.p_value:.2g}"),
            flagged=diagnosis.flagged,
            steps=len(run.steps),
            suspect=suspect.index,
            strip=strip(diagnosis.steps, self.alpha),
            task=line(run.task, 200),
            task_id=line(run.task_id or "", 80),
            success=run.success,
            calibrated=diagnosis.calibrated,
            metadata=line(" ".join(f"{name}={value}" for name, value in plain_fields(run.metadata)), 160),
        )
        self._name_for_labels(row, diagnosis.id, is_secret=run.id != diagnosis.id)
        # Every graded run has a cause, flagged or not. Otherwise failures and successes could not be compared.
        reasons = reasons_of(diagnosis, masked) if diagnosis.flagged or run.success is not None else None
        self.entries.append(Entry(row, round(suspect.score, 2), reasons))
        return self.entries[-1]

    def _unique(self, name: str) -> str:
        """Links name a run by its id, so a repeated one is numbered."""
        unique = name
        while unique in self._shown_ids:
            self._repeats[name] += 1
            unique = f"{name} ({self._repeats[name] + 1})"
        self._shown_ids.add(unique)
        return unique

    def _name_for_labels(self, row: Row, own_id: str, is_secret: bool) -> None:
        first = self._by_own_id.setdefault(own_id, row)
        if is_secret or first is not row or len(own_id) > _LONGEST_ID:
            first.label = row.label = ""
        elif row.id != own_id:
            row.label = own_id


def _key(run: Run) -> str:
    """Browsers hold marks under these, so the fields and their order must never change."""
    steps = [(s.text, s.reply, [(call.name, call.arguments, call.result) for call in s.calls]) for s in run.steps]
    return hashlib.sha256(ascii((run.id, run.task, steps)).encode()).hexdigest()[:16]


def strip(steps: list[StepDiagnosis], alpha: float) -> str:
    """The threshold lies half way up. The root spreads out the low scores, where most steps are."""
    top = 4 * max(-math.log(alpha), 0.1)
    cells = min(len(steps), _MOST_CELLS)
    letters = []
    for cell in range(cells):
        stretch = steps[cell * len(steps) // cells : (cell + 1) * len(steps) // cells]
        height = math.sqrt(min(1, max(0, *(step.score for step in stretch)) / top))
        letters.append(chr(ord("A" if any(step.flagged for step in stretch) else "a") + round(25 * height)))
    return "".join(letters)
