"""Encoders by name."""

from __future__ import annotations

from pathlib import Path

from oat._errors import OatError
from oat._features.space import AnyEncoder
from oat._model.parts import STATIC
from oat_embed import DEFAULT_TEACHER, CausalEncoder, ContextualEncoder, EncoderError, StaticEncoder, default_encoder

_CAUSAL = "causal:"


def encoder_of(name: str | None) -> AnyEncoder:
    if name is None:
        raise OatError("the model was fitted with an encoder of your own. Pass it: oat.load(path, encoder=...).")
    return CausalEncoder(name.removeprefix(_CAUSAL)) if name.startswith(_CAUSAL) else ContextualEncoder(name)


def choose_encoder(choice: str | AnyEncoder | None) -> tuple[AnyEncoder, str | None]:
    """The encoder, and the name that a model remembers it by."""
    if choice is None:
        try:
            return default_encoder(), f"{STATIC} from {DEFAULT_TEACHER}"
        except EncoderError as error:
            raise OatError(str(error)) from error
    if isinstance(choice, str):
        prefix = _CAUSAL if choice.startswith(_CAUSAL) else ""
        # A folder must still be found when the model is used from somewhere else.
        folder = Path(choice.removeprefix(prefix))
        name = f"{prefix}{folder.resolve()}" if folder.is_dir() else choice
        return encoder_of(name), name
    if not isinstance(choice, AnyEncoder):
        raise OatError(f"an encoder is a name, or an object with a method encode(texts); got {type(choice).__name__}.")
    return choice, STATIC if isinstance(choice, StaticEncoder) else None
