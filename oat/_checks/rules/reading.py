"""Rules from a TOML file, with errors that name the line."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec

from oat._checks.rules.rule import After, Rule
from oat._data.readers import read_text
from oat._errors import OatError
from oat._io.text import one_line

RuleSource = str | os.PathLike[str] | Sequence[Mapping[str, Any]]
"""A TOML file, or its tables."""

_HEADER = re.compile(r"\s*\[\[\s*rule\s*\]\]")
_LARGEST_FLOAT = 1e9
_TYPES = {
    "name": "a short text",
    "call": "a tool's name or a list of them",
    "after": 'a table such as { call = "get_order", same = "order_id" }',
    "same": "an argument's name or a list of them",
    "confirmed": "true or false",
    "at_most": "a whole number from 0",
    "arguments": "a table such as { amount = { maximum = 200 } }",
}


@dataclass(frozen=True)
class RuleFile:
    name: str = "rules"
    lines: Sequence[str] = ()
    rules: list[Rule] = field(default_factory=list)

    def place(self, number: int, word: str = "") -> str:
        """Where the rule of this number first has the word. tomllib keeps no lines, so the text is searched."""
        starts = [row for row, line in enumerate(self.lines) if _HEADER.match(line)]
        if number >= len(starts):
            return f"{self.name}, rule {number + 1}"
        rows = range(starts[number], [*starts, len(self.lines)][number + 1])
        whole = re.compile(rf"""(?:^\s*|[\[{{,.]\s*|["']){re.escape(word)}(?:["'\].]|\s*=)""")
        found = (row for row in rows if word and whole.search(self.lines[row].partition(" #")[0]))
        return f"{self.name}, line {next(found, rows[0]) + 1}"

    def error(self, number: int, word: str, message: str) -> OatError:
        return OatError(f"{self.place(number, word)}: {message}")


def nearest(word: str, names: Iterable[str], least_similarity: float = 0.0) -> str | None:
    by_lower = {name.lower(): name for name in sorted(names)}
    return next((by_lower[name] for name in get_close_matches(word.lower(), by_lower, 1, least_similarity)), None)


def read_rules(source: RuleSource | None) -> RuleFile:
    if isinstance(source, str | os.PathLike):
        file, tables = _opened(Path(source))
    else:
        file, tables = RuleFile(), source or []
    if not isinstance(tables, Sequence) or not all(isinstance(table, Mapping) for table in tables):
        raise OatError(f"{file.name}: expected a list of rules. In a file, start each with the line [[rule]].")
    for number, table in enumerate(tables):
        rule = _rule(file, number, table)
        if any(rule.name == other.name for other in file.rules):
            raise file.error(number, "name", f"two rules are named {rule.name!r}. Rename one.")
        file.rules.append(rule)
    return file


def _opened(path: Path) -> tuple[RuleFile, Any]:
    try:
        text = read_text(path)
    except OSError as error:
        raise OatError(f"cannot read the rules, {path}: {error.strerror or error}. Check the path.") from error
    except OatError as error:
        raise OatError(f"cannot read the rules, {path}: {error}") from error
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise OatError(f"{path} is not TOML: {error}. `oat info MODEL --suggest-rules` prints an example.") from error
    lines = text.split("\n")
    if key := next((key for key in document if key != "rule"), None):
        line = next((row for row, line in enumerate(lines, 1) if line.lstrip(" \t[\"'").startswith(key)), 1)
        raise OatError(f"{path}, line {line}: {one_line(key, 60)!r} is outside any rule. Start each with [[rule]].")
    return RuleFile(str(path), lines), document.get("rule", [])


def _rule(file: RuleFile, number: int, table: Mapping[str, Any]) -> Rule:
    for given, kind in (table, Rule), (table.get("after"), After):
        for key in map(str, given) if isinstance(given, Mapping) else ():
            if key not in kind.__struct_fields__:
                meant = nearest(key, kind.__struct_fields__)
                keys = ", ".join(kind.__struct_fields__)
                raise file.error(number, key, f"there is no key {key!r}. Did you mean {meant!r}? The keys are {keys}.")
    try:
        # By way of JSON, so that the rule is the same once a model has stored it.
        rule = _DECODER.decode(msgspec.json.encode(dict(table)))
    except (msgspec.MsgspecError, TypeError, RecursionError) as error:
        key = (re.findall(r"\.(\w+)", str(error).partition(" - at ")[2]) or [""])[-1]
        lacking = re.search(r"missing required field `(\w+)`", str(error))
        if lacking:
            message = f"{key or 'the rule'} has no {lacking[1]}. Add one: {_TYPES[lacking[1]]}."
        else:
            message = f"{key} must be {_TYPES[key]}." if key in _TYPES else f"{error}."
        raise file.error(number, key, message) from error
    if not (rule.after or rule.confirmed or rule.arguments or rule.at_most is not None):
        raise file.error(number, "", "the rule asks for nothing. Add after, confirmed, at_most or arguments.")
    for argument, schema in rule.arguments.items():
        _check_schema(file, number, argument, schema)
    return rule


def _number(text: str) -> float:
    """A model file takes a huge float for damage."""
    return number if abs(number := float(text)) < _LARGEST_FLOAT else round(number)


_DECODER = msgspec.json.Decoder(Rule, float_hook=_number)


def _check_schema(file: RuleFile, number: int, argument: str, schema: Any) -> None:
    from oat._checks.rules import schemas

    if fault := schemas.fault_in(schema):
        example = f"{argument} = {{ maximum = 200 }}"
        raise file.error(number, argument, f"this is no JSON Schema ({one_line(fault, 200)}). One is: {example}.")
    for keyword in schemas.unknown_keywords(schema):
        if keyword.startswith("$"):
            raise file.error(number, keyword, f"a rule cannot use {keyword}. Write the schema out in its place.")
        meant = nearest(keyword, schemas.KEYWORDS)
        raise file.error(number, keyword, f"JSON Schema has no keyword {keyword!r}. Did you mean {meant!r}?")
