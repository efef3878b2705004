"""A causal language model's last hidden states, averaged over each text as the model reads it in its document."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from oat_embed._encoder import EncoderError, Vectors
from oat_embed._hub import fetch

_LONGEST_WINDOW = 8192
_REMEDY = "Give the name of a causal language model, or a local folder that holds one."


class CausalEncoder:
    """A document longer than the model's window is read in windows that overlap by half."""

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch
        from transformers import AutoModel, AutoTokenizer

        def load(local: bool) -> tuple[Any, Any]:
            options = {"local_files_only": local, "trust_remote_code": False}
            # The bare decoder: the logits of a long document would take far more memory than its hidden states.
            model = AutoModel.from_pretrained(self.name, dtype="auto" if on_gpu else torch.float32, **options)
            return AutoTokenizer.from_pretrained(self.name, **options), model

        on_gpu = torch.cuda.is_available()
        tokenizer, model = fetch(self.name, load, _REMEDY)
        model = model.to("cuda" if on_gpu else "cpu").eval()
        if model.config.is_encoder_decoder or _reads_ahead(model):
            raise EncoderError(f"{self.name} is not causal: its vectors depend on later text. {_REMEDY}")
        return tokenizer, model

    def encode_in_context(self, texts: list[str]) -> Vectors:
        """An empty text gives zeros."""
        tokenizer, model = self._loaded
        config = model.config.get_text_config()
        window = min(getattr(config, "max_position_embeddings", None) or _LONGEST_WINDOW, _LONGEST_WINDOW)
        # A first token's state is huge and says little, so it belongs to no text.
        tokens = [tokenizer.bos_token_id or tokenizer.eos_token_id or 0]
        owners = [len(texts)]
        for number, text in enumerate(texts):
            if text:
                line = text.encode(errors="replace").decode() + "\n"
                pieces = tokenizer(line, add_special_tokens=False, split_special_tokens=True)["input_ids"]
                tokens += pieces
                owners += [number] * len(pieces)
        sums, done = None, 0
        while done < len(tokens):
            start = max(0, done - window // 2)
            states = _hidden_states(model, tokens[start : start + window])[done - start :]
            if sums is None:
                sums = np.zeros((len(texts) + 1, states.shape[1]), np.float32)
            np.add.at(sums, owners[done : done + len(states)], states)
            done += len(states)
        means: Vectors = np.asarray(sums / np.maximum(1, np.bincount(owners))[:, None], np.float32)
        return means[:-1]


def _hidden_states(model: Any, tokens: list[int]) -> Vectors:
    import torch

    with torch.inference_mode():
        output = model(input_ids=torch.tensor([tokens], device=model.device))
    states: Vectors = output.last_hidden_state[0].float().cpu().numpy()
    return states


def _reads_ahead(model: Any) -> bool:
    one, other = _hidden_states(model, [1, 2, 3]), _hidden_states(model, [1, 2, 4])
    change = np.linalg.norm(one - other, axis=1)
    # Not quite zero: at half precision, a mixture of experts may round a token differently beside other tokens.
    return bool(change[:2].max() > 0.05 * change[2])
