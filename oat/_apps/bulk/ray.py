"""Scoring on Ray: a data set by a pool of actors, and files by a task for each shard. Ray retries what dies."""

from __future__ import annotations

import hashlib
from collections.abc import Generator, Iterable
from functools import lru_cache
from typing import Any

import msgspec

from oat._apps.bulk.cluster import import_ray
from oat._apps.bulk.job import Job, Scored
from oat._apps.bulk.layouts import PARQUET, arrow_batch
from oat._apps.bulk.shards import Shard
from oat._apps.bulk.workers import AHEAD, in_order
from oat._data.masking import Masker
from oat._data.readers import Chunk, decode, tables
from oat._data.readers.jsontext import plain
from oat._data.readers.sources import InputFile
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._model.scorer import DEFAULT_ALPHA, Scorer, check_alpha

_BATCH_ROWS = 128


def score_dataset(
    scorer: Scorer, dataset: Any, *, alpha: float = DEFAULT_ALPHA, explain: bool = False, actors: int | None = None
) -> Any:
    """From a Ray data set of runs, give a lazy data set of results with the columns of `oat score`'s Parquet.

    A row is a run, or has one as a line of JSON in its column `text`. A run with no id is named by its content.
    The pool of actors grows with the cluster, up to `actors`.
    """
    ray = import_ray()
    if not isinstance(dataset, ray.data.Dataset):
        raise OatError(f"expected a ray.data.Dataset, but got {type(dataset).__name__}. Use `score` for that.")
    if actors is not None and actors < 1:
        raise OatError(f"actors is {actors}. Give 1 or more.")
    check_alpha(alpha)
    job = Job(scorer=scorer, layout=PARQUET, alpha=alpha, explain=explain, masker=Masker(scorer.masks))
    return dataset.map_batches(
        _Actor,
        fn_constructor_args=([ray.put(job)],),
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=actors),
        batch_size=_BATCH_ROWS,
        batch_format="pyarrow",
        num_cpus=1,
    )


class _Actor:
    def __init__(self, stored: list[Any]) -> None:
        self._job = _fetched(*stored)

    def __call__(self, table: Any) -> Any:
        import pyarrow

        items = [item for row in tables.rows(table) for item in self._read(row)]
        return pyarrow.Table.from_batches([arrow_batch(list(map(self._job.row, self._job.results(items))))])

    def _read(self, row: dict[str, Any]) -> list[Run | Skipped]:
        is_line = isinstance(row.get("text"), str) and row.keys() <= {"text", "path"}
        record = row["text"].encode() if is_line else plain(row)
        content = record if is_line else msgspec.json.encode(record, order="sorted")
        file = InputFile(None, hashlib.sha256(content).hexdigest()[:16])
        return decode(Chunk(file, "lines" if is_line else "records", [record]), self._job.options)


def on_ray(job: Job, shards: Iterable[Shard], workers: int | None) -> Generator[Scored]:
    """Give results in the order of the shards. The input is read here, so the other nodes need no access to it."""
    ray = import_ray()
    task, stored = ray.remote(num_cpus=1)(_score), [ray.put(job)]

    def in_flight() -> int:
        # Asked each time, since the tasks that wait make a cluster grow.
        cores = max(1, int(ray.cluster_resources().get("CPU", 0)))
        return workers if workers and workers < cores else AHEAD * cores

    try:
        yield from in_order((task.remote(stored, shard).future() for shard in shards), in_flight)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        if isinstance(cause, OatError):
            raise OatError(str(cause)) from None
        reason = str(cause).strip().partition("\n")[0].rstrip(".")
        raise OatError(f"Ray stopped: {reason}. Check that each node has this oat, and free memory.") from error


def _score(stored: list[Any], shard: Shard) -> Scored:
    return _fetched(*stored)(shard)


@lru_cache(maxsize=1)
def _fetched(reference: Any) -> Job:
    """Unpack the model once in each process. The reference travels in a list, or Ray would do so for each call."""
    job: Job = import_ray().get(reference)
    return job
