"""All the built-in searches, each run only where it may find something.

A search has a clue: an expression that matches every text in which it could find something, as UTF-8 and as JSON. One
pass of RE2 looks for all the clues, and most texts need nothing more. Where a search has many patterns, the same pass
tells which of their opening letters the text holds.
"""

from __future__ import annotations

import re2

from oat._io.masking.assignments import assigned_secrets
from oat._io.masking.cards import CARD_CLUE, card_numbers
from oat._io.masking.escapes import ESCAPE, Unescaped
from oat._io.masking.names import NAME_CLUE, STEMS, secret_names
from oat._io.masking.places import PLACE_CLUE, PLACE_OPENINGS, placed_secrets
from oat._io.masking.shapes import KEY_CLUE, issued_keys, private_keys
from oat._io.masking.spans import Span
from oat._io.masking.tables import secret_columns

_MOST_LEVELS_OF_ESCAPES = 3
# Punctuation that the searches should take for its ASCII form.
_LOOKALIKES = {"\uff1a": ":", "\uff1d": "=", "\xa0": " ", "“": '"', "”": '"', "│": "|", "┃": "|", "─": "-", "━": "-"}

_CLUES = KEY_CLUE, CARD_CLUE, PLACE_CLUE, NAME_CLUE
_OPENINGS = tuple(dict.fromkeys([*STEMS, *PLACE_OPENINGS, ESCAPE]))
_SOUGHT = _CLUES + _OPENINGS
_AS_BYTES = re2.Options()
_AS_BYTES.encoding = re2.Options.Encoding.LATIN1
_ALL = re2.Set.SearchSet(_AS_BYTES)
for _expression in *_CLUES, *(b"(?i)" + opening for opening in _OPENINGS):
    _ALL.Add(_expression)
_ALL.Compile()


def has_clue(json: bytes) -> bool:
    """False where the searches would find nothing in the value that `json` encodes."""
    matched = _ALL.Match(json)
    return matched is not None and min(matched) < len(_CLUES)


def likely_secrets(text: str, name: str, levels: int = _MOST_LEVELS_OF_ESCAPES) -> list[Span]:
    """`name` is that of the field which holds the text, if any."""
    matched = _ALL.Match(f"{name} {text}".encode(errors="replace"))
    if matched is None or min(matched) >= len(_CLUES):
        return []
    found, spans = {_SOUGHT[number] for number in matched}, list[Span]()
    if not text.isascii():
        for lookalike, plain in _LOOKALIKES.items():
            text = text.replace(lookalike, plain)
    data = text.encode("ascii", "replace")  # One byte for each character, so places carry over.
    lower = data.lower()
    if KEY_CLUE in found:
        spans += *issued_keys(data), *private_keys(data)
    if CARD_CLUE in found:
        spans += card_numbers(lower, name)
    if PLACE_CLUE in found:
        spans += placed_secrets(text, lower, found)
    if NAME_CLUE in found and (names := secret_names(text, lower, found)):
        spans += *assigned_secrets(text, lower, names), *secret_columns(text, lower, names)
    # One level at a time, since a secret inside escaped tags may hold a sign that is escaped once more.
    if NAME_CLUE in found and ESCAPE in found and levels:
        inner = Unescaped(text)
        spans += map(inner.in_whole, likely_secrets(inner.text, name, levels - 1))
    return spans
