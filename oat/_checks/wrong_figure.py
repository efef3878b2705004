"""A figure told to the person that the results do not bear out."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import combinations

from oat._checks.check import Check, Finding, Wording, quoted
from oat._checks.history import History
from oat._checks.speech import sentence_with
from oat._data.diagnosis import Quote
from oat._features.steps import Action, StepView
from oat._features.values import size_of, spellings_of

# Not a part of an id, a date, a time or a share, nor the number of a list's item.
# With a choice of characters first, `re` skips quickly to where a match could start.
_FIGURE = re.compile(
    r"[0-9$€£-](?<![\w./#+-].)(?<!\d[:,\u2010\u2011].)(?:(?<=-)[$€£])?\d*(?<=\d)(?:,\d{3})*(?:\.\d+)?"
    r"(?![\w:/%-]|[.,\u2010\u2011]\d)"
)
_DATE = re.compile(r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d\d?(?:\w\w)?(?:,? \d{4})?", re.I)
_TERM = r"[$€£]?\d[\d,]{0,15}(?:\.\d{1,6})?"
_SUM = re.compile(rf"(?:{_TERM} ?\+ ?){{1,8}}{_TERM} ?= ?\**{_TERM}(?<!,)")
_SMALLEST, _SMALL = 10, 100
_MOST_FIGURES, _MOST_TERMS, _RECENT_STEPS, _LONGEST_READ = 40, 16, 8, 6_000
_FEW_RETURNED, _A_CENT = 6, 0.011
_NEAR = 4
"""A figure is set against one of the result that is within this factor of it."""
_UNCONTRADICTED, _AFTER_A_READ = 0.5, 0.6


def _find(step: StepView, history: History) -> Iterator[Finding]:
    last = history.last_action
    if last is None or last.step < history.turn_start or not (unseen := _not_given(step.text, history)):
        return
    stated, recent = _figures(step.text), history.steps[-_RECENT_STEPS:]
    said = [size for earlier in recent for size in _figures(earlier.text).values()]
    terms = [*(size for text, size in stated.items() if text not in unseen), *reversed(said)][:_MOST_TERMS]
    unreported = {text: size for text, size in _figures(last.call.result or "").items() if size not in stated.values()}
    worked_out = _worked_out([*terms, *unreported.values()] if len(unreported) <= _FEW_RETURNED else terms)
    for text, size in unseen.items():
        if bisect(worked_out, abs(size) - _A_CENT) != bisect(worked_out, abs(size) + _A_CENT):
            continue
        near = [own for own, other in unreported.items() if 1 / _NEAR <= abs(other / size) <= _NEAR]
        # A small figure is most often a count, or a rule that the agent knows.
        if (abs(size) < _SMALL and not near) or _is_summed(text, step.text):
            continue
        known = said + _in_calls(recent)
        is_in_cents = round(size * 100) in known
        if not (is_in_cents or _is_rounded(text, size, known)):
            variant = ("after a write" if last.writes else "after a read") + (", small" if abs(size) < _SMALL else "")
            confidence = (1.0 if near else _UNCONTRADICTED) * (1.0 if last.writes else _AFTER_A_READ)
            near.sort(key=lambda own: abs(unreported[own] - size))
            yield Finding(step.index, partial(_reason, step, text, last, near), [], last.tool, "", variant, confidence)
            return


def _reason(step: StepView, figure: str, last: Action, near: list[str]) -> Wording:
    line = sentence_with(re.compile(rf"(?<![\w.]){re.escape(figure)}(?!\d)"), step.text)
    reason = f"It tells the person {quoted(line)}, but no instruction, request or result contains {figure}."
    if len(near) == 1 and last.writes:
        reason += f" `{last.tool}` returned {near[0]}."
    return reason, [
        Quote(step.index, "text", figure),
        *(Quote(last.step, "result", own, last.place) for own in near[:1]),
    ]


def _not_given(message: str, history: History) -> dict[str, float]:
    """The message's figures that no instruction, request or result has, but for tiny ones and days of a month."""
    if not (large := [(text, size) for text, size in _figures(message).items() if abs(size) >= _SMALLEST]):
        return {}
    given, is_all = history.given()
    unseen = [(text, size) for text, size in large if is_all and not _is_given(size, given)]
    undated = _figures(_DATE.sub(" ", message)) if unseen else {}
    return {text: size for text, size in unseen if text in undated}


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
    return any(size_of(figure) in own and abs(sum(filter(None, own[:-1])) - (own[-1] or 0)) < _A_CENT for own in sums)


def _is_rounded(text: str, size: float, known: list[float]) -> bool:
    decimals = text.partition(".")[2]
    unit = 10.0 ** -len(decimals) if decimals else 10.0 if text.endswith("0") else 1.0
    return any(abs(abs(other) - abs(size)) < unit * 0.999 for other in known if size > 0 or other < 0)


def _worked_out(terms: list[float]) -> list[float]:
    """In order, what can be worked out from the figures that the agent has told, or the few of the last result."""
    results = [own for a, b in combinations(terms, 2) for own in (a + b, abs(a - b), a * b)]
    return sorted([*results, *map(sum, combinations(terms[:8], 3)), *(2 * term for term in terms)])


CHECK = Check("wrong_figure", "Tells the person a figure that no result gave", "messages", before_call=_find, sure=True)
