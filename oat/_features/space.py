"""Embedding tasks, actions and observations in one shared vector space."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oat._arrays import Reals, Vectors, sum_by
from oat._errors import OatError
from oat._features.batch import Batch
from oat._features.packing import embeddable
from oat_embed import CausalEncoder, Encoder, EncoderError, InContextEncoder, Projection, StaticEncoder

AnyEncoder = Encoder | InContextEncoder


class Embedded(NamedTuple):
    tasks: Vectors
    actions: Vectors
    observations: Vectors
    lost: Vectors
    """For each step, the squared length that the projection leaves out of its action and its observation."""

    @property
    def steps(self) -> Vectors:
        return np.hstack([self.actions, self.observations])


@dataclass(frozen=True)
class Space:
    encoder: AnyEncoder
    projection: Projection

    def embed(self, batch: Batch) -> Embedded:
        return self.project(batch, encode(self.encoder, batch))

    def project(self, batch: Batch, encoded: Vectors) -> Embedded:
        if encoded.shape[1] != len(self.projection.centre):
            raise OatError(
                f"the encoder gives vectors of size {encoded.shape[1]}, but the model was fitted on size "
                f"{len(self.projection.centre)}. Use the encoder that it was fitted with."
            )
        vectors, lost = self.projection(encoded)
        actions = len(batch.runs)
        observations = actions + len(batch.actions)
        return Embedded(
            vectors[:actions],
            vectors[actions:observations],
            vectors[observations:],
            lost[actions:observations] + lost[observations:],
        )


def lost_per_step(batch: Batch, embedded: Embedded) -> Reals:
    return sum_by(batch.run, embedded.lost, len(batch.runs)) / np.diff(batch.run_bounds)


def texts_of(batch: Batch) -> list[str]:
    """All tasks, then all actions, then all observations."""
    return [embeddable(run.task) for run in batch.runs] + batch.actions + batch.observations


def encode(encoder: AnyEncoder, batch: Batch) -> Vectors:
    """A vector of length 1 for each of `texts_of(batch)`, or zeros where the text is empty."""
    texts = texts_of(batch)
    if isinstance(encoder, StaticEncoder):
        return encoder.encode(texts)
    try:
        raw = _in_context(encoder, batch, texts) if isinstance(encoder, InContextEncoder) else encoder.encode(texts)
    except EncoderError as error:
        raise OatError(str(error)) from error
    try:
        vectors = np.asarray(raw, np.float32)
    except (TypeError, ValueError):
        vectors = np.zeros(0, np.float32)
    if vectors.ndim != 2 or not vectors.size or len(vectors) != len(texts) or not np.isfinite(vectors).all():
        raise OatError(
            f"the encoder gave an array of shape {vectors.shape} for {len(texts)} texts. "
            "It must give one row of finite numbers for each text."
        )
    lengths = np.maximum(np.sqrt(np.square(vectors).sum(axis=1)), np.float32(1e-12))
    unit: Vectors = vectors * (np.array([bool(text) for text in texts]) / lengths)[:, None]
    return unit


def _in_context(encoder: InContextEncoder, batch: Batch, texts: list[str]) -> Vectors:
    order, documents = [], []
    for run, (start, end) in enumerate(pairwise(np.add(batch.run_bounds, len(batch.runs)))):
        rows = [run, *(row for step in range(start, end) for row in (step, step + len(batch.actions)))]
        order += rows
        documents.append([texts[row] for row in rows])
    if isinstance(encoder, CausalEncoder):
        return encoder.encode_documents(documents)[np.argsort(order)]
    parts = [np.asarray(encoder.encode_in_context(document), np.float32) for document in documents]
    return np.concatenate(parts)[np.argsort(order)]
