"""The successes a model holds."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import zstandard
from msgspec.structs import astuple
from numpy.typing import NDArray

from oat._arrays import Ints, Reals, Vectors, require
from oat._data.held import HeldRuns, decompressed, excerpt_of
from oat._data.runs import Run
from oat._errors import OatError
from oat._features.averages import Averages
from oat._features.batch import Batch
from oat._features.kinds import key_of
from oat._features.space import Embedded
from oat._precedents.run_vectors import IDENTITY, rarity_of, run_vectors, unit
from oat._precedents.search import Index, fit_centroids, restored, shrunk
from oat._precedents.summary import RunSummary, summarise
from oat._precedents.turn_index import TurnIndex

NONE = 0
"""The key of a missing task id, and of a task text too short to tell tasks apart."""
_SHORTEST_TELLING_TASK = 200


class Excerpt(NamedTuple):
    """A success as it is shown."""

    run: Run
    kinds: list[int]
    vectors: bytes
    """Each step's direction in the shared space, as int8."""

    @property
    def directions(self) -> Vectors:
        return restored(np.frombuffer(self.vectors, np.int8).reshape(len(self.kinds), -1))


class _Sketch(msgspec.Struct, array_like=True):
    kinds: list[int]
    vectors: bytes


class Records(msgspec.Struct, frozen=True):
    """Compressed records end to end, each decoded only when it is needed."""

    data: NDArray[np.uint8]
    sizes: Ints

    def __post_init__(self) -> None:
        require(self.sizes.ndim == 1 and self.data.shape == (self.sizes.sum(),), "records and their sizes")

    @classmethod
    def of(cls, items: Iterable[object]) -> Records:
        packed = [zstandard.compress(msgspec.msgpack.encode(item)) for item in items]
        return cls(np.frombuffer(b"".join(packed), np.uint8), np.array([len(item) for item in packed], np.int64))

    def reader(self, kind: type[Any], cached: int) -> Callable[[int], Any]:
        ends, decoder = np.cumsum(self.sizes), msgspec.msgpack.Decoder(kind)

        @lru_cache(maxsize=cached)
        def read(row: int) -> Any:
            packed = self.data[ends[row] - self.sizes[row] : ends[row]].tobytes()
            try:
                return decoder.decode(decompressed(packed))
            except (zstandard.ZstdError, msgspec.DecodeError, ValueError) as error:
                raise OatError(f"the model's record of success {row} is damaged. Fit the model again.") from error

        return read


class SuccessRows(NamedTuple):
    """Some successes, one row each."""

    task_keys: Ints
    text_keys: Ints
    run_vectors: NDArray[np.int8]
    summaries: Records
    sketches: Records
    """What an `Excerpt` has besides the run."""

    @classmethod
    def joined(cls, blocks: Iterable[SuccessRows]) -> SuccessRows:
        """The arrays grow in place as the blocks come, so that no success is held twice."""
        columns: defaultdict[int, bytearray] = defaultdict(bytearray)
        for block in blocks:
            arrays: list[NDArray[Any]] = [*block[:3], *astuple(block.summaries), *astuple(block.sketches)]
            for number, array in enumerate(arrays):
                columns[number].extend(array.ravel().data)
        task_keys, text_keys, vectors, *records = (
            np.frombuffer(columns[number], array.dtype) for number, array in enumerate(arrays)
        )
        vectors = vectors.reshape(len(task_keys), -1)
        return cls(task_keys, text_keys, vectors, Records(*records[:2]), Records(*records[2:]))


