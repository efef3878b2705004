"""A user's own cues, from a file or a mapping."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from oat._data.readers import read_text
from oat._errors import OatError
from oat._features.cues import Cues
from oat._io.text import one_line

_WORDS_OF_NAMES = "read_verbs", "write_verbs", "shell_tools"
_PLAIN_WORDS = "command_arguments", "reading_programs"
_EXAMPLE = '{"write_verbs": ["cancelar"], "error_openings": ["fallo"]}'


def read_cues(source: str | os.PathLike[str] | Mapping[str, Sequence[str]]) -> Cues:
    name, table = ("cues", source) if isinstance(source, Mapping) else (str(source), _decoded(Path(source)))
    if not isinstance(table, Mapping):
        raise OatError(f"{name} must hold one JSON object of lists, such as {_EXAMPLE}.")
    lists = {}
    for field, cues in table.items():
        if field not in Cues.__struct_fields__:
            known = ", ".join(Cues.__struct_fields__)
            raise OatError(f"{name}: there is no list of cues named {one_line(str(field), 40)!r}. Choose from {known}.")
        if not isinstance(cues, list | tuple) or not all(isinstance(cue, str) for cue in cues):
            raise OatError(f"{name}: {field} must be a list of strings, as in {_EXAMPLE}.")
        lists[field] = tuple(_checked(cue, field, f"{name}: {one_line(cue, 60)!r} in {field}") for cue in cues)
    try:
        return Cues(**lists)
    except ValueError as error:
        raise OatError(f"{name}: {error}. The cues of a list are joined, so give no flags or named groups.") from error


def _decoded(path: Path) -> object:
    try:
        return msgspec.json.decode(read_text(path))
    except OSError as error:
        raise OatError(f"cannot read the cues, {path}: {error.strerror or error}. Check the path.") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise OatError(f"cannot read the cues, {path}: {error}. Give JSON such as {_EXAMPLE}.") from error
    except OatError as error:
        raise OatError(f"cannot read the cues, {path}: {error}") from error


def _checked(cue: str, field: str, place: str) -> str:
    if field in _WORDS_OF_NAMES:
        if not (cue.isascii() and cue.isalpha()):
            raise OatError(f"{place} can never match a word of a tool's name. Give one word, of the letters a to z.")
        return cue.lower()
    if field in _PLAIN_WORDS:
        return cue
    try:
        matches_everything = re.fullmatch(f"(?:{cue})", "") is not None
        re.compile(cue)
    except (re.error, OverflowError, RecursionError) as error:
        reason = getattr(error, "msg", error)
        raise OatError(f"{place} is not a regular expression: {reason}. Put \\\\ before a literal mark.") from error
    if matches_everything:
        raise OatError(f"{place} would match every text. Make it need at least one character.")
    return cue
