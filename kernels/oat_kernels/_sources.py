"""Who used each word before: which words are new to a run, and where an argument's value came from."""

from __future__ import annotations

from oat_kernels._compile import helper
from oat_kernels._hashing import slot_of
from oat_kernels._memory import Memory, put
from oat_kernels._trace import HashedWords, Record, Source, Text, Trace

_BY_AGENT, _BY_OTHERS, _BY_INSTRUCTIONS, _BY_PERSON, _BY_TOOL = 1, 2, 4, 8, 16
_FIRST_BY_WRITE = 32
"""The word first came back from a write, as the id of a new record does."""


@helper
def note_words(trace: Trace, step: Record, memory: Memory) -> None:
    """In the order in which they were said."""
    words, calls = trace.words, trace.calls
    if step.position == 0:
        _note(words, step.text + Text.CONTEXT, _BY_OTHERS | _BY_INSTRUCTIONS, memory)
        _note(words, step.text + Text.TASK, _BY_OTHERS | _BY_PERSON, memory)
    step.new_words = _note(words, step.text, _BY_AGENT, memory)[0]
    _note(words, step.text + Text.REASONING, _BY_AGENT, memory)
    for call in calls[step.first_call : step.end_call]:
        for value in trace.values[call.first_value : call.end_value]:
            users = _note(words, value.text, _BY_AGENT, memory)[1]
            # A date or a time is spelled too freely to tell.
            value.source = Source.SEVERAL if value.is_respelled else _source(users)
            value.is_new_id = users & _FIRST_BY_WRITE > 0 and _has_digit(words, value.text)
    for call in calls[step.first_call : step.end_call]:
        by_write = _FIRST_BY_WRITE if call.cue == 1 and not call.failed else 0
        call.new_words = _note(words, call.text, _BY_OTHERS | _BY_TOOL | by_write, memory)[0]
    _note(words, step.text + Text.REPLY, _BY_OTHERS | _BY_PERSON, memory)


@helper
def _note(words: HashedWords, text: int, user: int, memory: Memory) -> tuple[int, int]:
    """Remember a text's words. Give how many are new, and who had used them all."""
    table, new, users = memory.table, 0, -1
    for word in words.hashes[words.bounds[text] : words.bounds[text + 1]]:
        slot = slot_of(table, word)
        earlier = max(table[slot, 1], 0)
        new, users = new + (earlier == 0), users & earlier
        later = earlier | (user & ~_FIRST_BY_WRITE) if earlier else user
        if later != earlier:
            put(memory, slot, word, later)
    return new, users


@helper
def _source(users: int) -> int:
    if users & _BY_PERSON:
        return Source.REQUEST
    if users & _BY_TOOL:
        return Source.RESULT
    if users & _BY_INSTRUCTIONS:
        return Source.INSTRUCTIONS
    return Source.SEVERAL if users & _BY_OTHERS else Source.NOWHERE


@helper
def _has_digit(words: HashedWords, text: int) -> bool:
    found = False
    for word in range(words.bounds[text], words.bounds[text + 1]):
        found |= words.has_digit[word]
    return found
