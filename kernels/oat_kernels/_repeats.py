"""Calls that take a run no further and do no harm: retries, polls, and looks at what it has just changed."""

from __future__ import annotations

from oat_kernels._compile import helper
from oat_kernels._hashing import look_up, slot_of, stir
from oat_kernels._memory import Memory, put, tally
from oat_kernels._trace import Record, Records

_MADE, _ACCEPTED, _WRITTEN = range(1, 4)
"""These keep the tallies apart from each other and from the words."""


@helper
def note_repeats(calls: Records, values: Records, step: Record, previous: Record, memory: Memory) -> None:
    """Each property holds of a step where it holds of all its calls."""
    is_retry = has_worked = is_read_back = is_excused = step.end_call > step.first_call
    for number in range(step.first_call, step.end_call):
        call, changed = calls[number], 0
        call.key = call.family
        for value in values[call.first_value : call.end_value]:
            call.key += stir(value.slot + value.digest)
            in_turn = stir(stir(value.digest) + step.turn) + _WRITTEN
            changed += tally(memory, in_turn, call.cue == 1 and not call.failed) > 0 or value.is_new_id
        was_made, was_accepted = tally(memory, stir(call.key) + _MADE, True) > 0, _accept(call, number, memory)
        is_retry &= was_made and (call.cue < 1 or not was_accepted)
        has_worked &= was_accepted and not call.failed
        is_read_back &= changed == max(call.end_value - call.first_value, 1) and call.cue == 0 and not call.failed
        is_excused &= call.is_excused and not call.failed
        step.key, step.ending = step.key + stir(call.key), call.key
    step.is_aside = is_retry or is_read_back or is_excused
    step.is_look_again = (is_retry and has_worked) or is_read_back or is_excused
    step.follows_itself = is_retry and step.position > 0 and (step.key == previous.key or previous.failed)


@helper
def _accept(call: Record, number: int, memory: Memory) -> bool:
    """Say whether the same call has worked before, and remember the latest that did."""
    key = stir(call.key) + _ACCEPTED
    slot = slot_of(memory.table, key)
    was_accepted: bool = memory.table[slot, 1] >= 0
    if not call.failed:
        put(memory, slot, key, number)
    return was_accepted


@helper
def note_superseded(calls: Records, step: Record, memory: Memory) -> None:
    """Once the run has ended. Besides a superseded call, the step may only read."""
    has_one, is_harmless = False, True
    for number in range(step.first_call, step.end_call):
        call = calls[number]
        last = look_up(memory.table, stir(call.key) + _ACCEPTED)
        is_superseded = (call.failed or call.cue < 1) and last > number and calls[last].result != call.result
        has_one |= is_superseded
        is_harmless &= is_superseded or (call.cue == 0 and not call.failed)
    step.is_superseded = has_one and is_harmless
