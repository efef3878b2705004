"""Hiding likely secrets in text that is shown or stored. Scores are never computed from masked text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from oat._errors import OatError
from oat._runs import Run

MASK = "[masked]"
_SECRETS = (r"\bsk-[\w-]{16,}", r"(?<=Bearer )[\w.~+/=-]{16,}")


class Masker:
    def __init__(self, patterns: Iterable[str] = (), *, defaults: bool = True) -> None:
        try:
            self._patterns = [re.compile(pattern) for pattern in (*(_SECRETS if defaults else ()), *patterns)]
        except re.error as error:
            raise OatError(f"the mask {error.pattern!r} is not a regular expression: {error}.") from error

    def text(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub(MASK, text)
        return text

    def run(self, run: Run) -> Run:
        return msgspec.convert(self._value(msgspec.to_builtins(run)), Run)

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value
