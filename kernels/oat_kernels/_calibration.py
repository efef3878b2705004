"""Raw scores against those of held-out successes."""

from __future__ import annotations

import math

from oat_kernels._compile import Doubles, in_place

BODY = (0.05, 0.2, 0.4, 0.6, 0.8)
"""The quantiles of the held-out scores between which the scale is linear."""


@in_place
def calibrate(out: Doubles, raw: Doubles, held_out: Doubles, knots: Doubles, tail: float) -> None:
    """Fill `out` (2, len(raw)) with scores and p-values. `held_out` is sorted, and `knots` are its `BODY`.

    A score is about -log p: smoothed, strictly rising, and with an exponential `tail`. Ties count against a flag.
    """
    for number in range(len(raw)):
        value, knot = raw[number], 0
        while knot < len(knots) and knots[knot] <= value:
            knot += 1
        level = -math.log1p(-BODY[max(knot - 1, 0)])
        if knot == 0:
            out[0, number] = level / (1 + knots[0] - value)
        elif knot == len(knots):
            out[0, number] = level + (value - knots[-1]) / tail
        else:
            share = (value - knots[knot - 1]) / (knots[knot] - knots[knot - 1])
            out[0, number] = level + share * (-math.log1p(-BODY[knot]) - level)
        lower, higher = 0, len(held_out)
        while lower < higher:
            middle = (lower + higher) // 2
            lower, higher = (middle + 1, higher) if held_out[middle] < value - 1e-9 else (lower, middle)
        out[1, number] = (len(held_out) - lower + 1) / (len(held_out) + 1)
