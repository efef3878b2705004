"""The stock stack: sentence-transformers' MiniLM, torchcde and PyOD, on all cores."""

from __future__ import annotations

from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from pyod.models.knn import KNN

from experiments.speed.timing import seconds
from oat._arrays import Vectors
from oat._data.runs import Run
from oat._dynamics.network import Network
from oat._features.batch import Batch
from oat._features.control import paths_of
from oat._model.parts import DefaultMethod
from oat._model.scorer import Scorer
from oat_embed import DEFAULT_TEACHER
from oat_embed._hub import load_sentence_transformer

_BATCH = 32
"""The default of sentence-transformers."""


@cache
def minilm() -> Any:
    model = load_sentence_transformer(DEFAULT_TEACHER, "The benchmark needs it.").to("cpu")
    model.encode(["A first call sets up the threads."])
    return model


def embedding(texts: list[str], timed_batches: int) -> tuple[float, Vectors]:
    """The seconds that MiniLM needs for all the texts, and the vectors of those it was timed on.

    It sorts texts by length and cuts them into batches. Evenly spaced ones among these batches are timed.
    """
    model, ordered = minilm(), sorted(texts, key=len)
    batches = [ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH)]
    count = min(timed_batches, len(batches))
    chosen = [batches[int((n + 0.5) * len(batches) / count)] for n in range(count)]
    vectors: list[Vectors] = []
    spent = seconds(lambda: vectors.extend(model.encode(batch, show_progress_bar=False) for batch in chosen))
    return spent * len(texts) / sum(map(len, chosen)), np.concatenate(vectors)


def knn_seconds(vectors: Vectors, fitted_steps: int, scored_steps: int) -> float:
    """A step is an action's vector and an observation's. Fitting is not counted."""
    rng = np.random.default_rng(0)
    fitted, scored = (rng.choice(vectors, (count, 2)).reshape(count, -1) for count in (fitted_steps, scored_steps))
    detector = KNN().fit(fitted)
    return seconds(lambda: detector.decision_function(scored))


class Paths(NamedTuple):
    """A CDE of the model's shape, with real runs to drive it. Its weights are random, which costs the same."""

    network: Network
    tasks: Vectors
    classes: np.ndarray
    increments: Vectors
    bounds: np.ndarray

    @classmethod
    def of(cls, scorer: Scorer, runs: list[Run], members: int | None = None) -> Paths:
        assert isinstance(scorer.parts.method, DefaultMethod)
        ensemble, batch = scorer.parts.method.ensemble, Batch(runs, {})
        embedded = scorer.space.embed(batch)
        network = Network(
            members or len(ensemble.start), ensemble.classes, ensemble.size, torch.Generator().manual_seed(0)
        )
        return cls(
            network,
            embedded.tasks,
            ensemble.classes.of(batch.kind, batch.family),
            paths_of(batch, embedded, ensemble.classes).increments,
            batch.run_bounds,
        )

    def solved(self, together: int) -> Vectors:
        """Each run's last state by torchcde, which is given `together` runs at a time."""
        spans = [slice(*bounds) for bounds in pairwise(self.bounds)]
        members, ends = len(self.network.start), []
        for first in range(0, len(spans), together):
            classes, steps = (
                torch.nn.utils.rnn.pad_sequence(
                    [torch.from_numpy(array[span]) for span in spans[first : first + together]], batch_first=True
                )
                for array in (self.classes, self.increments)
            )
            tasks = torch.from_numpy(self.tasks[first : first + together]).expand(members, -1, -1)
            with torch.inference_mode():
                ends.append(self.network.states(tasks, classes, steps.expand(members, -1, -1, -1))[:, :, -1])
        return torch.cat(ends, dim=1).transpose(0, 1).numpy()
