"""What the diff finds against every success of the run's task."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter

from oat._checks.check import Check, Finding, Findings, Found, Wording, quoted
from oat._data.diagnosis import Quote
from oat._data.runs import Step
from oat._features.answers import agreement, answer_tokens
from oat._features.arguments import flatten
from oat._features.steps import Action, StepView
from oat._io.text import one_line
from oat._precedents.diff import PAIRING, Pair, diff, on_the_same_thing, shared_turns
from oat._precedents.library import Library
from oat._precedents.summary import CallSummary, RunSummary

CHANGED = Check("changed", "Passes another value than successes of the task", sure=True)
EXTRA = Check("extra", "Makes a change that successes of the task do not", sure=True)
MISSING = Check("missing", "Leaves out a change that successes of the task make", sure=True)
SKIPPED = Check("skipped", "Skips a look-up that successes of the task make")
MOVED = Check("moved", "Makes its changes in another order than successes of the task")
OTHER_ANSWER = Check("other_answer", "Gives another answer than successes of the task", sure=True)
CHECKS = CHANGED, EXTRA, MISSING, SKIPPED, MOVED, OTHER_ANSWER

Values = list[tuple[str, str]]
"""Paths and texts."""

_MOST_ANSWER_WORDS = 7
_ONLY_DONE = re.compile(
    r"(?:(?:all )?done|(?:the )?task (?:is |has been )?(?:completed?|done|finished)(?: successfully)?)[.!]?", re.I
)
"""A success that ends like this was not asked for an answer."""
_AGREES = 0.5
_ONLY_WORDS = 0.7
_MOST_SHOWN, _LONGEST_SHOWN = 4, 60


class Departures:
    """Commands are left out, as there are many good ways to do one thing with them."""

    def __init__(self, library: Library, rows: Sequence[int], own: RunSummary, steps: list[StepView]) -> None:
        self._library, self._rows, self._own, self._steps = library, rows, own, steps
        self._successes = [library.summary(row) for row in rows]
        several = "both successes" if len(rows) == 2 else f"all {len(rows)} successes"
        self._nearest = f"the {'one' if len(rows) == 1 else 'nearest'} success of this task"
        self._all = self._nearest if len(rows) == 1 else f"{several} of this task"

    def findings(self, ended: bool) -> Findings:
        return Findings(list(self._before_call()), [], self._final() if ended else [])

    def _before_call(self) -> Iterator[tuple[Check, Finding]]:
        """What later calls will pair with is not known yet, so a write is set against all calls of its kind."""
        for call in self._own.calls:
            if call.writes and not call.is_command and all(call.identity not in s.identities for s in self._successes):
                options = [
                    (pair, row)
                    for row, success in zip(self._rows, self._successes, strict=True)
                    for pair in on_the_same_thing(call, success.by_kind.get(call.kind, ()))
                ]
                yield from self._of_paired(call, options) if options else [(EXTRA, self._extra(call, 0, []))]

    def _final(self) -> Found:
        diffs = [diff(self._own, success, with_commands=False) for success in self._successes]
        missing = list(self._missing(diffs))
        lacks = [own.tool for check, own in missing if check is MISSING and not own.variant][:_MOST_SHOWN]
        found: Found = []
        for pairs in zip(*diffs, strict=False):
            if (call := pairs[0].ours) and call.writes:
                if options := [own for own in zip(pairs, self._rows, strict=True) if own[0].theirs]:
                    found += self._of_paired(call, options)
                else:
                    found.append((EXTRA, self._extra(call, len(self._own.by_kind[call.kind]), lacks)))
        return found + missing + list(self._of_answer())

    def _of_paired(self, call: CallSummary, options: list[tuple[Pair, int]]) -> Iterator[tuple[Check, Finding]]:
        """Each option is a pair with a call of a success, and the row of that success."""
        pair, row = min(options, key=lambda option: (option[0].distance, option[0].status != "same"))
        assert pair.theirs
        if pair.status == "moved":
            where = "for an earlier request" if pair.theirs.turn < call.turn else "for a later request"
            if pair.theirs.turn == call.turn or not shared_turns(self._own, self._library.summary(row)):
                where = "before another change to the same thing, and here it comes after"
            reason = f"In the nearest success of this task, this call to `{call.name}` comes {where}."
            yield MOVED, Finding(call.step, reason, tool=call.name)
        if pair.paths:
            action, theirs = self._action(call), self._values(row, pair.theirs)
            for path, size in sorted(pair.paths.items(), key=itemgetter(1), reverse=True)[:_MOST_SHOWN]:
                is_in_both = any(value.path == path for value in action.values) and _at(path, theirs)
                size = size if is_in_both else min(1.0, 1.5 * size)
                yield (
                    CHANGED,
                    Finding(call.step, partial(self._changed, action, path, theirs), [], action.tool, path, size=size),
                )

    def _extra(self, call: CallSummary, made: int, lacks: list[str]) -> Finding:
        most = max(len(success.by_kind.get(call.kind, ())) for success in self._successes)
        action, tool = self._action(call), call.name
        shown = [value for value in action.values if not value.is_prose][:_MOST_SHOWN]

        def worded() -> Wording:
            spelled = _spelled(tool, [(value.path, action.as_written(value)) for value in shown], len(action.values))
            if not most:
                none = "no success of this task makes a" if self._rows[1:] else f"{self._all} makes no"
                reason = f"It calls {spelled}, where {none} change with that tool."
            elif made > most:
                times = "once" if most == 1 else f"{most} times"
                reason = f"It calls `{tool}` more often than {self._all} ({times} at most). This call is {spelled}."
            else:
                reason = f"It calls {spelled}, which matches no call in {self._all}."
            if lacks:  # A needless write is often a try in the place of the right one, which is then the thing to fix.
                reason += f" It lacks {', '.join(f'`{own}`' for own in lacks)}, called by {self._all}."
            return reason, list(map(action.quote, shown))

        variant = "" if not most else "more often" if made > most else "on something else"
        # A call with only free text, such as a hand-over, more often follows from a fault than is one.
        return Finding(
            call.step, worded, tool=tool, variant=variant, size=_ONLY_WORDS if action.values and not shown else 1.0
        )

    def _changed(self, action: Action, path: str, theirs: Values) -> Wording:
        ours = flatten(action.written.arguments)
        if path == PAIRING:
            here, there = _listed(ours), _listed(theirs)
            reason = f"`{action.tool}` pairs its values otherwise than {self._nearest}: {here} here, and {there} there."
            return reason, list(map(action.quote, action.values[:_MOST_SHOWN]))
        given = f"is given {quoted(own)} as `{path}`" if (own := _at(path, ours)) else f"leaves `{path}` empty or out"
        instead = f"passes {quoted(_at(path, theirs))}" if path in dict(theirs) else "leaves it out"
        values = [value for value in action.values if value.path == path][:_MOST_SHOWN]
        return f"`{action.tool}` {given}, where {self._nearest} {instead}.", list(map(action.quote, values))

    def _missing(self, diffs: list[list[Pair]]) -> Iterator[tuple[Check, Finding]]:
        lacks = list(map(_lacks, diffs))
        fewest = min(lacks, key=len)
        row = self._rows[lacks.index(fewest)]
        for kind, call in fewest.items():
            if all(kind in other for other in lacks):
                step, tried = place_of_missing(call, self._own, self._library.summary(row), self._steps)
                failed = self._action(tried) if tried else None
                variant = "one more" if kind in self._own.by_kind else ""
                reason, size = partial(self._lacking, row, call, failed), 0.5 if variant and not call.writes else 1.0
                yield MISSING if call.writes else SKIPPED, Finding(step, reason, [], call.name, "", variant, size)

    def _lacking(self, row: int, call: CallSummary, failed: Action | None) -> Wording:
        if failed:
            reason = f"`{call.name}` goes through in {self._all}, but fails here: {quoted(failed.call.result)}"
            return reason, [failed.quote_result()]
        theirs = f"{self._nearest.capitalize()} calls {_spelled(call.name, self._values(row, call))}"
        if call.kind in self._own.by_kind:
            return f"A call is missing. {theirs}, and this run's calls to that tool do not include it.", []
        also = ", and every other calls that tool too" if self._rows[1:] else ""
        return f"No call to `{call.name}` goes through. {theirs}{also}.", []

    def _of_answer(self) -> Iterator[tuple[Check, Finding]]:
        """A name or a number must agree, where a sentence may be worded in many ways."""
        own, answers = self._own.answer, [success.answer for success in self._successes if success.answer]
        is_question = not any(call.writes for success in self._successes for call in success.distinct_calls)
        is_question &= not any(map(_ONLY_DONE.fullmatch, answers))
        if is_question and any(len(answer_tokens(answer)) <= _MOST_ANSWER_WORDS for answer in answers):
            alike, theirs = max((agreement(own, answer), answer) for answer in answers)
            if alike < _AGREES:
                last = self._steps[-1].index
                ours = f"It answers {quoted(own)}" if own else "It ends with no answer"
                reason = f"{ours}, where a success of this task answers {quoted(theirs)}."
                yield OTHER_ANSWER, Finding(last, reason, [Quote(last, "text", own)] if own else [], size=1 - alike)

    def _action(self, call: CallSummary) -> Action:
        step = self._steps[call.step - self._steps[0].index]
        return next(action for action in step.actions if action.place == call.place)

    def _values(self, row: int, call: CallSummary) -> Values:
        return flatten(self._library.run(row).steps[call.step].calls[call.place].arguments)


def place_of_missing(
    missing: CallSummary, ours: RunSummary, theirs: RunSummary, steps: Sequence[Step | StepView]
) -> tuple[int, CallSummary | None]:
    """The step to blame for a missing call: that of a failed try at it, which is also returned, or its turn's last."""
    turn = missing.turn if missing.turn < shared_turns(ours, theirs) else None
    tries = [call for call in ours.calls if call.kind == missing.kind and turn in (None, call.turn)]
    if tries and tries[-1].failed:
        return tries[-1].step, tries[-1]
    ends = [index for index, step in enumerate(steps[:-1]) if step.reply]
    return ends[turn] if turn is not None and turn < len(ends) else len(steps) - 1, None


