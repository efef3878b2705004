"""The static encoder: cutting texts into the longest entries of a WordPiece vocabulary, and summing their vectors."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from oat_kernels._compile import Flags, Floats, Ints, helper, kernel, unsigned
from oat_kernels._hashing import SEED, look_up, mix, slot_of, table_size
from oat_kernels._pooling import sum_of_squares
from oat_kernels._words import BLANK, CLASSES, LETTER, LOWER, MARK, earlier_copy

_CONTINUES, _LINE_BREAK = b"#\n"
_LONGEST_WORD = 100
_FLAGS = 1 << 18


@kernel
def index_pieces(vocabulary: bytes, entries: int) -> tuple[Ints, Flags]:
    """A hash table of (hash, number) over the vocabulary's entries, and a flag for the hash of each one's beginnings.

    Each entry ends in a line break. Those that continue a word start with ##.
    """
    index, begins = np.zeros((table_size(entries), 2), np.int64), np.zeros(_FLAGS, np.bool_)
    for slot in range(len(index)):
        index[slot, 1] = -1
    piece, state = 0, SEED
    for byte in vocabulary:
        if byte == _LINE_BREAK:
            slot = slot_of(index, state)
            index[slot, 0], index[slot, 1] = state, piece
            piece, state = piece + 1, SEED
        else:
            state = mix(state, byte)
            begins[state & (_FLAGS - 1)] = True
    return index, begins


@kernel
def pool_pieces(
    data: bytes, bounds: Ints, index: Ints, begins: Flags, table: NDArray[np.int8], scales: Floats
) -> Floats:
    """For each text, the sum of its pieces' scaled rows of `table`, at length 1. A text with no piece gives zeros."""
    pooled = np.zeros((len(bounds) - 1, table.shape[1]), np.float32)
    pieces, prefixes = np.empty(len(data), np.int64), np.empty(_LONGEST_WORD, np.int64)
    seen = np.zeros(4 * len(bounds), np.int64)
    for text in range(len(pooled)):
        copy = earlier_copy(data, bounds, text, seen)
        if copy >= 0:
            for column in range(table.shape[1]):
                pooled[text, column] = pooled[copy, column]
        else:
            count = _cut(data, bounds[text], bounds[text + 1], index, begins, prefixes, pieces)
            _pool(pooled[text], table, scales, pieces[:count])
    return pooled


@helper
def _cut(data: bytes, at: int, end: int, index: Ints, begins: Flags, prefixes: Ints, pieces: Ints) -> int:
    """Write the pieces of `data[at:end]`, and give their number. A word that cannot be spelled gives none."""
    count = 0
    while at < end:
        start, kind, state = at, CLASSES[data[unsigned(at)]], mix(SEED, LOWER[data[unsigned(at)]])
        at += 1
        if kind == BLANK:
            continue
        while kind > MARK and at < end and CLASSES[data[unsigned(at)]] >= LETTER:
            state = mix(state, LOWER[data[unsigned(at)]])
            at += 1
        if at - start > _LONGEST_WORD:
            continue
        piece = look_up(index, state)
        if piece >= 0:  # Most words are one piece.
            pieces[unsigned(count)] = piece
            count += 1
            continue
        before, state = count, SEED
        while start < at:
            # Read on only while some entry begins so, and then go back to the longest that is whole.
            length, piece = 0, -1
            while start + length < at:
                state = mix(state, LOWER[data[unsigned(start + length)]])
                if not begins[unsigned(state & (_FLAGS - 1))]:
                    break
                prefixes[unsigned(length)] = state
                length += 1
            while length:
                piece = look_up(index, prefixes[unsigned(length - 1)])
                if piece >= 0:
                    break
                length -= 1
            if piece < 0:
                count = before
                break
            pieces[unsigned(count)] = piece
            count, start, state = count + 1, start + length, mix(mix(SEED, _CONTINUES), _CONTINUES)
    return count


@helper
def _pool(out: Floats, table: NDArray[np.int8], scales: Floats, rows: Ints) -> None:
    """Add the scaled rows to `out`, four at a time, and bring it to length 1."""
    fours = len(rows) // 4 * 4
    for at in range(0, fours, 4):
        a, b, c, d = unsigned(rows[at]), unsigned(rows[at + 1]), unsigned(rows[at + 2]), unsigned(rows[at + 3])
        of_a, of_b, of_c, of_d = scales[a], scales[b], scales[c], scales[d]
        for column in range(len(out)):
            total = out[column] + of_a * table[a, column] + of_b * table[b, column]
            out[column] = total + of_c * table[c, column] + of_d * table[d, column]
    for at in range(fours, len(rows)):
        row, scale = unsigned(rows[at]), scales[rows[at]]
        for column in range(len(out)):
            out[column] += scale * table[row, column]
    squares = sum_of_squares(out)
    if squares > 0:
        shrink = np.float32(squares**-0.5)
        for column in range(len(out)):
            out[column] *= shrink
