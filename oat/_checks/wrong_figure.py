"""A figure told to the person that the results do not bear out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History
from oat._checks.speech import sentence_with
from oat._data.diagnosis import Quote
from oat._features.steps import StepView
from oat._features.values import size_of, spellings_of

# Not a part of an id, a date, a time or a share, nor the number of a list's item.
# With a choice of characters first, `re` skips quickly to where a match could start.
_FIGURE = re.compile(
    r"[\d$€£-](?<![\w./#+-].)(?<!\d[:,\u2010\u2011].)(?:(?<=-)[$€£])?\d*(?<=\d)(?:,\d{3})*(?:\.\d+)?"
    r"(?![\w:/%-]|[.,\u2010\u2011]\d)"
)
_DATE = re.compile(r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d\d?(?:\w\w)?(?:,? \d{4})?", re.I)
_TERM = r"[$€£]?\d[\d,]{0,15}(?:\.\d{1,6})?"
_SUM = re.compile(rf"(?:{_TERM} ?\+ ?){{1,8}}{_TERM} ?= ?\**{_TERM}(?<!,)")
_SMALLEST, _SMALL = 10, 100
_MOST_FIGURES, _MOST_TERMS, _RECENT_STEPS, _LONGEST_READ = 40, 16, 8, 6_000
_FEW_RETURNED = 6
_NEAR = 4
"""A figure is set against one of the result that is within this factor of it."""
_UNCONTRADICTED, _AFTER_A_READ = 0.5, 0.6


def _find(step: StepView, history: History) -> Iterator[Finding]:
    last = history.last_action
    if last is None or last.step < history.turn_start:
        return
    stated = _figures(step.text)
    if not (large := {text: size for text, size in stated.items() if abs(size) >= _SMALLEST}):
        return
    given, is_all = history.given()
    unseen = {text: size for text, size in large.items() if is_all and not _is_given(size, given)}
    undated = _figures(_DATE.sub(" ", step.text)) if unseen else {}
    if not (unseen := {text: size for text, size in unseen.items() if text in undated}):
        return
    recent = history.steps[-_RECENT_STEPS:]
    said = [size for earlier in recent for size in _figures(earlier.text).values()]
    terms = [*(size for text, size in stated.items() if text not in unseen), *reversed(said)][:_MOST_TERMS]
    untold = {text: size for text, size in _figures(last.call.result or "").items() if size not in stated.values()}
    terms += untold.values() if len(untold) <= _FEW_RETURNED else ()
    for text, size in unseen.items():
        if _is_worked_out(size, terms) or _is_summed(text, step.text):
            continue
        near = [own for own, other in untold.items() if 1 / _NEAR <= abs(other / size) <= _NEAR]
        if abs(size) < _SMALL and not near:
            continue  # Most often a count, or a rule that the agent knows.
        known = said + _in_calls(recent)
        is_in_cents = round(size * 100) in known
        if is_in_cents or _is_rounded(text, size, known):
            continue
        line = sentence_with(re.compile(rf"(?<![\w.]){re.escape(text)}(?!\d)"), step.text)
        reason = f"It tells the person {quoted(line)}, but no instruction, request or result contains {text}."
        quotes = [Quote(step.index, "text", text)]
        if len(near) == 1 and last.writes:
            reason += f" `{last.tool}` returned {near[0]}."
        if near:
            closest = min(near, key=lambda own: abs(untold[own] - size))
            quotes.append(Quote(last.step, "result", closest, last.place))
        variant = ("after a write" if last.writes else "after a read") + (", small" if abs(size) < _SMALL else "")
        sureness = (1.0 if near else _UNCONTRADICTED) * (1.0 if last.writes else _AFTER_A_READ)
        yield Finding(step.index, reason, quotes, last.tool, variant=variant, size=sureness)
        return


def _in_calls(steps: list[StepView]) -> list[float]:
    texts = (f"{action.call.arguments} {action.call.result}" for step in steps for action in step.actions)
    return [size for text in texts for size in _figures(text, most=None).values()]


@lru_cache(maxsize=64)
def _figures(text: str, most: int | None = _MOST_FIGURES) -> dict[str, float]:
    found = _FIGURE.findall(text, 0, _LONGEST_READ)[:most]
    return {own: size for own in found if (size := size_of(own)) is not None}


def _is_given(size: float, given: str) -> bool:
    """A refund of 4 may stand in a result as -4, but a figure that is told with its sign must have it there."""
    for wanted in spellings_of(size):
        at = given.rfind(wanted)  # Most figures come from the latest results.
        while at >= 0:
            rest = given[at + len(wanted) : at + len(wanted) + 1]
            if not given[at - 1].isdigit() and (not rest.isdigit() or "." in wanted):
                return True
            at = given.rfind(wanted, 0, at + len(wanted) - 1)
    return False


def _is_summed(figure: str, message: str) -> bool:
    """The message spells out a right sum, or has the figure among its terms."""
    sums = (
        [size_of(own.strip(" *")) for own in re.split("[+=]", found)]
        for found in _SUM.findall(message, 0, _LONGEST_READ)
    )
    return any(size_of(figure) in own and abs(sum(filter(None, own[:-1])) - (own[-1] or 0)) < 0.011 for own in sums)


def _is_rounded(text: str, size: float, known: list[float]) -> bool:
    decimals = text.partition(".")[2]
    unit = 10.0 ** -len(decimals) if decimals else 10.0 if text.endswith("0") else 1.0
    return any(abs(abs(other) - abs(size)) < unit * 0.999 for other in known if size > 0 or other < 0)


def _is_worked_out(size: float, terms: list[float]) -> bool:
    """From the figures that the agent has put before the person, or the few of the last result."""
    results = [own for a, b in combinations(terms, 2) for own in (a + b, abs(a - b), a * b)]
    results += [sum(three) for three in combinations(terms[:8], 3)] + [2 * term for term in terms]
    return any(abs(result - abs(size)) < 0.011 for result in results)


CHECK = Check("wrong_figure", "Tells the person a figure that no result gave", "messages", before_call=_find, sure=True)
