"""The successes a model holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from oat._arrays import Ints, Vectors, require
from oat._data.masking import Masker
from oat._data.runs import Call, Run, Step
from oat._errors import OatError
from oat._features.arguments import digest, flatten
from oat._features.averages import Averages
from oat._features.batch import Batch
from oat._features.kinds import key_of
from oat._features.space import Embedded
from oat._io.text import clip
from oat._precedents.footprint import Footprint, footprint
from oat._precedents.search import Index, fit_centroids, shrunk
from oat._precedents.signature import IDENTITY, signatures, unit

NONE = 0
"""The key of a missing task id, and of a task text too short to tell tasks apart."""
_SHORTEST_TELLING_TASK = 200
_LONGEST_EXCERPT = 400
_LARGEST_RECORD = 1 << 28


class Excerpt(msgspec.Struct, array_like=True):
    """A success as it is shown."""

    run: Run
    kinds: list[int]
    vectors: bytes
    """Each step's direction in the shared space, as int8."""
    digests: list[list[dict[str, int]]]
    """For each step and call, each argument path's digest, from before the cutting and masking."""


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

    @classmethod
    def joined(cls, parts: list[Records]) -> Records:
        return cls(np.concatenate([part.data for part in parts]), np.concatenate([part.sizes for part in parts]))

    def reader(self, kind: type[Any], cached: int) -> Callable[[int], Any]:
        ends, decoder = np.cumsum(self.sizes), msgspec.msgpack.Decoder(kind)

        @lru_cache(maxsize=cached)
        def read(row: int) -> Any:
            packed = self.data[ends[row] - self.sizes[row] : ends[row]].tobytes()
            try:
                require(0 <= zstandard.frame_content_size(packed) <= _LARGEST_RECORD, "sizes")
                return decoder.decode(zstandard.decompress(packed))
            except (zstandard.ZstdError, msgspec.DecodeError, ValueError) as error:
                raise OatError(f"the model's record of success {row} is damaged. Fit the model again.") from error

        return read


class Shelf(NamedTuple):
    """Some successes, one row each."""

    task_keys: Ints
    text_keys: Ints
    signatures: NDArray[np.int8]
    footprints: Records
    excerpts: Records


class Library(msgspec.Struct, frozen=True, dict=True):
    shelf: Shelf
    rarity: Averages
    centroids: Vectors

    def __post_init__(self) -> None:
        shelf, rows = self.shelf, self.shelf.signatures.shape[:1]
        columns = shelf.task_keys, shelf.text_keys, shelf.footprints.sizes, shelf.excerpts.sizes
        require(shelf.signatures.ndim == 2 and all(column.shape == rows for column in columns), "the successes' rows")
        require(len(self) and self.centroids.shape[1:] == shelf.signatures.shape[1:], "the index's cells")

    @classmethod
    def of(cls, shelves: list[Shelf], rarity: Averages) -> Library:
        task_keys, text_keys, vectors, footprints, excerpts = map(list, zip(*shelves, strict=True))
        arrays = np.concatenate(task_keys), np.concatenate(text_keys), np.concatenate(vectors)
        shelf = Shelf(*arrays, Records.joined(footprints), Records.joined(excerpts))
        return cls(shelf, rarity, fit_centroids(shelf.signatures))

    def __len__(self) -> int:
        return len(self.shelf.task_keys)

    @property
    def size(self) -> int:
        """Of the shared space."""
        return int(self.shelf.signatures.shape[1] - IDENTITY) // 2

    @cached_property
    def footprint(self) -> Callable[[int], Footprint]:
        return self.shelf.footprints.reader(Footprint, 2048)

    @cached_property
    def excerpt(self) -> Callable[[int], Excerpt]:
        return self.shelf.excerpts.reader(Excerpt, 256)

    @cached_property
    def index(self) -> Index:
        return Index(self.shelf.signatures, self.centroids)

    @cached_property
    def by_task(self) -> dict[int, list[int]]:
        return _grouped(self.shelf.task_keys)

    @cached_property
    def by_text(self) -> dict[int, list[int]]:
        return _grouped(self.shelf.text_keys)

    @cached_property
    def all_have_ids(self) -> bool:
        return bool((self.shelf.task_keys != NONE).all())


def _grouped(keys: Ints) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for row, key in enumerate(keys.tolist()):
        if key != NONE:
            groups.setdefault(key, []).append(row)
    return groups


def task_key(run: Run) -> int:
    return key_of(run.task_id) if run.task_id else NONE


def text_key(run: Run) -> int:
    return key_of.__wrapped__(run.task.strip()) if len(run.task) >= _SHORTEST_TELLING_TASK else NONE


def shelve(batch: Batch, embedded: Embedded, rarity: Averages, masker: Masker) -> Shelf:
    directions = shrunk(unit(embedded.steps))
    spans = [slice(*batch.run_bounds[run : run + 2]) for run in range(len(batch.runs))]
    return Shelf(
        np.array([task_key(run) for run in batch.runs], np.int64),
        np.array([text_key(run) for run in batch.runs], np.int64),
        shrunk(signatures(batch, embedded, rarity)),
        Records.of(footprint(batch, run) for run in range(len(batch.runs))),
        Records.of(
            Excerpt(
                _shortened(run, masker),
                batch.kind[span].tolist(),
                directions[span].tobytes(),
                [[digests_of(call) for call in step.calls] for step in run.steps],
            )
            for run, span in zip(batch.runs, spans, strict=True)
        ),
    )


def digests_of(call: Call) -> dict[str, int]:
    digests: dict[str, int] = {}
    for path, value in flatten(call.arguments):
        digests[path] = digests.get(path, 0) + digest(value)
    return digests


def _shortened(run: Run, masker: Masker) -> Run:
    """Masking comes before cutting, as half a secret no longer looks like one."""
    shown = masker.run(Run(id=run.id, task_id=run.task_id, task=run.task, success=True, steps=run.steps))
    steps = [
        Step(
            step.source,
            step.agent,
            _short(step.text),
            "" if step.text else _short(step.reasoning),
            [Call(call.name, _short(call.arguments), _short(call.result), call.error) for call in step.calls],
            _short(step.reply),
        )
        for step in shown.steps
    ]
    return msgspec.structs.replace(shown, task=clip(shown.task, 3 * _LONGEST_EXCERPT), steps=steps)


def _short(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _short(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_short(item) for item in value[:64]]
    if isinstance(value, int) and value.bit_length() > 63:  # msgpack has no room for it.
        return str(value)
    return clip(value, _LONGEST_EXCERPT) if isinstance(value, str) else value
