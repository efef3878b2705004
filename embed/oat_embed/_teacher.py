"""A BERT model's vector for each token of its vocabulary, read alone between [CLS] and [SEP].

With inputs of three tokens the model is a few lines of torch, and importing sentence-transformers for it would take
about as long as running it.
"""

from __future__ import annotations

import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from oat_embed._encoder import Vectors

FILES = ["*.json", "vocab.txt", "model.safetensors"]
"""All that sentence-transformers reads too, which would take a part of these for the whole model."""


class Teacher:
    def __init__(self, folder: Path) -> None:
        self._config, tokenizer = (
            json.loads((folder / name).read_bytes()) for name in ("config.json", "tokenizer.json")
        )
        if (self._config["model_type"], self._config["hidden_act"]) != ("bert", "gelu"):
            raise ValueError("it is not a BERT model")
        if tokenizer["model"]["type"] != "WordPiece" or not tokenizer["normalizer"].get("lowercase"):
            raise ValueError("it has no uncased WordPiece vocabulary")
        self.vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
        stored = load_file(folder / "model.safetensors")
        self._weights = {name.removeprefix("bert."): weight.float() for name, weight in stored.items()}
        # Where the processor multiplies in bfloat16, that is four times as fast. Elsewhere it is slower.
        precision = torch.bfloat16 if getattr(torch.cpu, "_is_avx512_bf16_supported", bool)() else torch.float32
        self._matrices = {name: weight.to(precision) for name, weight in self._weights.items() if "layer." in name}
        self.vectors(["[SEP]"])  # A missing weight is an error of loading.

    @torch.inference_mode()
    def vectors(self, tokens: list[str]) -> Vectors:
        """The mean of the last states, at length 1."""
        inputs = [["[CLS]"] * len(tokens), tokens, ["[SEP]"] * len(tokens)]
        numbers = torch.tensor([[self.vocabulary[token] for token in row] for row in inputs])
        words, places, types = (
            self._weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        states = self._normed(words[numbers] + places[:3, None] + types[0], "embeddings")  # (3, tokens, size)
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            states = self._added(states, self._attended(states, f"{layer}.attention.self"), f"{layer}.attention.output")
            wide = functional.gelu(self._linear(states, f"{layer}.intermediate.dense"))
            states = self._added(states, wide, f"{layer}.output")
        return functional.normalize(states.mean(dim=0)).numpy()

    def _attended(self, states: Tensor, name: str) -> Tensor:
        by_head = *states.shape[:2], self._config["num_attention_heads"], -1
        query, key, value = (
            self._linear(states, f"{name}.{part}").float().view(by_head) for part in ("query", "key", "value")
        )
        # (asking, asked, tokens, heads, 1). For so few places, broadcasting is quicker than torch's attention.
        shares: Tensor = ((query[:, None] * key).sum(dim=-1, keepdim=True) * query.shape[-1] ** -0.5).softmax(dim=1)
        return (shares * value).sum(dim=1).flatten(-2)

    def _added(self, states: Tensor, change: Tensor, name: str) -> Tensor:
        return self._normed(states + self._linear(change, f"{name}.dense"), name)

    def _linear(self, states: Tensor, name: str) -> Tensor:
        matrix = self._matrices[f"{name}.weight"]
        return functional.linear(states.to(matrix.dtype), matrix, self._matrices[f"{name}.bias"])

    def _normed(self, states: Tensor, name: str) -> Tensor:
        weight, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(states, weight.shape, weight, bias, self._config["layer_norm_eps"])
