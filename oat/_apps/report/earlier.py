"""Reading the patterns of releases up to 0.2, which had a title for each tool, as today's causes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from oat._apps.report.listing import Entry
from oat._apps.report.reasons import Reason, id_of

# Each title of those releases, and the checks that find the same fault now.
_CHECKS = {
    "A call to `{tool}` is missing": "missing skipped expected_call",
    "A call to `{tool}` that other runs of the task make is missing": "missing skipped",
    "The run never uses `{tool}`": "skipped expected_call",
    "`{tool}` called where successes did not": "extra",
    "`{tool}` called where other runs of the task did not": "extra",
    "`{tool}` called more often than in successes": "extra",
    "`{tool}` called more often than in other runs of the task": "extra",
    "`{tool}` called where like requests did not need it": "unexpected_write",
    "`{tool}` called more often than for like requests": "unexpected_write",
    "`{tool}` called with a different `{argument}`": "changed",
    "`{tool}` called with another `{argument}` than in other runs of the task": "changed",
    "`{tool}` called with other arguments than in successes": "changed",
    "`{tool}` called without `{argument}`": "changed expected_argument",
    "`{tool}` given an unusual `{argument}`": "unusual_argument",
    "`{tool}` given `{argument}`, unlike in successes": "unusual_argument",
    "`{tool}` given a value of `{argument}` that appears nowhere earlier": "invented",
    "`{tool}` repeated with the same arguments": "loop",
    "`{tool}` repeated with the same result": "loop",
    "`{tool}` tried again after a refusal": "loop",
    "`{tool}` brings nothing new": "loop",
    "`{tool}` brings nothing": "empty_result",
    "`{tool}` made twice": "twice",
    "`{tool}` repeated after an unknown outcome": "twice",
    "`{tool}` failed": "failed_call",
    "`{tool}` failed and never worked again": "failed_call",
    "`{tool}` failed where it did not in other runs of the task": "failed_call",
    "`{tool}` failed, and the agent went on as if it had not": "ignored_failure",
    "`{tool}` refused after `{argument}`": "blocked",
    "The person objects after `{tool}`": "objection",
    "The agent admits a setback soon after `{tool}`": "setback",
    "The agent admits a setback or a guess": "gave_up",
    "A message states a figure that has no source": "wrong_figure",
    "A different answer than in successes": "other_answer",
    "The final answer differs from those of other runs of the task": "other_answer",
    "A file is changed that successes leave alone": "other_file",
    "A file lacks words that successes write to it": "omitted_words",
    "A request is answered with no call": "expected_call",
    "The run stops where successes go on": "unanswered",
}
_FORMS = {
    re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^`]+)", re.escape(title))): signals.split()
    for title, signals in _CHECKS.items()
}


class Fault(NamedTuple):
    """What an earlier pattern was about."""

    signals: Sequence[str]
    tool: str | None = None
    argument: str | None = None

    def covers(self, reason: Reason) -> bool:
        is_named = self.argument is None or f"`{self.argument}`" in reason.text
        return reason.signal in self.signals and self.tool in (None, reason.tool) and is_named


def fault_titled(title: str) -> Fault | None:
    """The fault that an earlier title names. A user's note may follow the title."""
    matches = [(found, signals) for form, signals in _FORMS.items() if (found := form.match(title))]
    if not matches:
        return None
    found, signals = max(matches, key=lambda match: match[0].end())
    return Fault(signals, **found.groupdict())


def titles_by_id(tools: Iterable[str]) -> dict[str, str]:
    """An id was the hash of a title, so one that comes with no note can still be read."""
    titles = {title.format(tool=tool, argument="") for tool in ("", *tools) for title in _CHECKS}
    return {id_of(title): title for title in titles}


def shared_cause(run_ids: Sequence[str], entries: Mapping[str, Entry]) -> Reason | None:
    """The cause that most of an earlier pattern's runs have now, where the report holds runs with those ids."""
    causes = [entry.reasons[0] for entry in map(entries.get, run_ids) if entry and entry.reasons]
    for pattern, count in Counter(cause.pattern for cause in causes).most_common(1):
        if 2 * count > len(run_ids):
            alike = [cause for cause in causes if cause.pattern == pattern]
            return alike[0] if len({cause.tool for cause in alike}) == 1 else alike[0]._replace(tool=None)
    return None
