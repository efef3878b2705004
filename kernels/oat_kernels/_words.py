"""Splitting bytes into hashed words."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from oat_kernels._compile import Bytes, Flags, Ints, inlined, kernel, unsigned
from oat_kernels._hashing import SEED, mix

BLANK, MARK, LETTER, DIGIT = range(4)
_POINT, _COMMA, _ZERO, _BACKSLASH = b".,0\\"
_N, _R, _T = b"nrt"


@inlined
def _digits_end(data: Bytes, classes: Bytes, at: int, end: int) -> int:
    while at < end and classes[data[at]] == DIGIT:
        at += 1
    return at


@kernel
def hash_words(
    data: Bytes, bounds: Ints, classes: Bytes, folded: Bytes
) -> tuple[Ints, Flags, NDArray[np.uint32], Ints]:
    """Give each word's hash, whether it is a value, its (start, end) in `data`, and the bounds of the words.

    `classes` and `folded` give each byte's class and the byte it is hashed as. A word is a stretch of letters
    and digits, and a value is a word of two bytes or more with a digit in it. A number hashes the same with
    or without thousands separators and trailing zeros.
    """
    room = len(data) // 2 + len(bounds)
    hashes = np.empty(room, np.int64)
    values = np.empty(room, np.bool_)
    spans = np.empty((room, 2), np.uint32)
    word_bounds = np.zeros(len(bounds), np.int64)
    count = 0
    for segment in range(len(bounds) - 1):
        at, end = bounds[segment], bounds[segment + 1]
        while at < end:
            if classes[data[unsigned(at)]] < LETTER:
                # In JSON text, the letter of an escaped line break belongs to no word.
                if data[unsigned(at)] == _BACKSLASH and at + 1 < end:
                    at += data[at + 1] in (_N, _R, _T)
                at += 1
                continue
            start, state, digits = at, SEED, 0
            while at < end and classes[data[unsigned(at)]] >= LETTER:
                byte = data[unsigned(at)]
                state = mix(state, folded[byte])
                digits += classes[byte] == DIGIT
                at += 1
            if digits == at - start:
                while digits <= 3 and at < end and data[at] == _COMMA:
                    if _digits_end(data, classes, at + 1, end) != at + 4:
                        break
                    state = mix(mix(mix(state, data[at + 1]), data[at + 2]), data[at + 3])
                    at += 4
                if at + 1 < end and data[at] == _POINT and classes[data[at + 1]] == DIGIT:
                    point, at = at, _digits_end(data, classes, at + 1, end)
                    last = at
                    while data[last - 1] == _ZERO:
                        last -= 1
                    if last > point + 1:
                        for place in range(point, last):
                            state = mix(state, data[place])
                    while at < end and classes[data[at]] >= LETTER:
                        state = mix(state, folded[data[at]])
                        at += 1
            hashes[count] = state
            values[count] = digits > 0 and at - start > 1
            spans[count, 0], spans[count, 1] = start, at
            count += 1
        word_bounds[segment + 1] = count
    return hashes[:count], values[:count], spans[:count], word_bounds