def _lacks(pairs: list[Pair]) -> dict[int, CallSummary]:
    """By kind, the first call of the success that the run has nothing in place of."""
    stand_ins: list[int] = []
    lacks: dict[int, CallSummary] = {}
    for status, ours, theirs, _ in pairs:
        if ours and ours.writes and not theirs:
            stand_ins.append(ours.kind)
        elif theirs and (status == "missing" or (status == "changed" and not theirs.writes)):
            if theirs.kind in stand_ins:
                stand_ins.remove(theirs.kind)
            else:
                lacks.setdefault(theirs.kind, theirs)
    return lacks


def _at(path: str, values: Values) -> str:
    return ", ".join(text for own, text in values if own == path)


def _listed(values: Values) -> str:
    """The arguments that have several values."""
    lists: dict[str, list[str]] = {}
    for path, text in values:
        lists.setdefault(path, []).append(text)
    return quoted(" ".join(f"{path}=[{', '.join(own)}]" for path, own in lists.items() if len(own) > 1))


def _spelled(tool: str, values: Values, of_all: int = 0) -> str:
    shown = [f"{path}={one_line(text, _LONGEST_SHOWN)}" for path, text in values[:_MOST_SHOWN]]
    return f"`{tool}({', '.join(shown + ['…'] * (max(of_all, len(values)) > len(shown)))})`"
