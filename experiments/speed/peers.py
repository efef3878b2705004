"""What a careful user would build in oat's place: a static encoder, and then a batched CDE or PyOD's KNN.

Timing does not depend on the values of the weights, so the CDE is not trained.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch
import torchcde
from model2vec import StaticModel
from pyod.models.knn import KNN
from tokenizers import Tokenizer

from experiments.speed.timing import cpu_seconds
from experiments.step_texts import LONGEST_TEXT
from oat._arrays import Ints, Vectors
from oat_embed import DEFAULT_TEACHER
from oat_embed._hub import load_sentence_transformer

_TABLE_WIDTH = 256
"""As in model2vec's potion-base-8M."""
_TEXT_SIZE = 32
_STEP_SIZE = 2 * _TEXT_SIZE
_HIDDEN_SIZE = 32
_RUNS_A_BATCH = 64
_TEXTS_A_BATCH = 32
"""The default of sentence-transformers."""


class Steps(NamedTuple):
    ids: list[str]
    bounds: Ints
    """Where each run's steps begin, and where the last one's end."""
    vectors: Vectors


Detector = Callable[[Steps], np.ndarray]


@cache
def _minilm() -> Any:
    model = load_sentence_transformer(DEFAULT_TEACHER, "The benchmark needs it.").to("cpu")
    model.encode(["A first call sets things up."])
    return model


@cache
def _static_encoder() -> Any:
    """MiniLM's tokenizer and token vectors, in model2vec."""
    tokenizer = Tokenizer.from_str(_minilm().tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    table = _minilm()[0].auto_model.get_input_embeddings().weight.detach().numpy()
    return StaticModel(np.ascontiguousarray(table[:, :_TABLE_WIDTH]), tokenizer, normalize=True)


def _read(file: Path) -> tuple[list[str], Ints, list[str]]:
    """From plain chat runs: their ids, their bounds, and an action and an observation for each step."""
    ids, bounds = [], [0]
    texts: list[str] = []
    for line in file.read_bytes().splitlines():
        run = msgspec.json.decode(line)
        for message in run["messages"]:
            if message["role"] == "assistant":
                calls = (" ".join(call["function"].values()) for call in message["tool_calls"])
                texts += [" ".join([*calls, message["content"]]), ""]
            elif len(texts) > 2 * bounds[-1]:
                texts[-1] += message["content"][:LONGEST_TEXT]
        ids.append(run["id"])
        bounds.append(len(texts) // 2)
    return ids, np.array(bounds), [text[:LONGEST_TEXT] for text in texts]


def embed(file: Path) -> Steps:
    ids, bounds, texts = _read(file)
    # A fitted PCA would be a matrix of this shape.
    projection = np.random.default_rng(0).standard_normal((_TABLE_WIDTH, _TEXT_SIZE), np.float32)
    vectors = _static_encoder().encode(texts).astype(np.float32) @ projection
    return Steps(ids, bounds, vectors.reshape(-1, _STEP_SIZE))


def write_scores(steps: Steps, detector: Detector, output: Path) -> None:
    scores = np.split(detector(steps), steps.bounds[1:-1])
    rows = [
        {"id": name, "score": float(own.max()), "steps": own.tolist()}
        for name, own in zip(steps.ids, scores, strict=True)
    ]
    output.write_bytes(msgspec.json.Encoder().encode_lines(rows))


def knn_detector(successes: Steps) -> Detector:
    detector = KNN().fit(successes.vectors)
    return lambda steps: np.asarray(detector.decision_function(steps.vectors))


def cde_detector() -> Detector:
    """One CDE, solved with one Euler step a segment. A step's score is the error in predicting its vector."""
    field, readout = torch.nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE * _STEP_SIZE), torch.nn.Linear(_HIDDEN_SIZE, _STEP_SIZE)

    def vector_field(time: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        return torch.tanh(field(state)).view(len(state), _HIDDEN_SIZE, _STEP_SIZE)

    @torch.inference_mode()
    def score(steps: Steps) -> np.ndarray:
        vectors, scores = torch.from_numpy(steps.vectors), np.zeros(len(steps.vectors), np.float32)
        # Runs of like length share a batch, so that little of it is padding.
        spans = sorted(pairwise(steps.bounds.tolist()), key=lambda span: span[1] - span[0])
        for first in range(0, len(spans), _RUNS_A_BATCH):
            batch = spans[first : first + _RUNS_A_BATCH]
            padded = torch.nn.utils.rnn.pad_sequence([vectors[start:end] for start, end in batch], batch_first=True)
            path = torchcde.LinearInterpolation(torch.nn.functional.pad(padded, (0, 0, 1, 0)))
            initial = torch.zeros(len(batch), _HIDDEN_SIZE)
            states = torchcde.cdeint(path, vector_field, initial, path.grid_points, adjoint=False, method="euler")
            errors = (readout(states[:, :-1]) - padded).square().mean(dim=2).numpy()
            for (start, end), own in zip(batch, errors, strict=True):
                scores[start:end] = own[: end - start]
        return scores

    return score


def file_to_result(detector_name: str, successes: Path, file: Path) -> float:
    """As for oat, this is run in a new process, where a first use has set things up."""
    fitted, output = embed(successes), file.with_suffix(".peer")
    detector = knn_detector(fitted) if detector_name == "KNN" else cde_detector()
    write_scores(fitted, detector, output)
    return cpu_seconds(lambda: write_scores(embed(file), detector, output))


def minilm_seconds(file: Path, timed_batches: int) -> float:
    """For embedding alone. The texts are batched by length, and evenly spaced batches are timed and scaled up."""
    model, texts = _minilm(), sorted(_read(file)[2], key=len)
    batches = [texts[start : start + _TEXTS_A_BATCH] for start in range(0, len(texts), _TEXTS_A_BATCH)]
    chosen = [batches[int((number + 0.5) * len(batches) / timed_batches)] for number in range(timed_batches)]
    spent = cpu_seconds(lambda: [model.encode(batch, show_progress_bar=False) for batch in chosen])
    return spent * len(texts) / sum(map(len, chosen))
