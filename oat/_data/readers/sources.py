"""Which files a path, a folder or a glob stands for."""

from __future__ import annotations

import glob
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from oat._data.readers import viewers
from oat._data.readers.bytestream import peek
from oat._data.readers.episodes import lerobot
from oat._data.readers.episodes.columns import has_usual, header_of
from oat._data.readers.formats import built_in
from oat._data.readers.protobuf import PROTOBUF_ENDINGS
from oat._data.readers.values import encodable
from oat._data.runs import Run
from oat._errors import OatError

Source: TypeAlias = str | os.PathLike[str] | Run | Mapping[str, Any] | Iterable[Any]
"""A path, folder, glob or "-"; a run, as a Run, a dict or a list of messages; or any collection of these."""

_ENDINGS = (".json", ".jsonl", ".ndjson", ".traj", ".eval", ".parquet", ".hdf5", ".h5", *PROTOBUF_ENDINGS)
_DELIMITED = (".csv", ".tsv")
_COMPRESSED = (".gz", ".zst", ".zstd", ".xz", ".bz2")


class InputFile(NamedTuple):
    path: Path | None
    """None for standard input."""
    name: str
    """The start of the id of a run that has none."""
    found: bool = False
    """Whether a scan of a folder turned it up, so that it need not be a trace."""
    companions: tuple[Path, ...] = ()
    """More files of the same log."""
    address: str | None = None
    """A viewer's, which stands in the place of a file."""


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def paths_in(source: Source) -> list[Any] | None:
    """The paths that make up a source, or None where it holds anything else or can be iterated only once."""
    if is_path(source):
        return [source]
    if isinstance(source, list | tuple | set | frozenset) and source and all(map(is_path, source)):
        return sorted(source, key=str) if isinstance(source, set | frozenset) else list(source)
    return None


def input_files(source: Source) -> list[Path]:
    """Every file that the paths in a source stand for."""
    return [file.path for given in paths_in(source) or [] for file in _expand(given) if file.path]


def find_files(paths: Iterable[Any]) -> list[InputFile]:
    """The files to read, in order. One that is part of another's run is not read by itself."""
    unique: dict[object, InputFile] = {}
    for file in (file for given in paths for file in _expand(given)):
        # A folder and a glob may both name a file, whose runs must not count twice.
        unique.setdefault(file.path.absolute() if file.path else file, file)
    files = list(unique.values())
    listed = [file.path for file in files if file.path]
    parts: set[Path | None] = set()
    joined: defaultdict[Path | None, list[Path]] = defaultdict(list)
    for known in built_in() if len(listed) > 1 else ():
        if known.companions:
            for part, whole in known.companions(listed).items():
                parts.add(part)
                if known.is_log:
                    joined[whole].append(part)
    return [file._replace(companions=tuple(joined.get(file.path, ()))) for file in files if file.path not in parts]


def _expand(given: str | os.PathLike[str]) -> list[InputFile]:
    text = os.fspath(given)
    if text == "-":
        return [InputFile(None, "stdin")]
    path = Path(os.path.expanduser(text))  # noqa: PTH111  (Path.expanduser raises for an unknown user)
    if text and os.path.exists(path):  # noqa: PTH110  (Path.exists raises for a name that is too long)
        files = list(_scan(path, path)) if path.is_dir() else [InputFile(path, encodable(path.name))]
        files = files or list(_scan(path, path, any_table=True))
        if not files:
            raise OatError(
                f"{text} holds no file ending in {', '.join(_ENDINGS + _DELIMITED)}. Name the trace files themselves."
            )
        return files
    if viewers.is_address(text):
        return [InputFile(None, viewers.name_of(text), found=True, address=text)]
    is_pattern = glob.has_magic(text) and "\0" not in text and not text.lstrip().startswith(("{", "[{"))
    root = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
    matches = sorted(map(Path, glob.glob(str(path), recursive=True))) if is_pattern else []  # noqa: PTH207
    found: dict[Path | None, InputFile] = {}
    for match in matches:
        for file in _scan(match, root) if match.is_dir() else [_named(match, root, found=False)]:
            found.setdefault(file.path, file)
    if not found:
        problem = "no file matches" if is_pattern else "there is no file or folder"
        raise OatError(f"{problem} {encodable(text)[:200]!r}. Check the path.")
    return list(found.values())


def _scan(folder: Path, root: Path, *, any_table: bool = False) -> Iterator[InputFile]:
    """Tables of labels and of scores lie beside traces, so a CSV file is taken only if it has observations."""

    def refuse(error: OSError) -> None:
        raise OatError(f"cannot list {error.filename}: {error.strerror}. Check its permissions.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        if "meta" in folders and lerobot.in_folder(Path(parent)):
            folders[:], names = [name for name in folders if name == lerobot.FRAMES], []
        for name in sorted(names):
            path = Path(parent, name)
            is_table = is_delimited_name(name) and (any_table or has_usual("observation", header_of(peek(path)).names))
            is_input = is_table or _uncompressed(name).endswith(_ENDINGS)
            if is_input and not name.startswith(".") and not (path.is_fifo() or path.is_socket()):
                yield _named(path, root, found=True)


def is_delimited_name(name: str) -> bool:
    return _uncompressed(name).endswith(_DELIMITED)


def _uncompressed(name: str) -> str:
    name = name.lower()
    return name.rpartition(".")[0] if name.endswith(_COMPRESSED) else name


def _named(path: Path, root: Path, *, found: bool) -> InputFile:
    return InputFile(path, encodable(path.relative_to(root).as_posix()), found)
