"""WordPiece: cutting bytes into the longest entries of a vocabulary."""

from __future__ import annotations

import numpy as np

from oat_kernels._compile import Bytes, Ints, kernel, unsigned
from oat_kernels._hashing import SEED, mix, slot_of, table_size
from oat_kernels._words import BLANK, LETTER, MARK

_CONTINUES = ord("#")
_LONGEST_WORD = 100


@kernel
def index_pieces(data: Bytes, bounds: Ints) -> Ints:
    """A hash table of (hash, number) over the vocabulary's entries. Those that continue a word start with ##."""
    index = np.full((table_size(len(bounds)), 2), -1, np.int64)
    for piece in range(len(bounds) - 1):
        state = SEED
        for at in range(bounds[piece], bounds[piece + 1]):
            state = mix(state, data[at])
        slot = slot_of(index, state)
        index[slot, 0], index[slot, 1] = state, piece
    return index


@kernel
def cut_pieces(data: Bytes, bounds: Ints, classes: Bytes, folded: Bytes, index: Ints) -> tuple[Ints, Ints]:
    """Give the pieces of each segment, and their bounds. A word that cannot be spelled gives none."""
    pieces = np.empty(len(data), np.int64)
    piece_bounds = np.zeros(len(bounds), np.int64)
    prefixes = np.empty(_LONGEST_WORD, np.int64)
    count = 0
    for segment in range(len(bounds) - 1):
        at, end = bounds[segment], bounds[segment + 1]
        while at < end:
            start, kind = at, classes[data[unsigned(at)]]
            at += 1
            while kind > MARK and at < end and classes[data[unsigned(at)]] >= LETTER:
                at += 1
            if kind == BLANK or at - start > _LONGEST_WORD:
                continue
            before, seed = count, SEED
            while start < at:
                length, state = at - start, seed
                for place in range(length):
                    state = mix(state, folded[data[unsigned(start + place)]])
                    prefixes[unsigned(place)] = state
                piece = -1
                while length:
                    piece = index[slot_of(index, prefixes[unsigned(length - 1)]), 1]
                    if piece >= 0:
                        break
                    length -= 1
                if piece < 0:
                    count = before
                    break
                pieces[unsigned(count)] = piece
                count += 1
                start += length
                seed = mix(mix(SEED, _CONTINUES), _CONTINUES)
        piece_bounds[segment + 1] = count
    return pieces[:count], piece_bounds
