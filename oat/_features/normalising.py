"""One form for calls that mean the same: no server's prefix, no default spelled out, and one spelling of each value."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from oat._data.runs import Call, Run
from oat._features.arguments import DEEPEST, digest, flatten
from oat._features.kinds import definition_of, key_of
from oat._features.values import canonical

_SERVER_PREFIX = re.compile(r"mcp[_.:/-]|\w[\w-]*(?:__|[.:/])", re.IGNORECASE)
_SEPARATORS = re.compile(r"[_.:/-]+")
_MOST_TOOLS = 2_000


class Tools(msgspec.Struct, frozen=True, eq=False, dict=True):
    """What the successes show of an agent's tools. An argument is known by the hash of its tool and its name."""

    names: tuple[str, ...] = ()
    defaults: dict[int, int] = {}
    """The digest of each default that a tool's definition states."""
    required: tuple[int, ...] = ()
    """The arguments that every call of their tool gave."""

    @classmethod
    def fit(cls, runs: Iterable[Run]) -> Tools:
        calls, arguments, defaults = Counter[str](), Counter[tuple[str, str]](), dict[int, int]()
        for run in runs:
            defaults.update(_stated_defaults(run.tools))
            for call in (call for step in run.steps for call in step.calls):
                calls[call.name] += 1
                if isinstance(call.arguments, dict):
                    arguments.update((call.name, name) for name in call.arguments)
        required = (slot_of(tool, name) for (tool, name), uses in arguments.items() if uses == calls[tool])
        return cls(tuple(name for name, _ in calls.most_common(_MOST_TOOLS)), defaults, tuple(sorted(required)))

    @cached_property
    def _required(self) -> frozenset[int]:
        return frozenset(self.required)

    def normalised(self, call: Call) -> Call:
        name, arguments = _known_name(call.name, self), call.arguments
        if isinstance(given := arguments, dict):
            arguments = {}
            for key, value in given.items():
                if (value and not self.defaults) or not self._is_default(name, key, value):
                    arguments[key] = canonical(value, key) if type(value) is str else _respelled(value, key)
        return Call(name, arguments, call.result, call.error)

    def _is_default(self, tool: str, name: str, value: Any) -> bool:
        """Where a tool's definition states no default, an optional argument's empty value is taken for it."""
        slot = slot_of(tool, name)
        if slot in self.defaults:
            return self.defaults[slot] == _digest_of(value, name)
        return not value and slot not in self._required


@lru_cache(maxsize=1 << 12)
def slot_of(tool: str, path: str) -> int:
    return key_of(f"{tool}\0{path}")


def _digest_of(value: Any, name: str) -> int:
    return digest(str(flatten({"": _respelled(value, name)})))


def properties_of(definition: Mapping[str, Any]) -> dict[str, Any]:
    """What a tool's definition says of each argument."""
    schema = definition.get("parameters") or definition.get("input_schema") or definition.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


def _stated_defaults(tools: Iterable[Mapping[str, Any]]) -> Iterator[tuple[int, int]]:
    for definition in map(definition_of, tools):
        for name, described in properties_of(definition).items():
            if isinstance(described, dict) and "default" in described:
                yield slot_of(str(definition.get("name")), name), _digest_of(described["default"], name)


def _respelled(value: Any, name: str, depth: int = 0) -> Any:
    if isinstance(value, str):
        return canonical(value, name)
    if isinstance(value, dict) and depth <= DEEPEST:
        return {key: _respelled(item, str(key), depth + 1) for key, item in value.items()}
    if isinstance(value, list) and depth <= DEEPEST:
        return [_respelled(item, name, depth + 1) for item in value]
    return value


@lru_cache(maxsize=1 << 12)
def _known_name(name: str, tools: Tools) -> str:
    """The name that the successes call a tool by, where just one of theirs differs from this by a server's prefix."""
    if name in tools.names:
        return name
    same = [known for known in tools.names if _is_same_tool(name, known) or _is_same_tool(known, name)]
    return same[0] if len(same) == 1 else name


def _is_same_tool(prefixed: str, other: str) -> bool:
    if not _SERVER_PREFIX.match(prefixed):
        return False
    # Two MCP clients may name one server differently, and only a double underscore shows where its name ends.
    is_mcp = prefixed.lower().startswith("mcp")
    bare = other.rpartition("__")[2] if is_mcp and other.lower().startswith("mcp") else other
    words, ending = _SEPARATORS.split(prefixed), _SEPARATORS.split(bare)
    if is_mcp and "__" not in prefixed:
        return words[-len(ending) :] == ending
    return words == _SEPARATORS.split(other) or _SEPARATORS.split(re.split(r"__|[.:/]", prefixed)[-1]) == ending
