"""Success, failure or unknown, from a grade as people write it."""

from __future__ import annotations

import math
import re
import unicodedata
from typing import Any

from oat._data.readers.jsontext import unquoted, unwrapped
from oat._data.readers.values import Json, first, mapping, string, word
from oat._errors import OatError

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("true", "t", "yes", "y", "pass", "passed", "success", "successful", "succeeded"), True),
    **dict.fromkeys(("ok", "correct", "c", "resolved", "solved", "good", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "f", "no", "n", "fail", "failed", "failure", "unsuccessful", "incorrect", "i"), False),
    **dict.fromkeys(("wrong", "unresolved", "unsolved", "bad", "falsch", "faux", "falso"), False),
    **dict.fromkeys(("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown", "ungraded", "error"), None),
}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
# A mark between thousands, where it cannot be the decimal one: it is a space, comes twice, or another mark follows.
_GROUPED = re.compile(r"[+-]?\d{1,3}([ ,.'])\d{3}(?:(?:\1\d{3})+|(?:\1\d{3})*(?!\1)[.,]\d+|(?<= \d{3}))")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# A reward is a sum of floats.
_TOLERANCE = 1e-6
OUTCOME_FIELDS = ("success", "resolved", "is_correct", "passed", "reward")


class NoThresholdError(OatError):
    """A grade is a rating, such as 4 of 5. A 1 in another run may then be the lowest rating, and no success."""

    def __init__(self, field: str, score: float) -> None:
        super().__init__(
            f"`{field}` is {score:g}, which could mean either outcome. Give --threshold, the least that passes."
        )


def _typed(value: object) -> str:
    """A word or a number without full-width characters, no-break spaces or a full stop after it."""
    text = word(value)
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).removesuffix(".")


def number(value: object) -> float | None:
    """A number, also from text with a decimal comma or a per cent sign."""
    if isinstance(value, int | float):
        return float(min(max(value, -1e300), 1e300)) if value == value else None
    text = _typed(value).replace("\N{MINUS SIGN}", "-")
    digits = text.removesuffix("%").strip()
    if grouped := _GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    if not _NUMBER.fullmatch(digits):
        return None
    return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)


def verdict(value: object, threshold: float | None, field: str) -> bool | None:
    """Read a grade. Without a threshold a number must be 1, 0 or -1, as any other could mean either."""
    if value is None or isinstance(value, bool):
        return value
    score = number(value)
    if score is None:
        if isinstance(value, str) and _typed(value) in _WORDS:
            return _WORDS[_typed(value)]
        raise OatError(f"`{field}` is {string(value)[:40]!r}, which is no outcome. Use true or false, or a number.")
    if threshold is not None:
        if _EITHER.fullmatch(_typed(value)) and (score >= threshold) != (score * 1000 >= threshold):
            raise OatError(
                f"`{field}` is {value!r}, whose comma may be decimal or between thousands. Write it without."
            )
        # A threshold of 80 for "85%" counts in per cent, and one of 0.8 as a share.
        is_in_percent = threshold > 1 and _typed(value).endswith("%")
        return score >= (threshold / 100 if is_in_percent else threshold) - _TOLERANCE
    if math.isclose(score, 1, abs_tol=_TOLERANCE) or score in (0, -1):
        return score > 0
    raise NoThresholdError(field, score)


def is_rating(score: float) -> bool:
    """Whether a number lies outside the range of a reward, in which 1 is the best."""
    return abs(score) > 1 + _TOLERANCE


def is_full(reward: float) -> bool:
    return reward >= 1 - _TOLERANCE


def score_value(score: Json) -> Any:
    """What a score says. The number beside a category means nothing, unless the categories were given numbers."""
    category = first(score, "stringValue", "string_value")
    if category is not None and word(first(score, "dataType", "data_type")) not in ("boolean", "numeric"):
        is_numbered = first(score, "configId", "config_id") is not None and score.get("value") is not None
        return score["value"] if is_numbered and word(category) not in _WORDS else category
    value = first(score, "value", "score", "avg", "label")
    # LangSmith counts how often each category was given.
    counted = list(mapping(score.get("values")))
    return unquoted(counted[0]) if value is None and len(counted) == 1 else value


def lookup(record: Any, path: str) -> Any:
    """The value at a dotted path. Keys may hold dots themselves, and a list of named scores is searched by name."""
    record = unwrapped(record)
    if isinstance(record, list):
        named = {string(entry.get("name")): entry for entry in record if isinstance(entry, dict)}
        record = {**{str(index): entry for index, entry in enumerate(record)}, **named}
    fields = mapping(record)
    if path in fields:
        value = fields[path]
        return score_value(value) if isinstance(value, dict) else value
    for dot in re.finditer(r"\.", path):
        if (value := lookup(fields.get(path[: dot.start()]), path[dot.end() :])) is not None:
            return value
    return None
