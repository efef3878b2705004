"""Objections as evidence. Each sentence counts the runs that it is true of."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from oat._apps.groups.ballots import LAST_RESULTS, Ballot, final_answer
from oat._apps.groups.objections import Alternative, Departure, Objection, answers_differ, unseen_words
from oat._apps.groups.voting import MOST_VOTERS
from oat._data.diagnosis import Evidence
from oat._data.masking import Masker
from oat._features.facts import Fact
from oat._features.roles import Role
from oat._io.masking import MASK, KnownSecrets, holds_secret
from oat._io.text import one_line

SIGNAL = "peers"
_MOST_REASONS = 3
_LONGEST_QUOTE = 80
_MOST_WORDS = 3
_IRREGULAR = {"have": "has", "do": "does", "pass": "passes"}

_Words = tuple[str, str]
"""A pattern and a reason."""


class Wording:
    """For the runs of one group.

    What it quotes of another run is masked here, since only that run shows which of its words are secrets.
    """

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._secrets = cache(lambda ballot: KnownSecrets(masker.secrets_of(ballot.run)))

    def evidence(self, own: Ballot, voters: Sequence[Ballot], objections: Sequence[Objection]) -> list[Evidence]:
        """For the objections to one step that at least half of the voters share, strongest first."""
        found: dict[str, Evidence] = {}
        for objection in sorted(objections, key=lambda objection: -objection.weight):
            if len(found) == _MOST_REASONS or 2 * objection.against < len(voters):
                continue
            if words := _Sentence(self, own, voters, objection).words():
                found.setdefault(words[0], Evidence(SIGNAL, *words, objection.weight))
        return list(found.values())

    def from_other_run(self, ballot: Ballot, text: str, name: str = "") -> str:
        if self._masker.defaults and name and holds_secret(name, text):
            return MASK
        return one_line(self._masker.quotation(text, self._secrets(ballot)), _LONGEST_QUOTE)


class _Sentence:
    def __init__(self, wording: Wording, own: Ballot, voters: Sequence[Ballot], objection: Objection) -> None:
        self.own, self.voters, self.objection, self.batch = own, voters, objection, own.batch
        self.quoted = wording.from_other_run
        self.noun = "successful run" if voters[0].run.success else "run"
        self.the_others = (
            f"other {self.noun}s of this task{' that it was compared with' * (len(voters) == MOST_VOTERS)}"
        )
        self.here = " in answer to this request" if own.by_turn else ""

    def words(self) -> _Words | None:
        departure, row, instead = self.objection.departure, self.objection.row, self.objection.instead
        if departure == Departure.ANSWER:
            return self._answer()
        if departure == Departure.RESULTS:
            return self._results()
        if departure == Departure.ENDING:
            return self._ending()
        if row is None:
            assert instead is not None
            return self._missing_value(instead) if departure == Departure.MISSING_VALUE else self._missing(instead)
        if departure == Departure.OTHER_VALUE:
            return self._other_value(row, instead)
        return self._refusal(row) if departure == Departure.REFUSAL else self._extra_write(row)

    def _others(self, count: int, verb: str) -> str:
        """Such as "3 of the 4 other runs of this task call"."""
        total, one = len(self.voters), _IRREGULAR.get(verb, f"{verb}s")
        if total == 1:
            return f"the only other {self.noun} of this task {one}"
        share = f"{count} of the {total}" if count < total else "both" if total == 2 else f"all {total}"
        return f"{share} {self.the_others} {one if count == 1 else verb}"

    def _others_do_not(self, count: int, verb: str) -> str:
        if 1 < count == len(self.voters):
            return f"the {count} {self.the_others} do not {verb}"
        return f"{self._others(count, 'do')} not {verb}"

    def _tool(self, ballot: Ballot, row: int) -> str:
        name = self.batch.call_kinds[ballot.call_of(row)].name
        return f"`{one_line(name, _LONGEST_QUOTE) if ballot is self.own else self.quoted(ballot, name)}`"

    def _count_differs(self, ballot: Ballot, row: int, count: int, how: str) -> str:
        """Facts count calls within a turn, and a repeated look at the same thing only once."""
        has_turns, tool = len(self.batch.turns) > len(self.batch.runs), self._tool(ballot, row)
        where = self.here or " in answer to one request" * has_turns
        if self.batch.call_cue[ballot.call_of(row)] == 1:
            return _capitalised(f"{self._others(count, 'make')} {how} accepted calls to {tool}{where} than this one.")
        others = self._others(count, "call")
        return _capitalised(f"{others} {tool} successfully with {how} distinct arguments{where} than this one.")

    def _extra_write(self, row: int) -> _Words:
        tool, against = self._tool(self.own, row), self.objection.against
        if self.batch.facts.type[row] == Fact.CALLS_AGAIN:
            reason = self._count_differs(self.own, row, against, "fewer")
            return f"{tool} called more often than in other runs of the task", reason
        reason = f"This step calls {tool}; {self._others_do_not(against, 'make')} an accepted call to it{self.here}."
        return f"{tool} called where other runs of the task did not", reason

    def _missing(self, missing: Alternative) -> _Words | None:
        tool = self._tool(missing.voter, missing.row)
        here = self.here
        if self.own.by_turn and (turn := missing.voter.turn_of(missing.row)) != self._own_turn():
            here = f" in answer to request {turn + 1}, which this run never reached"
        pattern = f"A call to {tool} that other runs of the task make is missing"
        if self.batch.facts.type[missing.row] == Fact.CALLS_AGAIN:
            reason = self._count_differs(missing.voter, missing.row, missing.holders, "more")
            return (pattern, reason) if here == self.here else None
        others = self._others(missing.holders, "call")
        place = " there" if self.own.by_turn else ""
        return pattern, _capitalised(f"{others} {tool}{here}; this one makes no accepted call to it{place}.")

    def _own_turn(self) -> int:
        return int(self.batch.turns.number[self.batch.turns.of_step[self.own.first_step + self.objection.step]])

    def _passes(self, ballot: Ballot, source: Ballot, row: int) -> bool:
        """Whether a run passes the very value. Facts take all ids that a run made for one, and a sentence must not."""
        facts, digests = self.batch.facts, self.batch.value_digest
        first, end = facts.of_turn[self.batch.turns.of_run[ballot.number : ballot.number + 2]]
        rows = (
            first
            + ((facts.subject[first:end] == facts.subject[row]) & (facts.type[first:end] == Fact.VALUE)).nonzero()[0]
        )
        return any(
            digests[facts.item[other]] == digests[facts.item[row]]
            and (not ballot.by_turn or ballot.turn_of(other) == source.turn_of(row))
            for other in rows.tolist()
        )

    def _argument(self, ballot: Ballot, row: int) -> tuple[str, str]:
        """The name and the value, both ready for a sentence."""
        item = self.batch.facts.item[row]
        path, value = self.batch.value_paths[item], self.batch.values[item]
        shown = one_line(value, _LONGEST_QUOTE) if ballot is self.own else self.quoted(ballot, value, path)
        return f"`{one_line(path, _LONGEST_QUOTE)}`", f"“{shown}”"

    def _holders(self, usual: Alternative | None) -> int:
        """How many voters pass a value, if the run does not."""
        if usual is None or self._passes(self.own, usual.voter, usual.row):
            return 0
        return sum(self._passes(voter, usual.voter, usual.row) for voter in self.voters)

    def _other_value(self, row: int, usual: Alternative | None) -> _Words | None:
        tool, (name, value) = self._tool(self.own, row), self._argument(self.own, row)
        if usual and 2 * (holders := self._holders(usual)) >= len(self.voters):
            others = f"{self._others(holders, 'pass')} {self._argument(usual.voter, usual.row)[1]}"
        elif 2 * (against := sum(not self._passes(voter, self.own, row) for voter in self.voters)) >= len(self.voters):
            others = f"{self._others_do_not(against, 'pass')} it that value"
        else:
            return None
        reason = f"This step passes {value} as {name} to {tool}; {others}{self.here}."
        return f"{tool} called with another {name} than in other runs of the task", reason

    def _missing_value(self, usual: Alternative) -> _Words | None:
        if 2 * (holders := self._holders(usual)) < len(self.voters):
            return None
        tool, (name, value) = self._tool(usual.voter, usual.row), self._argument(usual.voter, usual.row)
        reason = f"{self._others(holders, 'pass')} {value} as {name} to {tool}{self.here}; this one does not."
        return f"{tool} called with another {name} than in other runs of the task", _capitalised(reason)

    def _refusal(self, row: int) -> _Words:
        tool, others = self._tool(self.own, row), self._others_do_not(self.objection.against, "have")
        reason = f"{tool} failed here; {others} a failed call to it{self.here}."
        return f"{tool} failed where it did not in other runs of the task", reason

    def _results(self) -> _Words:
        voter, words = self.voters[0], self.batch.words
        lacking = unseen_words(self.own, self.voters)
        texts = self.batch.texts(Role.RESULT)[voter.call_numbers[-LAST_RESULTS:]].tolist()
        places = [place for text in texts for place in range(words.bounds[text], words.bounds[text + 1])]
        spelled = {words.hashes[place]: place for place in places if words.hashes[place] in lacking}
        longest = sorted(map(words.spell, spelled.values()), key=len, reverse=True)[:_MOST_WORDS]
        listed = ", ".join(f"“{self.quoted(voter, word)}”" for word in longest)
        others = self._others(len(self.voters), "have")
        reason = f"{others} {listed} in their last results; no result of this run does."
        return "The results lack what other runs of the task end with", _capitalised(reason)

    def _answer(self) -> _Words:
        differing = [voter for voter in self.voters if answers_differ(self.own, voter)]
        if not self.own.answer:
            others = self._others(len(differing), "end")
            return "No final answer, unlike other runs of the task", f"This run ends with no answer; {others} with one."
        ours = f"This run answers “{one_line(final_answer(self.own.run), _LONGEST_QUOTE)}”"
        if 2 * len(answering := [voter for voter in differing if voter.answer]) < len(self.voters):
            reason = f"{ours}; {self._others(len(differing), 'end')} in mostly other words, or with no answer."
        else:
            typical = min(answering, key=lambda voter: sum(answers_differ(voter, other) for other in answering))
            theirs = self.quoted(typical, final_answer(typical.run))
            reason = f"{ours}; {self._others(len(answering), 'answer')} in mostly other words, such as “{theirs}”."
        return "The final answer differs from those of other runs of the task", reason

    def _ending(self) -> _Words:
        last = self.batch.last[self.own.number]
        kind = (
            "a message" if self.batch.is_message[last] else f"`{one_line(self.batch.kinds[last].name, _LONGEST_QUOTE)}`"
        )
        ending = f"{kind} and a failure" if self.batch.failed[last] else kind
        reason = f"This run ends with {ending}; {self._others(self.objection.against, 'end')} otherwise."
        return f"The run ends with {ending}, unlike other runs of the task", reason


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
