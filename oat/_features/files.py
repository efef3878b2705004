"""The files that a call changes, as far as its arguments show."""

from __future__ import annotations

import re
from typing import NamedTuple

from oat._data.runs import Call
from oat._features.arguments import flatten, is_prose
from oat._features.cues import Cues
from oat._features.kinds import Kind, command_line, runs_commands

_LONGEST_COMMAND = 20_000
_MOST_FILES = 8
_PATH = r"""["']?([\w/.~$+@-]+)"""
_REDIRECTION = re.compile(rf"(?:(?<![0-9&=<>-])(>>?)|\btee( -a)?) ?(?!/dev/|&){_PATH}")
_IN_PLACE = re.compile(r"(?:^|[;&|] *|sudo )(rm|mv|chmod|chown|truncate|sed -i\S*) ((?:'[^']*'|\"[^\"]*\"|[^;&|'\"])+)")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_HERE_DOCUMENT = re.compile(r"<<-? ?['\"]?\w")


class Change(NamedTuple):
    path: str
    is_whole: bool
    """The call gives all of the file's content, as when it makes a new file."""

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
        name for name, _ in values if not cues.path_argument.fullmatch(name) and name not in cues.command_arguments
    ]
    return [Change(path, len(others) == 1) for path in paths[:_MOST_FILES]]


def _in_command(command: str) -> list[Change]:
    changes = []
    for number, line in enumerate(command.split("\n")):
        # Other lines may be a script or a file's content.
        if number == 0 or ("<<" in line and _HERE_DOCUMENT.search(line)):
            bare = _QUOTED.sub(lambda quoted: "" if " " in quoted[0] else quoted[0], line)
            changes += [
                Change(path, sign != ">>" and not appends) for sign, appends, path in _REDIRECTION.findall(bare)
            ]
            for program, rest in _IN_PLACE.findall(line):
                paths = [word for word in _QUOTED.sub("", rest).split() if re.fullmatch(r"[\w/.~*][\w/.~*+@-]*", word)]
                changes += [Change(path, False) for path in {"rm": paths, "mv": paths[:1]}.get(program, paths[-1:])]
    return changes
