"""LeRobot data sets, versions 2 and 3. In both, the frames are Parquet files under `data`, described by `meta`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from oat._data.readers.bytestream import read_whole
from oat._data.readers.jsontext import loads
from oat._data.readers.limits import Limits
from oat._data.readers.values import Json, mapping
from oat._errors import OatError

FRAMES = "data"
_DEEPEST_FILE = 3
_NOT_NUMBERS = ("image", "video", "string")


def features_of(folder: Path) -> Json | None:
    """What the data set in this folder says of each column, or None where the folder holds none."""
    path = folder / "meta" / "info.json"
    with suppress(OatError, OSError):
        if path.is_file() and "codebase_version" in (info := mapping(loads(read_whole(path, Limits())))):
            return mapping(info.get("features"))
    return None


def features_around(file: Path) -> Json:
    """The same for the data set that a file of frames belongs to."""
    folders = file.absolute().parents[:_DEEPEST_FILE]
    return next((features_of(folder.parent) or {} for folder in folders if folder.name == FRAMES), {})


def holds_numbers(features: Json, column: str) -> bool:
    return mapping(features.get(column)).get("dtype") not in _NOT_NUMBERS


def channel_labels(features: Json) -> dict[str, str]:
    """Such as `action.gripper` for `action.5`, where a vector's entries have names of their own."""
    labels: dict[str, str] = {}
    for column, feature in features.items():
        names = list(_names(mapping(feature).get("names")))
        if mapping(feature).get("shape") == [len(set(names))] == [len(names)]:
            labels |= {f"{column}.{entry}": f"{column}.{name[:80]}" for entry, name in enumerate(names)}
    return labels


def _names(names: Any) -> Iterator[str]:
    """They come as a list, or in groups such as {"motors": [...]}."""
    if isinstance(names, dict):
        names = [name for key, group in names.items() for name in (group if isinstance(group, list) else [key])]
    return (name for name in names if isinstance(name, str)) if isinstance(names, list) else iter(())
