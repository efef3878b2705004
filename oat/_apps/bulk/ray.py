"""Scoring with Ray Data: a pool of actors, each of which unpacks the model once."""

from __future__ import annotations

import hashlib
import pickle
import threading
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import msgspec

from oat._apps.bulk.cluster import import_ray
from oat._apps.bulk.job import Job, Scored
from oat._apps.bulk.layouts import PARQUET, arrow_batch
from oat._apps.bulk.shards import Shard
from oat._data.masking import Masker
from oat._data.readers import Chunk, decode, tables
from oat._data.readers.jsontext import plain
from oat._data.readers.sources import InputFile
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._model.scorer import DEFAULT_ALPHA, Scorer, check_alpha

_BATCH_ROWS = 128
_QUEUED_SHARDS = 16
_LOST = "Ray lost part of the input on its way to the actors. Run the command again."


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
    return _mapped(dataset, _RowActor, job, actors, _BATCH_ROWS)


def on_ray(job: Job, shards: Iterable[Shard], actors: int | None) -> Generator[Scored]:
    """Results in the order of the shards. The input is read here, so the other nodes need no access to it."""
    ray = import_ray()
    from ray.util.queue import Queue

    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.raise_original_map_exception = True
    context.target_max_block_size = 1  # Each shard is a block, and moves on at once.
    here = {"num_cpus": 0, "label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()}}
    feeder = _Feeder(shards, Queue(_QUEUED_SHARDS, dict(here)))
    source = ray.data.from_items([0]).map_batches(_drain, fn_args=(feeder.queue,), batch_size=None, **here)
    results = _mapped(source, _ShardActor, job, actors, batch_size=1)
    feeder.start()
    received = 0
    try:
        for table in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for number, scored in _unpacked(table):
                # Ray starts `_drain` again if it dies, and the second one has missed what the first had taken.
                if number != received:
                    raise OatError(_LOST)
                received += 1
                yield scored
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        if isinstance(cause, OatError):
            raise OatError(str(cause)) from None
        reason = str(cause).strip().partition("\n")[0].rstrip(".")
        raise OatError(f"Ray stopped: {reason}. Check that each node has this oat, and free memory.") from error
    if feeder.error:
        raise feeder.error
    if received != feeder.sent:
        raise OatError(_LOST)


def _mapped(dataset: Any, actor: type[_Actor], job: Job, actors: int | None, batch_size: int) -> Any:
    """Ray restarts an actor that dies, and gives it the same batch again."""
    ray = import_ray()
    return dataset.map_batches(
        actor,
        # In a list, or Ray would fetch it and pack a copy with the actor's code.
        fn_constructor_args=([ray.put(job)],),
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=actors),
        batch_size=batch_size,
        batch_format="pyarrow",
        num_cpus=1,
    )


class _Actor:
    def __init__(self, stored: list[Any]) -> None:
        self.job: Job = import_ray().get(stored[0])


class _RowActor(_Actor):
    def __call__(self, table: Any) -> Any:
        import pyarrow

        items = [item for row in tables.rows(table) for item in self._read(row)]
        rows = [self.job.row(result) for result in self.job.results(items)]
        return pyarrow.Table.from_batches([arrow_batch(rows)])

    def _read(self, row: dict[str, Any]) -> list[Run | Skipped]:
        is_line = isinstance(row.get("text"), str) and row.keys() <= {"text", "path"}
        record = row["text"].encode() if is_line else plain(row)
        content = record if is_line else msgspec.json.encode(record, order="sorted")
        file = InputFile(None, hashlib.sha256(content).hexdigest()[:16])
        return decode(Chunk(file, "lines" if is_line else "records", [record]), self.job.options)


class _ShardActor(_Actor):
    def __call__(self, table: Any) -> Any:
        return _packed([pickle.dumps((number, self.job(shard))) for number, shard in _unpacked(table)])


class _Feeder(threading.Thread):
    """Reads no faster than the cluster scores."""

    def __init__(self, shards: Iterable[Shard], queue: Any) -> None:
        super().__init__(daemon=True)
        self.shards, self.queue = shards, queue
        self.sent = 0
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            try:
                for shard in self.shards:
                    self.queue.put(pickle.dumps((self.sent, shard)))
                    self.sent += 1
            except Exception as error:  # Raised again by the thread that waits for results.
                self.error = error
            self.queue.put(None)
        except Exception as error:  # Ray has gone, which that thread sees for itself.
            self.error = self.error or error


def _drain(_: object, queue: Any) -> Iterator[Any]:
    for shard in iter(queue.get, None):
        yield _packed([shard])


def _packed(values: list[bytes]) -> Any:
    import pyarrow

    return pyarrow.table({"pickled": pyarrow.array(values, pyarrow.large_binary())})


def _unpacked(table: Any) -> Iterator[Any]:
    return map(pickle.loads, table["pickled"].to_pylist() if len(table) else ())