class Library(msgspec.Struct, frozen=True, dict=True, omit_defaults=True):
    runs: HeldRuns
    """The source's successes. The model file stores them once."""
    rows: SuccessRows
    rarity: Averages
    centroids: Vectors
    turns: TurnIndex | None = None
    work_words: Averages | None = None
    """In how many successes each word of the files and the last results is."""

    def __post_init__(self) -> None:
        rows, count = self.rows, self.rows.run_vectors.shape[:1]
        columns = rows.task_keys, rows.text_keys, rows.summaries.sizes, rows.sketches.sizes, self.runs.keys
        require(rows.run_vectors.ndim == 2 and all(column.shape == count for column in columns), "the successes' rows")
        require(len(self) and self.centroids.shape[1:] == rows.run_vectors.shape[1:], "the index's cells")

    @classmethod
    def of(cls, runs: HeldRuns, blocks: Iterable[SuccessRows], rarity: Averages) -> Library:
        rows = SuccessRows.joined(blocks)
        return cls(runs, rows, rarity, fit_centroids(rows.run_vectors))

    def __len__(self) -> int:
        return len(self.rows.task_keys)

    @property
    def size(self) -> int:
        """Of the shared space."""
        return int(self.rows.run_vectors.shape[1] - IDENTITY) // 2

    @cached_property
    def summary(self) -> Callable[[int], RunSummary]:
        return self.rows.summaries.reader(RunSummary, 2048)

    @cached_property
    def run(self) -> Callable[[int], Run]:
        return lru_cache(maxsize=64)(self.runs.__getitem__)

    @cached_property
    def word_rarity(self) -> Averages:
        return self.work_words or Averages.empty()

    @cached_property
    def last_results(self) -> Callable[[tuple[int, ...]], tuple[Ints, Reals]]:
        """Given some rows, the `common_words` of their last results."""
        summary, rarity = self.summary, self.word_rarity
        return lru_cache(maxsize=256)(lambda rows: common_words([summary(row).last_results for row in rows], rarity))

    @cached_property
    def by_content(self) -> dict[int, int]:
        return {key: row for row, key in enumerate(self.runs.keys.tolist())}

    @cached_property
    def excerpt(self) -> Callable[[int], Excerpt]:
        runs, sketch = self.runs, self.rows.sketches.reader(_Sketch, 0)
        return lru_cache(maxsize=256)(lambda row: Excerpt(excerpt_of(runs[row]), *astuple(sketch(row))))

    @cached_property
    def index(self) -> Index:
        return Index(self.rows.run_vectors, self.centroids)

    @cached_property
    def by_task(self) -> dict[int, list[int]]:
        return _grouped(self.rows.task_keys)

    @cached_property
    def by_text(self) -> dict[int, list[int]]:
        return _grouped(self.rows.text_keys)

    @cached_property
    def all_have_ids(self) -> bool:
        return bool((self.rows.task_keys != NONE).all())


def common_words(sets: list[frozenset[int]], rarity: Averages) -> tuple[Ints, Reals]:
    """The words that all the sets have, and their weights. Rare words count most."""
    words = np.sort(np.fromiter(frozenset.intersection(*sets), np.int64))
    return words, rarity_of(rarity, words) ** 2


def _grouped(keys: Ints) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for row, key in enumerate(keys.tolist()):
        if key != NONE:
            groups.setdefault(key, []).append(row)
    return groups


def content_key(run: Run) -> int:
    """Equal for two copies of a run, whatever their ids and files. Models store it, so it never changes."""
    if run.series is not None:
        return run.series.digest
    steps = [(step.agent, step.text, step.reasoning, step.calls, step.reply) for step in run.steps]
    content = hashlib.sha1(msgspec.json.encode([run.task_id, run.task, steps], order="sorted"), usedforsecurity=False)
    return int.from_bytes(content.digest()[:8], "little", signed=True)


def task_key(run: Run) -> int:
    return key_of(run.task_id) if run.task_id else NONE


def text_key(run: Run) -> int:
    return key_of.__wrapped__(run.task.strip()) if len(run.task) >= _SHORTEST_TELLING_TASK else NONE


def rows_of(batch: Batch, embedded: Embedded, rarity: Averages) -> SuccessRows:
    directions = shrunk(unit(embedded.steps))
    spans = [slice(*batch.run_bounds[run : run + 2]) for run in range(len(batch.runs))]
    return SuccessRows(
        np.array([task_key(run) for run in batch.runs], np.int64),
        np.array([text_key(run) for run in batch.runs], np.int64),
        shrunk(run_vectors(batch, embedded, rarity)),
        Records.of(summarise(batch, run) for run in range(len(batch.runs))),
        Records.of(_Sketch(batch.kind[span].tolist(), directions[span].tobytes()) for span in spans),
    )
