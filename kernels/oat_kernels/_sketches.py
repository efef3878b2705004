"""A run as six bags of words and word pairs, each a short TF-IDF vector by signed hashing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oat_kernels._compile import Bytes, Floats, Ints, helper, in_place, kernel, unsigned
from oat_kernels._describing import is_last
from oat_kernels._hashing import GOLDEN
from oat_kernels._trace import HashedWords, Records, Text, Trace

_REQUESTS, _MESSAGES, _VALUES, _RESULTS, _CLOSING, _TOOLS, BAGS = range(7)
_CLOSING_MESSAGES = 3


class Buckets(NamedTuple):
    """Words fall into buckets, whose number is a power of two."""

    frequencies: Bytes
    rarity: Floats
    """For each of the 256 frequencies."""
    seen: Ints
    """Scratch: a bit for each bucket."""
    reached: Ints
    """Unless it is empty, this counts the bags that reach each bucket."""


@in_place
def sketch(vectors: Floats, trace: Trace, buckets: Buckets) -> None:
    """Fill `vectors` (runs, BAGS, a power of two), which are zero, with vectors of length 1 or 0."""
    for number in range(len(trace.steps)):
        last = trace.steps[number]
        for bag in range(BAGS if is_last(trace.steps, number) else 0):
            vector = vectors[last.run, bag]
            for place in range(len(buckets.seen)):
                buckets.seen[place] = 0
            _fill(vector, bag, trace, trace.steps[number - last.position : number + 1], buckets)
            squares = 0.0
            for part in vector:
                squares += part * part
            for column in range(len(vector) if squares > 0 else 0):
                vector[column] *= np.float32(squares**-0.5)


@helper
def _fill(vector: Floats, bag: int, trace: Trace, steps: Records, buckets: Buckets) -> None:
    words, before = trace.words, 0
    if bag == _REQUESTS:
        _add_text(vector, bag, words, steps[0].text + Text.TASK, buckets)
    for step in steps[_closing_start(steps, words) if bag == _CLOSING else 0 :]:
        if bag == _REQUESTS:
            _add_text(vector, bag, words, step.text + Text.REPLY, buckets)
        elif bag == _TOOLS and not step.is_aside:
            before = _add_word(vector, step.kind + bag, before, buckets)
        elif bag in (_MESSAGES, _CLOSING) and not step.is_look_again:
            _add_text(vector, bag, words, step.text, buckets)
        elif bag in (_VALUES, _RESULTS) and not step.is_look_again:
            for call in trace.calls[step.first_call : step.end_call]:
                first = call.text if bag == _RESULTS else call.text - (call.end_value - call.first_value)
                for text in range(first, call.text + (bag == _RESULTS)):
                    _add_text(vector, bag, words, text, buckets)


@helper
def _closing_start(steps: Records, words: HashedWords) -> int:
    start, messages = len(steps), 0
    while start and messages < _CLOSING_MESSAGES:
        start -= 1
        messages += (
            words.bounds[steps[start].text + 1] > words.bounds[steps[start].text] and not steps[start].is_look_again
        )
    return start


@helper
def _add_text(vector: Floats, bag: int, words: HashedWords, text: int, buckets: Buckets) -> None:
    before = 0
    for word in words.hashes[words.bounds[text] : words.bounds[text + 1]]:
        before = _add_word(vector, word + bag, before, buckets)


@helper
def _add_word(vector: Floats, word: int, before: int, buckets: Buckets) -> int:
    """Add the word and its pair with the one `before`, unless their buckets have been reached. Give the word's key."""
    single = word * GOLDEN
    for key in (single, ((before ^ (before >> 29)) + single) * GOLDEN):
        bucket = (key >> 40) & (len(buckets.frequencies) - 1)
        place = unsigned(bucket >> 6)
        # Whether a bucket is new is too irregular to branch on.
        is_new = ~(buckets.seen[place] >> (bucket & 63)) & 1
        buckets.seen[place] |= 1 << (bucket & 63)
        sign = np.float32(is_new * (((key >> 22) & 2) - 1))
        vector[unsigned((key >> 24) & (len(vector) - 1))] += (
            sign * buckets.rarity[buckets.frequencies[unsigned(bucket)]]
        )
        if len(buckets.reached):
            buckets.reached[bucket] += is_new
    return single


@kernel
def sparse_transform(vectors: Floats, matrix: NDArray[np.int8]) -> Floats:
    """`vectors @ matrix`, for vectors that are mostly zero."""
    out = np.zeros((len(vectors), matrix.shape[1]), np.float32)
    for row in range(len(vectors)):
        for place in range(vectors.shape[1]):
            weight = vectors[row, place]
            for column in range(matrix.shape[1] if weight else 0):
                out[row, column] += weight * np.float32(matrix[place, column])
    return out
