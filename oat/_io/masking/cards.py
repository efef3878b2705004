"""Payment cards. One long number in ten has a card's check digit, so the words before it count too."""

from __future__ import annotations

import re
from collections.abc import Iterator

from oat._io.masking.spans import Span

_NUMBER = rb"[2-6][0-9]{3}(?:[0-9]{10,15}|[ -][0-9]{4}[ -][0-9]{4}[ -][0-9]{4}|[ -][0-9]{6}[ -][0-9]{4,5})"
CARD_CLUE = (
    rb"(?:[^0-9.]|[^0-9]\.|\\u....)%b(?:[^0-9]|$)|(?i:cv[cv]|card.?(?:verification|security))"
    % _NUMBER.replace(b"[ -]", rb"(?:[ -]|\xc2\xa0)")
)

# These read lower-cased text.
_WHOLE_NUMBER = re.compile(_NUMBER + rb"(?!\w|-\w|\.[0-9])")
_PART_OF_A_WORD = re.compile(rb"(?:(?<!\\)[\w/+]|\w-|[0-9]\.)\Z")
_GROUP_OF_A_DUMP = re.compile(rb" [0-9a-f]{4}\b")
# The first digits and the lengths of Visa, Mastercard, American Express, Diners, JCB, Discover and UnionPay.
_ISSUED = re.compile(
    rb"4.{15}|(?:5[1-5]|2[2-7]).{14}|3[47].{13}|3[0689].{12}|35.{14}|6(?:011|4[4-9].|5..).{12}|62.{14,17}"
)
_LINK = rb"(?:[ _-]?(?:number|num|no))?[\W_]{0,8}(?:is\W{1,3})?\Z"
_CALLED_A_CARD = re.compile(rb"(?<!gift.)(?<!gift)(?<!sim.)(?<!loyalty.)(?<!dis)(?:card|(?<![a-z])cc)" + _LINK)
_CALLED_OTHERWISE = re.compile(
    rb"""(?: (?<![a-z]) (?: id | order | tracking | parcel | shipment | invoice | account | ref(?:erence)? | serial
        | imei | ticket | booking | reservation | confirmation | transaction | item | product | sku | barcode | amount
        | total | balance | price | count | size | seed | hash | time(?:stamp)? ) | (?<![a-z]a)(?<!val)id ) s?"""
    + _LINK,
    re.VERBOSE,
)
_SECURITY_CODE = re.compile(
    rb"(?:cv[cv]2?|card.?(?:verification|security).?(?:code|number|value))(?: is)?\W{1,8}([0-9]{3,4})(?!\w|\.[0-9])"
)
_LABEL_LENGTH = 40
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
"""The sum of the digits of twice each digit."""


def card_numbers(lower: bytes, name: str) -> Iterator[Span]:
    """`name` is that of the field which holds the text, if any."""
    label = name.encode("ascii", "replace").lower() + b": "
    named = label + lower
    spans = [match.span(1) for match in _SECURITY_CODE.finditer(named)]
    spans += [match.span() for match in _WHOLE_NUMBER.finditer(named) if _is_card(match)]
    return ((start - len(label), end - len(label)) for start, end in spans if start >= len(label))


def _is_card(match: re.Match[bytes]) -> bool:
    text, (start, end) = match.string, match.span()
    before, digits = text[max(0, start - _LABEL_LENGTH) : start], match[0].translate(None, b" -")
    if _PART_OF_A_WORD.search(before[-2:]):
        return False
    if (b"card" in before or b"cc" in before) and _CALLED_A_CARD.search(before):
        return True  # A mistyped number gives most of the card away.
    if not (_ISSUED.fullmatch(digits) and _passes_luhn(digits)):
        return False
    is_in_a_dump = _GROUP_OF_A_DUMP.match(text, end) or _GROUP_OF_A_DUMP.match(before[-6:])
    return b"card" in before or not (_CALLED_OTHERWISE.search(before) or (is_in_a_dump and b" " in match[0]))


def _passes_luhn(digits: bytes) -> bool:
    return sum(digit - ord("0") for digit in digits[::-2] + digits[-2::-2].translate(_DOUBLED)) % 10 == 0
