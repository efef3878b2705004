"""Encoders by name."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from oat._errors import OatError
from oat._features.space import AnyEncoder
from oat._model.source import STATIC, Source
from oat_embed import (
    DEFAULT_TEACHER,
    CausalEncoder,
    ContextualEncoder,
    EncoderError,
    StaticEncoder,
    default_encoder,
    revision_of,
)

_CAUSAL = "causal:"


def encoder_of(source: Source, own: AnyEncoder | None = None) -> AnyEncoder:
    """The encoder that a model holds or names, unless the user passes one."""
    name, revision = source.recipe.encoder, source.recipe.revision
    if found := own or source.table:
        return found
    if name is None:
        raise OatError("the model was fitted with an encoder of your own. Pass it: oat.load(path, encoder=...).")
    return _named(name, revision)


def _named(name: str, revision: str | None = None) -> AnyEncoder:
    kind = CausalEncoder if name.startswith(_CAUSAL) else ContextualEncoder
    return kind(name.removeprefix(_CAUSAL), revision)


def pinned(source: Source) -> Source:
    """With the revision of an encoder from the hub, which must be on this machine by now."""
    name = source.recipe.encoder
    if source.table or source.recipe.revision or name is None:
        return source
    return replace(source, recipe=replace(source.recipe, revision=revision_of(name.removeprefix(_CAUSAL))))


def choose_encoder(
    choice: str | AnyEncoder | None, progress: Callable[[str, float], None]
) -> tuple[AnyEncoder, str | None]:
    """The encoder, and the name that a model remembers it by."""
    if choice is None:
        try:
            return default_encoder(partial(progress, "Distilling (first use only)")), f"{STATIC} from {DEFAULT_TEACHER}"
        except EncoderError as error:
            raise OatError(str(error)) from error
    if isinstance(choice, str):
        prefix = _CAUSAL if choice.startswith(_CAUSAL) else ""
        # A folder must still be found when the model is used from somewhere else.
        folder = Path(choice.removeprefix(prefix))
        name = f"{prefix}{folder.resolve()}" if folder.is_dir() else choice
        return _named(name), name
    if not isinstance(choice, AnyEncoder):
        raise OatError(f"an encoder is a name, or an object with a method encode(texts); got {type(choice).__name__}.")
    return choice, STATIC if isinstance(choice, StaticEncoder) else None
