"""Splitting texts into hashed words. The texts come end to end as UTF-8, with their bounds."""

from __future__ import annotations

import string

import numpy as np

from oat_kernels._compile import Flags, Ints, helper, kernel, unsigned
from oat_kernels._hashing import SEED, mix

BLANK, MARK, LETTER, DIGIT = range(4)
CLASSES = np.full(256, LETTER, np.uint8)
CLASSES[[*range(33), 127]] = BLANK
CLASSES[list(string.punctuation.encode())] = MARK
CLASSES[list(string.digits.encode())] = DIGIT
LOWER = np.array(list(bytes(range(256)).lower()), np.uint8)

_POINT, _COMMA, _ZERO, _BACKSLASH = b".,0\\"
_ESCAPED = tuple(b"nrt")
_SAMPLES = 16


@helper
def earlier_copy(data: bytes, bounds: Ints, text: int, seen: Ints) -> int:
    """The number of an earlier text with the same bytes, or -1. It may miss one.

    `seen` is a table that starts as zeros, and is kept from one text to the next.
    """
    start, length = bounds[text], bounds[text + 1] - bounds[text]
    key = length
    for place in range(0, length, length // _SAMPLES + 1):
        key = mix(key, data[start + place])
    slot = key % len(seen)
    other, seen[slot] = seen[slot] - 1, text + 1
    if other < 0 or bounds[other + 1] - bounds[other] != length:
        return -1
    differs, other_start = False, bounds[other]
    for place in range(length):
        differs |= data[unsigned(start + place)] != data[unsigned(other_start + place)]
    return -1 if differs else other


@kernel
def hash_words(data: bytes, bounds: Ints, spans: Ints) -> tuple[Ints, Flags, Ints]:
    """Give each word's hash, whether it is a value, and the bounds of each text's words.

    A word is a stretch of letters and digits, and a value is a word of two bytes or more with a digit in it. A number
    hashes the same with or without thousands separators and trailing zeros. `spans` has either no rows, or one for
    each word, to take its start and end in `data`.
    """
    room = len(data) // 2 + len(bounds)
    hashes, values = np.empty(room, np.int64), np.empty(room, np.bool_)
    word_bounds, seen = np.zeros(len(bounds), np.int64), np.zeros(4 * len(bounds), np.int64)
    count = 0
    for text in range(len(bounds) - 1):
        at, end = bounds[text], bounds[text + 1]
        copy = earlier_copy(data, bounds, text, seen)
        if copy >= 0 and not len(spans):
            first, at = word_bounds[copy], end
            for word in range(word_bounds[copy + 1] - first):
                hashes[unsigned(count + word)] = hashes[unsigned(first + word)]
                values[unsigned(count + word)] = values[unsigned(first + word)]
            count += word_bounds[copy + 1] - first
        while at < end:
            if CLASSES[data[unsigned(at)]] < LETTER:
                # In JSON text, the letter of an escaped line break belongs to no word.
                if data[unsigned(at)] == _BACKSLASH and at + 1 < end:
                    at += data[at + 1] in _ESCAPED
                at += 1
                continue
            start, state, digits = at, SEED, 0
            while at < end and CLASSES[data[unsigned(at)]] >= LETTER:
                state = mix(state, LOWER[data[unsigned(at)]])
                digits += CLASSES[data[unsigned(at)]] == DIGIT
                at += 1
            if digits == at - start:
                at, state = _rest_of_number(data, at, end, state, digits)
            hashes[unsigned(count)], values[unsigned(count)] = state, (digits > 0) & (at - start > 1)
            if count < len(spans):
                spans[count, 0], spans[count, 1] = start, at
            count += 1
        word_bounds[text + 1] = count
    return hashes[:count], values[:count], word_bounds


@helper
def _rest_of_number(data: bytes, at: int, end: int, state: int, digits: int) -> tuple[int, int]:
    """Read on from a number's first digits, over its thousands, its decimals and a unit. Give its end and its hash."""
    while digits <= 3 and at < end and data[at] == _COMMA and _digits_end(data, at + 1, end) == at + 4:
        state = mix(mix(mix(state, data[at + 1]), data[at + 2]), data[at + 3])
        at += 4
    if at + 1 < end and data[at] == _POINT and CLASSES[data[at + 1]] == DIGIT:
        point, at = at, _digits_end(data, at + 1, end)
        last = at
        while data[last - 1] == _ZERO:
            last -= 1
        if last > point + 1:
            for place in range(point, last):
                state = mix(state, data[place])
        while at < end and CLASSES[data[at]] >= LETTER:
            state = mix(state, LOWER[data[at]])
            at += 1
    return at, state


@helper
def _digits_end(data: bytes, at: int, end: int) -> int:
    while at < end and CLASSES[data[at]] == DIGIT:
        at += 1
    return at
