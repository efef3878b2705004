"""Timing code, and whole processes."""

from __future__ import annotations

import gc
import json
import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple, TypeVar

from oat._errors import OatError

Value = TypeVar("Value")

# A child's peak memory starts at its parent's, so a small process has to stand between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print([time.perf_counter() - start, used.ru_utime + used.ru_stime, peak / 2**20])
sys.exit(status)
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of the largest process."""


def usage(*command: object) -> Usage:
    return Usage(*json.loads(output_of(sys.executable, "-c", _WATCHER, *command)))


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise OatError(f"{' '.join(map(str, command)).replace(_WATCHER, '...')} failed:\n{done.stderr}")
    return done.stdout


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The best of the repeats, since other load can only add time."""
    times = []
    for _ in range(repeats):
        gc.collect()  # Otherwise one side may pay for going through all that its imports made.
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def in_new_process(work: Callable[..., Value], *arguments: object) -> Value:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()
