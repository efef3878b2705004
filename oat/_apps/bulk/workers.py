"""Sharing shards among processes on this machine."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import ClassVar

from oat._apps.bulk.job import Job, Scored
from oat._apps.bulk.shards import Shard
from oat._apps.collector import collect_seldom
from oat._data.readers.limits import MEGABYTE
from oat._errors import OatError

_BYTES_A_WORKER = 32 * MEGABYTE
"""Scoring this much takes about as long as starting a worker."""
AHEAD = 3
"""Shards in flight for each worker: enough to keep it busy while a slow shard holds up the order."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worthwhile_workers(job: Job, size: int | None) -> int:
    """How many workers `size` bytes of input can keep busy. A contextual encoder uses all cores, or a GPU, itself."""
    if size is None or (not job.scorer.reads_episodes and job.scorer.parts.table is None):
        return 1
    return max(1, min(cores(), size // _BYTES_A_WORKER))


def in_workers(job: Job, shards: Iterable[Shard], count: int) -> Generator[Scored]:
    """Give results in the order of the shards."""
    if count == 1:
        yield from map(job, shards)
        return
    # Not fork: OpenMP, CUDA and the progress bar's thread do not survive it.
    context = multiprocessing.get_context("spawn")
    # In shared memory, since a start-up argument would make each worker wait until the one before has read it.
    packed = context.RawArray("c", len(data := pickle.dumps(job)))
    packed.raw = data
    del data
    pool = ProcessPoolExecutor(count, context, _Worker.start, (packed,))

    def submit(shard: Shard) -> Future[Scored]:
        with _shielded(), _threads_limited(max(1, cores() // count)):
            return pool.submit(_Worker.score, shard)

    try:
        yield from in_order(map(submit, shards), lambda: AHEAD * count)
    except BrokenProcessPool:
        raise OatError("a worker was killed, most likely for lack of memory. Try fewer --workers.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(futures: Iterable[Future[Scored]], in_flight: Callable[[], int]) -> Iterator[Scored]:
    """Give each result in turn, and take a further future only while fewer than `in_flight()` are waiting."""
    waiting: deque[Future[Scored]] = deque()
    for future in futures:
        waiting.append(future)
        while waiting and (waiting[0].done() or len(waiting) >= in_flight()):
            yield waiting.popleft().result()
    yield from (future.result() for future in waiting)


@contextmanager
def _threads_limited(threads: int) -> Iterator[None]:
    """Limit a worker that starts meanwhile. Its libraries start their threads on import, before our code runs."""
    unset = [name for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS") if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, str(threads)))
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]


@contextmanager
def _shielded() -> Iterator[None]:
    """Hold back Ctrl-C. A worker started meanwhile inherits that, and so leaves the stopping to its parent."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Worker:
    job: ClassVar[Job]

    @classmethod
    def start(cls, packed: memoryview) -> None:
        threading.Thread(target=_end_with_parent, daemon=True).start()
        collect_seldom()
        cls.job = pickle.loads(packed)

    @classmethod
    def score(cls, shard: Shard) -> Scored:
        return cls.job(shard)


def _end_with_parent() -> None:
    """A killed parent cannot stop its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
