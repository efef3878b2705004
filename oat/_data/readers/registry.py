"""Readers that users add."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from oat._data.readers.format import Format, Origin
from oat._data.readers.formats import built_in, chat, converted
from oat._data.readers.jsontext import plain
from oat._data.readers.values import Json
from oat._data.runs import Run
from oat._errors import OatError

Reader = Callable[[dict[str, Any]], Run | dict[str, Any] | list[Any]]

_registered: dict[str, Format] = {}


def register_reader(name: str, *, detect: Callable[[dict[str, Any]], bool], read: Reader) -> None:
    """Teach oat a format of your own, in every container that it reads.

    `detect` says whether a JSON object is one of yours, and is asked before the built-in formats. `read` turns
    that object into a `Run`, a plain run (a dict with `messages`) or a list of messages. If it raises, that run
    is skipped and reported. Worker processes need both to be functions at the top level of a module.
    Registering a name again replaces its reader.
    """
    if any(name == known.name for known in built_in()):
        raise OatError(f"{name!r} is a built-in format. Register your reader under another name.")
    _registered[name] = Format(name, partial(_detect, detect), partial(_read, name, read))


def registered() -> tuple[Format, ...]:
    return tuple(_registered.values())


def _detect(detect: Callable[[Json], bool], record: Json) -> bool:
    try:
        return detect(record)
    except (LookupError, TypeError, AttributeError):
        # It is shown every record, also those that lack the fields it looks at.
        return False


def _read(name: str, read: Reader, record: Json, origin: Origin) -> Run:
    try:
        given = read(record)
    except OatError:
        raise
    except Exception as error:
        raise OatError(f"the reader {name!r} raised {error!r}. Fix the record or the reader.") from error
    result = plain(given)
    if isinstance(given, Run):
        return converted.read(result, origin)
    return chat.read(result if isinstance(result, dict) else {"messages": result}, origin)
