"""A thread that does one job over and over, and outlives the job's failures."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from oat._errors import OatError

_IDLE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 15
_FINISHING_SECONDS = 5
# What a job leaves undone is in the store, so one that hangs need not be waited for.
_LONGEST_STOP_SECONDS = 10


class Worker:
    """`job` is told whether the server is stopping, and says whether it found anything to do."""

    def __init__(self, job: Callable[[bool], bool], warn: Callable[[str], None]) -> None:
        self._job, self._warn = job, warn
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self.is_failing = False

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(_LONGEST_STOP_SECONDS)

    def _work(self) -> None:
        pause = _IDLE_SECONDS
        while not self._stopping.is_set():
            if not self._attempt(is_stopping=False):
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS) if self.is_failing else _IDLE_SECONDS
                self._stopping.wait(pause)
        deadline = time.monotonic() + _FINISHING_SECONDS
        while time.monotonic() < deadline and self._attempt(is_stopping=True):
            pass

    def _attempt(self, *, is_stopping: bool) -> bool:
        try:
            has_worked = self._job(is_stopping)
        except Exception as error:
            if not self.is_failing:
                self._warn(
                    str(error) if isinstance(error, OatError) else f"{error!r:.300}. The work waits for a retry."
                )
            self.is_failing = True
            return False
        self.is_failing = False
        return has_worked
