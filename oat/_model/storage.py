"""Saving and loading a fitted model."""

from __future__ import annotations

import os
from pathlib import Path

from oat._errors import OatError
from oat._features.space import AnyEncoder
from oat._io.files import replacing
from oat._model.format import file_pieces, unpack
from oat._model.scorer import Scorer, scorer_of


def save(scorer: Scorer, path: str | os.PathLike[str]) -> None:
    pieces = file_pieces(scorer.stored)
    with replacing(path) as stream:
        stream.writelines(pieces)


def load(path: str | os.PathLike[str], encoder: AnyEncoder | None = None) -> Scorer:
    try:
        with Path(path).open("rb") as stream:
            # A safetensors file starts with a length and a brace. Anything else, however large, is not read on.
            data = stream.read(9)
            data += stream.read() if data.endswith(b"\0\0\0{") else b""
    except OSError as error:
        raise OatError(f"cannot read the model {path}: {error.strerror or error}. Make one with `oat fit`.") from error
    parts, fingerprint = unpack(data, str(path))
    return scorer_of(parts, encoder, fingerprint)
