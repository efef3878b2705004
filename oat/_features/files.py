"""The files that a call changes, as far as its arguments show."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from oat._data.runs import Call
from oat._features.arguments import flatten, is_prose
from oat._features.cues import Cues
from oat._features.kinds import Kind, command_line, runs_commands

_LONGEST_COMMAND = 100_000
_MOST_FILES = 8
_PATH = r"""["']?([\w/.~$+@-]+)"""
# Each choice starts with a literal, so that `re` skips to it.
_REDIRECTION = re.compile(rf"(>(?<![0-9&=<>-]>)>?|t(?<!\wt)ee(?: -a)?) ?(?!/dev/|&){_PATH}")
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
    path_names = [*filter(cues.path_argument.fullmatch, dict(values))]
    if not path_names:
        return []
    paths = [value for name, value in values if name in path_names and not is_prose(value)]
    # An edit gives the old text and the new, and a deletion gives none.
    others = [value for name, value in values if name not in path_names and name not in cues.command_arguments]
    return [Change(path, len(others) == 1, "\n".join(others)) for path in paths[:_MOST_FILES]]


def _in_command(command: str) -> list[Change]:
    """Reads the first line, and those that open a here-document. Others may be a script, whose > is no redirection."""
    changes, lines, done = list[Change](), command.split("\n"), 0
    stripped = [*map(str.strip, lines)]
    for number, line in enumerate(lines):
        if number < done:
            continue
        if "<<" in line and (document := _HERE_DOCUMENT.search(line)):
            stripped.append(document[1])  # The closing word may be missing.
            end = stripped.index(document[1], number + 1)
            changes += _in_line(line, "\n".join(lines[number + 1 : end]))
            if (done := end + 1) >= len(lines):
                break
        elif not number:
            changes += _in_line(line, None)
    return changes


def _in_line(line: str, document: str | None) -> Iterator[Change]:
    quoted = " ".join(_QUOTED.findall(line))
    bare = _QUOTED.sub(lambda text: "" if " " in text[0] else text[0], line) if quoted else line
    for sign, path in _REDIRECTION.findall(bare):
        shown = (quoted if document is None else document) if _COPIES_INPUT.search(line) else ""
        yield Change(path, sign in (">", "tee"), shown)
    for program, rest in _IN_PLACE.findall(line):
        paths = [word for word in _QUOTED.sub("", rest).split() if _BARE_PATH.fullmatch(word)]
        targets = {"rm": paths, "mv": paths[:1]}.get(program, paths[-1:])
        yield from (Change(path, False, quoted if program.startswith("sed") else "") for path in targets)
