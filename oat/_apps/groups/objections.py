"""Where in a run it parts from the runs that it is compared with."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from oat._apps.groups.ballots import Ballot, FactRows, result_words
from oat._apps.groups.voting import apart
from oat._arrays import Reals

_OTHER_ANSWER = 0.5
"""Two answers differ if more than this share of their words is in only one of them."""
_NO_USUAL_VALUE = 0.75
"""Where the voters have no value in common, the argument may be one that is free to vary."""
_OF_A_WRITE = 2
_FEWEST_FOR_WORDS = 2
_LATER = 0.15
"""A later departure often only follows from an earlier one, so each loses this share of its weight."""


class Departure(Enum):
    EXTRA_WRITE = auto()
    OTHER_VALUE = auto()
    MISSING_WRITE = auto()
    MISSING_CALL = auto()
    MISSING_VALUE = auto()
    REFUSAL = auto()
    RESULTS = auto()
    ANSWER = auto()
    ENDING = auto()


_WEIGHTS = {
    Departure.EXTRA_WRITE: 3.0,
    Departure.OTHER_VALUE: 3.0,
    Departure.MISSING_WRITE: 2.5,
    Departure.MISSING_CALL: 1.5,
    Departure.MISSING_VALUE: 0.75,
    Departure.REFUSAL: 0.75,
    Departure.RESULTS: 1.5,
    Departure.ANSWER: 3.0,
    Departure.ENDING: 1.0,
}


class Objection(NamedTuple):
    departure: Departure
    step: int
    against: int
    """How many voters did otherwise."""
    weight: float
    row: int | None = None
    """The fact that this run has and they lack."""
    instead: Alternative | None = None


class Alternative(NamedTuple):
    """A fact that some voters have and the run lacks."""

    voter: Ballot
    row: int
    holders: int


def objections_to(own: Ballot, voters: Sequence[Ballot]) -> list[Objection]:
    found = _Comparison(own, voters)
    return [*found.writes(), *found.omissions(), *found.refusals(), *found.results(), *found.conclusion()]


def step_votes(own: Ballot, objections: Sequence[Objection]) -> Reals:
    """For each step, the weight of the strongest objection to it, less a little for each strong one before it."""
    votes = np.zeros(len(own.run.steps))
    for objection in objections:
        votes[objection.step] = max(votes[objection.step], objection.weight)
    earlier = np.concatenate([[0.0], np.maximum.accumulate(votes)[:-1]])
    lessened: Reals = votes - _LATER * np.minimum(earlier, votes)
    return lessened


def answers_differ(own: Ballot, other: Ballot) -> bool:
    return apart(own.answer, other.answer) > _OTHER_ANSWER


def unseen_words(own: Ballot, voters: Sequence[Ballot]) -> set[int]:
    """The words in the last results of every voter that no result of the run has. One voter's may be chance."""
    if len(voters) < _FEWEST_FOR_WORDS:
        return set()
    lacking = set.intersection(*(voter.last_words for voter in voters)) - own.last_words
    return lacking and lacking - result_words(own.batch, own.call_numbers)


