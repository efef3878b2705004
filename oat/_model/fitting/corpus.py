"""The successes to fit on: all of them on disk, and a sample in memory."""

from __future__ import annotations

import random
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import msgspec

from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.spool import Spool
from oat._io.text import counted

MOST_SAMPLED = 2_000
_MOST_SAMPLED_BYTES = 64 << 20


@dataclass
class Successes:
    _spool: Spool[Run]
    steps: int = 0
    failed: int = 0
    unknown: int = 0
    repeated: int = 0
    keys: list[int] = field(default_factory=list)
    """Of each success's content, where copies are left out."""

    def __len__(self) -> int:
        return len(self._spool)

    def __iter__(self) -> Iterator[Run]:
        return iter(self._spool)

    def add(self, run: Run) -> None:
        self._spool.add(msgspec.structs.replace(run, metadata={}))
        self.steps += len(run.steps)

    def sample(self, seed: int) -> tuple[list[int], list[Run]]:
        """The rows and the runs of a random sample that fits in memory; all of them where they are few."""
        affordable = _MOST_SAMPLED_BYTES * len(self) // self._spool.size
        rows = sorted(random.Random(seed).sample(range(len(self)), min(len(self), MOST_SAMPLED, max(100, affordable))))
        return rows, [self._spool[row] for row in rows]

    def require(self, fewest: int) -> None:
        if not len(self) and self.unknown:
            raise OatError(
                f"no run is known to have succeeded, and {counted(self.unknown, 'run')} had no outcome. Give outcomes "
                "with --labels FILE, or pass --assume-success if all of these runs went well."
            )
        if len(self) < fewest:
            raise OatError(
                f"this needs at least {counted(fewest, 'successful run')}, and the input has {len(self)} "
                f"({self.failed} failed, {self.unknown} with no outcome). Add runs that went well."
            )


@contextmanager
def successes_among(
    items: Iterable[Run | Skipped],
    assume_success: bool,
    key_of: Callable[[Run], int | None] = lambda run: None,
    held: Container[int] = (),
) -> Iterator[Successes]:
    """`assume_success` takes runs with no outcome too. It never takes a known failure.

    Runs with the same key count once, and not at all where the key is `held`: a copy would vouch for its original.
    """
    with Spool(Run) as spool:
        successes, seen = Successes(spool), set[int]()
        copy = None
        for item in items:
            if isinstance(item, Skipped):
                continue
            if item.success or (assume_success and item.success is None):
                if (key := key_of(item)) is not None:
                    if key in seen or key in held:
                        successes.repeated += 1
                        copy = item
                        continue
                    seen.add(key)
                    successes.keys.append(key)
                successes.add(item)
            elif item.success is None:
                successes.unknown += 1
            else:
                successes.failed += 1
        if copy and len(successes) == 1 and not held:
            # Fitting needs two runs, and copies of one run still say what is usual.
            successes.keys *= 2
            successes.repeated -= 1
            successes.add(copy)
        yield successes
