"""Saving and loading a model. One that another method fitted is fitted again from its source, once."""

from __future__ import annotations

import hashlib
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from oat._data.runs import Run, Step
from oat._errors import OatError, OatWarning
from oat._features.batch import Batch
from oat._features.space import AnyEncoder, encode
from oat._io.files import replacing
from oat._io.kinds import Kind
from oat._io.text import counted
from oat._model.fitting import FitOptions, refitted
from oat._model.fitting.options import Progress, no_progress
from oat._model.format import ModelFile, file_pieces
from oat._model.parts import ModelParts
from oat._model.scorer import Scorer
from oat_embed import cache_folder

if TYPE_CHECKING:
    from oat._model.episodes.parts import EpisodeParts


def save(scorer: Scorer, path: str | os.PathLike[str]) -> None:
    pieces = file_pieces(scorer.stored)
    with replacing(path, Kind.MODEL) as stream:
        stream.writelines(pieces)


def load(path: str | os.PathLike[str], encoder: AnyEncoder | None = None, progress: Progress = no_progress) -> Scorer:
    """The file is never rewritten. What is fitted again goes to the cache, where other processes wait for it."""
    file = _opened(Path(path))
    if file.is_current:
        return _scorer_of(file.parts(), encoder, file.fingerprint)
    if file.stamp == file.current_stamp:  # Only the format is old.
        return _scorer_of(msgspec.structs.replace(file.parts(), source=file.source()), encoder, file.fingerprint)
    cached = cache_folder() / "models" / f"{file.fingerprint}-{file.current_stamp}{_mark_of(encoder)}.oat"
    with suppress(OSError):
        cached.parent.mkdir(0o700, parents=True, exist_ok=True)  # A model holds runs.
    with one_at_a_time(cached):
        with suppress(OatError):
            if (found := _opened(cached)).is_current:
                return _scorer_of(found.parts(), encoder, found.fingerprint)
        scorer = _renewed(file, encoder, progress)
        with suppress(OatError), replacing(cached, None) as stream:
            stream.writelines(file_pieces(scorer.stored))
        return scorer


@contextmanager
def one_at_a_time(path: Path) -> Iterator[None]:
    """Wait for any other process that is making this model file. Where nothing can be locked, go on."""
    from filelock import FileLock

    target = path.resolve()
    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):
            held.enter_context(FileLock(target.with_name(f".{target.name}.lock")))
        yield


def _opened(path: Path) -> ModelFile:
    try:
        with path.open("rb") as stream:
            # A safetensors file starts with a length and a brace. Anything else, however large, is not read on.
            data = stream.read(9)
            data += stream.read() if data.endswith(b"\0\0\0{") else b""
    except OSError as error:
        raise OatError(f"cannot read the model {path}: {error.strerror or error}. Make one with `oat fit`.") from error
    return ModelFile(data, str(path))


def _renewed(file: ModelFile, encoder: AnyEncoder | None, progress: Progress) -> Scorer:
    source = file.source()
    message = f"{file.name} is from another version of oat. Fitting it again from its "
    warnings.warn(f"{message}{counted(len(source.successes), 'success')}, once.", OatWarning, stacklevel=4)
    with file.checked():
        return refitted(source, FitOptions(encoder=encoder, progress=progress)).whole


def _mark_of(encoder: AnyEncoder | None) -> str:
    """What tells one encoder of the user's own from another."""
    if encoder is None:
        return ""
    probe = Run(id="", task="Which of these 2 is it?", steps=[Step(0, text="The quick brown fox jumps.")])
    return "-" + hashlib.sha256(encode(encoder, Batch([probe], {})).round(3).tobytes()).hexdigest()[:8]


def _scorer_of(parts: ModelParts | EpisodeParts, encoder: AnyEncoder | None, fingerprint: str) -> Scorer:
    if isinstance(parts, ModelParts):
        return Scorer(parts, encoder, fingerprint)
    from oat._model.episodes.scorer import EpisodeScorer

    return EpisodeScorer(parts, fingerprint)
