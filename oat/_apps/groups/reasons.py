"""Departures from the voters, in words. Each sentence counts the runs that it is true of."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from oat._apps.groups.departures import Departure, Shared
from oat._apps.groups.rollouts import AGREES, Rollout
from oat._apps.groups.voting import MOST_VOTERS
from oat._checks.check import quoted
from oat._checks.departures import CHANGED, EXTRA, MISSING, MOVED, OTHER_ANSWER, SKIPPED
from oat._data.diagnosis import Evidence, Quote
from oat._data.masking import Masker
from oat._explain.typical import about_typical_runs
from oat._features.answers import agreement
from oat._features.batch import Batch
from oat._features.steps import Action
from oat._io.masking import MASK, KnownSecrets, holds_secret
from oat._precedents.diff import PAIRING
from oat._precedents.summary import CallSummary

_MOST_SHOWN = 4


class Reasons:
    """What is quoted of another run is masked here, since only that run shows which of its words are secrets."""

    def __init__(self, batch: Batch, masker: Masker) -> None:
        self._batch, self._masker = batch, masker
        self._secrets = cache(lambda other: KnownSecrets(masker.secrets_of(other.run)))

    def evidence(self, own: Rollout, voters: Sequence[Rollout], shared: Iterable[Shared]) -> list[Evidence]:
        """For the departures from at least half of the voters."""
        evidence = []
        for departures, weight in shared:
            if 2 * len(departures) >= len(voters):
                check, tool = departures[0].check, departures[0].tool or None
                reason, quotes = self._worded(own, voters, departures)
                found = Evidence(check.name, check.title, reason, weight, True, tool, quotes)
                evidence.append(found if voters[0].run.success else about_typical_runs(found))
        return evidence

    def _worded(self, own: Rollout, voters: Sequence[Rollout], found: list[Departure]) -> tuple[str, list[Quote]]:
        check, tool, others = found[0].check, f"`{found[0].tool}`", _others(len(found), voters)
        if check is OTHER_ANSWER:
            return self._answer(own, voters, found)
        if check in (MISSING, SKIPPED):
            return self._missing(own, voters, found), []
        assert found[0].ours
        action = self._action(own, found[0].ours)
        if check is CHANGED and found[0].path != PAIRING:
            return self._changed(action, voters, found)
        quotes = [action.quote(value) for value in action.values if not value.is_prose][:_MOST_SHOWN]
        if check is CHANGED:
            return f"{tool} pairs the items of its lists otherwise than in {others}.", quotes
        if check is MOVED:
            return f"This call to {tool} comes at another point than in {others}.", quotes
        if check is EXTRA:
            is_repeat = all(found[0].ours.identity in departure.other.summary.identities for departure in found)
            what = "is made more often than" if is_repeat else "has no counterpart"
            return f"This call to {tool} {what} in {others}.", quotes
        return f"{tool} failed with {quoted(action.call.result)}. It never fails in {others}.", [action.quote_result()]

    def _changed(self, action: Action, voters: Sequence[Rollout], found: list[Departure]) -> tuple[str, list[Quote]]:
        path = found[0].path
        values = [value for value in action.values if value.path == path]
        ours = f"is given {quoted(', '.join(own.text for own in values))} as" if values else "is called without"
        instead = [self._passed(departure, path) for departure in found]
        usual = max(instead, key=instead.count)
        theirs = "is called without it" if usual is None else f"gets {quoted(usual)}"
        reason = f"`{action.tool}` {ours} `{path}`. In {_others(instead.count(usual), voters)}, it {theirs}."
        return reason, list(map(action.quote, values[:_MOST_SHOWN]))

    def _missing(self, own: Rollout, voters: Sequence[Rollout], found: list[Departure]) -> str:
        first = found[0]
        assert first.theirs
        if first.theirs.kind not in own.summary.by_kind:
            return f"No call to `{first.tool}` goes through. One does in {_others(len(found), voters)}."
        paths = list(first.theirs.values)[:_MOST_SHOWN]
        example = ", ".join(f"{path}={self._passed(first, path)}" for path in paths)
        such_as = f", such as one with {quoted(example)}" if example else ""
        return f"It lacks a call to `{first.tool}` that is made in {_others(len(found), voters)}{such_as}."

    def _answer(self, own: Rollout, voters: Sequence[Rollout], found: list[Departure]) -> tuple[str, list[Quote]]:
        def agreeing(other: Rollout) -> int:
            return sum(agreement(other.summary.answer, each.other.summary.answer) >= AGREES for each in found)

        answer, usual = own.summary.answer, max((departure.other for departure in found), key=agreeing)
        ours = f"It answers {quoted(answer)}" if answer else "It ends with no answer"
        theirs, which = self._masked(usual, usual.summary.answer), "That one" if len(found) == 1 else "One of those"
        example = f" {which} answers {quoted(theirs)}." if theirs else ""
        reason = f"{ours}, unlike {_others(len(found), voters)}.{example}"
        return reason, [Quote(found[0].step, "text", answer)] if answer else []

    def _passed(self, found: Departure, path: str) -> str | None:
        """What the other run's call has for an argument."""
        assert found.theirs
        values = [value.text for value in self._action(found.other, found.theirs).values if value.path == path]
        return ", ".join(self._masked(found.other, text, path) for text in values) if values else None

    def _masked(self, other: Rollout, text: str, name: str = "") -> str:
        if self._masker.defaults and name and holds_secret(name, text):
            return MASK
        return self._masker.quotation(text, self._secrets(other))

    def _action(self, rollout: Rollout, call: CallSummary) -> Action:
        return next(
            action for action in self._batch.steps_of(rollout.number)[call.step].actions if action.place == call.place
        )


def _others(count: int, voters: Sequence[Rollout]) -> str:
    """Such as "3 of the 4 other runs of this task"."""
    total, (one, many) = len(voters), ("success", "successes") if voters[0].run.success else ("run", "runs")
    if total == 1:
        return f"the only other {one} of this task"
    share = f"{count} of the {total}" if count < total else "both" if total == 2 else f"all {total}"
    return f"{share} other {many} of this task{' that it was compared with' * (total == MOST_VOTERS)}"
