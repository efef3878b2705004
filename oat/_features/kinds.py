"""The kind of a step, and what its name says about whether it changes anything.

The cues are English verbs and common shell programs. A name with no cue is judged from the successes instead.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from oat._data.runs import Call

NO_CUE = -1.0
_MAY_CHANGE = 0.3
"""A program or a script, which could do anything."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READS = _words("""analyze ask browse calc calculate cat check compare compute count describe diff display estimate
    fetch find get glob grep inspect is list load locate look lookup ls open peek plan preview query read reason
    reflect retrieve screenshot scroll search show status summarize think todo validate verify view visit""")
_WRITES = _words("""activate add append apply approve archive assign book buy cancel change charge close commit copy cp
    create deactivate delete deploy disable drop edit enable exchange grant insert install issue kill lock make merge
    mkdir modify move mv patch pay place post publish purchase push put refund register reject remove rename replace
    reply reserve reset restart resume return revoke rm save schedule sell send set submit suspend toggle touch
    transfer undo unlock update upload upsert withdraw write""")
_SHELLS = _words("bash cmd command console powershell sh shell terminal zsh")
_COMMAND_ARGUMENTS = ("command", "cmd", "action", "operation")

_READING_PROGRAMS = _words("""awk cat cmp cut date df diff du echo env file find grep head hexdump id jq less ls man nl
    od printf ps pwd rg sed sleep sort stat strings tail test tr tree uname uniq wc which whoami xxd""")
_CHANGES = re.compile(
    r"[^0-9&=>-]>>? ?(?!/dev/|&)[\w/.~$\"']|\b(?:rm|mv|cp|tee|patch|mkdir|chmod|chown|ln|touch|install|sed -i|"
    r"git (?:commit|push|reset|checkout|merge|apply|rebase))\b"
)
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
    """The key of the tool alone, or of any message: what stands in for a kind that successes seldom use."""
    changes: float
    """From 0, it only reads, to 1, it changes something; or NO_CUE."""


@lru_cache(maxsize=1 << 14)
def key_of(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


@lru_cache(maxsize=1 << 10)
def kind_of_message(speaker: str | None) -> Kind:
    name = f"message from {speaker}" if speaker else "message"
    return Kind(name, key_of(f"\0{name}"), key_of("\0message"), 0.0)


def kind_of_call(call: Call, declared: Mapping[str, float]) -> Kind:
    """`declared` says of some tools or kinds whether they change anything, and overrules the cues."""
    kind, is_shell = _plain_kind(call.name)
    if is_shell:
        kind = _shell_kind(call)
    elif isinstance(call.arguments, dict):
        for argument in _COMMAND_ARGUMENTS:
            if isinstance(command := call.arguments.get(argument), str):
                kind = _shell_kind(call) if argument[0] == "c" and " " in command else _subcommand(call.name, command)
                break
    if declared and (changes := declared.get(kind.name, declared.get(call.name))) is not None:
        return kind._replace(changes=changes)
    return kind


def read_only_hints(tools: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """What MCP annotations declare."""
    declared = {}
    for tool in tools:
        definition = tool["function"] if isinstance(tool.get("function"), dict) else tool
        hints, name = definition.get("annotations") or tool.get("annotations"), definition.get("name")
        if isinstance(hints, dict) and isinstance(name, str) and isinstance(hints.get("readOnlyHint"), bool):
            declared[name] = float(not hints["readOnlyHint"])
    return declared


def _name_words(name: str) -> list[str]:
    # An MCP tool is named server__tool, and the server's name says nothing of the tool.
    return [word.lower() for word in _NAME_WORD.findall(name.rpartition("__")[2][:200])]


def _verb_cue(name: str) -> float:
    verbs = (word for word in _name_words(name) if word in _READS or word in _WRITES)
    return next((float(verb in _WRITES) for verb in verbs), NO_CUE)


@lru_cache(maxsize=1 << 12)
def _plain_kind(tool: str) -> tuple[Kind, bool]:
    cue = _verb_cue(tool)
    return Kind(tool, key_of(tool), key_of(tool), cue), cue == NO_CUE and not _SHELLS.isdisjoint(_name_words(tool))


def _subcommand(tool: str, command: str) -> Kind:
    if not command.isidentifier() or len(command) > 30:
        return _plain_kind(tool)[0]
    cue = _verb_cue(command)
    return _refined(tool, command, _plain_kind(tool)[0].changes if cue == NO_CUE else cue)


def _shell_kind(call: Call) -> Kind:
    command = _command_line(call.arguments)[:400]
    if not (match := _PROGRAM.match(command)):
        return _plain_kind(call.name)[0]._replace(changes=_MAY_CHANGE)
    program = match[1]
    # Later lines may be a script or a file's content, whose > is no redirection.
    if _CHANGES.search(command[match.start(1) :].partition("\n")[0]):
        return _refined(call.name, f"{program} >" if program in _READING_PROGRAMS else program, 1.0)
    return _refined(call.name, program, 0.0 if program in _READING_PROGRAMS else _MAY_CHANGE)


def _command_line(arguments: dict[str, Any] | str) -> str:
    if isinstance(arguments, str):
        return arguments
    named = (arguments[name] for name in _COMMAND_ARGUMENTS if name in arguments)
    for value in (*named, *(arguments[name] for name in sorted(arguments))):
        if isinstance(value, str | list):
            return value if isinstance(value, str) else " ".join(map(str, value))
    return ""


@lru_cache(maxsize=1 << 12)
def _refined(tool: str, command: str, changes: float) -> Kind:
    name = f"{tool} {command}"
    return Kind(name, key_of(name), key_of(tool), changes)
