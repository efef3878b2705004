r"""The user's regular expressions: read as Python reads them, and run in linear time by RE2 where it can.

RE2's `\w`, `\d`, `\b` and case rules are not Python's. So Python decides which characters each part of the pattern
takes, characters that no part tells apart become one byte, and RE2 matches those bytes. Lookaround, back-references,
possessive repeats and parts that can match nothing stay with Python's own engine, which may take far longer.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from functools import cached_property, lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from oat._errors import OatError
from oat._io.masking.spans import Span

_NEWLINE = ord("\n")
_WORD_BYTES = (string.ascii_letters + string.digits + "_").encode()
_OTHER_BYTES = bytes(byte for byte in range(128) if byte not in _WORD_BYTES and byte != _NEWLINE)
_ANCHORS = {
    "AT_BEGINNING": "(?m:^)",
    "AT_END": "(?m:$)",
    "AT_BEGINNING_STRING": r"\A",
    "AT_END_STRING": r"\z",
    "AT_BOUNDARY": r"\b",
    "AT_NON_BOUNDARY": r"\B",
}


class _NotLinearError(Exception):
    """RE2 cannot match this as Python would."""


class _Class(NamedTuple):
    """Characters that the pattern cannot tell apart."""

    taken_by: tuple[bool, ...]
    is_word: bool
    ends_line: bool


class Pattern:
    def __init__(self, source: str) -> None:
        try:
            self._python = re.compile(source)
        except (re.error, OverflowError, RecursionError) as error:
            raise OatError(
                f"the mask {source!r} is not a regular expression: {error}. Put a backslash before a literal bracket."
            ) from error

    def __reduce__(self) -> tuple[type[Pattern], tuple[str]]:
        return Pattern, (self._python.pattern,)

    @cached_property
    def linear(self) -> _Linear | None:
        try:
            return _Linear(self._python)
        except (_NotLinearError, RecursionError):
            return None

    def spans(self, text: str) -> Iterator[Span]:
        matches = self.linear.matches(text) if self.linear and text else None
        for match in self._python.finditer(text) if matches is None else matches:
            if match.end() > match.start():
                yield match.span()


class _Linear:
    def __init__(self, python: re.Pattern[str]) -> None:
        tree = _parser.parse(python.pattern)
        if tree.getwidth()[0] == 0:  # The two engines go on differently after an empty match.
            raise _NotLinearError
        self._flags = python.flags
        self._parts: list[re.Pattern[str]] = []
        """One for each place where the pattern takes a character."""
        self._template = self._sequence(tree, python.flags)
        self._word = re.compile(r"\w", python.flags & re.ASCII)
        self._class_of = lru_cache(maxsize=1 << 16)(self._classify)
        self._program = lru_cache(maxsize=64)(self._compile)
        self._ascii = {code: self._class_of(chr(code)) for code in range(128)}
        # Unless `$` is to match at every line, only a newline that ends the text is one to RE2.
        self._last_newline = self._ascii[_NEWLINE]._replace(ends_line=True)
        self._ascii_classes = frozenset([*self._ascii.values(), self._last_newline])
        self._ascii_program = self._compile(self._ascii_classes)

    def matches(self, text: str) -> Iterator[Any] | None:
        """None where the text has more classes of character than there are bytes for."""
        program, table = self._ascii_program
        if not text.isascii():
            others = {ord(character): self._class_of(character) for character in set(text)}
            try:
                program, table = self._program(self._ascii_classes.union(others.values()))
            except _NotLinearError:
                return None
            table = {code: table[found] for code, found in others.items()}
        data = text.translate(table).encode()
        matches: Iterator[Any] = program.finditer(data[:-1] + b"\n" if text.endswith("\n") else data)
        return matches

    def _classify(self, character: str) -> _Class:
        taken_by = tuple(part.match(character) is not None for part in self._parts)
        ends_line = character == "\n" and bool(self._flags & re.MULTILINE)
        return _Class(taken_by, self._word.match(character) is not None, ends_line)

    def _compile(self, classes: frozenset[_Class]) -> tuple[Any, dict[Any, int]]:
        """RE2's program, and the byte for each class and for each ASCII character's code."""
        import re2

        words = [found for found in classes if found.is_word]
        others = [found for found in classes if not found.is_word and not found.ends_line]
        if len(words) > len(_WORD_BYTES) or len(others) > len(_OTHER_BYTES):
            raise _NotLinearError
        pairs = *zip(words, _WORD_BYTES, strict=False), *zip(others, _OTHER_BYTES, strict=False)
        bytes_of = {self._last_newline: _NEWLINE, **dict(pairs)}
        sets = [
            # No text holds the byte FF, which keeps a set that takes nothing from being empty.
            "[\\xff" + "".join(f"\\x{byte:02x}" for found, byte in bytes_of.items() if found.taken_by[part]) + "]"
            for part in range(len(self._parts))
        ]
        options = re2.Options()
        options.encoding, options.log_errors = re2.Options.Encoding.LATIN1, False
        try:
            program = re2.compile((self._template % tuple(sets)).encode(), options)
        except re2.error:  # Such as a repeat of more than 1,000.
            raise _NotLinearError from None
        table: dict[Any, int] = {code: bytes_of[found] for code, found in self._ascii.items()}
        return program, table | bytes_of

    def _sequence(self, tree: Any, flags: int) -> str:
        return "".join(self._node(operation, operand, flags) for operation, operand in tree)

    def _node(self, operation: Any, operand: Any, flags: int) -> str:
        """One node of Python's parse in RE2's syntax, with `%s` for each set of characters."""
        match operation.name:
            case "LITERAL" | "NOT_LITERAL" | "IN" | "ANY":
                self._parts.append(
                    _compiler.compile(_parser.SubPattern(_parser.State(), [(operation, operand)]), flags)
                )
                return "%s"
            case "BRANCH":
                return "(?:" + "|".join(self._sequence(branch, flags) for branch in operand[1]) + ")"
            case "SUBPATTERN":
                _, added, removed, inner = operand
                if not (added | removed) & (re.MULTILINE | re.ASCII | re.UNICODE):
                    return f"(?:{self._sequence(inner, (flags | added) & ~removed)})"
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, inner = operand
                if most <= 1 or inner.getwidth()[0] > 0:
                    bounds = f"{least},{'' if most == _parser.MAXREPEAT else most}"
                    laziness = "?" if operation.name == "MIN_REPEAT" else ""
                    return f"(?:{self._sequence(inner, flags)}){{{bounds}}}{laziness}"
            case "AT":
                is_start_only = operand.name == "AT_BEGINNING" and not flags & re.MULTILINE
                return r"\A" if is_start_only else _ANCHORS[operand.name]
        raise _NotLinearError
