"""The little that a report keeps of every run, and the totals of its overview."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

import msgspec

from oat._apps.report.patterns import Suspects, reason_of
from oat._apps.report.shown import line
from oat._data.diagnosis import Diagnosis, StepDiagnosis

MESSAGE = "(message)"
_MOST_CELLS = 80
_MOST_REASONS = 12
_PLACES = 10


class Row(msgspec.Struct, omit_defaults=True):
    id: str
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
    by_number: bool = False
    """The id is repeated, or masked or cut here, so `oat explain` must be given the run's number instead."""
    reasons: dict[int, str] = {}
    """For the suspect step, and for the steps that the fields below point at."""
    patterns: dict[str, int] = {}
    """The highest suspect step of each pattern; likewise for tools and agents."""
    tools: dict[str, int] = {}
    agents: dict[str, int] = {}


@dataclass
class Usage:
    """How many runs use each tool or agent, and in how many it took a suspect step."""

    runs: Counter[str] = field(default_factory=Counter)
    suspected: Counter[str] = field(default_factory=Counter)

    def add(self, names: list[list[str]], suspects: Suspects) -> dict[str, int]:
        """Take the names at each step of a run, and give each one's highest suspect step."""
        shown = {name: line(name, 80) for of_step in names for name in of_step}
        highest = _firsts((shown[name], step) for _, step in suspects for name in names[step.index])
        self.runs.update(set(shown.values()))
        self.suspected.update(highest.keys())
        return highest

    def most_suspected(self) -> list[tuple[str, int, int]]:
        return [(name, count, self.runs[name]) for name, count in self.suspected.most_common(100)]


@dataclass
class Listing:
    alpha: float
    rows: list[Row] = field(default_factory=list)
    tools: Usage = field(default_factory=Usage)
    agents: Usage = field(default_factory=Usage)
    places: list[int] = field(default_factory=lambda: [0] * _PLACES)
    """Suspect steps in each tenth of their runs."""
    _repeats: Counter[str] = field(default_factory=Counter)
    _by_id: dict[str, Row] = field(default_factory=dict)

    def add(self, diagnosis: Diagnosis, own_id: str, tools: list[list[str]], suspects: Suspects) -> Row:
        """Take a masked diagnosis, the run's id from before the masking, and each step's tools."""
        run, steps, suspect = diagnosis.run, diagnosis.steps, diagnosis.suspect
        for _, step in suspects:
            self.places[min(_PLACES - 1, _PLACES * step.index // max(1, len(steps) - 1))] += 1
        plain = (f"{key}={value}" for key, value in run.metadata.items() if isinstance(value, str | int | float))
        row = Row(
            id=self._unique(line(run.id, 160)),
            score=round(diagnosis.score, 3),
            p=float(f"{diagnosis.p_value:.2g}"),
            flagged=diagnosis.flagged,
            steps=len(steps),
            suspect=suspect.index,
            strip=strip(steps, self.alpha),
            task=line(run.task, 200),
            task_id=line(run.task_id or "", 80),
            success=run.success,
            calibrated=diagnosis.calibrated,
            metadata=line(" ".join(plain), 160),
            patterns=_firsts((key, step) for key, step in suspects if key),
            tools=self.tools.add([names or [MESSAGE] for names in tools], suspects),
            agents=self.agents.add([[step.agent] if step.agent else [] for step in steps], suspects),
        )
        row.by_number = row.id != own_id
        if suspects:
            pointed_at = dict.fromkeys([row.suspect, *row.patterns.values(), *row.tools.values(), *row.agents.values()])
            row.reasons = {index: line(reason_of(steps[index]), 260) for index in islice(pointed_at, _MOST_REASONS)}
        self.rows.append(row)
        self._by_id[row.id] = row
        return row

    def _unique(self, name: str) -> str:
        """Links name a run by its id, so a repeated one is numbered."""
        if name in self._by_id:
            self._by_id[name].by_number = True
        unique = name
        while unique in self._by_id:
            self._repeats[name] += 1
            unique = f"{name} ({self._repeats[name] + 1})"
        return unique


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


def _firsts(named: Iterable[tuple[str, StepDiagnosis]]) -> dict[str, int]:
    firsts: dict[str, int] = {}
    for name, step in named:
        firsts.setdefault(name, step.index)
    return firsts
