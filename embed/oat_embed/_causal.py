"""A causal language model's last hidden states, averaged over each text as the model reads it in its document."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from importlib.metadata import version
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from oat_embed._devices import half_precision, has_gpu
from oat_embed._encoder import EncoderError, Vectors
from oat_embed._hub import fetch, silence_transformers

_LONGEST_WINDOW = 8192
# The tokens in a batch, padding included. A CPU takes one window at a time, so no run changes another's rounding.
_BATCH_TOKENS = {"cuda": 32_768, "cpu": 0}
# Not quite zero: at half precision, a mixture of experts may round a token differently beside other tokens.
_MOST_CHANGE_FROM_LATER_TEXT = 0.05
_FIRST_TRANSFORMERS_WITH_DTYPE = (4, 56)
_REMEDY = "Give the name of a causal language model, or a local folder that holds one."


class _Window(NamedTuple):
    tokens: list[int]
    rows: list[int]
    """For each of the last tokens, the number of its text. The tokens before those are only context."""


class CausalEncoder:
    """A document longer than the model's window is read in windows that overlap by half."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self.revision = name, revision

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch
        from transformers import AutoModel, AutoTokenizer

        release = tuple(map(int, version("transformers").split(".")[:2]))
        keyword = "dtype" if release >= _FIRST_TRANSFORMERS_WITH_DTYPE else "torch_dtype"
        precision = {keyword: half_precision() if has_gpu() else torch.float32}

        def load(where: str, local: bool) -> tuple[Any, Any]:
            options: dict[str, Any] = {"revision": self.revision, "local_files_only": local, "trust_remote_code": False}
            # The bare decoder: the logits of a long document would take far more memory than its hidden states.
            model = AutoModel.from_pretrained(where, **precision, **options)
            return AutoTokenizer.from_pretrained(where, **options), model

        silence_transformers()
        tokenizer, model = fetch(self.name, load, _REMEDY, self.revision)
        model = model.to("cuda" if has_gpu() else "cpu").eval()
        if model.config.is_encoder_decoder or _reads_ahead(model):
            raise EncoderError(f"{self.name} is not causal: its vectors depend on later text. {_REMEDY}")
        model.config.get_text_config().use_cache = False  # Nothing is generated, so keys and values need not be kept.
        return tokenizer, model

    @cached_property
    def _size(self) -> int:
        """Asked of the model, since some give states of another size than their configuration's."""
        return int(_hidden_states(self._loaded[1], [[1]]).shape[2])

    def encode_in_context(self, texts: list[str]) -> Vectors:
        """An empty text gives zeros."""
        return self.encode_documents([texts])

    def encode_documents(self, documents: list[list[str]]) -> Vectors:
        """A row for each text of each document, in order. No document sees another."""
        import torch

        _, model = self._loaded
        windows = list(self._windows(documents))
        count = sum(map(len, documents))
        with torch.inference_mode():
            sums = torch.zeros(count, self._size, device=model.device)
            for batch in _batches(windows, _BATCH_TOKENS[model.device.type]):
                states = _hidden_states(model, [window.tokens for window in batch])
                kept = [own[len(w.tokens) - len(w.rows) : len(w.tokens)] for w, own in zip(batch, states, strict=True)]
                rows = torch.tensor([row for window in batch for row in window.rows], device=model.device)
                sums.index_add_(0, rows, torch.cat(kept).float())
        lengths = np.bincount([row for window in windows for row in window.rows], minlength=count)
        return np.asarray(sums.cpu().numpy() / np.maximum(1, lengths)[:, None], np.float32)

    def _windows(self, documents: list[list[str]]) -> Iterator[_Window]:
        tokenizer, model = self._loaded
        positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        size = min(positions or _LONGEST_WINDOW, _LONGEST_WINDOW)
        lines = [text and text.encode(errors="replace").decode() + "\n" for texts in documents for text in texts]
        pieces = tokenizer(lines, add_special_tokens=False, split_special_tokens=True)["input_ids"] if lines else []
        numbered = enumerate(pieces)
        for texts in documents:
            # A first token's state is huge and says little, so it belongs to no text.
            tokens, rows = [tokenizer.bos_token_id or tokenizer.eos_token_id or 0], [-1]
            for row, own in islice(numbered, len(texts)):
                tokens += own
                rows += [row] * len(own)
            done = 1
            while done < len(tokens):
                start = max(0, done - size // 2)
                yield _Window(tokens[start : start + size], rows[done : start + size])
                done = start + size


def _batches(windows: list[_Window], most_tokens: int) -> Iterator[list[_Window]]:
    """Windows of like length go together, the longest first, so that little is padding."""
    ordered = sorted(windows, key=lambda window: -len(window.tokens))
    start = 0
    while start < len(ordered):
        size = max(1, most_tokens // len(ordered[start].tokens))
        yield ordered[start : start + size]
        start += size


def _hidden_states(model: Any, sequences: list[list[int]]) -> Any:
    """(sequences, tokens, size), on the model's device. Padding comes last, where a causal model never looks."""
    import torch

    longest = max(map(len, sequences))
    padded = [tokens + tokens[:1] * (longest - len(tokens)) for tokens in sequences]
    with torch.inference_mode():
        return model(input_ids=torch.tensor(padded, device=model.device)).last_hidden_state


def _reads_ahead(model: Any) -> bool:
    one, other = (_hidden_states(model, [tokens])[0].float() for tokens in ([1, 2, 3], [1, 2, 4]))
    change = (one - other).norm(dim=1)
    return bool(change[:2].max() > _MOST_CHANGE_FROM_LATER_TEXT * change[2])
