"""Finding each call's counterpart among the calls of a success, and the arguments in which the two differ."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from oat._data.diagnosis import Difference
from oat._data.runs import Call
from oat._features.arguments import flatten, is_prose

_CANDIDATES = 6
"""How many calls that share one value are tried. This keeps the time linear in the number of calls."""


class Digested(NamedTuple):
    """A call as it is compared. A stored call is cut and masked, but its digests are of the whole values."""

    call: Call
    digests: dict[str, int]

    @property
    def identity(self) -> Hashable:
        return self.call.name, frozenset(self.digests.items())

    def differing(self, other: Digested) -> list[str]:
        return [path for path in self.digests | other.digests if self.digests.get(path) != other.digests.get(path)]


class CallIndex:
    """Some calls, searchable by tool and by argument value."""

    def __init__(self, calls: list[Digested]) -> None:
        self._calls = calls
        self._places: dict[Hashable, list[int]] = defaultdict(list)
        for place, call in enumerate(calls):
            for key in _keys(call):
                self._places[key].append(place)

    def like(self, call: Digested) -> list[tuple[int, int]]:
        """A few calls of the same tool, each as the number of arguments that differ and its place."""
        places = {place for key in _keys(call) for place in self._places.get(key, ())[:_CANDIDATES]}
        return [(len(call.differing(self._calls[place])), place) for place in places]


def _keys(call: Digested) -> list[Hashable]:
    return [call.call.name, call.identity, *((call.call.name, *argument) for argument in call.digests.items())]


def one_to_one(ours: list[Digested], theirs: list[Digested]) -> dict[int, int]:
    """Pair the parallel calls of two steps by their places: equal calls first, then the most alike, then in order."""
    partners = _in_order(enumerate(call.identity for call in ours), enumerate(call.identity for call in theirs))
    free = sorted(set(range(len(theirs))) - set(partners.values()))
    index = CallIndex([theirs[place] for place in free])
    options = sorted(
        (distance, abs(number - free[place]), number, free[place])
        for number, call in enumerate(ours)
        if number not in partners
        for distance, place in index.like(call)
    )
    taken = set(partners.values())
    for *_, number, place in options:
        if number not in partners and place not in taken:
            partners[number] = place
            taken.add(place)
    return partners | _in_order(
        ((number, call.call.name) for number, call in enumerate(ours) if number not in partners),
        ((place, theirs[place].call.name) for place in free if place not in taken),
    )


def _in_order(ours: Iterable[tuple[int, Hashable]], theirs: Iterable[tuple[int, Hashable]]) -> dict[int, int]:
    """Pair the places whose keys are equal, the first with the first."""
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for place, key in theirs:
        waiting[key].append(place)
    return {number: waiting[key].popleft() for number, key in ours if waiting[key]}


def differences(ours: Digested, theirs: Digested, number: int) -> list[Difference]:
    """`number` is the place of our call in its step."""
    if not (paths := ours.differing(theirs)):
        return []
    values, expected = _by_path(ours.call), _by_path(theirs.call)
    # Free text comes last: it differs between any two runs.
    paths.sort(key=lambda path: any(map(is_prose, values.get(path, ()))))
    return [Difference(path, _listed(values.get(path)), _listed(expected.get(path)), number) for path in paths]


def _by_path(call: Call) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for path, value in flatten(call.arguments):
        values.setdefault(path, []).append(value)
    return values


def _listed(values: list[str] | None) -> str | None:
    return None if values is None else ", ".join(values)
