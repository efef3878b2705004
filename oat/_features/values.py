"""When two values are equal. Arguments, quoted figures and final answers all go by this one definition."""

from __future__ import annotations

import re
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from oat._features.dates import iso_moment

_LONGEST = 48
_DECIMAL = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_NUMBER = re.compile(rf"([+\u2212-]?)([$€£]?)(?!0\d)({_DECIMAL}|\.\d+)(?:/([1-9]\d*))?", re.ASCII)
_LIKE_A_VERSION = re.compile(r"[1-9]\.[1-3]0")
_VERSION_NAME = re.compile(r"(?<!con)version|release|revision|tag\b", re.IGNORECASE)
_AMOUNT_NAME = re.compile(
    r"amount|price|cost|total|fee|balance|rate|pay|refund|budget|weight|size|length", re.IGNORECASE
)
_DATE_NAME = re.compile(r"date|day|expir", re.IGNORECASE)
_TOKEN = re.compile(
    rf"(?:(?<![\w)])[\u2212-])?[$€£]?(?:\d+(?:\.\d+){{2,}}|{_DECIMAL}(?:/\d+)?|(?<![\w.])\.\d+)(?![a-z]*\d)|[^\W_]+"
)


class Respelled(str):
    """A date, a time or a fraction in its one spelling, whose words say nothing of where it came from."""

    __slots__ = ()


def canonical(text: str, name: str = "") -> str:
    """The spelling that equal values share. `name` is that of the argument, which can tell a version from a price."""
    return _canonical(text, name) if len(text) <= _LONGEST else text


@lru_cache(maxsize=1 << 14)
def _canonical(text: str, name: str) -> str:
    bare = text.strip()
    if (number := number_of(bare)) is None:
        moment = iso_moment(bare)
        return text if moment is None else Respelled(moment)
    if "/" in bare:
        return bare if _DATE_NAME.search(name) else Respelled(_spelled(number))
    # Python 3.10 is not 3.1, but a price of 12.50 is 12.5. Few versions count past 9.39.
    is_version = _VERSION_NAME.search(name) or (_LIKE_A_VERSION.fullmatch(bare) and not _AMOUNT_NAME.search(name))
    return bare if is_version else _spelled(number)


def number_of(text: str) -> Fraction | None:
    """None for a text that is no number. Digits with a leading zero are a code."""
    return (ratio := _ratio_of(text)) and Fraction(*ratio)


@lru_cache(maxsize=1 << 12)
def size_of(text: str) -> float | None:
    """The same as a float, for figures that may be rounded."""
    return (ratio := _ratio_of(text)) and ratio[0] / ratio[1]


def _ratio_of(text: str) -> tuple[int, int] | None:
    if len(text) > _LONGEST or not (match := _NUMBER.fullmatch(text)):
        return None
    sign, _, digits, divisor = match.groups()
    whole, _, decimals = digits.replace(",", "").partition(".")
    return int(whole + decimals) * (1 if sign in ("", "+") else -1), 10 ** len(decimals) * int(divisor or 1)


@lru_cache(maxsize=1 << 12)
def spellings_of(size: float) -> frozenset[str]:
    """How a number may stand in a text: with and without thousands separators."""
    return frozenset(spelled.rstrip("0").rstrip(".") for spelled in (f"{size:.6f}", f"{size:,.6f}"))


def _spelled(number: Fraction) -> str:
    if number.denominator == 1:
        return str(number.numerator)
    if 10**_LONGEST % number.denominator:
        return str(number)
    return f"{Decimal(f'{int(number * 10**_LONGEST)}e-{_LONGEST}'):f}".rstrip("0")


def tokens_of(text: str) -> list[str]:
    """The words and numbers of a text, each in its one spelling."""
    if isinstance(whole := canonical(text.strip().rstrip(".")), Respelled):
        return [whole]
    return [canonical(token) for token in _TOKEN.findall(text.casefold())]
