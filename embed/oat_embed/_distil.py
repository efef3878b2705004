"""Making the default static table from a sentence-transformers model."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from oat_embed._hub import cache_folder, download, fetch
from oat_embed._static import StaticEncoder

DEFAULT_TEACHER = "sentence-transformers/all-MiniLM-L6-v2"
_SIZE = 128
_BATCH = 512
_SMOOTHING = 1e-3
_REMEDY = (
    f"Copy {DEFAULT_TEACHER} to a local folder, and name it in the environment variable OAT_TEACHER "
    "(or with --encoder, to use it in full)."
)


def default_encoder(progress: Callable[[float], object] = lambda _: None) -> StaticEncoder:
    """Distilled on first use, then read from the cache. `progress` is told the share of the distilling that is done."""
    if folder := os.environ.get("OAT_TEACHER"):
        return _distil(folder, progress)
    path = cache_folder() / "all-MiniLM-L6-v2.static-1.safetensors"
    if stored := _stored(path):
        return stored
    from filelock import FileLock

    # Of several processes that start together, one distils and the others wait to read. With no cache, each distils.
    with ExitStack() as held:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_suffix(".lock")))
        if stored := _stored(path):
            return stored
        encoder = _distil(DEFAULT_TEACHER, progress)
        vocabulary = np.frombuffer(encoder.vocabulary.encode(), np.uint8)
        with suppress(OSError):
            path.write_bytes(save({"vocabulary": vocabulary, "table": encoder.table, "scales": encoder.scales}))
        return encoder


def _stored(path: Path) -> StaticEncoder | None:
    """None where the file is missing or half written, which safetensors tells by its size."""
    with suppress(OSError, SafetensorError, KeyError, ValueError):
        stored = load_file(path)
        return StaticEncoder(stored["vocabulary"].tobytes().decode(), stored["table"], stored["scales"])
    return None


def _distil(name: str, progress: Callable[[float], object]) -> StaticEncoder:
    """Embed each token alone, keep the main directions, and turn down the frequent tokens."""
    progress(0.0)
    from oat_embed._teacher import FILES, Teacher

    def load(where: str, local: bool) -> Teacher:
        return Teacher(Path(where) if local else download(name, FILES))

    teacher = fetch(name, load, _REMEDY)
    tokens = [
        token for token in sorted(teacher.vocabulary, key=teacher.vocabulary.__getitem__) if not _is_special(token)
    ]
    parts = []
    for start in range(0, len(tokens), _BATCH):
        progress(start / len(tokens))
        parts.append(teacher.vectors(tokens[start : start + _BATCH]))
    vectors = np.concatenate(parts, dtype=np.float64)
    vectors -= vectors.mean(axis=0)
    directions = np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :_SIZE]
    return StaticEncoder.from_vectors(tokens, (vectors @ directions * _weights(tokens)[:, None]).astype(np.float32))


def _is_special(token: str) -> bool:
    return len(token) > 2 and token[0] == "[" and token[-1] == "]"


def _weights(tokens: list[str]) -> np.ndarray:
    """Smooth inverse frequency. Past its single characters a vocabulary is in order of use, so Zipf's law serves."""
    is_word = np.array([len(token) > 1 or not token.isascii() for token in tokens])
    frequency = 0.1 / np.maximum(1, np.cumsum([len(token) > 1 for token in tokens]))
    return np.where(is_word, np.maximum(0.1, _SMOOTHING / (_SMOOTHING + frequency)), 0.1)
