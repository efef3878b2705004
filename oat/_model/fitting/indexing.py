"""Turning successes into the library that a model holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from oat._arrays import Ints
from oat._data.runs import Run
from oat._features.averages import Averages
from oat._features.batch import Batch
from oat._features.space import Space
from oat._model.fitting.corpus import Successes
from oat._model.fitting.options import FitOptions
from oat._model.scorer import in_batches
from oat._precedents.library import Library, SuccessRows, rows_of
from oat._precedents.matching import Matches
from oat._precedents.run_vectors import count_shared
from oat._precedents.turn_index import TurnIndex


def row_blocks(
    successes: Successes,
    batch_of: Callable[[Sequence[Run]], Batch],
    space: Space,
    rarity: Averages,
    options: FitOptions,
) -> Iterator[SuccessRows]:
    done = 0
    for items in in_batches(successes):
        batch = batch_of([item for item in items if isinstance(item, Run)])
        yield rows_of(batch, space.embed(batch), rarity, options.masker)
        done += len(items)
        options.progress("Indexing", done / len(successes))


def turn_index(batch: Batch, matches: Matches, tasks: Ints, options: FitOptions) -> TurnIndex:
    assert matches.own_rows is not None
    return TurnIndex.of(batch, matches.own_rows, tasks, 1 / (1 + matches.counts), options.masker.text)


def with_work_words(library: Library, rows: Iterable[int]) -> Library:
    """Count in how many of these successes each word of the files and the last results is."""
    words = [summary.last_results.union(*summary.files.values()) for summary in map(library.summary, rows)]
    keys = np.fromiter((word for own in words for word in own), np.int64)
    return replace(library, work_words=count_shared(keys, len(words)))
