"""Runs grouped by their cause, in the order in which to fix them."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import mode
from typing import Literal

import msgspec

from oat._apps.report.listing import Entry, Row
from oat._apps.report.reasons import Reason, id_of, tool_id

_MOST_PATTERNS = 12
EXAMPLES = 3
_NEVER_RARE = 5
_RARE_SHARE = 0.01
NO_EVIDENCE, RARE = "none", "rare"
"""The `signal` of the two groups that name no one cause."""
_TITLES = {NO_EVIDENCE: "No specific evidence of what went wrong", RARE: "Rare or weak causes"}
NO_EVIDENCE_ID, RARE_ID = id_of(_TITLES[NO_EVIDENCE]), id_of(_TITLES[RARE])

Trend = Literal["new", "growing", "steady", "shrinking"]


class Example(msgspec.Struct, frozen=True):
    run: str
    step: int
    score: float
    reason: str
    quote: str = ""


class ToolCount(msgspec.Struct, frozen=True):
    id: str
    """For `--ignore`, to set aside this tool and keep the rest of the pattern."""
    name: str
    runs: int


class Pattern(msgspec.Struct, kw_only=True):
    """The flagged or failed runs that have one cause."""

    id: str
    """Comes from the wording alone, so it is the same in every report."""
    title: str
    signal: str
    runs: int
    steps: int
    unflagged_runs: int = 0
    """Those of `runs` that are known to have failed, and were not flagged."""
    failures: int = 0
    successes: int = 0
    """The successes with the same evidence, flagged or not."""
    ungraded: int = 0
    """Those of `runs` that have no outcome."""
    excess: float = 0.0
    """The failures and flagged ungraded runs, less as many as the rate in successes would give."""
    tools: list[ToolCount] = []
    examples: list[Example] = []
    run_ids: list[str] = []
    members: list[Pattern] = []
    """What the group of rare causes holds."""
    trend: Trend | None = None
    """None where there is no baseline, as are the fields below."""
    baseline_runs: int | None = None
    share: float | None = None
    """The share of all runs that the trend was judged on."""
    baseline_share: float | None = None

    @property
    def is_news(self) -> bool:
        return self.trend in ("new", "growing")


def cause_of(entry: Entry) -> Reason:
    if entry.reasons:
        return entry.reasons[0]
    title, text = _TITLES[NO_EVIDENCE], "No specific evidence."
    return Reason(NO_EVIDENCE_ID, title, NO_EVIDENCE, None, text, "", entry.row.suspect, entry.suspect_score)


def example_rank(row: Row) -> tuple[bool, bool, float]:
    """A failure shows a fault better than a flagged success does."""
    return row.success is not True, row.flagged, row.score


def patterns_of(entries: Sequence[Entry]) -> list[Pattern]:
    """A pattern for each cause, in order. Each row is given its pattern's id."""
    by_cause = defaultdict(list)
    for entry in entries:
        if entry.reasons is not None:
            by_cause[cause_of(entry).pattern].append(entry)
    outcomes, patterns = Counter(entry.row.success for entry in entries), []
    for key, members in by_cause.items():
        if any(entry.is_suspected for entry in members):
            patterns.append(_pattern(members, outcomes))
            for entry in members:
                entry.row.pattern = key
    return sorted(patterns, key=lambda p: (p.signal == NO_EVIDENCE, -p.excess, -p.runs, p.id))


def _pattern(members: list[Entry], outcomes: Counter[bool | None]) -> Pattern:
    cause, suspected = cause_of(members[0]), [entry for entry in members if entry.is_suspected]
    own = Counter(entry.row.success for entry in members)
    false_alarms = sum(entry.row.success is True for entry in suspected)
    # Every failure counts, but an ungraded run only if it is flagged, so each has its own rate in successes.
    expected = (own[True] * outcomes[False] + false_alarms * outcomes[None]) / max(1, outcomes[True])
    tools = Counter(tool for entry in suspected if (tool := cause_of(entry).tool))
    # An example should be typical, and the highest score seldom is.
    usual = Counter(cause_of(entry).tool for entry in suspected if entry.row.success is not True)
    best = heapq.nlargest(EXAMPLES, suspected, key=lambda e: (usual[cause_of(e).tool], example_rank(e.row)))
    return Pattern(
        id=cause.pattern,
        # One run's secret may be a word of the title.
        title=mode(cause_of(entry).title for entry in members),
        signal=cause.signal,
        runs=len(suspected),
        steps=sum(cause_of(entry).steps for entry in suspected),
        unflagged_runs=sum(not entry.row.flagged for entry in suspected),
        failures=own[False],
        successes=own[True],
        ungraded=own[None],
        excess=round(own[False] + own[None] - expected, 2),
        tools=[ToolCount(tool_id(cause.pattern, name), name, runs) for name, runs in tools.most_common()],
        examples=list(map(_example, best)),
        run_ids=[entry.row.id for entry in suspected],
    )


def _example(entry: Entry) -> Example:
    cause = cause_of(entry)
    return Example(entry.row.id, cause.step, cause.score, cause.text, cause.quote)


def with_rare_grouped(patterns: list[Pattern]) -> list[Pattern]:
    """At most `_MOST_PATTERNS`. New and growing ones and the user's rules are never grouped for being rare."""
    named = [pattern for pattern in patterns if pattern.signal != NO_EVIDENCE]
    last = patterns[len(named) :]
    fewest = max(2, _RARE_SHARE * sum(pattern.runs for pattern in patterns))
    urgent = [pattern for pattern in named if pattern.is_news or pattern.signal == "rule"]
    more_in_failures = [pattern for pattern in named if pattern.excess >= 0]
    large = [pattern for pattern in more_in_failures if pattern.runs >= fewest]
    wanted = dict.fromkeys(pattern.id for pattern in (*more_in_failures[:_NEVER_RARE], *urgent, *large))
    kept = set(list(wanted)[: _MOST_PATTERNS - len(last) - 1])
    rare = [pattern for pattern in named if pattern.id not in kept]
    if len(rare) < 2 and all(pattern.excess >= 0 for pattern in rare):
        return patterns
    return [*(pattern for pattern in named if pattern.id in kept), _together(rare), *last]


def _together(rare: list[Pattern]) -> Pattern:
    def total(field: str) -> int:
        return sum(getattr(pattern, field) or 0 for pattern in rare)

    group = Pattern(
        id=RARE_ID,
        title=_TITLES[RARE],
        signal=RARE,
        runs=total("runs"),
        steps=total("steps"),
        unflagged_runs=total("unflagged_runs"),
        failures=total("failures"),
        successes=total("successes"),
        ungraded=total("ungraded"),
        excess=round(total("excess"), 2),
        examples=[pattern.examples[0] for pattern in rare[:EXAMPLES]],
        run_ids=[run for pattern in rare for run in pattern.run_ids],
        members=rare,
    )
    if any(pattern.trend for pattern in rare):
        group.trend, group.baseline_runs = "steady", total("baseline_runs")
        group.share, group.baseline_share = total("share"), total("baseline_share")
    return group


def ungrouped(patterns: Iterable[Pattern]) -> list[Pattern]:
    return [member for pattern in patterns for member in pattern.members or [pattern]]
