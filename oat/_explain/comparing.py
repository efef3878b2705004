"""The diff between a run and a success, as rows that lay their steps side by side."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from oat._data.diagnosis import CallStatus, Difference, Pairing
from oat._data.runs import Call, Run
from oat._features.arguments import flatten
from oat._features.settings import FeatureSettings
from oat._precedents.diff import PAIRING, Pair, diff, on_the_same_thing
from oat._precedents.summary import CallSummary, RunSummary

_SHORTEST_ID = 4
_LONGEST_GAP = 300

Place = tuple[int, int]


class Side(NamedTuple):
    steps: list[list[Call]]
    """The normalised calls of each step."""
    summary: RunSummary

    @classmethod
    def of(cls, run: Run, summary: RunSummary, features: FeatureSettings) -> Side:
        return cls([features.normalised(step.calls) for step in run.steps], summary)

    @property
    def statuses(self) -> list[list[CallStatus]]:
        by_place = {call.position: CallStatus(call.name, call.writes, call.failed) for call in self.summary.calls}
        return [[by_place[index, place] for place in range(len(calls))] for index, calls in enumerate(self.steps)]

    def values(self, call: CallSummary) -> dict[str, str]:
        values: dict[str, list[str]] = {}
        for path, value in flatten(self.steps[call.step][call.place].arguments):
            values.setdefault(path, []).append(value)
        return {path: ", ".join(texts) for path, texts in values.items()}


def pair_up(ours: Side, theirs: Side, same_task: bool) -> list[Pairing]:
    """A row for each step of the run, and for each step of the success that is paired with none of them."""
    paired, closest = _pairs(ours.summary, theirs.summary)
    if not same_task:
        paired, closest = (
            {place: pair for place, pair in pairs.items() if _share_records(pair, ours, theirs)}
            for pairs in (paired, closest)
        )
    anchors = _in_order({(pair.ours.step, pair.theirs.step) for pair in paired.values() if pair.ours and pair.theirs})
    partners, pairs = dict([*anchors, *_between(anchors, ours, theirs, same_task)]), closest | paired
    rows, passed = [], 0
    for index, calls in enumerate(ours.steps):
        row = Pairing("extra", index, partners.get(index))
        for place in range(len(calls)):
            pair = pairs.get((index, place))
            row.counterparts.append(pair.theirs.position if pair and pair.theirs else None)
            row.differences += _differences(pair, ours, theirs) if pair else ()
        if (partner := row.success_index) is not None:
            rows += [Pairing("missing", None, skipped) for skipped in range(passed, partner)]
            passed, all_theirs = partner + 1, {(partner, place) for place in range(len(theirs.steps[partner]))}
            is_same = set(row.counterparts) == all_theirs and len(calls) == len(all_theirs) and not row.differences
            row.status = "same" if is_same else "changed"
        rows.append(row)
    return rows + [Pairing("missing", None, skipped) for skipped in range(passed, len(theirs.steps))]


def _pairs(ours: RunSummary, theirs: RunSummary) -> tuple[dict[Place, Pair], dict[Place, Pair]]:
    """The paired calls, and the closest match on the same record for each call left over, by our call's place."""
    pairs = [pair for pair in diff(ours, theirs) if pair.ours and pair.theirs]
    # The diff skips failed calls and repeated reads, so they are paired in a second round.
    taken = {*ours.distinct_calls, *(pair.theirs for pair in pairs)}
    left = ([replace(c, failed=False, writes=True) for c in side.calls if c not in taken] for side in (ours, theirs))
    pairs += diff(*map(RunSummary, left))
    paired = {pair.ours.position: pair for pair in pairs if pair.ours and pair.theirs}
    closest = {
        call.position: min(options, key=lambda pair: pair.distance)
        for call in ours.calls
        if call.position not in paired and (options := list(on_the_same_thing(call, theirs.by_kind.get(call.kind, ()))))
    }
    return paired, closest


def _share_records(pair: Pair, ours: Side, theirs: Side) -> bool:
    """At least half of our ids must be shared. One is not enough, as two customers may order the same item."""
    assert pair.ours
    assert pair.theirs
    own, other = ours.values(pair.ours), theirs.values(pair.theirs)
    ids = {value for value in own.values() if len(value) >= _SHORTEST_ID and any(map(str.isdigit, value))}
    return own == other or 2 * len(ids & set(other.values())) >= len(ids) > 0


def _in_order(steps: set[Place]) -> list[Place]:
    """The longest chain of pairs of steps that rises on both sides."""
    ends: list[Place] = []
    before: dict[Place, Place | None] = {}
    for pair in sorted(steps, key=lambda pair: (pair[0], -pair[1])):
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        before[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    chain = ends[-1:]
    while chain and (earlier := before[chain[-1]]):
        chain.append(earlier)
    return chain[::-1]


def _between(anchors: list[Place], ours: Side, theirs: Side, same_task: bool) -> Iterator[Place]:
    """Pairs the messages between two anchors. With a success of another task, it also pairs calls by their tool."""

    def keys(steps: list[list[Call]]) -> list[object]:
        return [object() if calls and same_task else frozenset(call.name for call in calls) for calls in steps]

    for (own, other), (own_end, other_end) in pairwise([(-1, -1), *anchors, (len(ours.steps), len(theirs.steps))]):
        gap, other_gap = keys(ours.steps[own + 1 : own_end]), keys(theirs.steps[other + 1 : other_end])
        matcher = SequenceMatcher(None, gap[:_LONGEST_GAP], other_gap[:_LONGEST_GAP], autojunk=False)
        for start, other_start, size in matcher.get_matching_blocks():
            yield from ((own + 1 + start + step, other + 1 + other_start + step) for step in range(size))


def _differences(pair: Pair, ours: Side, theirs: Side) -> list[Difference]:
    """The arguments that the diff found to differ, and then those with free text, which it does not compare."""
    assert pair.ours
    assert pair.theirs
    own, other = ours.values(pair.ours), theirs.values(pair.theirs)
    compared = () if PAIRING in pair.paths else pair.ours.values.keys() & pair.theirs.values.keys()
    paths = [path for path in own | other if path in pair.paths]
    paths += [path for path in own | other if path not in pair.paths and path not in compared]
    found = (Difference(path, own.get(path), other.get(path), pair.ours.place) for path in paths)
    return [difference for difference in found if difference.value != difference.expected]
