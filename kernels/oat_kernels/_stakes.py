"""How much hangs on a step. Errors sit where something is changed, concluded or claimed.

Step scores are log-odds, so adding these terms multiplies the others by the stakes.
"""

from __future__ import annotations

import math

from oat_kernels._compile import Doubles, helper
from oat_kernels._forecaster import Term
from oat_kernels._trace import LIKELY, Record, Records


@helper
def weigh_stakes(step: Record, calls: Records, terms: Doubles) -> None:
    terms[Term.FIRST_STEP], terms[Term.CRASHED] = step.position == 0, step.crashed
    if step.first_call == step.end_call:
        terms[Term.SPEAKS], terms[Term.NEW_CLAIMS] = 1, math.log1p(step.new_words)
        return
    terms[Term.WRITES], terms[Term.REFUSED] = step.writes, step.writes - step.wrote
    terms[Term.LATER_WRITE] = step.writes * math.log1p(step.earlier_writes)
    for call in calls[step.first_call : step.end_call]:
        size = call.changes * (1 - call.closes) * math.log1p(call.end_value - call.first_value)
        terms[Term.WRITE_SIZE], terms[Term.CLOSES] = (
            max(terms[Term.WRITE_SIZE], size),
            max(terms[Term.CLOSES], call.closes),
        )


@helper
def weigh_conclusion(steps: Records, terms: Doubles) -> None:
    """A final answer or closing call matters where it is all that the run did. After much talk it only repeats."""
    writes = messages = 0
    for step in steps:
        writes, messages = writes + (step.wrote > LIKELY), messages + (step.first_call == step.end_call)
    answers = terms[Term.SPEAKS] * (not steps[-1].has_reply)
    terms[Term.CONCLUDES] = answers / max(writes + messages, 1) ** 2 + terms[Term.CLOSES] * (writes == 0)
