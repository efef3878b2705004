"""The kind of a step, and what its name says about whether it changes anything.

A name with no cue is judged from the successes instead.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from oat._data.runs import Call
from oat._features.cues import Cues

NO_CUE = -1.0
_MAY_CHANGE = 0.3
"""The chance that a program or a script changes something, where its name does not tell."""
_COMMAND_LINES = ("command", "cmd")
_LONGEST_COMMAND = 400
_LONGEST_SUBCOMMAND = 30
_PROGRAM = re.compile(
    r"(?:\s+|#.*\n|(?:cd|export|source|set) [^;&\n]*(?:&&|;|\n)|\w+=\S*\s|sudo |time |timeout \S+ |(?:ba|z)?sh -l?c |"
    r"['\"(])*+(?:\S*/)?([A-Za-z][\w+-]{0,30})"
)
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


class Kind(NamedTuple):
    name: str
    """The tool, with its command where one tool does everything; or the speaker of a message."""
    key: int
    family: int
    """The key of the tool alone, or of any message. It is used in place of a kind that successes seldom have."""
    changes: float
    """It is 0 for a read, 1 for a write, or NO_CUE where the name does not tell."""


@lru_cache(maxsize=1 << 14)
def key_of(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


@lru_cache(maxsize=1 << 10)
def kind_of_message(speaker: str | None) -> Kind:
    name = f"message from {speaker}" if speaker else "message"
    return Kind(name, key_of(f"\0{name}"), key_of("\0message"), 0.0)


def kind_of_call(call: Call, declared: Mapping[str, float], cues: Cues) -> Kind:
    """`declared` says of some tools or kinds whether they change anything, and overrules the cues."""
    kind, is_shell = _plain_kind(call.name, cues)
    if is_shell:
        kind = _shell_kind(call, cues)
    elif isinstance(call.arguments, dict):
        for argument in cues.command_arguments:
            if isinstance(command := call.arguments.get(argument), str):
                is_command_line = argument in _COMMAND_LINES and " " in command
                kind = _shell_kind(call, cues) if is_command_line else _subcommand(call.name, command, cues)
                break
    if declared and (changes := declared.get(kind.name, declared.get(call.name))) is not None:
        return kind._replace(changes=changes)
    return kind


def runs_commands(call: Call, cues: Cues) -> bool:
    """The call's input is a command line."""
    named = (call.arguments.get(name) for name in _COMMAND_LINES) if isinstance(call.arguments, dict) else ()
    return _plain_kind(call.name, cues)[1] or any(isinstance(line, str) and " " in line for line in named)


def read_only_hints(tools: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """What MCP annotations declare."""
    declared = {}
    for tool in tools:
        definition = definition_of(tool)
        hints, name = definition.get("annotations") or tool.get("annotations"), definition.get("name")
        if isinstance(hints, dict) and isinstance(name, str) and isinstance(hints.get("readOnlyHint"), bool):
            declared[name] = float(not hints["readOnlyHint"])
    return declared


def definition_of(tool: Mapping[str, Any]) -> Mapping[str, Any]:
    return tool["function"] if isinstance(tool.get("function"), dict) else tool


def _name_words(name: str) -> list[str]:
    # An MCP tool is named server__tool, and the server's name says nothing of the tool.
    return [word.lower() for word in _NAME_WORD.findall(name.rpartition("__")[2][:200])]


def _verb_cue(name: str, cues: Cues) -> float:
    verbs = [word for word in _name_words(name) if word in cues.read_verbs or word in cues.write_verbs]
    # A search may travel as an HTTP POST.
    if len(verbs) > 1 and verbs[0] == "post" and verbs[-1] in ("query", "search"):
        return 0.0
    return float(verbs[0] in cues.write_verbs) if verbs else NO_CUE


@lru_cache(maxsize=1 << 12)
def _plain_kind(tool: str, cues: Cues) -> tuple[Kind, bool]:
    cue = _verb_cue(tool, cues)
    is_shell = any(word in cues.shell_tools for word in _name_words(tool))
    return Kind(tool, key_of(tool), key_of(tool), cue), cue == NO_CUE and is_shell


@lru_cache(maxsize=1 << 12)
def _subcommand(tool: str, command: str, cues: Cues) -> Kind:
    if not command.isidentifier() or len(command) > _LONGEST_SUBCOMMAND:
        return _plain_kind(tool, cues)[0]
    cue = _verb_cue(command, cues)
    return _refined(tool, command, _plain_kind(tool, cues)[0].changes if cue == NO_CUE else cue)


def _shell_kind(call: Call, cues: Cues) -> Kind:
    command = command_line(call.arguments, cues)[:_LONGEST_COMMAND]
    if not (match := _PROGRAM.match(command)):
        return _plain_kind(call.name, cues)[0]._replace(changes=_MAY_CHANGE)
    # Later lines may be a script or a file's content, whose > is no redirection.
    return _program_kind(call.name, match[1], cues.writes_in_shell(command[match.start(1) :].partition("\n")[0]), cues)


@lru_cache(maxsize=1 << 12)
def _program_kind(tool: str, program: str, writes: bool, cues: Cues) -> Kind:
    if program in cues.reading_programs:
        return _refined(tool, f"{program} >", 1.0) if writes else _refined(tool, program, 0.0)
    return _refined(tool, program, 1.0 if writes else _MAY_CHANGE)


def command_line(arguments: dict[str, Any] | str, cues: Cues) -> str:
    if isinstance(arguments, str):
        return arguments
    for name in (*cues.command_arguments, *sorted(arguments)) if len(arguments) > 1 else arguments:
        if isinstance(value := arguments.get(name), (str, list)):
            return value if isinstance(value, str) else " ".join(map(str, value))
    return ""


def _refined(tool: str, command: str, changes: float) -> Kind:
    name = f"{tool} {command}"
    return Kind(name, key_of(name), key_of(tool), changes)
