"""Writing files so that neither a failure nor a second writer damages what was there."""

from __future__ import annotations

import glob
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from oat._errors import OatError

_DRAFT_TAG_BYTES = 4


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once the block has ended well."""
    target = Path(path)
    with writing(path):
        if target.exists() and not target.is_file():
            # A pipe or a device, such as /dev/null, must be written to and not replaced.
            with target.open("wb") as stream:
                yield stream
            return
        target = target.resolve()
        draft = target.with_name(f".{target.name}.{secrets.token_hex(_DRAFT_TAG_BYTES)}.tmp")
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Remove what `replacing(path)` left when its process was killed. No other process may be writing `path`."""
    target, tag = path.resolve(), "[0-9a-f]" * 2 * _DRAFT_TAG_BYTES
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{tag}.tmp"):
        draft.unlink(missing_ok=True)


def lock(file: IO[bytes], refusal: str) -> None:
    """Keep other oats from an open file until it is closed. If one has it already, raise `refusal`."""
    from filelock import lock_descriptor

    try:
        is_ours = lock_descriptor(file.fileno(), blocking=False)
    except OSError:  # Some network file systems have no locks, and are still worth writing to.
        return
    if not is_ours:
        raise OatError(refusal)


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn a failure to write into an error that names `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OatError(
            f"cannot write {path}: {error.strerror or error}. Free some space or choose another path."
        ) from error
