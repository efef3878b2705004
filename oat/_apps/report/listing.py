"""The little that a report keeps of every run, and the totals of its overview."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from oat._apps.report.patterns import strongest
from oat._apps.report.shown import line, tools_of
from oat._data.diagnosis import Diagnosis, StepDiagnosis

MESSAGE = "(message)"
_MOST_CELLS = 80
_MOST_NAMES = 12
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
    reason: str = ""
    patterns: dict[str, int] = {}
    """The highest flagged step of each pattern; likewise for tools and agents."""
    tools: dict[str, int] = {}
    agents: dict[str, int] = {}


@dataclass
class Where:
    """How many steps each tool or agent took, and how many of them were flagged."""

    steps: Counter[str] = field(default_factory=Counter)
    flagged: Counter[str] = field(default_factory=Counter)

    def add(self, names: list[str], flagged: bool) -> None:
        self.steps.update(names)
        self.flagged.update(names if flagged else ())

    def most_flagged(self) -> list[tuple[str, int, int]]:
        return [(name, count, self.steps[name]) for name, count in self.flagged.most_common(100)]


@dataclass
class Listing:
    alpha: float
    rows: list[Row] = field(default_factory=list)
    tools: Where = field(default_factory=Where)
    agents: Where = field(default_factory=Where)
    places: list[int] = field(default_factory=lambda: [0] * _PLACES)
    """Flagged steps in each tenth of their runs."""
    _ids: Counter[str] = field(default_factory=Counter)

    def add(self, diagnosis: Diagnosis, flags: list[tuple[str, StepDiagnosis]]) -> Row:
        """Take a masked diagnosis, and its flagged steps, highest first, with their pattern ids."""
        run, steps, suspect = diagnosis.run, diagnosis.steps, diagnosis.suspect
        tools = [tools_of(step) or [MESSAGE] for step in run.steps]
        agents = [[line(step.agent, 80)] if step.agent else [] for step in steps]
        for step in steps:
            self.tools.add(tools[step.index], step.flagged)
            self.agents.add(agents[step.index], step.flagged)
        for _, step in flags:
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
            metadata=line(" ".join(plain), 160),
            reason=line(strongest(suspect).reason, 260) if suspect.evidence or flags else "",
            patterns=_firsts(((key, step) for key, step in flags), None),
            tools=_firsts((name, step) for _, step in flags for name in tools[step.index]),
            agents=_firsts((name, step) for _, step in flags for name in agents[step.index]),
        )
        self.rows.append(row)
        return row

    def _unique(self, name: str) -> str:
        """Links name a run by its id, so a repeated one is numbered."""
        unique = name
        while self._ids[unique]:
            self._ids[name] += 1
            unique = f"{name} ({self._ids[name]})"
        self._ids[unique] = 1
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


def _firsts(named: Iterable[tuple[str, StepDiagnosis]], most: int | None = _MOST_NAMES) -> dict[str, int]:
    firsts: dict[str, int] = {}
    for name, step in named:
        if len(firsts) != most:
            firsts.setdefault(name, step.index)
    return firsts
