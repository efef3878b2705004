"""The half of the pass that needs no model: what each step is, given the steps before it."""

from __future__ import annotations

import numpy as np

from oat_kernels._compile import Ints, helper, in_place
from oat_kernels._facts import MOST_FACTS, add_facts
from oat_kernels._hashing import stir
from oat_kernels._memory import Memory, open_step, tally
from oat_kernels._repeats import note_repeats, note_superseded
from oat_kernels._sources import note_words
from oat_kernels._trace import FACT, LIKELY, HashedWords, Record, Records, Text, Trace

_ENTRIES_A_TEXT = 4
"""A call or a value has one text, and makes up to this many entries in the memory besides its words."""
_SEARCHED = 6


def blank_trace(steps: Records, calls: Records, values: Records, words: HashedWords) -> Trace:
    """With room for all that `describe` can find."""
    facts = np.empty(MOST_FACTS * (len(steps) + len(calls) + len(values)), FACT)
    return Trace(steps, calls, values, words, facts, np.empty(2 * len(words.hashes), np.int64))


@in_place
def describe(trace: Trace, memory: Memory, start: int, ended: bool) -> int:
    """Fill in the steps from `start` on. Give the first for which the memory has no room, or else their number.

    A step with the position of the memory's latest takes the place of that one.
    """
    steps, bounds = trace.steps, trace.words.bounds
    for number in range(start, len(steps)):
        step = steps[number]
        first_text = max(step.text + Text.CONTEXT, 0)
        words = (
            bounds[step.end_text] - bounds[first_text] + bounds[step.text] - bounds[max(step.text + Text.REQUEST, 0)]
        )
        if not open_step(memory, step.position, words + _ENTRIES_A_TEXT * (step.end_text - first_text)):
            return number
        if number:
            step.first_fact = step.end_fact = steps[number - 1].end_fact
            step.first_term = step.end_term = steps[number - 1].end_term
        _describe_step(trace, number, memory)
        if ended and is_last(steps, number):
            for earlier in steps[number - step.position : number + 1]:
                note_superseded(trace.calls, earlier, memory)
    return len(steps)


@helper
def is_last(steps: Records, number: int) -> bool:
    return number + 1 == len(steps) or steps[number + 1].position == 0


@helper
def _describe_step(trace: Trace, number: int, memory: Memory) -> None:
    step = trace.steps[number]
    previous = memory.steps[1 - step.position % 2]
    if step.position:
        step.earlier_writes = previous.earlier_writes + (previous.wrote > LIKELY)
    if step.starts_turn:
        _add_search_terms(trace.words, trace.search_terms, step, memory)
    else:
        step.prior_kind, step.prior_family = latest_choice(previous)
    step.failed = step.crashed
    for call in trace.calls[step.first_call : step.end_call]:
        writes = call.changes * (1 - call.closes)
        step.writes, step.wrote = max(step.writes, writes), max(step.wrote, 0.0 if call.failed else writes)
        step.failed |= call.failed
    note_words(trace, step, memory)
    note_repeats(trace.calls, trace.values, step, previous, memory)
    add_facts(trace, number, previous, memory)
    memory.steps[step.position % 2] = step


@helper
def latest_choice(step: Record) -> tuple[int, int]:
    """The kind and the family that the run stands at after a step. An aside leaves it where it was."""
    return (step.prior_kind, step.prior_family) if step.is_aside else (step.kind, step.family)


@helper
def _add_search_terms(words: HashedWords, terms: Ints, step: Record, memory: Memory) -> None:
    """The words of the message that drew the request count too, apart from its own: "yes" means what was asked."""
    hashes, bounds = words.hashes, words.bounds
    request, lead_in, end = bounds[step.text + Text.REQUEST], bounds[step.text + Text.LEAD_IN], bounds[step.text]
    for word in range(request, end):
        _add_term(terms, step, hashes[word] + (word >= lead_in), memory)
    for word in range(request + 1, lead_in):
        _add_term(terms, step, stir(hashes[word - 1]) + hashes[word], memory)


@helper
def _add_term(terms: Ints, step: Record, term: int, memory: Memory) -> None:
    if not tally(memory, stir(stir(term) + step.turn) + _SEARCHED, True):
        terms[step.end_term] = term
        step.end_term += 1
