"""How surprising a step's facts are, and what a turn lacks, given what the successes did for similar requests."""

from __future__ import annotations

import math

from oat_kernels._compile import Ints, helper
from oat_kernels._facts import Fact, fact_key
from oat_kernels._forecaster import MOST_LACKED, Forecast, KnownFacts, Term, terms_by_fact
from oat_kernels._hashing import look_up
from oat_kernels._neighbours import PRIOR_WEIGHT, Neighbours, Turns, chance_of, count_close
from oat_kernels._trace import Source, Trace

_LEAST_CHANCE = 0.005
_USUAL_SURPRISE = 1.0
"""A fact with a chance above 1/e is no evidence."""
_SURPRISING = 0.7
_LEAST_EXPECTED = 0.05
"""The share of the neighbours' weight that a fact needs for a turn to lack it."""
_OFTEN, MOSTLY, _NEARLY_ALL = 0.3, 0.65, 0.85
_HAS = terms_by_fact(
    dict.fromkeys([Fact.ARGUMENT, Fact.VALUE, Fact.SHAPE, Fact.SOURCE], Term.ARGUMENT)
    | dict.fromkeys([Fact.CALLS, Fact.CALLS_AGAIN], Term.WRITE)
    | {Fact.MESSAGE_FORM: Term.MESSAGE, Fact.RESULT: Term.RESULT, Fact.RESULT_FORM: Term.RESULT_FORM}
)
_LACKS = terms_by_fact(
    {
        Fact.ACTS: Term.NO_CALL,
        Fact.CALLS: Term.LACKS_CALL,
        Fact.ARGUMENT: Term.LACKS_ARGUMENT,
        Fact.VALUE: Term.LACKS_VALUE,
    }
)


@helper
def surprise(chance: float, least: float) -> float:
    return -math.log(min(max(chance, least), 1.0))


@helper
def weigh_facts(
    trace: Trace, number: int, turns: Turns, known: KnownFacts, near: Neighbours, held: Ints, out: Forecast
) -> None:
    """Each of the step's terms is the surprise at its most surprising fact."""
    step, terms = trace.steps[number], out.terms[number]
    for fact in trace.facts[step.first_fact : step.end_fact]:
        place, type_, term = look_up(known.places, fact.key), fact.type, _HAS[fact.type]
        if place >= 0:
            held[0, place] = number
        if (
            term < 0
            or step.is_look_again
            or (type_ == Fact.SOURCE and trace.values[fact.item].source != Source.NOWHERE)
        ):
            continue
        condition = look_up(known.places, fact.condition)
        chance = chance_of(turns.totals, near, place, condition)
        if type_ == Fact.VALUE or type_ == Fact.SHAPE or type_ == Fact.RESULT_FORM:
            chance = max(chance, known.one_offs[look_up(known.subjects, fact_key(type_, fact.subject, 0))])
        found = surprise(chance, _LEAST_CHANCE) - _USUAL_SURPRISE
        if term == Term.WRITE:
            found *= trace.calls[fact.item].changes
        terms[term] = max(terms[term], found)
        if found > _SURPRISING and (term == Term.WRITE or type_ == Fact.ARGUMENT or type_ == Fact.VALUE):
            having, compared = count_close(turns.outcomes, near, place), count_close(turns.outcomes, near, condition)
            _expect(out, number, type_, fact.item, having, compared, 0.0, False)


@helper
def weigh_lacks(
    run_start: int, turn_start: int, turns: Turns, known: KnownFacts, near: Neighbours, held: Ints, out: Forecast
) -> None:
    """At a turn's end: the facts that its neighbours have and it has not. Each is laid on the turn's last step that
    meets its condition."""
    outcomes, any_turn = turns.outcomes, look_up(known.places, 0)
    floor, most = _LEAST_EXPECTED * (near.masses[any_turn] + PRIOR_WEIGHT), out.filled[0] + MOST_LACKED
    acts = look_up(known.places, fact_key(Fact.ACTS, 0, 0))
    is_idle = near.masses[acts] > floor and held[0, acts] < turn_start
    is_idle = is_idle and chance_of(turns.totals, near, acts, any_turn) > _NEARLY_ALL
    for turn in near.turns:
        for place in outcomes.columns[outcomes.bounds[turn] : outcomes.bounds[turn + 1] if turn >= 0 else 0]:
            if place >= len(known.types) or near.masses[place] <= floor or held[1, place] >= turn_start:
                continue
            held[1, place] = turn_start
            type_, condition = known.types[place], known.conditions[place]
            term, blamed = _LACKS[type_], held[0, condition]
            # What was done for an earlier request need not be done again.
            if term < 0 or blamed < turn_start or held[0, place] >= (run_start if type_ == Fact.CALLS else turn_start):
                continue
            chance = chance_of(turns.totals, near, place, condition)
            out.terms[blamed, term] = max(out.terms[blamed, term], surprise(1 - chance, _LEAST_CHANCE))
            # Where a request gets no call at all, the likeliest call is worth naming even if it is far from certain.
            is_named = (type_ == Fact.CALLS or type_ == Fact.ARGUMENT) and chance > (_OFTEN if is_idle else MOSTLY)
            if is_named and out.filled[0] < most:
                having, compared = count_close(outcomes, near, place), count_close(outcomes, near, condition)
                _expect(out, blamed, type_, place, having, compared, chance, is_idle)


@helper
def _expect(
    out: Forecast, step: int, type_: int, item: int, having: int, compared: int, chance: float, is_idle: bool
) -> None:
    found = out.expectations[out.filled[0]]
    found.step, found.type, found.item, found.having, found.compared = step, type_, item, having, compared
    found.chance, found.is_idle = chance, is_idle
    out.filled[0] += 1
