"""The half of the pass that needs a model: what followed similar requests in the successes, corrected by the CDE.

`advance` takes one step and `finish` ends a run, for the live monitor and for a batch alike.
"""

from __future__ import annotations

import math

from oat_kernels._cde import move, observation_error, predict_class
from oat_kernels._compile import Doubles, Floats, helper, in_place
from oat_kernels._control import END, FLAGS, class_of, fill_increment
from oat_kernels._describing import is_last, latest_choice
from oat_kernels._forecaster import CDE, CDEState, Embedding, Forecast, Forecaster, Hidden, State, Term
from oat_kernels._hashing import stir
from oat_kernels._neighbours import Neighbours, leave_out, overall, search, share_unknown
from oat_kernels._pooling import add_product
from oat_kernels._stakes import weigh_conclusion, weigh_stakes
from oat_kernels._surprises import surprise, weigh_facts, weigh_lacks
from oat_kernels._trace import Trace

LEAST_CHANCE = 1e-4
_STARTLING = 2.0


@in_place
def forecast(
    model: Forecaster, state: State, trace: Trace, vectors: Embedding, hidden: Hidden, out: Forecast, ended: bool
) -> None:
    """Until the runs have `ended`, nothing is said of what they lack. A step may come again, in another form."""
    for number in range(len(trace.steps)):
        step = trace.steps[number]
        _advance(model, state, trace, number, vectors, hidden, out)
        ends_run = ended and is_last(trace.steps, number)
        if ends_run or (ended and step.has_reply):
            run_start, turn_start = number - step.position, state.at_hand[0].turn_start
            weigh_lacks(run_start, turn_start, model.turns, model.facts, state.near, state.held, out)
        if ends_run:
            _finish(model, state, trace, number, out)


@helper
def _advance(
    model: Forecaster, state: State, trace: Trace, number: int, vectors: Embedding, hidden: Hidden, out: Forecast
) -> None:
    step, terms, cde, own = trace.steps[number], out.terms[number], model.cde, state.cde
    if step.starts_turn:
        _start_turn(model, state, trace, number, hidden, terms)
    if step.position == 0:
        _start_path(cde, own, vectors.tasks[step.run])
    weigh_stakes(step, trace.calls, terms)
    weigh_facts(trace, number, model.turns, model.facts, state.near, state.held, out)

    class_, states = class_of(cde.classes, step.kind, step.family), own.states[step.position % 2]
    fill_increment(own.increment, step, vectors.actions[number], vectors.observations[number], own.latest)
    if not step.is_aside:
        predict_class(cde.choice, cde.choice_bias, states, own.squashed, own.chances)
        before = class_of(cde.classes, step.prior_kind, step.prior_family)
        found = _surprise_at(model, state.near, own.chances[0], before, class_, out.votes[number, 0])
        terms[Term.KIND] = math.log1p(found)
        if found > _STARTLING:  # Where the CDE has no idea what comes next, no choice is startling.
            terms[Term.STARTLING] = max(found - _entropy(own.chances[0]) - _STARTLING, 0.0)
        error = observation_error(cde.observation, own.squashed, class_, own.increment[FLAGS:], own.scratch[0])
        terms[Term.OBSERVATION] = math.log(min(max(error + 0.5, 1.0), 8.0))
    move(cde.field, states, own.states[1 - step.position % 2], class_, own.increment, own.scratch)


@helper
def _finish(model: Forecaster, state: State, trace: Trace, number: int, out: Forecast) -> None:
    step, terms, cde, own = trace.steps[number], out.terms[number], model.cde, state.cde
    predict_class(cde.choice, cde.choice_bias, own.states[1 - step.position % 2], own.squashed, own.chances)
    if step.has_reply:  # A reply that nothing answered starts no turn, so it has no neighbours.
        terms[Term.STOP] = surprise(float(own.chances[0, END]), LEAST_CHANCE)
    else:
        kind, family = latest_choice(step)
        before = class_of(cde.classes, kind, family)
        terms[Term.STOP] = _surprise_at(model, state.near, own.chances[0], before, END, out.votes[number, 1])
    terms[Term.ENDING] = 0 if step.ending == model.usual_ending else model.other_ending
    # What the task showed counts against the run as a whole.
    first = out.terms[number - step.position]
    for term in range(Term.NEW_TASK, Term.NEW_WORDS + 1):
        first[term], terms[term] = 0, first[term]
    weigh_conclusion(trace.steps[number - step.position : number + 1], terms)


@helper
def _start_turn(model: Forecaster, state: State, trace: Trace, number: int, hidden: Hidden, terms: Doubles) -> None:
    step, at_hand = trace.steps[number], state.at_hand[0]
    words, excluded = trace.search_terms[step.first_term : step.end_term], hidden.excluded[step.run]
    request = stir(excluded)
    for word in words:
        request = stir(request + word)
    if excluded != at_hand.excluded:
        leave_out(model.turns, state.near, hidden.owners, excluded)
    if request != at_hand.request:
        search(model.turns, state.near, words, hidden.owners, excluded)
    at_hand.request, at_hand.excluded, at_hand.turn_start = request, excluded, number
    if step.position == 0:
        terms[Term.NEW_TASK] = max(1.0 - state.near.cosines[0], 0.0)
        terms[Term.NEW_WORDS] = share_unknown(model.turns, words, hidden.owners, excluded)


@helper
def _start_path(cde: CDE, own: CDEState, task: Floats) -> None:
    for member in range(len(cde.start)):
        state = own.states[0, member]
        for unit in range(len(state)):
            state[unit] = cde.start[member, len(task), unit]
        add_product(state, task, cde.start[member])


@helper
def _surprise_at(
    model: Forecaster, near: Neighbours, chances: Floats, before: int, taken: int, votes: Doubles
) -> float:
    """Choices form a table, by the class before and the class taken, whose rows end in their totals."""
    classes, totals = len(chances), model.turns.totals
    row = len(model.facts.types) + before * (classes + 1)
    prior = (overall(totals, near, row + taken) + 1 / classes) / (overall(totals, near, row + classes) + 1)
    votes[0], votes[1], votes[2], votes[3] = near.masses[row + taken], near.masses[row + classes], prior, chances[taken]
    return surprise(blended(votes, model.prior_weight, model.cde_share), LEAST_CHANCE)


@helper
def blended(votes: Doubles, prior_weight: float, cde_share: float) -> float:
    """The chance of a choice. `Forecast.votes` says what the four votes are."""
    by_neighbours = (votes[0] + prior_weight * votes[2]) / (votes[1] + prior_weight)
    return (1 - cde_share) * by_neighbours + cde_share * votes[3]  # type: ignore[no-any-return]


@helper
def _entropy(chances: Floats) -> float:
    entropy = 0.0
    for chance in chances:
        entropy -= chance * math.log(chance + 1e-9)
    return entropy
