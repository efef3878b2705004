"""Which columns of a table play which role."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from typing import NamedTuple, TypeAlias

from oat._errors import OatError

Columns: TypeAlias = Mapping[str, str | Sequence[str]]
"""For a role, the name of its column, or several. In a name, * stands for any text."""

_USUAL_NAMES = {
    "episode": ("episode", "episode_index", "episode_id"),
    "time": ("time", "timestamp"),
    "task_id": ("task_id", "task_index"),
    "success": (
        *("success", "next.success", "is_success", "next.is_success", "is_successful", "successful"),
        *("is_episode_successful", "episode_success", "task_success"),
    ),
    "failure": (),
    "wrong": ("wrong",),
    "observation": ("observation*",),
    "action": ("action*",),
}
_SEVERAL = ("failure", "observation", "action")
_DELIMITERS = ",;\t"
_LONGEST_HEADER = 1 << 20
TITLE_LINES = 20
_NAMES_SHOWN = 30


class Roles(NamedTuple):
    episode: str | None
    time: str | None
    task_id: str | None
    success: str | None
    failure: list[str]
    """An episode failed if any of these is true in any of its rows."""
    wrong: str | None
    """True in the rows that are labelled wrong."""
    observation: list[str]
    action: list[str]

    @property
    def channels(self) -> list[str]:
        return self.observation + self.action

    @property
    def numbers(self) -> list[str]:
        return self.channels + ([self.time] if self.time else [])

    @property
    def others(self) -> list[str]:
        return [name for name in (self.episode, self.task_id, self.success, self.wrong, *self.failure) if name]


def check_columns(columns: Columns) -> None:
    for role in columns:
        if role not in _USUAL_NAMES:
            raise OatError(f"a column cannot have the role {role!r}. Choose from {', '.join(_USUAL_NAMES)}.")
        patterns = _patterns(columns, role)
        if not all(isinstance(pattern, str) for pattern in patterns) or (role not in _SEVERAL and len(patterns) > 1):
            raise OatError(f"the role {role} was given {columns[role]!r}. Give the name of one column.")


def roles_of(names: Sequence[str], columns: Columns) -> Roles:
    """A column has one role, so a label or an id never becomes a channel. Roles that the user names come first."""
    found: dict[str, list[str]] = {}
    free = [name for name in dict.fromkeys(names) if name]
    for role in sorted(_USUAL_NAMES, key=lambda role: (role in ("observation", "action"), role not in columns)):
        matches = []
        for pattern in _patterns(columns, role) if role in columns else _USUAL_NAMES[role]:
            matches += [name for name in free if _matches(name, pattern)]
            if role in columns and not any(_matches(name, pattern) for name in names):
                raise OatError(f"it has no column `{pattern}` for the role {role}. Its columns are {_listed(names)}.")
        found[role] = list(dict.fromkeys(matches))[: None if role in _SEVERAL else 1]
        free = [name for name in free if name not in found[role]]
    chosen = {role: taken if role in _SEVERAL else next(iter(taken), None) for role, taken in found.items()}
    roles = Roles(**chosen)  # type: ignore[arg-type]
    if not roles.observation:
        raise OatError(
            f"no column's name starts with `observation`. Its columns are {_listed(names)}. To read it as numeric "
            "episodes, name them: --column episode=NAME --column 'observation=PREFIX*'."
        )
    if repeated := next((name for name in roles.channels if names.count(name) > 1), None):
        raise OatError(f"it has two columns called `{repeated[:80]}`. Rename one.")
    return roles


def has_usual(role: str, names: Iterable[str]) -> bool:
    """Whether some column has a name that gives it this role with no option."""
    return any(_matches(name, pattern) for name in names for pattern in _USUAL_NAMES[role])


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    line: int = 0
    """How many lines come before it."""


def header_of(head: bytes, columns: Columns | None = None) -> Header:
    """The first line of delimited text that names an observation, as a title may come before it. JSON has none."""
    if head[:100].lstrip().startswith((b"{", b"[")):
        return Header([], ",")
    patterns = _patterns({"observation": _USUAL_NAMES["observation"], **(columns or {})}, "observation")
    found: list[Header] = []
    lines = io.TextIOWrapper(io.BytesIO(head[:_LONGEST_HEADER]), "utf-8", "replace")
    for number, text in enumerate(islice(lines, TITLE_LINES)):
        if text.lstrip().startswith(("{", "[")) or "\0" in text:
            break
        delimiter = max(_DELIMITERS, key=text.count)
        try:
            names = [name.strip() for name in next(csv.reader([text], delimiter=delimiter), [])]
        except csv.Error:
            break
        if sum(map(bool, names)) > 1 and any(_matches(name, pattern) for name in names for pattern in patterns):
            return Header(names, delimiter, number)
        found += [Header(names, delimiter, number)] if names else []
    return next(iter(found), Header([], ","))


def _patterns(columns: Columns, role: str) -> Sequence[str]:
    given = columns[role]
    return given if isinstance(given, list | tuple) else [given]  # type: ignore[list-item]


def _matches(name: str, pattern: str) -> bool:
    # Brackets hold units and indices in names, as in `speed [m/s]`.
    return fnmatchcase(name.lower(), pattern.strip().lower().replace("[", "[[]"))


def _listed(names: Sequence[str]) -> str:
    shown = [name[:60] for name in names if name]
    return ", ".join(shown[:_NAMES_SHOWN]) + (", ..." if len(shown) > _NAMES_SHOWN else "")
