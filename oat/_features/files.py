"""The files that a call changes, as far as its arguments show."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import NamedTuple

from oat._data.runs import Call
from oat._features.arguments import flatten, is_prose
from oat._features.cues import Cues
from oat._features.kinds import Kind, command_line, runs_commands

_LONGEST_COMMAND = 100_000
_MOST_FILES = 8
_PATH = r"""["']?([\w/.~$+@-]+)"""
_REDIRECTION = re.compile(rf"(?:(?<![0-9&=<>-])(>>?)|\btee( -a)?) ?(?!/dev/|&){_PATH}")
_IN_PLACE = re.compile(r"(?:^|[;&|] *|sudo )(rm|mv|chmod|chown|truncate|sed -i\S*) ((?:'[^']*'|\"[^\"]*\"|[^;&|'\"])+)")
_BARE_PATH = re.compile(r"[\w/.~*][\w/.~*+@-]*")
_COPIES_INPUT = re.compile(r"\b(?:cat|echo|printf|tee)\b")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_HERE_DOCUMENT = re.compile(r"<<-? ?['\"]?(\w+)")


class Change(NamedTuple):
    path: str
    is_whole: bool
    """The call gives all of the file's content, as when it makes a new file."""
    content: str = ""
    """What is written, where the call shows it."""

    @property
    def is_scratch(self) -> bool:
        return self.path.startswith(("/tmp/", "/var/tmp/"))

    @property
    def name(self) -> str:
        """One file may be reached by many paths."""
        return self.path.rstrip("/").rpartition("/")[2]


def changed_files(call: Call, kind: Kind, cues: Cues) -> list[Change]:
    if kind.changes != 1:
        return []
    if runs_commands(call, cues):
        return _in_command(command_line(call.arguments, cues)[:_LONGEST_COMMAND])[:_MOST_FILES]
    values = flatten(call.arguments)
    # An edit gives the old text and the new, and a deletion gives none.
    paths = [value for name, value in values if cues.path_argument.fullmatch(name) and not is_prose(value)]
    others = [
        value for name, value in values if not cues.path_argument.fullmatch(name) and name not in cues.command_arguments
    ]
    return [Change(path, len(others) == 1, "\n".join(others)) for path in paths[:_MOST_FILES]]


def _in_command(command: str) -> list[Change]:
    changes, lines = [], iter(command.split("\n"))
    for number, line in enumerate(lines):
        document = _HERE_DOCUMENT.search(line) if "<<" in line else None
        # Other lines may be part of a quoted script, whose > is no redirection.
        if number and not document:
            continue
        body = "\n".join(takewhile(lambda own: own.strip() != document[1], lines)) if document else ""  # noqa: B023
        quoted = " ".join(_QUOTED.findall(line))
        shown = (body if document else quoted) if _COPIES_INPUT.search(line) else ""
        bare = _QUOTED.sub(lambda text: "" if " " in text[0] else text[0], line)
        for sign, appends, path in _REDIRECTION.findall(bare):
            changes.append(Change(path, sign != ">>" and not appends, shown))
        for program, rest in _IN_PLACE.findall(line):
            paths = [word for word in _QUOTED.sub("", rest).split() if _BARE_PATH.fullmatch(word)]
            targets = {"rm": paths, "mv": paths[:1]}.get(program, paths[-1:])
            changes += [Change(path, False, quoted if program.startswith("sed") else "") for path in targets]
    return changes
