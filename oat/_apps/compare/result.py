"""The result of a comparison, and how it reads as a comment on a pull request."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

from oat._apps.compare.markdown import code, inert
from oat._io.files import replacing
from oat._io.jsonout import json_line
from oat._io.kinds import Kind
from oat._io.text import counted

Lack = Literal["task", "trial", "grade", "task id"]
Verdict = Literal["worse", "incomplete", "better", "no significant change", "too few runs"]
MeasureName = Literal["success", "score", "rules"]

LISTED_TASKS = 10
_LISTED_MISSING = 50
HEADLINES = {
    "worse": "The agent got worse",
    "incomplete": "Results are missing",
    "better": "The agent got better",
    "no significant change": "No significant change",
    "too few runs": "Too few runs to tell",
}
_TITLES = {"success": "Success rate", "score": "Mean score (higher is worse)", "rules": "Runs that break a rule"}
_LACKS = {
    "task": ("task", "missing from AFTER"),
    "trial": ("task", "with trials missing from AFTER"),
    "grade": ("run", "of AFTER with no grade"),
    "task id": ("run", "of AFTER that crashed on an unknown task"),
}


class Measure(msgspec.Struct, kw_only=True, frozen=True):
    """The success rate, the mean score, or the share of runs that break a rule. Every task weighs the same."""

    name: MeasureName
    verdict: Verdict
    before: float
    after: float
    change: float
    low: float
    high: float
    confidence: float
    """The confidence level of the interval from `low` to `high` around the change."""
    p_value: float
    """Two-sided."""
    tasks: int
    runs_before: int
    runs_after: int


class TaskChange(msgspec.Struct, kw_only=True, frozen=True):
    """One task that moved. By itself that may be chance."""

    task: str
    """Its id, or else its request."""
    measure: MeasureName
    is_worse: bool
    before: float
    after: float
    runs_before: int
    runs_after: int
    run: str
    """The worst run after, or the best where the task got better."""
    step: int | None = None
    reason: str | None = None
    """A model's reason for suspecting that step of the run. Only the tasks that are listed as worse get one."""


class Missing(msgspec.Struct, kw_only=True, frozen=True):
    """Something that BEFORE has and AFTER lacks."""

    what: Lack
    name: str
    """The task, where it or a trial of it is missing; else the run that lacks its grade or its task id."""


class BrokenRule(msgspec.Struct, kw_only=True):
    """How many runs of each side break one of the user's rules."""

    name: str
    runs_before: int = 0
    runs_after: int = 0
    run: str | None = None
    step: int | None = None
    """The first run of AFTER that breaks it, and the step at which it does."""


class ComparisonResult(msgspec.Struct, kw_only=True, frozen=True):
    """Whether an agent got worse. `print` it for Markdown. Likely secrets in it are masked."""

    verdict: Verdict
    regressed: bool
    """The agent got worse, or results went missing."""
    passed: bool = False
    """The runs were enough to show a change for the worse, they showed none, and all input was read."""
    paired: bool
    """Runs were compared with those of their own task."""
    measures: list[Measure]
    differences: list[str]
    """What the runs of AFTER do significantly more or less often than those of BEFORE."""
    tasks: list[TaskChange]
    """Those that got worse and then those that got better, each from the largest change down."""
    missing: list[Missing] = []
    rules: list[BrokenRule] = []
    """The rule whose count rose most comes first."""
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """What `oat compare --json` writes."""
        built: dict[str, Any] = msgspec.to_builtins(self)
        return built

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write Markdown; or JSON, if the name ends in `.json`."""
        with replacing(path, Kind.COMPARISON) as stream:
            stream.write(self._content(path))

    def _content(self, path: str | os.PathLike[str], as_json: bool = False) -> bytes:
        as_json |= Path(path).suffix.lower() == ".json"
        return json_line(self, indent=True) if as_json else f"{self}\n".encode()

    def __str__(self) -> str:
        return "\n\n".join(_paragraphs(self))

    _repr_markdown_ = __str__


def _paragraphs(result: ComparisonResult) -> Iterator[str]:
    yield f"## {HEADLINES[result.verdict]}"
    if result.measures:
        header = ["| | Before | After | Change | Interval | p | Tasks | Runs |", "|---" * 8 + "|"]
        yield "\n".join([*header, *map(_row, result.measures)])
    for lack, (noun, words) in _LACKS.items():
        if names := [found.name for found in result.missing if found.what == lack]:
            more = f" and {len(names) - _LISTED_MISSING:,} more" if len(names) > _LISTED_MISSING else ""
            yield f"**{counted(len(names), noun)} {words}:** {', '.join(map(code, names[:_LISTED_MISSING]))}{more}."
    yield from result.notes
    if broken := [rule for rule in result.rules if rule.runs_before or rule.runs_after]:
        yield "### Broken rules"
        yield "\n".join(map(_rule, broken))
    if result.differences:
        yield "### What the runs do differently"
        yield "\n".join(f"- {inert(sentence)}" for sentence in result.differences)
    for is_worse, word in (True, "worse"), (False, "better"):
        if tasks := [task for task in result.tasks if task.is_worse == is_worse]:
            yield f"### {counted(len(tasks), 'task')} did {word}"
            rest = [f"- and {len(tasks) - LISTED_TASKS:,} more"] if len(tasks) > LISTED_TASKS else []
            yield "\n".join([*map(_item, tasks[:LISTED_TASKS]), *rest])
    if result.tasks:
        yield "Some tasks move by chance, so the verdict rests on all of them together."


def _row(measure: Measure) -> str:
    if measure.name != "score":
        before, after = f"{measure.before:.1%}", f"{measure.after:.1%}"
        change = f"{100 * measure.change:+.1f} points"
        interval = f"{100 * measure.low:+.1f} to {100 * measure.high:+.1f}"
    else:
        before, after = f"{measure.before:.2f}", f"{measure.after:.2f}"
        change, interval = f"{measure.change:+.2f}", f"{measure.low:+.2f} to {measure.high:+.2f}"
    runs = f"{measure.runs_before:,} → {measure.runs_after:,}"
    cells = before, after, change, f"{interval} ({measure.confidence:.0%})", f"{measure.p_value:.2g}"
    return f"| {_TITLES[measure.name]} | {' | '.join(cells)} | {measure.tasks:,} | {runs} |"


def _item(task: TaskChange) -> str:
    if task.measure == "success":
        sides = (task.before, task.runs_before), (task.after, task.runs_after)
        moved = " → ".join(f"{round(share * runs):,} of {runs:,}" for share, runs in sides) + " succeeded"
    else:
        moved = f"score {task.before:.1f} → {task.after:.1f}"
    example = f". See {code(task.run)}" if task.is_worse else ""
    step = "" if task.step is None else f", step {task.step}"
    reason = f"{step}: {inert(task.reason)}" if task.reason else ""
    return f"- {code(task.task)}: {moved}{example}{reason}"


def _rule(rule: BrokenRule) -> str:
    example = "" if rule.run is None else f". See {code(rule.run)}, step {rule.step}"
    return f"- {code(rule.name)}: {rule.runs_before:,} → {counted(rule.runs_after, 'run')}{example}"
