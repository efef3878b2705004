"""What an encoder is."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class EncoderError(Exception):
    """An encoder could not be had. The message says what to do."""


@runtime_checkable
class Encoder(Protocol):
    """Anything that turns texts into one vector each, such as a `SentenceTransformer`."""

    def encode(self, texts: list[str], /) -> Any:
        """Give an array of shape (texts, size)."""


@runtime_checkable
class InContextEncoder(Protocol):
    """An encoder whose vector for a text depends on the texts before it."""

    def encode_in_context(self, texts: list[str], /) -> Any:
        """Give an array of shape (texts, size) for the texts of one document, in order."""
