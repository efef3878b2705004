"""Costly results on disk, each under a hash of its inputs and of the source that makes it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from oat._files import replacing
from oat_embed._hub import cache_folder

ROOT = Path(__file__).resolve().parents[1]
VECTORS = ("embed", "kernels", "oat/_features")
ENGINE = (
    *VECTORS, "oat/_dynamics", "oat/_precedents", "oat/_signals",
    "oat/_fitting.py", "oat/_calibration.py", "oat/_storage.py",
)  # fmt: skip

Value = TypeVar("Value")


def cached_file(name: str, key: Any, sources: tuple[str, ...], write: Callable[[Path], object]) -> Path:
    """The file for this key, which `write` makes, atomically, if it is not there yet."""
    digest = hashlib.sha256(_source_hash(sources) + msgspec.msgpack.encode(key)).hexdigest()[:24]
    path = cache_folder() / "experiments" / f"{digest}-{name}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path)
    return path


def cached(kind: type[Value], key: Any, sources: tuple[str, ...], make: Callable[[], Value]) -> Value:
    def write(path: Path) -> None:
        data = msgspec.msgpack.encode(make())
        with replacing(path) as stream:
            stream.write(data)

    return msgspec.msgpack.decode(cached_file("value.msgpack", key, sources, write).read_bytes(), type=kind)


@cache
def _source_hash(sources: Sequence[str]) -> bytes:
    digest = hashlib.sha256()
    for source in sources:
        for path in [ROOT / source] if source.endswith(".py") else sorted((ROOT / source).rglob("*.py")):
            digest.update(path.read_bytes() if path.exists() else b"")
    return digest.digest()
