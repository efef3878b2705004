"""A sentence-transformers model, used in full."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from oat_embed._encoder import Vectors
from oat_embed._hub import load_sentence_transformer


class ContextualEncoder:
    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def _model(self) -> Any:
        return load_sentence_transformer(self.name, "Give a sentence-transformers model's name or a local folder.")

    def encode(self, texts: list[str]) -> Vectors:
        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        vectors = np.asarray(self._model.encode(list(distinct), show_progress_bar=False), np.float32)
        return vectors[[distinct[text] for text in texts]]
