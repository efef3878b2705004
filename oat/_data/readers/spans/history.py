"""Each model call is given the conversation so far, so decoding every input afresh costs the square of its length."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from oat._data.readers.jsontext import unwrapped
from oat._data.readers.spans.span import messages_of
from oat._data.readers.spans.truncation import repaired
from oat._data.readers.values import Json

_NEXT_MESSAGE = re.compile(r',\s*(?=\{")')


class History:
    """Remembers the input of the latest model call, and decodes only what the next one adds to it."""

    def __init__(self) -> None:
        self._text = ""
        """The latest JSON list of messages, without its closing bracket."""
        self._decoded: list[Json] = []
        self._groups: list[Json] = []
        self._converted: list[Json] = []

    def decoded(self, payload: Any) -> tuple[list[Json], bool]:
        """The messages in one attribute, and whether a limit cut them short."""
        is_list = isinstance(payload, str) and payload.startswith("[{") and payload.endswith("]")
        comma = is_list and self._text and _NEXT_MESSAGE.match(payload, len(self._text))
        if comma and payload.startswith(self._text) and (added := _listed("[" + payload[comma.end() :])):
            messages = self._decoded + added
        elif not (is_list and (messages := _listed(payload))):
            value, is_cut = repaired(payload)
            return messages_of(value, "user"), is_cut
        self._text, self._decoded = payload[:-1], messages
        return messages, False

    def converted(self, groups: list[Json], convert: Callable[[Json], Json]) -> list[Json]:
        """The messages that `convert` makes of numbered attributes, each from one group."""
        known = self._converted if groups[: len(self._groups)] == self._groups else []
        messages = known + [convert(fields) for fields in groups[len(known) :]]
        if messages:
            self._groups, self._converted = groups, messages
        return messages


def _listed(text: str) -> list[Json]:
    value = unwrapped(text)
    return [] if value is text else messages_of(value, None)