class _Comparison:
    def __init__(self, own: Ballot, voters: Sequence[Ballot]) -> None:
        self.own, self.voters, self.facts = own, voters, own.batch.facts
        self.lacking_writes = self._lacking(attrgetter("writes"))
        self.extra_writes = self._extra(attrgetter("writes"))

    def _holders(self, field: Callable[[Ballot], FactRows]) -> Counter[int]:
        return Counter(key for voter in self.voters for key in field(voter))

    def _extra(self, field: Callable[[Ballot], FactRows]) -> dict[int, int]:
        """For each row of the run's own facts that some voters lack, how many do."""
        holders, count = self._holders(field), len(self.voters)
        rare = {row: count - holders[key] for key, row in field(self.own).items() if holders[key] < count}
        return {row: against for row, against in rare.items() if not self.own.is_command[self.own.call_of(row)]}

    def _lacking(self, field: Callable[[Ballot], FactRows]) -> dict[int, Alternative]:
        """By key, what at least half of the voters have and the run lacks."""
        found = {}
        for key, holders in self._holders(field).items():
            if 2 * holders >= len(self.voters) and key not in field(self.own):
                voter = next(voter for voter in self.voters if key in field(voter))
                if not voter.is_command[voter.call_of(field(voter)[key])]:
                    found[key] = Alternative(voter, field(voter)[key], holders)
        return found

    def _objection(
        self, departure: Departure, step: int, against: int, row: int | None = None, instead: Alternative | None = None
    ) -> Objection:
        return Objection(departure, step, against, _WEIGHTS[departure] * against / len(self.voters), row, instead)

    def _place(self, ballot: Ballot, row: int) -> tuple[int, int]:
        """The kind or argument that a fact is about, and its turn where turns count."""
        return int(self.facts.subject[row]), ballot.turn_of(row) if ballot.by_turn else 0

    def writes(self) -> Iterator[Objection]:
        own = self.own
        usual = {self._place(found.voter, found.row): found for found in self.lacking_writes.values()}
        extra_calls = self._extra(attrgetter("calls"))
        for row, against in self.extra_writes.items():
            if not own.is_value(row):
                if row in extra_calls:
                    yield self._objection(Departure.EXTRA_WRITE, own.step_of(row), extra_calls[row], row)
                continue
            instead = usual.get(self._place(own, row))
            objection = self._objection(Departure.OTHER_VALUE, own.step_of(row), against, row, instead)
            yield objection if instead else objection._replace(weight=_NO_USUAL_VALUE * objection.weight)

    def omissions(self) -> Iterator[Objection]:
        own = self.own
        own_values = {self._place(own, row): row for row in own.values.values()}
        replaced = {self._place(own, row) for row in self.extra_writes}
        lacking_calls = self._lacking(attrgetter("calls"))
        for key, found in lacking_calls.items():
            departure = Departure.MISSING_WRITE if key in self.lacking_writes else Departure.MISSING_CALL
            yield self._objection(departure, self._blamed_for(found), found.holders, instead=found)
        for key, found in self._lacking(attrgetter("values")).items():
            place = self._place(found.voter, found.row)
            if place in own_values and place not in replaced:
                step = own.step_of(own_values[place])
                objection = self._objection(Departure.MISSING_VALUE, step, found.holders, instead=found)
                yield (
                    objection._replace(weight=_OF_A_WRITE * objection.weight)
                    if key in self.lacking_writes
                    else objection
                )

    def _blamed_for(self, missing: Alternative) -> int:
        """A try at the missing call that was refused, or else the step that ended the turn without it."""
        place = self._place(missing.voter, missing.row)
        tries = [row for row in self.own.refusals.values() if self._place(self.own, row) == place]
        return self.own.step_of(tries[0]) if tries else self.own.end_of_turn(place[1])

    def refusals(self) -> Iterator[Objection]:
        for row, against in self._extra(attrgetter("refusals")).items():
            yield self._objection(Departure.REFUSAL, self.own.step_of(row), against, row)

    def results(self) -> Iterator[Objection]:
        """Commands are not compared, so what came back at the end stands in for them."""
        own, batch = self.own, self.own.batch
        commands = [call for call in own.call_numbers if own.is_command[call]]
        if commands and unseen_words(own, self.voters):
            changes = [call for call in commands if batch.call_cue[call] > 0]
            step = int(batch.call_step[(changes or commands)[-1]]) - own.first_step
            yield self._objection(Departure.RESULTS, step, len(self.voters))

    def conclusion(self) -> Iterator[Objection]:
        own, last = self.own, len(self.own.run.steps) - 1
        if against := sum(answers_differ(own, voter) for voter in self.voters):
            yield self._objection(Departure.ANSWER, last, against)
        if against := sum(voter.ending != own.ending for voter in self.voters):
            yield self._objection(Departure.ENDING, last, against)
