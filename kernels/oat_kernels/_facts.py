"""Each step as a small set of hashed facts. Models of format 2 hold their keys, so those must never change."""

from __future__ import annotations

import math
from typing import NamedTuple

from oat_kernels._compile import Ints, helper
from oat_kernels._hashing import stir, stirred
from oat_kernels._memory import Memory, tally
from oat_kernels._trace import Record, Records, Trace


class _Fact(NamedTuple):
    """The types of fact. A fact's `item` is a step, a call or a value, as noted."""

    TURN: int = 0
    """Step: there is a turn. Its key is 0, which is the condition of every fact that has no other."""
    ACTS: int = 1
    """Call: the turn has a call."""
    TRIES: int = 2
    """Call: a kind of call is made, whatever comes of it."""
    CALLS: int = 3
    """Call: it is the first accepted one of its kind in the turn."""
    CALLS_AGAIN: int = 4
    """Call: it is the second, third or fourth."""
    RESULT: int = 5
    """Call: it fails, or brings nothing, or a result of about this length."""
    RESULT_FORM: int = 6
    """Call: the first word of its result."""
    ARGUMENT: int = 7
    """Value: the argument is given."""
    VALUE: int = 8
    SHAPE: int = 9
    """Value: its pattern of letters, digits and marks."""
    SOURCE: int = 10
    """Value: where it came from."""
    SPEAKS: int = 11
    """Step: it is a message."""
    MESSAGE_FORM: int = 12
    """Step: how the message starts and ends, or about how long it is."""
    AFTER: int = 13
    """Step: it comes after this kind of step in the turn."""
    NEXT: int = 14
    """Step: that kind is followed by this one."""


Fact = _Fact()
MOST_FACTS = 6
"""Of a step, a call or a value."""
NEW_ID = 1
"""Stands for the digest of any id that one of the run's own writes made, as these differ in each run."""
_MOST_COUNTED = 4
_FAILED, _EMPTY = 0, 1
_SAME_CALL, _SAME_KIND = range(4, 6)


@helper
def fact_key(type_: int, subject: int, detail: int) -> int:
    return stir(stir(subject + type_) + detail)


def fact_keys(types: Ints | int, subjects: Ints) -> Ints:
    """`fact_key` with no detail, for arrays."""
    return stirred(stirred(subjects + types))


@helper
def add_facts(trace: Trace, number: int, previous: Record, memory: Memory) -> None:
    facts, step = trace.facts, trace.steps[number]
    before = 0 if step.starts_turn else previous.kind
    _add(facts, step, Fact.TURN, number, 0, 0, 0)
    after = _add(facts, step, Fact.AFTER, number, before, 0, 0)
    _add(facts, step, Fact.NEXT, number, before, step.kind, after)
    if step.first_call == step.end_call:
        speaks = _add(facts, step, Fact.SPEAKS, number, step.kind, 0, 0)
        _add(facts, step, Fact.MESSAGE_FORM, number, step.kind, step.form, speaks)
        _add(facts, step, Fact.MESSAGE_FORM, number, step.kind, _size_class(step.length), speaks)
    for call in range(step.first_call, step.end_call):
        _add_call(trace, step, call, memory)
    for fact in facts[step.first_fact : step.end_fact]:
        fact.step = number


@helper
def _add_call(trace: Trace, step: Record, number: int, memory: Memory) -> None:
    facts, words, call = trace.facts, trace.words, trace.calls[number]
    _add(facts, step, Fact.ACTS, number, 0, 0, 0)
    tried = _add(facts, step, Fact.TRIES, number, call.kind, 0, 0)

    # To look at the same thing again is no further call of the kind.
    was_made = tally(memory, stir(stir(call.key) + step.turn) + _SAME_CALL, not call.failed) > 0
    counts = not call.failed and (call.cue == 1 or not was_made)
    earlier = tally(memory, stir(stir(call.kind) + step.turn) + _SAME_KIND, counts)
    if counts and earlier == 0:
        _add(facts, step, Fact.CALLS, number, call.kind, 0, 0)
    elif counts and earlier < _MOST_COUNTED:
        one_fewer = fact_key(Fact.CALLS_AGAIN if earlier > 1 else Fact.CALLS, call.kind, earlier - 1)
        _add(facts, step, Fact.CALLS_AGAIN, number, call.kind, earlier, one_fewer)

    result = _FAILED if call.failed else _EMPTY if call.is_empty else _EMPTY + 1 + _size_class(call.length)
    _add(facts, step, Fact.RESULT, number, call.kind, result, tried)
    first = words.bounds[call.text]
    if first < words.bounds[call.text + 1]:
        _add(
            facts,
            step,
            Fact.RESULT_FORM,
            number,
            call.kind,
            0 if words.has_digit[first] else words.hashes[first],
            tried,
        )

    for item in range(call.first_value, call.end_value):
        value = trace.values[item]
        argument = value.slot + call.kind
        _add(facts, step, Fact.ARGUMENT, item, argument, 0, tried)
        if not value.is_prose:
            _add(facts, step, Fact.VALUE, item, argument, NEW_ID if value.is_new_id else value.digest, tried)
            _add(facts, step, Fact.SHAPE, item, argument, value.shape, tried)
            _add(facts, step, Fact.SOURCE, item, argument, value.source, tried)


@helper
def _add(facts: Records, step: Record, type_: int, item: int, subject: int, detail: int, condition: int) -> int:
    fact, key = facts[step.end_fact], fact_key(type_, subject, detail)
    fact.type, fact.item, fact.subject, fact.key, fact.condition = type_, item, subject, key, condition
    step.end_fact += 1
    return key


@helper
def _size_class(length: int) -> int:
    """Each class is three times as long as the one before."""
    return int(math.log1p(length) / math.log(3))
